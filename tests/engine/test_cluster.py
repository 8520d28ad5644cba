"""A real scheduler and two workers, on loopback."""

import json
import os
import subprocess
import sys
import time

import pytest

import spkframe
from core_support import RECIPE, assert_same_scores, cli, write_recipe, write_split

pytest.importorskip("distributed")

# Logs the process of every call. The first process to score a test kills itself.
SPY = """
import os, signal
from dataclasses import dataclass
from pathlib import Path
import numpy as np
from spkframe.plugin import FrameFilter
from spkframe.plugin import Model
from spkframe.plugin import hookimpl

def log(work):
    if folder := os.environ.get("SPY_FOLDER"):
        Path(folder, f"{work}-{os.getpid()}").touch()
        if work == "score":
            try:
                Path(folder, "killed").touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

def total(examples):
    log("statistics")
    return sum(example.frames.values.sum(axis=0) for example in examples)

@dataclass(frozen=True)
class Centre(FrameFilter):
    name = "spy_centre"
    def learns_from(self):
        return {"background"}
    def fit(self, training):
        return {"shift": sum(training.background.map(total)) / 1000}
    def apply(self, frames, rng):
        log("features")
        return frames.with_values(frames.values - self.state["shift"])

@dataclass(frozen=True)
class Mean(Model):
    name = "spy_mean"
    def enroll(self, frames, rng):
        log("enrol")
        return {"mean": frames.values.mean(axis=0)}
    def log_likelihood(self, speaker, values):
        log("score")
        return values @ speaker["mean"]

@hookimpl
def register_frontends():
    return [Centre]

@hookimpl
def register_models():
    return [Mean]
"""
SYSTEMS = """
[systems.spy]
frontend = ["mfcc", "spy_centre"]
model = "spy_mean"

[systems.tuned]
blocks = ["best_other", "prune"]
"""


@pytest.fixture
def cluster(tmp_path):
    address_file, processes = tmp_path / "scheduler.json", []
    (tmp_path / "log").mkdir()

    def start(*arguments):
        shared = ("--scheduler-file", address_file, "--host", "127.0.0.1", "--no-dashboard")
        line = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            *shared,
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        environment = os.environ | {"SPY_FOLDER": str(tmp_path / "log")}
        processes.append(
            subprocess.Popen(line, env=environment, cwd="/", stderr=subprocess.DEVNULL)
        )

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny")
        deadline = time.monotonic() + 90
        while not (address_file.exists() and address_file.read_text().endswith("}")):
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.1)
        yield json.loads(address_file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_scores_though_a_worker_is_killed(cluster, tmp_path):
    address, workers = cluster
    (tmp_path / "spy.py").write_text(SPY)
    write_recipe(tmp_path, RECIPE + SYSTEMS)
    write_split(tmp_path / "split")
    shared = ("recipe", "recipe.toml", "--corpus", "split", "--plugin", "spy.py")
    for name, extra in [("local", ()), ("remote", ("--scheduler", address))]:
        result = cli(*shared, "--out", name, "--cache", f"{name}-cache", *extra, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert_same_scores(*(spkframe.load_run(tmp_path / name) for name in ("local", "remote")))
    logged = {path.name.partition("-")[0] for path in (tmp_path / "log").iterdir()}
    assert logged == {"features", "statistics", "enrol", "score", "killed"}
    assert sorted(worker.poll() is None for worker in workers) == [False, True]
