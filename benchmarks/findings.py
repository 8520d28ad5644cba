"""Prints the full tables behind docs/results/findings.md, as Markdown.

    python benchmarks/findings.py SPEECH [TABLE ...] [--runs FOLDER] [--cache FOLDER] [--jobs N]

SPEECH is the folder that docs/results/benchmark-data.md describes. A table whose name ends in
`-speech` leaves the silences out. With --runs, each run is kept there, and is read if it is there
already.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import spkframe

OCEAN, CROSS, CLEAN = "speechocean762", "libri-cross", "LibriSpeech/dev-clean"
BANDS = (1, 5, 9, 13, 17, 21)

# For each recipe of Besacier et al., the pairs (before, after) whose gain the page quotes.
GAINS = {
    "mgm": [("asymmetric", "symmetric")],
    "stability": [(f"{kind}[count=50]", "random[count=50]") for kind in ("stable", "unstable")]
    + [("unstable[count=50]", "stable[count=50]")],
    "subbands": [("wideband[first=9]", f"wideband[first={first}]") for first in (1, 21)],
    "knockout": [("full_band", "knockout[count=18]")],
    "dynamic_subbands": [
        *((f"static[first={first}]", f"dynamic[first={first}]") for first in BANDS),
        *((f"dynamic[first={first}]", f"selected[first={first}]") for first in BANDS),
        ("static_mean", "dynamic_mean"),
        ("static_mean", "static_weighted"),
    ],
    "pruning": [("time_curve[share=1.0]", "time"), ("time", "time_frequency")],
    "pruning_tuned": [
        ("asymmetric", "time_frequency"),
        ("symmetric", "time_frequency"),
        ("time", "time_frequency"),
    ],
    "pruning_noise": [("asymmetric", "time_frequency"), ("symmetric", "time_frequency")],
    "pruning_mixtures": [
        (model, f"{model}_{kind}")
        for model in ("gmm", "vqgmm")
        for kind in ("time", "pruned_training")
    ],
}
TABLES = {
    **{name: (name, OCEAN, {}) for name in GAINS},
    **{f"{name}-speech": (name, OCEAN, {"protocol.within_db": 30}) for name in GAINS},
    "dynamic_nist99": ("dynamic_nist99", CROSS, {}),
    "lvq_spectrum": ("lvq_spectrum", OCEAN, {}),
    "lvq_spectrum-sessions": ("lvq_spectrum", CLEAN, {"protocol.cross_session": True}),
    "vqgmm_mixtures": ("vqgmm_mixtures", CROSS, {}),
    "vqgmm_cmn": ("vqgmm_cmn", CLEAN, {}),
    "vqgmm_background": ("vqgmm_background", CROSS, {}),
}


def measured(name, speech, runs, cache, jobs):
    recipe, corpus, settings = TABLES[name]
    out = runs and runs / name
    if out and (out / "run.h5").exists():
        return spkframe.load_run(out)
    return spkframe.run_recipe(
        recipe, speech / corpus, settings=settings, out=out, cache=cache, jobs=jobs
    )


def figure(row, metric):
    scale, digits = (1, 3) if metric == "min_dcf" else (100, 1)
    values = (row.figure(metric), *row.intervals[metric])
    return "{} ({}-{})".format(*(f"{scale * value:.{digits}f}" for value in values))


def lines(report, gains):
    yield "| System | Condition | Identification error | EER | minDCF |"
    yield "| --- | --- | --- | --- | --- |"
    for row in report.rows:
        figures = " | ".join(figure(row, metric) for metric in ("id_error", "eer", "min_dcf"))
        yield f"| {row.system} | {row.condition} | {figures} |"
    yield ""
    errors = {(row.system, row.condition): row.estimates["id_error"] for row in report.rows}
    for condition in dict.fromkeys(row.condition for row in report.rows):
        for names in gains:
            before, after = (errors[name, condition] for name in names)
            low, high = before.gap_interval(after, paired=True)
            gain = f"{100 * (before.value - after.value):.1f} ({100 * low:.1f} to {100 * high:.1f})"
            yield f"- {condition}: from {names[0]} to {names[1]}, a gain of {gain}"
    charts = (chart for row in report.rows for chart in row.result.charts)
    yield from (f"- {chart.caption}" for chart in charts if chart.caption)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("tables", nargs="*", help=", ".join(TABLES))
    parser.add_argument("--runs", type=Path)
    parser.add_argument("--cache", type=Path, help="Keep results there, to repeat or resume")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - TABLES.keys():
        parser.error(f"there is no table {', '.join(sorted(unknown))}")
    with TemporaryDirectory() as temporary:
        cache = arguments.cache or temporary
        for name in arguments.tables or TABLES:
            report = measured(name, arguments.speech, arguments.runs, cache, arguments.jobs)
            print(f"\n## {name}\n", *lines(report, GAINS.get(TABLES[name][0], ())), sep="\n")


if __name__ == "__main__":
    main()
