"""Measures the findings of docs/results/findings.md, and prints their verdicts as Markdown.

    python benchmarks/findings.py SPEECH [RUN ...] [--runs FOLDER] [--cache FOLDER] [--jobs N]

SPEECH is the folder that docs/results/benchmark-data.md describes. The runs' full tables come
first, and then the findings that rest on them. A run whose name ends in `-speech` leaves the
silences out. With --runs, each run is kept there, and is read if it is there already.
"""

import argparse
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import soundfile

import spkframe
from spkframe.plugin import Series
from spkframe.report import Report, Row

# What the papers' "little" and "most" are taken to mean.
LITTLE_POINTS, LITTLE_CORRELATION, MOST_PERCENT = 5, 0.1, 50


# The rule


@dataclass(frozen=True)
class Claim:
    """That a figure, whose 95% range is `low` to `high`, lies between `least` and `most`."""

    text: str
    value: float
    low: float
    high: float
    least: float = 0
    most: float = math.inf

    def within(self, least: float = -math.inf, most: float = math.inf) -> Self:
        return replace(self, least=least, most=most)

    def labelled(self, label: str) -> Self:
        return replace(self, text=f"{label}: {self.text}")


def verdict(claims: Sequence[Claim]) -> str:
    """Of several claims, the weakest decides."""
    if not claims:
        return "Cannot be tested"
    if any(claim.high <= claim.least or claim.low >= claim.most for claim in claims):
        return "Does not hold"
    if not all(claim.least < claim.value < claim.most for claim in claims):
        return "Not seen"
    if not all(claim.least < claim.low and claim.high < claim.most for claim in claims):
        return "Within the error"
    return "Holds"


# Figures from runs


def row_of(run: Report, system: str, condition: str = "default") -> Row:
    for row in run.rows:
        if (row.system, row.condition) == (system, condition):
            return row
    raise SystemExit(f"'{run.experiment.title}' has no row '{system}' in '{condition}'.")


def gain_between(row: Row, baseline: Row, metric: str = "id_error") -> Claim:
    """That `row` errs less than `baseline`."""
    ours, theirs = row.estimates[metric], baseline.estimates[metric]
    interval = theirs.gap_interval(ours, paired=row.is_paired_with(baseline))
    value, low, high = (100 * figure for figure in (theirs.value - ours.value, *interval))
    errors = f"{100 * ours.value:.1f} against {100 * theirs.value:.1f}"
    return Claim(f"{errors}, a gain of {with_range(value, low, high)}", value, low, high)


def with_range(value: float, low: float, high: float, digits: int = 1) -> str:
    return f"{value:z.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def gain(
    run: Report, system: str, baseline: str, condition: str = "default", metric: str = "id_error"
) -> Claim:
    return gain_between(row_of(run, system, condition), row_of(run, baseline, condition), metric)


def eer_gain(run: Report, system: str, baseline: str) -> Claim:
    return gain(run, system, baseline, metric="eer")


def gain_from_condition(run: Report, system: str, condition: str, baseline: str) -> Claim:
    return gain_between(row_of(run, system, condition), row_of(run, system, baseline))


def error(run: Report, system: str) -> Claim:
    row = row_of(run, system)
    value, low, high = (100 * rate for rate in (row.figure("id_error"), *row.intervals["id_error"]))
    return Claim(with_range(value, low, high), value, low, high)


def subband_gains(run: Report, system: str, baseline: str) -> list[Claim]:
    """In the six subbands of four channels, from low to high."""
    claims = []
    for first in range(1, 25, 4):
        claim = gain(run, f"{system}[first={first}]", f"{baseline}[first={first}]")
        claims.append(claim.labelled(f"{first}-{first + 3}"))
    return claims


def stacking(run: Report) -> list[Claim]:
    claims = subband_gains(run, "dynamic", "static")
    return [claim.within(most=0) for claim in claims[:3]] + claims[3:]


def stability_correlation(run: Report) -> Claim:
    # The chart's series has mean scores by decile, from which no correlation can be worked out.
    (chart,) = row_of(run, "likelihood", "all_600").result.charts
    value, reach = map(float, re.search(r"(\S+) ± (\S+)", chart.caption).groups())
    low, high = value - reach, value + reach
    return Claim(with_range(value, low, high, digits=3), value, low, high)


