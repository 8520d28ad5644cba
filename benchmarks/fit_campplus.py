"""Builds the ready-made system `everyday_campplus`, and checks it on each domain left out.

    python benchmarks/fit_campplus.py $SPEECH FOLDER [--out SYSTEM.h5]

The embeddings take about 20 minutes of one core and are kept in FOLDER. The rest takes seconds.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from campplus_embeddings import HARSH, PARTS, Heard, frontend, hear_all
from people import DOMAINS

from spkframe.engine.pipeline.gallery import quality_columns
from spkframe.metrics import cllr, min_cllr
from spkframe.numerics import fit_logistic
from spkframe.plugin import Bools, Floats, Frames, Pipeline, Scores
from spkframe.plugin.system import Fusion
from spkframe.recipe.stored import save_system
from spkframe_embedding import Centroid, TakeSum
from spkframe_pruning import BestPart
from spkframe_ready import CautiousCosine, EnrolledNorm, QualityCalibration
from spkframe_ready.cosine import learn

CREDIT = (
    "Statistics of LibriSpeech (Panayotov et al., 2015) and speechocean762 (Zhang et al., 2021), "
    "both CC BY 4.0. Its calibration also learned from Carnegie Mellon University's AN4."
)
PAIRINGS = {
    "wide": {
        ("none", "none"): 3,
        **{("none", harm): 1 for harm in ("brief", *HARSH)},
        **{(harm, harm): 1 for harm in ("noise", "room", "music")},
    },
    "narrow": {("none", "band"): 1, ("none", "call"): 1, ("call", "call"): 2},
}
"""The weight of each pair of damage, in the enrolments and in the tests."""
SHOWN = {"wide": ("none", "none"), "narrow": ("call", "call")}
PRIOR = 0.1
"""Of a target in the fit, which so attends most to the scores near the thresholds."""
RIDGE = 1e-5
MARGIN = 1.2
WARINESS = {"wide": 0.0, "narrow": 0.4}
"""Taken off the ratios. The calls are simulated, and real ones may be more alike."""
OTHERS_FACTOR = 1.2
"""Where the enrolled speakers sound alike, a few strangers come nearer than the fit expects."""
SAMPLED = 1500
WINDOW_FRAMES = 100
SELECTORS = {"wide": BestPart(), "narrow": BestPart(allowance=0.02)}
"""The calibration is of whole tests. These were then chosen so that it holds for parts too."""

Steps = tuple[EnrolledNorm, QualityCalibration]


@dataclass(frozen=True, eq=False)
class Trials:
    """Every enrolment on every test, for one domain and pair of damage."""

    domain: str
    damage: tuple[str, str]
    scores: Scores
    targets: Bools
    weight: float
    is_usual: bool = False
    """Whether it has whole enrolments, and the whole background."""

    def ratios(self, steps: Steps) -> Floats:
        """[model, test]."""
        return steps[1].apply(replace(self.scores, values=steps[0].apply(self.scores)))

    def library(self, rows: np.ndarray) -> "Trials":
        scores = replace(self.scores, values=self.scores.values[rows], model=rows[:, None])
        return replace(self, scores=scores, targets=self.targets[rows])

    def libraries(self, size: int, count: int) -> Iterator["Trials"]:
        rng = np.random.default_rng(size)
        size = min(size, 2 * len(self.targets) // 3)
        for _ in range(count):
            yield self.library(rng.permutation(len(self.targets))[:size])

    @property
    def impostors(self) -> Bools:
        """[model, test] the trials of strangers, or else, with everybody enrolled, of others."""
        is_whole = len(self.targets) == len(self.scores.model_speakers)
        return ~self.targets & (is_whole | ~self.targets.any(axis=0))


def scorer_for(heard: Sequence[Heard], without: str = "") -> CautiousCosine:
    chosen = [clip for clip in heard if clip.role == "background" and clip.domain != without]
    vectors = np.stack([clip.frames.values.mean(axis=0) for clip in chosen])
    return CautiousCosine(state=learn(vectors, [clip.speaker for clip in chosen]))


def trials_of(
    heard: Sequence[Heard], part: str, domain: str, scorer: CautiousCosine
) -> Iterator[Trials]:
    """With whole enrolments, with their first chunks, and with one test as each enrolment."""
    groups: dict[tuple[str, str], list[Heard]] = defaultdict(list)
    for clip in heard:
        if clip.domain == domain:
            groups[clip.role, clip.damage].append(clip)

    def scored(enrolments: list[Heard], tests: list[Heard]) -> tuple[Scores, Bools]:
        models = [{"vector": clip.frames.values.mean(axis=0)} for clip in enrolments]
        blocks = scorer.against(Centroid(), models)([test.frames for test in tests])
        rows = np.arange(len(models))
        scores = Scores(
            np.column_stack([block.values.ravel() for block in blocks]),
            rows[:, None],
            np.arange(len(tests))[None],
            rows,
            model_quality=quality_columns([clip.frames.quality for clip in enrolments]),
            test_quality=quality_columns([clip.frames.quality for clip in tests]),
        )
        enrolled = [clip.speaker for clip in enrolments]
        return scores, np.equal.outer(enrolled, [test.speaker for test in tests])

    for damage, weight in PAIRINGS[part].items():
        whole, tests = groups["enrol", damage[0]], groups["test", damage[1]]
        yield Trials(domain, damage, *scored(whole, tests), weight, is_usual=True)
        short = [replace(clip, frames=_first_chunk(clip.frames)) for clip in whole]
        yield Trials(domain, damage, *scored(short, tests), weight / 2)
    if domain != DOMAINS[0]:  # A reader's tests may share a chapter.
        tests = groups["test", SHOWN[part][1]]
        lone = list({test.speaker: test for test in tests}.values())
        yield Trials(domain, SHOWN[part], *scored(lone, [t for t in tests if t not in lone]), 1)


def _first_chunk(frames: Frames) -> Frames:
    seconds = frames.quality["seconds"] / len(frames)
    return replace(frames[:1], quality={**frames.quality, "seconds": seconds})


def regress(
    sets: Sequence[Trials],
    terms: Callable[[Scores], dict[str, Floats]],
    known: Callable[[Scores], Floats],
) -> dict[str, float]:
    """The weights of `terms` that, added to `known`, give ratios. Each domain counts the same."""
    rng, rows = np.random.default_rng(0), []
    totals = {d: sum(trials.weight for trials in sets if trials.domain == d) for d in DOMAINS}
    for trials in sets:
        named = terms(trials.scores)
        table = np.stack(np.broadcast_arrays(*named.values(), known(trials.scores)), axis=-1)
        for label, chosen, prior in ((1, trials.targets, PRIOR), (0, trials.impostors, 1 - PRIOR)):
            if len(drawn := rng.permutation(table[chosen])[:SAMPLED]):
                share = prior * trials.weight / totals[trials.domain] / len(drawn)
                rows.append(np.column_stack([drawn, np.tile([label, share], (len(drawn), 1))]))
    table = np.concatenate(rows)
    design, (odds, labels, shares) = table[:, :-3], table[:, -3:].T
    known_odds = odds + np.log(PRIOR / (1 - PRIOR))
    weights = fit_logistic(design.T, labels == 1, shares, precisions=RIDGE, known_odds=known_odds)
    return dict(zip(named, weights.round(3).tolist(), strict=True))


def normalizers(sets: Sequence[Trials], part: str) -> Steps:
    """First the calibration of single trials, and then what other speakers add to it."""
    weights = regress(sets, QualityCalibration().terms, lambda scores: np.zeros(1))
    alone = QualityCalibration(**weights, margin=MARGIN)
    libraries = [
        replace(library, weight=trials.weight / count)
        for trials in sets
        for size, count in ((3, 12), (20, 3))
        for library in trials.libraries(size, count)
    ]
    weights = regress(libraries, EnrolledNorm().terms, alone.apply)
    weights["others"] *= OTHERS_FACTOR
    return (
        EnrolledNorm(**{name: round(weights[name] / alone.gain, 3) for name in weights}),
        replace(alone, offset=round(alone.offset - WARINESS[part], 3)),
    )


def figures(trials: Trials, size: int, steps: Steps) -> str:
    """% named rightly / % of strangers named, and Cllr (least), over many libraries of a size."""
    right, named, scores, labels = [], [], [], []
    for library in trials.libraries(size, 600 // (size + 2)):
        ratios, targets = library.ratios(steps), library.targets
        best = (ratios == ratios.max(axis=0)) & (ratios > steps[1].threshold(size))
        is_known = targets.any(axis=0)
        right.extend((best & targets).any(axis=0)[is_known])
        named.extend(best.any(axis=0)[~is_known])
        scores.append(ratios[targets | ~is_known])
        labels.append(targets[targets | ~is_known])
    pooled = np.concatenate(scores), np.concatenate(labels)
    rates = f"{100 * np.mean(right):.0f} / {100 * np.mean(named):.1f}"
    return f"{rates}, {cllr(*pooled):.2f} ({min_cllr(*pooled):.2f})"


def fit_part(heard: Sequence[Heard], part: str) -> Pipeline:
    """It prints the checks as it goes."""

    def in_all_domains(heard: Sequence[Heard], scorer: CautiousCosine) -> list[Trials]:
        return [trials for domain in DOMAINS for trials in trials_of(heard, part, domain, scorer)]

    def show(name: str, trials: Trials, fitted: Steps) -> None:
        cells = [figures(trials, size, fitted) for size in (1, 3, 20)]
        print(f"| {part} | {name} | {' | '.join(cells)} |", flush=True)

    scorer, blind = scorer_for(heard), scorer_for(heard, without=DOMAINS[1])
    # Without its own background, speechocean762 shows how an unfamiliar domain scores.
    foreign = list(trials_of(heard, part, DOMAINS[1], blind))
    sets = in_all_domains(heard, scorer) + foreign
    steps = normalizers(sets, part)
    shown = [trials for trials in sets if trials.is_usual and trials.damage == SHOWN[part]]
    for domain in DOMAINS:
        usual = [trials for trials in shown if trials.domain == domain]
        rest = in_all_domains(heard, blind) if domain == DOMAINS[1] else sets
        fitted = normalizers([trials for trials in rest if trials.domain != domain], part)
        show(domain, usual[0], steps)
        show(f"{domain}, left out", usual[-1], fitted)
    if part == "wide":
        for harm in HARSH:
            kept = [clip for clip in heard if clip.damage != harm or clip.role != "background"]
            again = in_all_domains(kept, scorer_for(kept))
            fitted = normalizers(
                [trials for trials in again + foreign if harm not in trials.damage], part
            )
            harmed = next(trials for trials in again if trials.damage == ("none", harm))
            show(f"{harm}, left out", harmed, fitted)
    *before, network = frontend(part)
    with_windows = (*before, replace(network, window_frames=WINDOW_FRAMES), TakeSum())
    return Pipeline(with_windows, Centroid(), scorer, (SELECTORS[part],), steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("folder", type=Path, help="Delete it when a frontend step has changed")
    parser.add_argument("--out", type=Path, help="Save the system. Without it, none is written")
    arguments = parser.parse_args()
    heard = hear_all(arguments.speech, arguments.folder)
    print("| Band | Tests | 1 enrolled | 3 enrolled | 20 enrolled |\n" + "| --- " * 5 + "|")
    parts = [fit_part([clip for clip in heard if clip.part == part], part) for part in PARTS]
    if arguments.out:
        save_system(arguments.out, Fusion(tuple(parts), fallback=True, voices="closest"), CREDIT)
    for part, pipeline in zip(PARTS, parts, strict=True):
        print(part, *pipeline.normalizers, sep="\n  ")


if __name__ == "__main__":
    main()
