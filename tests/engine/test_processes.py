import os
import signal
import sys
import time
from contextlib import closing
from functools import partial

import pytest

from spkframe import SpkframeError
from spkframe.engine.execution import processes
from spkframe.engine.execution.processes import Processes
from spkframe.engine.execution.workers import local_workers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems use threads")


@pytest.fixture
def workers():
    with local_workers(3) as threads, closing(Processes(threads)) as forked:
        yield forked


def slowly(function):
    def work(item):
        time.sleep(0.02)
        return function(item)

    return work


def test_closures_run_in_other_processes_and_keep_their_order(workers):
    results = list(workers.map(slowly(lambda n: (n * n, os.getpid())), range(12), ""))
    assert [square for square, _ in results] == [n * n for n in range(12)]
    assert len({pid for _, pid in results}) > 1
    workers.close()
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


@pytest.fixture
def module(monkeypatch):
    """A place where pickle finds functions by name."""
    made = type(sys)("work_for_children")
    source = "def add(a, b): time.sleep(0.02); return a + b, os.getpid()"
    exec(f"import os, time\n{source}", vars(made))
    monkeypatch.setitem(sys.modules, made.__name__, made)
    return made


def sums_and_children(workers, function):
    results = list(workers.map(function, range(9), ""))
    return [each for each, _ in results], {pid for _, pid in results} - {os.getpid()}


def test_children_stay_for_work_that_can_be_sent_to_them(workers, module, monkeypatch):
    _, first = sums_and_children(workers, partial(module.add, 0))
    assert sums_and_children(workers, partial(module.add, 10)) == ([*range(10, 19)], first)
    sums, second = sums_and_children(workers, lambda n: module.add(20, n))
    assert sums == [*range(20, 29)] and second and not second & first
    monkeypatch.setattr(processes, "MOST_SENT_BYTES", 10)
    sums, third = sums_and_children(workers, partial(module.add, 30))
    assert sums == [*range(30, 39)] and third and not third & second


def test_a_function_that_the_children_lack_is_not_taken_for_the_last_one(workers, module):
    sums_and_children(workers, partial(module.add, 0))
    exec("def negate(n): time.sleep(0.02); return -n, os.getpid()", vars(module))
    assert sums_and_children(workers, module.negate) == ([*range(0, -9, -1)], set())


def test_work_goes_on_after_a_child_was_killed(workers, module):
    _, children = sums_and_children(workers, partial(module.add, 0))
    os.kill(children.pop(), signal.SIGKILL)
    with pytest.raises(SpkframeError, match="--jobs"):
        sums_and_children(workers, partial(module.add, 0))
    assert sums_and_children(workers, partial(module.add, 1))[0] == [*range(1, 10)]
