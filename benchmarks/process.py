"""Runs the command line as a user would, and measures the process."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Usage:
    seconds: float
    peak_mb: float


def spkframe(*arguments: object, python: str = sys.executable) -> Usage:
    # A child starts with its parent's peak memory, so a small process goes in between.
    output = subprocess.check_output([python, __file__, "--", *map(str, arguments)])
    return Usage(*map(float, output.split()))


def cold_and_warm(*arguments: object) -> tuple[Usage, Usage]:
    """`spkframe recipe` with an empty cache, and then again."""
    with tempfile.TemporaryDirectory() as folder:
        line = ("recipe", *arguments, "--cache", f"{folder}/cache", "--out", f"{folder}/run")
        return spkframe(*line), spkframe(*line)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="It prints seconds and peak MB.")
    parser.add_argument("arguments", nargs="+", help="Those of spkframe, after --")
    command = [sys.executable, "-m", "spkframe", *parser.parse_args().arguments]
    started = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit
    print(time.perf_counter() - started, peak / 1e6)
