import os
import signal
import sys
import time

import pytest

from spkframe import SpkframeError
from spkframe.engine.processes import Processes
from spkframe.engine.workers import local_workers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems use threads")


@pytest.fixture
def workers():
    with local_workers(3) as threads:
        yield Processes(threads)


def slowly(function):
    def work(item):
        time.sleep(0.02)
        return function(item)

    return work


def test_closures_run_in_other_processes_and_keep_their_order(workers):
    results = list(workers.map(slowly(lambda n: (n * n, os.getpid())), range(12), ""))
    assert [square for square, _ in results] == [n * n for n in range(12)]
    assert len({pid for _, pid in results}) > 1
    for pid in {pid for _, pid in results} - {os.getpid()}:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_errors_and_results_that_do_not_pickle_come_through(workers):
    made = workers.map(slowly(lambda n: lambda: n), range(6), "")
    assert [each() for each in made] == list(range(6))
    with pytest.raises(ZeroDivisionError):
        list(workers.map(slowly(lambda n: 1 / (n - 1)), range(6), ""))
    assert not workers.local.busy


def test_a_killed_worker_is_reported(workers):
    parent = os.getpid()
    with pytest.raises(SpkframeError, match="--jobs"):
        die = slowly(lambda _: os.getpid() == parent or os.kill(os.getpid(), signal.SIGKILL))
        list(workers.map(die, range(6), ""))


def test_a_map_inside_another_does_not_fork(workers):
    for _ in workers.map(abs, range(9), ""):
        assert set(workers.map(lambda _: os.getpid(), range(4), "")) == {os.getpid()}
        break


def test_a_chore_is_done_once_and_only_beside_slow_work(workers):
    done = []
    workers.local.chores.append(lambda: done.append(os.getpid()))
    assert list(workers.map(abs, [-1], "")) == [1] and not done
    assert list(workers.map(lambda n: time.sleep(0.3) or n, range(3), "")) == [0, 1, 2]
    assert done == [os.getpid()]