def median_margin(density: Series) -> float:
    """The chart has equal bins of H, which is minus the margin. It lacks the widest margins."""
    width = density.x[1] - density.x[0]
    shares_below = np.cumsum([0, *density.y[::-1]]) * width
    return float(np.interp(0.5, shares_below, width * np.arange(len(shares_below))))


def winning_lead(run: Report) -> Claim:
    margins, _ = row_of(run, "time").result.charts
    true, impostor = map(median_margin, margins.series)
    lead = true - impostor
    return Claim(f"A median margin of {true:.1f} against {impostor:.1f}", lead, lead, lead)


def agreement(run: Report) -> Claim:
    """The percentage of the frames that nine models in ten keep, or drop."""
    _, kept_blocks = row_of(run, "time").result.charts
    (histogram,) = kept_blocks.series
    keeping = np.array(histogram.x) / histogram.x[-1]
    percent = np.array(histogram.y)[(keeping <= 0.1) | (keeping >= 0.9)].sum()
    text = f"Nine models in ten agree on {percent:.1f}% of the frames"
    return Claim(text, percent, percent, percent)


def upper_band_gain(run: Report, codewords: int) -> Claim:
    return gain(run, f"3-8kHz[codewords={codewords}]", f"0-5kHz[codewords={codewords}]")


def upper_band(run: Report) -> list[Claim]:
    return [upper_band_gain(run, size).labelled(f"{size} codewords") for size in (37, 40, 43)]


def upper_band_across_sessions(one_session: Report, two_sessions: Report) -> list[Claim]:
    within, across = upper_band_gain(one_session, 40), upper_band_gain(two_sessions, 40)
    value = across.value - within.value
    # The two runs have different tests, so their errors are taken as independent.
    reach = math.hypot(within.high - within.value, across.high - across.value)
    low, high = value - reach, value + reach
    text = (
        f"In one session: {within.text}<br>Across sessions: {across.text}<br>"
        f"The gain changes by {with_range(value, low, high)}"
    )
    return [Claim(text, value, low, high)]


def cmn_gain(run: Report, length: str) -> Claim:
    return gain(run, "with_cmn", "without_cmn", f"{length}[training=one_session]")


def mixture_gains(run: Report, suffix: str, baseline_suffix: str = "") -> list[Claim]:
    claims = []
    for condition, label in (("clean", "clean"), ("3ch_10db", "noise")):
        for model in ("gmm", "vqgmm"):
            claim = gain(run, model + suffix, model + baseline_suffix, condition)
            claims.append(claim.labelled(f"{model.upper()}, {label}"))
    return claims


# The findings


@dataclass(frozen=True)
class Finding:
    title: str
    runs: Sequence[str] = ()
    claims: Callable[..., list[Claim]] = list
    """It is given the reports of the `runs`. A finding that cannot be tested has no claims."""


