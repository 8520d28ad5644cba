"""Rebuild the built-in system: python benchmarks/fit_everyday.py $SPEECH [--out SYSTEM.h5]

The recipe `everyday` is trained on LibriSpeech train-clean-100. Its calibration is then fitted on
libraries drawn from three other corpora, and checked on each after fitting on the other two.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from everyday_trials import CORPORA, DAMAGE, ByBand, Heard, hear, people

from spkframe.data.voiceprint import VoiceprintsByName
from spkframe.engine.execution.workers import Workers, local_workers
from spkframe.library.systems.choosing import choose, fitted
from spkframe.metrics import cllr, min_cllr
from spkframe.numerics import fit_logistic
from spkframe.plugin import Bools, Floats, Ints, Scores, Voiceprint
from spkframe.plugin.system import Fusion
from spkframe.recipe.stored import SYSTEM, save_system, unpack_steps
from spkframe.voices.people import People
from spkframe.voices.system import VoiceSystem
from spkframe_embedding import Centroid
from spkframe_ready import EnrolledNorm, Everyday, QualityCalibration
from spkframe_ready.calibration import LIBRARY_SIZES

CREDIT = (
    "Trained on LibriSpeech (V. Panayotov, G. Chen, D. Povey and S. Khudanpur, ICASSP 2015), and "
    "calibrated on that, on speechocean762 (J. Zhang et al., Interspeech 2021), both CC BY 4.0, "
    "and on AN4 (Carnegie Mellon University, 1991)."
)
LIBRARIES = {3: 24, 20: 18}
"""How many to draw of each size from clean speech. Other cases get a third as many."""
STRANGERS_TESTS = 80
RIVALS_WEIGHTS = (1.5, 1.75, 2.0, 2.25, 2.5)
TARGET_PRIOR = 0.1
"""The ratios are most exact for decisions near these odds."""
STRANGERS_NAMED = {1: 0.015, 3: 0.025, 20: 0.04}
"""By the thresholds, in the worst corpus. Small libraries differ more from one another."""
PENALTIES = {"music": "noise", "noise": "noise", "clipped": "clipping", "telephone": "telephone"}
NAMED_BY_DAMAGE = 0.02
"""The share of strangers who may be named because of damage that they share with an enrolment."""
REAL_LINES = 3.0
"""Added to the telephone's penalty by judgement: real calls are more alike than simulated ones."""
LOUD_MUSIC = 45.0
"""The least penalty for noise. A shared tune of loud chords gives strangers ratios near 30."""
ALIKE_PENALTY, ALIKE_MEANS = 2.6, (-1.4, -1.1)
"""Set by hand, for libraries of 20 among speechocean762's speakers, who share their devices."""
LENIENCIES = (0, 0.25, 0.5)
"""With more, a library could seldom refuse another person under a name."""

Steps = tuple[EnrolledNorm, QualityCalibration]


@dataclass(frozen=True, eq=False)
class Case:
    """Libraries of one size, in one situation."""

    corpus: str
    situation: str
    shared: str
    """The damage that enrolments and tests have in common, if any."""
    band: int
    size: int
    libraries: Sequence[tuple[Scores, Bools]]
    """The fused scores, and which are targets. For size 1, each row is a library of its own."""

    def ratios(self, steps: Steps) -> Iterator[tuple[Floats, Bools]]:
        """[speaker, test] for each library."""
        for scores, targets in self.libraries:
            if self.size == 1:
                yield steps[1].apply(scores).reshape(1, -1), targets.reshape(1, -1)
            else:
                yield steps[1].apply(replace(scores, values=steps[0].apply(scores))), targets

    def sides(self, steps: Steps) -> tuple[Floats, Floats]:
        """The ratios of the target trials, and those of the strangers' trials."""
        ratios, targets = map(np.hstack, zip(*self.ratios(steps), strict=True))
        return ratios[targets], ratios[:, ~targets.any(axis=0)].ravel()

    def trials(self, steps: Steps) -> tuple[Floats, Bools]:
        """Both sides, and which are targets."""
        sides = self.sides(steps)
        return np.concatenate(sides), np.repeat([True, False], [len(side) for side in sides])

    def best(self, steps: Steps) -> tuple[Floats, Floats]:
        """Each test's highest ratio: the members' (-inf for a wrong name), and the strangers'."""
        ratios, targets = map(np.hstack, zip(*self.ratios(steps), strict=True))
        top, member = ratios.max(axis=0), targets.any(axis=0)
        right = np.where(ratios.argmax(axis=0) == targets.argmax(axis=0), top, -np.inf)
        return right[member], top[~member]

    def named(self, steps: Steps) -> float:
        """The share of strangers."""
        return float(np.mean(self.best(steps)[1] > steps[1].threshold(self.size)))

    def excess(self, steps: Steps) -> float:
        """How far the threshold would have to rise for few enough strangers to be named."""
        needed = np.quantile(self.best(steps)[1], 1 - STRANGERS_NAMED[self.size])
        return float(needed) - steps[1].threshold(self.size)


