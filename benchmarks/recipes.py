"""Times whole recipes from an empty cache: beside another release, or on one core and on all.

    python benchmarks/recipes.py release $SPEECH/libri-cross OTHER/bin/python
    python benchmarks/recipes.py cores [RECIPE...]

The split's audio is first copied to FLAC. The sides take turns, and each one's best time counts.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness import hardware
from loky import cpu_count
from lossless import lossless_copy
from process import spkframe

from spkframe.recipe.layers import bundled_recipes

WATCH_SECONDS = 2


@dataclass(frozen=True, order=True)
class Cold:
    seconds: float
    left_mb: float
    most_mb: float
    """Of cache: afterwards, and at any time."""


def megabytes(folder: Path) -> float:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total / 1e6


def cold(*arguments: object, python: str = sys.executable) -> Cold:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        cache, most = Path(folder, "cache"), 0.0
        line = ("recipe", *arguments, "--cache", cache, "--out", Path(folder, "run"))
        run = pool.submit(spkframe, *line, python=python)
        while wait([run], WATCH_SECONDS).not_done:
            most = max(most, megabytes(cache))
        left = megabytes(cache)
        return Cold(run.result().seconds, left, max(most, left))


def beside_release(split: str, other: str, repeats: int) -> None:
    print("| Recipe | Time, s | Other, s | Ratio | Cache left, MB | At most | Other's cache |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        corpus = ("--corpus", lossless_copy(split, Path(folder)))
        for line in (("vqgmm_nist",), ("vqgmm_nist", "--only", "gmm", *corpus), ("best", *corpus)):
            turns = [(cold(*line), cold(*line, python=other)) for _ in range(repeats)]
            ours, theirs = map(min, zip(*turns, strict=True))
            print(
                f"| `{' '.join(word for word in line if word not in corpus)}` | {ours.seconds:.1f} "
                f"| {theirs.seconds:.1f} | {theirs.seconds / ours.seconds:.2f} "
                f"| {ours.left_mb:.0f} | {ours.most_mb:.0f} | {theirs.left_mb:.0f} |",
                flush=True,
            )


def on_cores(recipes: list[str], repeats: int) -> None:
    print("| Recipe | One core, s | All cores, s | Ratio |\n" + "| --- " * 4 + "|")
    for name in recipes:
        turns = [(cold(name, "--jobs", 1), cold(name)) for _ in range(repeats)]
        one, every = (min(side).seconds for side in zip(*turns, strict=True))
        print(f"| `{name}` | {one:.1f} | {every:.1f} | {one / every:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--repeats", type=int, default=2)
    commands = parser.add_subparsers(dest="command", required=True)
    release = commands.add_parser("release")
    release.add_argument("split", help="a given split, such as libri-cross")
    release.add_argument("python", help="one that has the other release installed")
    commands.add_parser("cores").add_argument("recipes", nargs="*", help="by default, all")
    options = parser.parse_args()
    print(hardware(cpu_count()), end="\n\n")
    if options.command == "release":
        beside_release(options.split, options.python, options.repeats)
    else:
        on_cores(options.recipes or [*bundled_recipes()], options.repeats)


if __name__ == "__main__":
    main()
