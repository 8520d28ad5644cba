"""Runs the command line as a user would, and measures the process."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_mb: float


def spkframe(*arguments: object) -> Usage:
    started = time.perf_counter()
    line = [sys.executable, "-m", "spkframe", *map(str, arguments)]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"spkframe {arguments} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return Usage(time.perf_counter() - started, usage.ru_maxrss * unit / 1e6)


def cold_and_warm(*arguments: object) -> tuple[Usage, Usage]:
    """`spkframe recipe` with an empty cache, and then again."""
    with tempfile.TemporaryDirectory() as folder:
        line = ("recipe", *arguments, "--cache", f"{folder}/cache", "--out", f"{folder}/run")
        return spkframe(*line), spkframe(*line)