BESACIER = [
    Finding(
        "Wideband speech is easier than the telephone band (Table 1)",
        ["mgm"],
        lambda run: [gain_from_condition(run, "symmetric", "wideband", "simulated_telephone")],
    ),
    Finding("A real telephone line is harder than its band alone (1)"),
    Finding(
        "The symmetric measure beats the asymmetric one (2.1)",
        ["mgm"],
        lambda run: [gain(run, "symmetric", "asymmetric", "wideband")],
    ),
    Finding("Phone classes differ in how well they identify, and each does well alone (3.1)"),
    Finding(
        "Random test frames beat stable ones (Table 2)",
        ["stability"],
        lambda run: [gain(run, "random[count=50]", "stable[count=50]", "all_600")],
    ),
    Finding(
        "Random training frames beat stable ones (Table 2)",
        ["stability"],
        lambda run: [gain_from_condition(run, "random[count=300]", "random_300", "stable_300")],
    ),
    Finding(
        "Stable frames beat unstable ones (3.2.1)",
        ["stability"],
        lambda run: [gain(run, "stable[count=50]", "unstable[count=50]", "all_600")],
    ),
    Finding(
        "A frame's stability says little about its likelihood (3.2.1)",
        ["stability"],
        lambda run: [stability_correlation(run).within(-LITTLE_CORRELATION, LITTLE_CORRELATION)],
    ),
    Finding(
        "Low subbands beat middle ones (Figure 2)",
        ["subbands"],
        lambda run: [gain(run, "wideband[first=1]", "wideband[first=9]")],
    ),
    Finding(
        "High subbands beat middle ones (Figure 2)",
        ["subbands"],
        lambda run: [gain(run, "wideband[first=21]", "wideband[first=9]")],
    ),
    Finding(
        "18 channels chosen on the test speakers, an oracle, beat all 24 (Table 3)",
        ["knockout"],
        lambda run: [gain(run, "oracle[count=18]", "full_band")],
    ),
    Finding(
        "12 channels chosen on the test speakers, an oracle, lose little to all 24 (Table 3)",
        ["knockout"],
        lambda run: [gain(run, "oracle[count=12]", "full_band").within(least=-LITTLE_POINTS)],
    ),
    Finding(
        "Stacking frames harms the three low subbands and helps the three high ones (Table 4)",
        ["dynamic_subbands"],
        stacking,
    ),
    Finding(
        "After ascendant selection, every dynamic subband beats the static one (Table 4)",
        ["dynamic_subbands"],
        lambda run: subband_gains(run, "selected", "static"),
    ),
    Finding(
        "After ascendant selection, every dynamic subband beats the unselected one (Table 4)",
        ["dynamic_subbands"],
        lambda run: subband_gains(run, "selected", "dynamic"),
    ),
    Finding(
        "Recombined, static subbands beat the selected dynamic ones (Table 5)",
        ["dynamic_subbands"],
        lambda run: [gain(run, "static_mean", "selected_mean")],
    ),
    Finding(
        "Dynamic subbands help a static full band, and a dynamic full band helps more (Figure 3)",
        ["dynamic_nist99"],
        lambda run: [
            eer_gain(run, "sfb_dsb", "sfb").labelled("EER with the subbands"),
            eer_gain(run, "dfb_dsb", "sfb_dsb").labelled("With the dynamic full band"),
        ],
    ),
    Finding(
        "The true speaker's model wins a frame by more than an impostor's does (Figure 4)",
        ["pruning"],
        lambda run: [winning_lead(run)],
    ),
    Finding(
        "Keeping half of the frames beats keeping all (Figure 6)",
        ["pruning"],
        lambda run: [gain(run, "time", "time_curve[share=1.0]")],
    ),
    Finding(
        "Keeping just one frame for each model still identifies most tests (5.2)",
        ["pruning"],
        lambda run: [error(run, "time_curve[share=0.0033]").within(most=100 - MOST_PERCENT)],
    ),
    Finding(
        "Tuned pruning beats the likelihood that it prunes (Table 6)",
        ["pruning_tuned"],
        lambda run: [gain(run, "time_frequency", "asymmetric", "wideband")],
    ),
    Finding(
        "Tuned pruning beats the symmetric measure (Table 6)",
        ["pruning_tuned"],
        lambda run: [gain(run, "time_frequency", "symmetric", "wideband")],
    ),
    Finding(
        "Pruning in time and frequency gains little over pruning in time (5.3, 5.4)",
        ["pruning_tuned"],
        lambda run: [gain(run, "time_frequency", "time", "wideband").within(most=LITTLE_POINTS)],
    ),
    Finding(
        "Pruning resists noise in random channels (Table 7)",
        ["pruning_noise"],
        lambda run: [
            gain(run, "time_frequency", baseline, "3ch_10db").labelled(f"Over `{baseline}`")
            for baseline in ("asymmetric", "symmetric")
        ],
    ),
    Finding(
        "Most frames are kept, or dropped, by nearly all models (Figure 8)",
        ["pruning"],
        lambda run: [agreement(run).within(least=MOST_PERCENT)],
    ),
    Finding(
        "The frames kept differ by speaker more than a little (Figure 8)",
        ["pruning"],
        lambda run: [agreement(run).within(most=100 - LITTLE_POINTS)],
    ),
]
LIN = [
    Finding("3-8 kHz beats 0-5 kHz on lossless speech (Table 1)", ["lvq_spectrum-an4"], upper_band),
    Finding("3-8 kHz beats 0-5 kHz on those files as Opus", ["lvq_spectrum-an4_opus"], upper_band),
    Finding("3-8 kHz beats 0-5 kHz on mobile recordings as Opus", ["lvq_spectrum"], upper_band),
    Finding(
        "The upper band suffers less between sessions than the lower (2.2)",
        ["lvq_spectrum-one_session", "lvq_spectrum-sessions"],
        upper_band_across_sessions,
    ),
    Finding(
        "VQGMM beats a GMM (3.3)",
        ["vqgmm_mixtures"],
        lambda run: [gain(run, "vqgmm[components=16]", "gmm[components=128]")],
    ),
    Finding(
        "CMN harms 3 s tests (Table 2)",
        ["vqgmm_cmn"],
        lambda run: [cmn_gain(run, "3s").within(most=0)],
    ),
    Finding(
        "CMN helps 10 and 30 s tests (Table 2)",
        ["vqgmm_cmn"],
        lambda run: [cmn_gain(run, "10s").labelled("10 s"), cmn_gain(run, "30s").labelled("30 s")],
    ),
    Finding("Two handsets enrol better than one (Table 2)"),
    Finding(
        "The top N background speakers of each test beat all of them (3.3)",
        ["vqgmm_background"],
        lambda run: [eer_gain(run, "top[n=5]", "all").labelled("EER")],
    ),
    Finding(
        "The top N beat a fixed cohort (3.3)",
        ["vqgmm_background"],
        lambda run: [eer_gain(run, "top[n=5]", "cohort[n=5]").labelled("EER")],
    ),
    Finding(
        "The top and bottom N together also beat those two (3.3)",
        ["vqgmm_background"],
        lambda run: [
            eer_gain(run, "top_bottom[n=5]", "all").labelled("EER, over all"),
            eer_gain(run, "top_bottom[n=5]", "cohort[n=5]").labelled("Over the cohort"),
        ],
    ),
    Finding(
        "5 background speakers beat both fewer and many more (Figure 4)",
        ["vqgmm_background"],
        lambda run: [
            eer_gain(run, "top[n=5]", "top[n=1]").labelled("EER, over 1"),
            eer_gain(run, "top[n=5]", "top[n=20]").labelled("Over 20"),
        ],
    ),
    Finding("The system has top scores in the 1996 NIST evaluation (Figure 5)"),
]
UNTRIED = [
    Finding(
        "18 channels chosen on other speakers beat all 24",
        ["knockout"],
        lambda run: [gain(run, "knockout[count=18]", "full_band")],
    ),
    Finding(
        "12 channels chosen on other speakers lose little to all 24",
        ["knockout"],
        lambda run: [gain(run, "knockout[count=12]", "full_band").within(least=-LITTLE_POINTS)],
    ),
    Finding(
        "Weighting subbands beats their mean",
        ["dynamic_subbands"],
        lambda run: [gain(run, "static_weighted", "static_mean")],
    ),
    Finding(
        "Time pruning helps mixtures",
        ["pruning_mixtures-speech"],
        lambda run: mixture_gains(run, "_time"),
    ),
    Finding(
        "Time-frequency pruning, with 24 bands of 20 channels, helps them more",
        ["pruning_mixtures-speech"],
        lambda run: mixture_gains(run, "_time_frequency", "_time"),
    ),
    Finding(
        "Pruning a tenth of the training frames helps them",
        ["pruning_mixtures-speech"],
        lambda run: mixture_gains(run, "_pruned_training"),
    ),
    Finding(
        "Time pruning helps a GMM-UBM",
        ["ubm_bands"],
        lambda run: [gain(run, "time_pruning", "full_band")],
    ),
    Finding(
        "Three subbands help a GMM-UBM",
        ["ubm_bands"],
        lambda run: [gain(run, "subbands", "full_band")],
    ),
    Finding(
        "Three subbands with pruning help a GMM-UBM",
        ["ubm_bands"],
        lambda run: [gain(run, "time_frequency_pruning", "full_band")],
    ),
]
SECTIONS = {"Besacier et al.": BESACIER, "Lin et al.": LIN, "What the papers never tried": UNTRIED}


