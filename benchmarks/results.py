"""Prints the tables behind docs/results/systems.md.

python benchmarks/results.py $SPEECH [TABLE...]
"""

import argparse
from pathlib import Path

import spkframe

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


def ablations(split: Path) -> None:
    print("| Change | ID error, % | EER, % | minDCF |\n| --- | --- | --- | --- |")
    for name, change in ABLATIONS.items():
        settings = {"calibrate.enabled": False, **change}
        (row,) = spkframe.run_recipe("best", split, only=["best"], settings=settings).rows
        figures = f"{100 * row.id_error:.1f} | {100 * row.eer:.1f} | {row.min_dcf:.3f}"
        print(f"| {name} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument(
        "tables", nargs="*", help="best, parts, ocean, families or ubm; all by default"
    )
    options = parser.parse_args()
    split, ocean = options.speech / "libri-cross", options.speech / "speechocean762"
    short = {"protocol.train_seconds": 10, "report": True}
    tables = {
        "best": lambda: show(spkframe.run_recipe("best", split), CALIBRATED),
        "parts": lambda: ablations(split),
        "ocean": lambda: show(spkframe.run_recipe("best", ocean, settings=short), CALIBRATED),
        "families": lambda: show(spkframe.run_recipe("baselines", split)),
        "ubm": lambda: show(spkframe.run_recipe("ubm_bands", split)),
    }
    for name in options.tables or tables:
        tables[name]()


if __name__ == "__main__":
    main()
