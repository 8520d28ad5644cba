"""Worker processes, as a user's script meets them. It has no `__main__` guard."""

import os
import signal
import subprocess
import sys
import time

import pytest

from core_support import RECIPE, write_recipe, write_split, write_voice

STEP = """
import os, signal, sys, time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from spkframe.plugin import FrameFilter, SpkframeError, hookimpl, option

@cache
def unpicklable():
    return 1

@dataclass(frozen=True)
class Logged(FrameFilter):
    name = "logged"
    parent: int = option(0, "The process of the script")
    def apply(self, frames, rng):
        if os.getpid() != self.parent:
            Path("log", str(os.getpid())).write_text(os.environ["ORT_DISABLE_TELEMETRY"])
            IN_WORKER
        return frames.with_values(frames.values * 2)

@hookimpl
def register_frontends():
    return [Logged]
"""
RUN = """
import os, signal, sys, threading, time
import spkframe

{registration}
for number in signal.Signals:
    if number.name in ("SIGINT", "SIGHUP"):
        signal.signal(number, lambda *_: sys.exit(3))
threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
settings = {{"frontend": ["mfcc", "logged"], "logged.parent": os.getpid()}}
several, one = (
    spkframe.run_recipe("recipe.toml", "split", settings=settings, jobs=jobs, cache=str(jobs))
    for jobs in (2, 1)
)
assert (several.experiment.results[0].scores == one.experiment.results[0].scores).all()
"""
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture
def start(tmp_path):
    """Starts a run whose step executes `in_worker` in any other process."""
    started = []
    split = write_split(tmp_path / "split", background=0)
    for who in range(4):  # Long enough for several shards.
        write_voice(split / f"test/s{who}/long.wav", who, 9, 10.0)

    def start_script(in_worker="pass", place="script"):
        step = STEP.replace("IN_WORKER", in_worker)
        (tmp_path / "mine.py").write_text(step)
        registration = f"{step}\nspkframe.register_step(Logged)"
        if place == "plugin file":
            registration = "spkframe.load_plugin('mine.py')"
        script = RUN.format(registration=registration)
        (tmp_path / "script.py").write_text(script)
        write_recipe(tmp_path, RECIPE)
        for name in ("log", "temporary"):
            (tmp_path / name).mkdir()
        started.append(
            subprocess.Popen(
                [sys.executable, *(["-c", script] if place == "prompt" else ["script.py"])],
                cwd=tmp_path,
                env=os.environ | {"TMPDIR": str(tmp_path / "temporary")},
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        )
        return started[-1]

    yield start_script
    for process in started:
        process.kill()
        process.wait()


def messages(process):
    """Workers share the pipe, so this also waits until they have all ended."""
    return process.communicate(timeout=120)[1]


@pytest.mark.parametrize("place", ["script", "prompt", "plugin file"])
def test_own_steps_run_in_workers_and_give_the_same_scores(start, tmp_path, place):
    process = start(place=place)
    assert "Traceback" not in messages(process) and process.returncode == 0
    assert {path.read_text() for path in tmp_path.glob("log/*")} == {"1"}
    assert not list(tmp_path.glob("temporary/*"))


def test_work_that_a_worker_cannot_load_stays_in_the_process_with_a_note(start, tmp_path):
    process = start("unpicklable()")
    said = messages(process)
    assert "Traceback" not in said and process.returncode == 0
    assert said.count("some work stays in this process") == 1
    assert not any(tmp_path.glob("log/*"))


def test_a_fault_in_a_worker_is_shown_with_its_place_and_not_run_again(start):
    process = start("raise ValueError('mine')")
    said = messages(process)
    assert "ValueError: mine" in said and "in apply" in said and process.returncode == 1


def test_a_refusal_in_a_worker_keeps_its_words(start):
    process = start("raise SpkframeError('It wants other speech.')")
    said = messages(process)
    assert "No system can run" in said and "It wants other speech." in said


def test_a_worker_that_dies_is_reported(start):
    process = start("os._exit(1)")
    assert "A worker was killed, most likely for lack of memory" in messages(process)
    assert process.returncode == 1


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP", "SIGKILL"])
def test_workers_end_with_the_run(start, tmp_path, name):
    process = start("time.sleep(600)")
    deadline = time.monotonic() + 120
    while not any(tmp_path.glob("log/*")):
        assert time.monotonic() < deadline and process.poll() is None
        time.sleep(0.05)
    if name == "SIGKILL":
        process.kill()
        messages(process)
    else:
        os.killpg(process.pid, getattr(signal, name))  # As a terminal does.
        assert "Traceback" not in messages(process) and process.returncode == 3
        assert not list(tmp_path.glob("temporary/*"))


def test_a_run_that_is_cached_starts_no_processes(run, monkeypatch):
    first = run(jobs=2)
    monkeypatch.setattr("spkframe.engine.execution.workers._Processes._sent", None)
    assert run(jobs=2).to_markdown() == first.to_markdown()