# The runs

OCEAN, CROSS, CLEAN = "speechocean762", "libri-cross", "LibriSpeech/dev-clean"
SPEECH_ALONE = {"protocol.within_db": 30}
FEW_SENTENCES = {"protocol.train_sentences": 3}  # AN4 has at most five for a speaker.
ON_OCEAN = (
    "mgm",
    "stability",
    "subbands",
    "knockout",
    "dynamic_subbands",
    "pruning",
    "pruning_tuned",
    "pruning_noise",
)
RUNS = {
    **{name: (OCEAN, {}) for name in ON_OCEAN},
    **{f"{name}-speech": (OCEAN, SPEECH_ALONE) for name in (*ON_OCEAN, "pruning_mixtures")},
    "dynamic_nist99": (CROSS, {}),
    "lvq_spectrum": (OCEAN, {}),
    "lvq_spectrum-an4": ("an4", FEW_SENTENCES),
    "lvq_spectrum-an4_opus": ("an4", FEW_SENTENCES),
    "lvq_spectrum-one_session": (CLEAN, {}),
    "lvq_spectrum-sessions": (CLEAN, {"protocol.cross_session": True}),
    "vqgmm_mixtures": (CROSS, {}),
    "vqgmm_cmn": (CLEAN, {}),
    "vqgmm_background": (CROSS, {}),
    "ubm_bands": (CROSS, {}),
}
"""The corpus and the settings of each. Its recipe is its name up to any hyphen."""

