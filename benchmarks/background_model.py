"""Rebuild the model that ships with the package: python benchmarks/background_model.py $SPEECH

The recipe `everyday` is trained on LibriSpeech train-clean-100. The weights that turn its scores
into log-likelihood ratios, and the thresholds, are then fitted on libraries of `fitted` speakers.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from open_speakers import CORPORA, RATE, Person, first_seconds, people, telephoned

from spkframe._utils.errors import AudioError
from spkframe._utils.progress import shown_progress
from spkframe.audio import AudioArray
from spkframe.data.arrays import Bools, Floats, Rng
from spkframe.data.excerpts import Span
from spkframe.engine.workers import Workers, local_workers
from spkframe.library import decision, storage
from spkframe.library.contents import Contents, Member
from spkframe.library.decision import Calibration
from spkframe.library.enrolling import add
from spkframe.library.hearing import Band, hear
from spkframe.library.method import Method, Plan, conditioned, fit
from spkframe.library.recognizer import Features, Gallery, Recognizer
from spkframe.recipe import load_recipe

CREDIT = (
    "Trained on LibriSpeech (V. Panayotov, G. Chen, D. Povey and S. Khudanpur, ICASSP 2015), and "
    "calibrated on that and on speechocean762 (J. Zhang et al., Interspeech 2021). Both CC BY 4.0."
)
LIBRARIES = {1: 60, 2: 30, 3: 30, 6: 20, 12: 12, 20: 12, 50: 4}
"""How many to draw of each size."""
TESTS = {3: 20, 1: 3, 1.7: 3, 6: 3, 15: 2}
"""At most this many of each length in seconds, for a speaker."""
ENROLMENTS = (30, 30, 10, 4)
"""Seconds. The second is one file, and the others are as recorded."""
TARGET_PRIOR = 0.05
"""The ratios are most exact for decisions near these odds."""
USUAL_SIZE, USUAL_LIBRARIES = 20, 40
MISSES_PER_STRANGER, MOST_STRANGERS = 5, 0.03
"""A library of the usual size names at most 3% of strangers, and fewer if it misses under 15%."""


@dataclass(frozen=True, eq=False)
class Pool:
    """One corpus, as one recognizer hears it."""

    members: Sequence[Mapping[str, Member]]
    """For each of `ENROLMENTS`."""
    tests: Sequence[Features]
    speakers: Sequence[str]
    seconds: Floats
    """Of speech."""
    usual: Bools
    """Whether each test lasts 3 s."""


def train(speech: Path, recipe: str, workers: Workers) -> Method:
    loaded = load_recipe(recipe)
    named = {entry.name: entry.system for entry in loaded.conditions[0].entries}
    bands: list[Band] = ["wide", "narrow"]
    plan = Plan("everyday", {band: conditioned(named[band], band) for band in bands}, loaded.seed)
    return replace(fit(plan, speech / "LibriSpeech/train-clean-100", workers), credit=CREDIT)


def pool_of(method: Method, band: Band, persons: Sequence[Person], workers: Workers) -> Pool:
    recognizer, rng = method.recognizers[band], np.random.default_rng(0)
    # The stand-in calibration spares the enrolment from looking for thresholds of its own.
    alone = Method("", {"narrow": recognizer}, {"narrow": Calibration({}, [], [])})
    members = []
    for number, seconds in enumerate(ENROLMENTS):
        files = {each.name: first_seconds(each.enrolment, seconds) for each in persons}
        recordings = [
            (name, (Span(AudioArray(samples, RATE)),))
            for name, own in files.items()
            for samples in ([np.concatenate(own)] if number == 1 and own else own)
        ]
        members.append(add(Contents(alone), recordings, workers)[0].members)
    cuts = [
        (person.name, telephoned(samples, rng) if band == "narrow" else samples)
        for person in persons
        for seconds, most in TESTS.items()
        for samples in person.tests(seconds, most)
    ]

    def heard(cut: tuple[str, Floats]) -> tuple[Features, str, float, bool] | None:
        try:
            found = next(hear([Span(AudioArray(cut[1], RATE))], RATE))
            features = recognizer.features(found.take, "test")
            return features, cut[0], found.seconds, len(cut[1]) == 3 * RATE
        except AudioError:
            return None

    usable = filter(None, workers.map(heard, cuts, "Tests"))
    tests, speakers, lengths, usual = zip(*usable, strict=True)
    return Pool(members, tests, speakers, np.array(lengths), np.array(usual))


def trials(
    recognizer: Recognizer, pool: Pool, size: int, rng: Rng, *, usual: bool = False
) -> Iterator[tuple[dict[str, Floats], Bools, Bools, float]]:
    """For each library: its cues [speaker, test], targets, strangers' trials, and likeness.

    `usual` keeps to enrolments of 30 s and tests of 3 s.
    """
    enrolments = cycle(pool.members[:2] if usual else pool.members)
    for members in islice(enrolments, USUAL_LIBRARIES if usual else LIBRARIES[size]):
        names = rng.choice(sorted(members), size, replace=False)
        own, allowed = np.isin(pool.speakers, names), pool.usual | (not usual)
        sides = [rng.permutation(np.flatnonzero(side & allowed))[:200] for side in (own, ~own)]
        chosen = np.concatenate(sides)
        voices = [members[name].voices["narrow"] for name in names]
        enrolled = np.array([members[name].seconds for name in names])
        gallery = Gallery(recognizer, recognizer.panels(voices))
        scores = gallery.scores([pool.tests[index] for index in chosen])
        likeness = decision.likeness(gallery, voices)
        cues = decision.cues(scores, likeness, enrolled, pool.seconds[chosen])
        target = names[:, None] == np.array(pool.speakers)[chosen]
        yield cues, target, np.broadcast_to(~own[chosen], target.shape), likeness


def weights_for(recognizer: Recognizer, pools: Sequence[Pool]) -> dict[str, float]:
    """Logistic regression, in which each corpus and each size of library counts the same."""
    from sklearn.linear_model import LogisticRegression

    rng, rows, labels, shares = np.random.default_rng(0), [], [], []
    for pool in pools:
        sizes = [size for size in LIBRARIES if size + 5 <= len(pool.members[-1])]
        for size in sizes:
            drawn = list(trials(recognizer, pool, size, rng))
            for side, prior in ((1, TARGET_PRIOR), (2, 1 - TARGET_PRIOR)):
                part = np.vstack([np.stack([*each[0].values()], -1)[each[side]] for each in drawn])
                rows.append(part)
                labels.append(np.full(len(part), side == 1))
                shares.append(np.full(len(part), prior / len(part) / len(sizes)))
    model = LogisticRegression(C=1e5, solver="newton-cholesky", fit_intercept=False)
    model.fit(np.vstack(rows), np.concatenate(labels), np.concatenate(shares))
    weights = dict(zip(drawn[0][0], model.coef_[0].tolist(), strict=True))
    weights["one"] -= float(np.log(TARGET_PRIOR / (1 - TARGET_PRIOR)))
    return weights


def calibrated(recognizer: Recognizer, pools: Sequence[Pool]) -> Calibration:
    """Each corpus gives one likeness, and the margin that suits it."""
    unset, points = Calibration(weights_for(recognizer, pools), [], []), []
    for pool in pools:
        own, strangers, likenesses = [], [], []
        drawn = trials(recognizer, pool, USUAL_SIZE, np.random.default_rng(0), usual=True)
        for cues, target, stranger, likeness in drawn:
            ratios = unset.ratios(cues)
            right = np.where(ratios.argmax(0) == target.argmax(0), ratios.max(0), -np.inf)
            own += right[~stranger[0]].tolist()
            strangers += ratios.max(0)[stranger[0]].tolist()
            likenesses.append(likeness)
        named = np.linspace(0, MOST_STRANGERS, 61)
        thresholds = np.quantile(strangers, 1 - named)
        missed = np.mean(np.array(own)[:, None] <= thresholds, axis=0)
        threshold = thresholds[missed >= MISSES_PER_STRANGER * named][-1]
        above_usual = threshold - decision.Thresholds.of_ratios(USUAL_SIZE).identify
        margin = decision.USUAL_MARGIN + above_usual / decision.company(USUAL_SIZE)
        points.append((float(np.mean(likenesses)), float(margin)))
    return Calibration(unset.weights, *zip(*sorted(points), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--recipe", default="everyday")
    parser.add_argument("--out", type=Path, default=storage.SHIPPED)
    parser.add_argument("--calibrate-only", action="store_true", help="Do not train OUT again.")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    with shown_progress() as progress, local_workers(arguments.jobs, progress) as workers:
        if not arguments.calibrate_only:
            storage.write_method(arguments.out, train(arguments.speech, arguments.recipe, workers))
        method, calibrations = storage.read_method(arguments.out), {}
        corpora = [list(people(arguments.speech, corpus, "fitted")) for corpus in CORPORA]
        for band, recognizer in method.recognizers.items():
            pools = [pool_of(method, band, persons, workers) for persons in corpora]
            calibrations[band] = calibrated(recognizer, pools)
            print(band, calibrations[band], flush=True)
        storage.write_method(arguments.out, replace(method, calibrations=calibrations))
    print(f"{arguments.out}: {arguments.out.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