def train(corpus: Path, workers: Workers) -> list[Fusion]:
    choices = [choose("everyday", band, {}) for band in ("wide", "narrow")]
    return [fitted(choice, corpus, 1, workers).definition for choice in choices]


def cases_of(bands: Sequence[VoiceSystem], corpus: str, heard: dict[str, Heard]) -> Iterator[Case]:
    clean = heard["clean"]
    first_pieces = {name: pieces[:1] for name, pieces in clean.enrolments.items()}
    joined_tests = {name: [list(chain(*tests))] for name, tests in clean.tests.items() if tests}
    short, long = replace(clean, enrolments=first_pieces), replace(clean, tests=joined_tests)
    # The first speaker's enrolment, the others', and the tests.
    plans = [("clean", "", clean, clean, clean), ("3 s enrolled", "", short, short, clean)]
    plans += [("long tests", "", clean, clean, long)]
    for name in DAMAGE[corpus]:
        damaged = heard[name]
        plans += [(f"{name}: tests", "", clean, clean, damaged)]
        plans += [(f"{name}: one and tests", name, damaged, clean, damaged)]
        plans += [(f"{name}: all", name, damaged, damaged, damaged)]
    for situation, shared, *pools in plans:
        band = 1 if "telephone" in situation else 0
        for size in LIBRARY_SIZES[1:] if "one and" in situation else LIBRARY_SIZES:
            count = LIBRARIES.get(size, 0) // (1 if situation == "clean" else 3)
            drawn = list(_libraries(bands[band], band, pools, size, count))
            yield Case(corpus, situation, shared, band, size, drawn)


def _libraries(
    system: VoiceSystem, band: int, pools: Sequence[Heard], size: int, count: int
) -> Iterator[tuple[Scores, Bools]]:
    def on_band(recordings: Sequence[ByBand]) -> tuple[Voiceprint, ...]:
        return tuple(by_band[band] for by_band in recordings if band in by_band)

    def enrolments(pool: Heard) -> VoiceprintsByName:
        return {
            name: on_band(pieces) for name, pieces in pool.enrolments.items() if on_band(pieces)
        }

    first, rest = enrolments(pools[0]), enrolments(pools[1])
    tests, names = [], []
    for name, spoken in pools[2].tests.items():
        for recordings in filter(None, map(on_band, spoken)):
            tests.append(system.joined_as_test(recordings))
            names.append(name)
    speakers, rng = np.array(names), np.random.default_rng(size)

    def scored(steps: Fusion, members: VoiceprintsByName, chosen: Ints) -> tuple[Scores, Bools]:
        library, _ = People(replace(system, definition=steps)).with_voiceprints(members, Workers())
        scores = library.system.compare(library.models_of, [tests[n] for n in chosen]).full
        return scores, np.array(library.names)[:, None] == speakers[chosen]

    if size == 1:  # A lone speaker's model is their centroid.
        alone = tuple(replace(part, model=Centroid()) for part in system.definition.parts)
        yield scored(replace(system.definition, parts=alone), first, np.arange(len(tests)))
    for _ in range(count):
        leader, *others = rng.choice(sorted(first.keys() & rest.keys()), size, replace=False)
        is_member = np.isin(speakers, [leader, *others])
        sides = [np.flatnonzero(is_member), np.flatnonzero(~is_member)]
        chosen = np.concatenate([rng.permutation(side)[:STRANGERS_TESTS] for side in sides])
        members = {leader: first[leader]} | {name: rest[name] for name in others}
        yield scored(system.definition, members, chosen)


def plain_steps(weight: float) -> Steps:
    """Before any fitting, with `weight` on the other enrolled speakers' mean score."""
    return (
        EnrolledNorm(others=-weight, half_weight_at=4),
        QualityCalibration(thresholds=(2.5, 3.0, 3.5), few_speakers=5),
    )


def rivals_weight(cases: Sequence[Case]) -> float:
    """The one at which the corpora agree best on how high strangers score."""

    def disagreement(weight: float) -> float:
        steps = plain_steps(weight)
        return np.ptp([case.excess(steps) for case in cases if case.size == LIBRARY_SIZES[-1]])

    return min(RIVALS_WEIGHTS, key=disagreement)