OPUS_LEVEL = 0.936
"""libsndfile's compression level for 22 kbit/s, the rate of the other corpora."""


def opus_copy(corpus: Path, copy: Path) -> Path:
    for original in corpus.glob("*/*.flac"):
        coded = copy / original.relative_to(corpus).with_suffix(".ogg")
        coded.parent.mkdir(parents=True, exist_ok=True)
        samples, rate = soundfile.read(original)
        soundfile.write(coded, samples, rate, "OPUS", compression_level=OPUS_LEVEL)
    return copy


def measured(name: str, arguments: argparse.Namespace, temporary: Path) -> Report:
    out = arguments.runs and arguments.runs / name
    if out and (out / "run.h5").exists():
        return spkframe.load_run(out)
    recipe = name.partition("-")[0]
    folder, settings = RUNS[name]
    corpus = arguments.speech / folder
    if name.endswith("_opus"):
        corpus = opus_copy(corpus, temporary / f"{folder}_opus")
    cache = arguments.cache or temporary / "cache"
    return spkframe.run_recipe(
        recipe, corpus, settings=settings, out=out, cache=cache, jobs=arguments.jobs
    )


def table_rows(findings: Sequence[Finding], runs: Mapping[str, Report]) -> Iterator[str]:
    """One for each finding whose runs are all there."""
    for finding in findings:
        if not all(name in runs for name in finding.runs):
            continue
        claims = finding.claims(*(runs[name] for name in finding.runs))
        judged = verdict(claims)
        speech_runs = [runs.get(f"{name}-speech") for name in finding.runs]
        if None not in speech_runs:
            on_speech = verdict(finding.claims(*speech_runs))
            if on_speech != judged:
                judged += f". On speech alone: {on_speech.lower()}"
        figures = "<br>".join(claim.text for claim in claims)
        sources = ", ".join(f"`{name}`" for name in finding.runs)
        yield f"| {finding.title} | {figures} | {sources} | {judged} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("names", nargs="*", metavar="RUN", help=", ".join(RUNS))
    parser.add_argument("--runs", type=Path)
    parser.add_argument("--cache", type=Path, help="Keep results there, to repeat or resume")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - RUNS.keys():
        parser.error(f"there is no run {', '.join(sorted(unknown))}")
    runs = {}
    with TemporaryDirectory() as temporary:
        for name in arguments.names or RUNS:
            runs[name] = measured(name, arguments, Path(temporary))
            print(f"## {name}", runs[name].to_markdown(), sep="\n\n")
    for heading, findings in SECTIONS.items():
        if rows := list(table_rows(findings, runs)):
            print(f"## {heading}\n\n| Finding | Ours | Run | Verdict |\n| --- | --- | --- | --- |")
            print(*rows, "", sep="\n")


if __name__ == "__main__":
    main()
