"""Prints the tables behind docs/results/systems.md.

python benchmarks/results.py $SPEECH [TABLE...] [--cache FOLDER]
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import spkframe

TABLES = ("best", "parts", "ocean", "families", "ubm")
ABLATIONS = {
    "No covariances": {"weigh.weights": [0, 0, 1, 1]},
    "No supervectors": {"weigh.weights": [2, 1, 0, 0]},
    "Equal weights": {"weigh.weights": [1, 1, 1, 1]},
    "No NAP": {"nap.enabled": False},
    "No augmentation": {"augment": []},
    "Plain centroids": {"model": "centroid"},
}
CALIBRATED = "id_error,eer,eer_unenrolled,min_dcf,cllr,min_cllr"


def show(report: spkframe.Report, columns: str | None = None) -> None:
    print(report.with_columns(columns).to_markdown(), flush=True)


def ablations(run: Callable[..., spkframe.Report], split: Path) -> None:
    print("| Change | ID error, % | EER, % | minDCF |\n| --- | --- | --- | --- |")
    for name, change in ABLATIONS.items():
        settings = {"calibrate.enabled": False, **change}
        (row,) = run("best", split, only=["best"], settings=settings).rows
        figures = f"{100 * row.id_error:.1f} | {100 * row.eer:.1f} | {row.min_dcf:.3f}"
        print(f"| {name} | {figures} |", flush=True)


def print_tables(names: list[str], speech: Path, cache: Path | str) -> None:
    run = partial(spkframe.run_recipe, cache=cache)
    split, ocean = speech / "libri-cross", speech / "speechocean762"
    short = {"protocol.train_seconds": 10, "report": True}
    tables = {
        "best": lambda: show(run("best", split), CALIBRATED),
        "parts": lambda: ablations(run, split),
        "ocean": lambda: show(run("best", ocean, settings=short), CALIBRATED),
        "families": lambda: show(run("baselines", split)),
        "ubm": lambda: show(run("ubm_bands", split)),
    }
    for name in names:
        tables[name]()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("tables", nargs="*", help=f"{', '.join(TABLES)}; all by default")
    parser.add_argument("--cache", type=Path, help="Keep results there, to repeat or resume")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table {', '.join(sorted(unknown))}")
    with TemporaryDirectory() as temporary:
        print_tables(options.tables or list(TABLES), options.speech, options.cache or temporary)


if __name__ == "__main__":
    main()