def regression(cases: Sequence[Case], weight: float) -> Steps:
    """Logistic regression, in which each case counts the same."""
    rivals, plain = plain_steps(weight)
    # The steps are linear, so the change that an option makes is its term.
    probes = [
        (rivals, plain),
        (replace(rivals, offset=weight), plain),
        (rivals, replace(plain, length=1)),
    ]
    rows, labels, shares = [], [], []
    for case in cases:
        targets, strangers = zip(*map(case.sides, probes), strict=True)
        for by_probe, prior in ((targets, TARGET_PRIOR), (strangers, 1 - TARGET_PRIOR)):
            score, usual, length = (ratios[:: 1 + len(ratios) // 2000] for ratios in by_probe)
            rows += [np.column_stack([score, usual - score, length - score])]
            labels += [np.full(len(score), by_probe is targets)]
            shares += [np.full(len(score), prior / len(score))]
    terms = np.vstack(rows).T
    scale, usual, length, offset = fit_logistic(
        np.vstack([terms, np.ones(terms.shape[1])]),
        np.concatenate(labels),
        np.concatenate(shares),
        precisions=np.array([1e-4, 1e-4, 1e-4, 0]),
        known_odds=np.log(TARGET_PRIOR / (1 - TARGET_PRIOR)),
    ).tolist()
    return (
        replace(rivals, offset=weight * round(usual / scale, 2)),
        replace(
            plain, gain=round(scale, 2), offset=round(offset, 2), length=round(max(0, length), 2)
        ),
    )


def calibration(cases: Sequence[Case]) -> list[Steps]:
    """For each band. The thresholds are the same in both."""
    clean = [c for c in cases if c.situation == "clean"]
    weight = rivals_weight(clean)
    rivals, wide = regression([c for c in cases if c.situation in ("clean", "long tests")], weight)
    thresholds = [
        wide.threshold(size) + max(c.excess((rivals, wide)) for c in clean if c.size == size)
        for size in LIBRARY_SIZES
    ]
    wide = replace(
        wide,
        shared_noise=LOUD_MUSIC,
        thresholds=tuple(np.maximum.accumulate(thresholds).round(2).tolist()),
    )
    rivals, wide = _cautious((rivals, wide), [c for c in cases if c.band == 0])

    mixed = [c for c in cases if c.band == 1 and not c.shared]
    narrow_rivals, line = regression(mixed, weight)
    narrow = replace(wide, gain=line.gain, offset=line.offset)
    excess = max(0, *(c.excess((narrow_rivals, narrow)) for c in mixed))
    narrow = replace(narrow, offset=round(narrow.offset - excess, 2))
    narrow = _cautious((narrow_rivals, narrow), [c for c in cases if c.band == 1])[1]
    return [
        (replace(rivals, penalty=ALIKE_PENALTY, penalty_range=ALIKE_MEANS), wide),
        (narrow_rivals, replace(narrow, shared_telephone=narrow.shared_telephone + REAL_LINES)),
    ]


def _cautious(steps: Steps, cases: Sequence[Case]) -> Steps:
    """With the least penalties that keep strangers unknown, and the leniency of the least Cllr."""
    rivals, step = steps
    for case in (case for case in cases if case.shared in PENALTIES):
        option = f"shared_{PENALTIES[case.shared]}"
        # Those whom the penalty cannot reach are left to the threshold.
        most = case.named((rivals, replace(step, **{option: 1e6}))) + NAMED_BY_DAMAGE
        while case.named((rivals, step)) > most:
            step = replace(step, **{option: getattr(step, option) + 0.5})
    tried = [(rivals, replace(step, leniency=leniency)) for leniency in LENIENCIES]
    return min(tried, key=lambda steps: sum(cllr(*case.trials(steps)) for case in cases))


def report(cases: Sequence[Case], steps: Sequence[Steps]) -> None:
    rows: dict[tuple[str, str], str] = {}
    for case in cases:
        of_band, key = steps[case.band], (case.corpus, case.situation)
        threshold, trials = of_band[1].threshold(case.size), case.trials(of_band)
        right, named = (100 * np.mean(ratios > threshold) for ratios in case.best(of_band))
        rows[key] = rows.get(key, "") + (
            f" | {case.size:2}: {right:3.0f} /{named:4.1f}, "
            f"{cllr(*trials):.2f} ({min_cllr(*trials):.2f})"
        )
    for (corpus, situation), row in rows.items():
        print(f"{corpus:15}{situation:25}{row}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--out", type=Path, help="Save the system. Without it, none is written")
    parser.add_argument(
        "--calibrate-only",
        action="store_true",
        help="Keep the embeddings of OUT if it exists, or else the shipped ones",
    )
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    if arguments.calibrate_only:
        source = arguments.out if arguments.out and arguments.out.exists() else Everyday.file
        stored = unpack_steps(SYSTEM.read(source), source, trusted=True)
        bands = [replace(band, normalizers=band.normalizers[:1]) for band in stored.parts]
    else:
        with local_workers(arguments.jobs) as workers:
            bands = train(arguments.speech / "LibriSpeech/train-clean-100", workers)
    systems = [VoiceSystem.of(band, seed=0) for band in bands]
    cases: list[Case] = []
    for corpus in CORPORA:
        persons = dict(people(arguments.speech, corpus))
        heard = {name: hear(systems, persons, name) for name in ("clean", *DAMAGE[corpus])}
        cases += cases_of(systems, corpus, heard)

    print("Enrolled: % named rightly / % of strangers named, Cllr (least)")
    for corpus in CORPORA:
        print(f"\nFitted without {corpus}")
        steps = calibration([case for case in cases if case.corpus != corpus])
        report([case for case in cases if case.corpus == corpus], steps)
    steps = calibration(cases)
    print("\nFitted on all", *steps, sep="\n")
    report(cases, steps)
    parts = [
        replace(band, normalizers=(*band.normalizers, *of_band))
        for band, of_band in zip(bands, steps, strict=True)
    ]
    if arguments.out:
        save_system(arguments.out, Fusion(tuple(parts), fallback=True, voices="closest"), CREDIT)


if __name__ == "__main__":
    main()
