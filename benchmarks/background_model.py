"""Rebuild the model that ships with the package: python benchmarks/background_model.py $SPEECH

The recipe `everyday` is trained on LibriSpeech train-clean-100. The weights that turn its scores
into log-likelihood ratios are then fitted on many small libraries of the `fitted` speakers.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np
from open_speakers import CORPORA, RATE, Person, first_seconds, people, telephoned

from spkframe.arrays import Bools, Floats, Rng
from spkframe.audio import AudioArray
from spkframe.engine.workers import Workers, local_workers
from spkframe.errors import AudioError
from spkframe.library import decision, storage
from spkframe.library.contents import Contents
from spkframe.library.enrolling import add
from spkframe.library.hearing import Band, hear
from spkframe.library.method import Method, Plan, conditioned, fit
from spkframe.library.recognizer import Features, Gallery, Recognizer, Voice
from spkframe.progress import shown_progress
from spkframe.protocol import Span
from spkframe.recipe import load_recipe

CREDIT = (
    "Trained on LibriSpeech (V. Panayotov, G. Chen, D. Povey and S. Khudanpur, ICASSP 2015), and "
    "calibrated on that and on speechocean762 (J. Zhang et al., Interspeech 2021). Both CC BY 4.0."
)
LIBRARIES = {1: 60, 2: 30, 3: 30, 6: 20, 12: 12, 20: 12, 50: 4}
"""How many to draw of each size."""
TESTS = {3: 15, 1: 3, 1.7: 3, 6: 3, 15: 2}
"""At most this many of each length in seconds, for a speaker."""
ENROLMENTS = (30, 30, 10, 4)
"""Seconds. The second is one file, and the others are as recorded."""
TARGET_PRIOR = 0.05
"""The ratios are most exact for decisions near these odds."""


@dataclass(frozen=True, eq=False)
class Pool:
    """One corpus, as one recognizer hears it."""

    voices: Sequence[dict[str, Voice]]
    """For each of `ENROLMENTS`."""
    tests: Sequence[Features]
    speakers: Sequence[str]
    seconds: Floats


def train(speech: Path, recipe: str, workers: Workers) -> Method:
    loaded = load_recipe(recipe)
    named = {entry.name: entry.system for entry in loaded.conditions[0].entries}
    bands: list[Band] = ["wide", "telephone"]
    plan = Plan("everyday", {band: conditioned(named[band], band) for band in bands}, loaded.seed)
    return replace(fit(plan, speech / "LibriSpeech/train-clean-100", workers), credit=CREDIT)


def pool_of(method: Method, band: Band, persons: Sequence[Person], workers: Workers) -> Pool:
    recognizer, rng = method.recognizers[band], np.random.default_rng(0)
    # The stand-in weights spare the enrolment from looking for thresholds of its own.
    alone = Method("", {"telephone": recognizer}, {"telephone": {}})
    voices = []
    for number, seconds in enumerate(ENROLMENTS):
        files = {each.name: first_seconds(each.enrolment, seconds) for each in persons}
        recordings = [
            (name, (Span(AudioArray(samples, RATE)),))
            for name, own in files.items()
            for samples in ([np.concatenate(own)] if number == 1 and own else own)
        ]
        members = add(Contents(alone), recordings, workers)[0].members
        voices.append({name: member.voices["telephone"] for name, member in members.items()})
    cuts = [
        (person.name, telephoned(samples, rng) if band == "telephone" else samples)
        for person in persons
        for seconds, most in TESTS.items()
        for samples in person.tests(seconds, most)
    ]

    def heard(cut: tuple[str, Floats]) -> tuple[Features, str, float] | None:
        try:
            found = next(hear([Span(AudioArray(cut[1], RATE))], RATE))
            return recognizer.features(found.take, "test"), cut[0], found.seconds
        except AudioError:
            return None

    tests, speakers, lengths = zip(*filter(None, workers.map(heard, cuts, "Tests")), strict=True)
    return Pool(voices, tests, speakers, np.array(lengths))


def trials(
    recognizer: Recognizer, pool: Pool, size: int, rng: Rng
) -> Iterator[tuple[dict[str, Floats], Bools, Bools]]:
    """For each library: its cues [speaker, test], its target trials, and those of strangers."""
    for _, voices in zip(range(LIBRARIES[size]), cycle(pool.voices), strict=False):
        names = rng.choice(sorted(voices), size, replace=False)
        own = np.isin(pool.speakers, names)
        strangers = rng.permutation(np.flatnonzero(~own))[:150]
        chosen = np.r_[rng.permutation(np.flatnonzero(own))[:150], strangers]
        enrolled = [voices[name] for name in names]
        gallery = Gallery(recognizer, recognizer.panels(enrolled))
        scores = gallery.scores([pool.tests[index] for index in chosen])
        cues = decision.cues(scores, decision.likeness(gallery, enrolled), pool.seconds[chosen])
        target = names[:, None] == np.array(pool.speakers)[chosen]
        yield cues, target, np.broadcast_to(~own[chosen], target.shape)


def weights_for(recognizer: Recognizer, pools: Sequence[Pool]) -> dict[str, float]:
    """Logistic regression, in which each corpus and each size of library counts the same."""
    from sklearn.linear_model import LogisticRegression

    rng, rows, labels, shares = np.random.default_rng(0), [], [], []
    for pool in pools:
        sizes = [size for size in LIBRARIES if size + 5 <= len(pool.voices[-1])]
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--recipe", default="everyday")
    parser.add_argument("--out", type=Path, default=storage.SHIPPED)
    parser.add_argument("--weights-only", action="store_true", help="Keep what OUT has learned.")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    with shown_progress() as progress, local_workers(arguments.jobs, progress) as workers:
        if not arguments.weights_only:
            storage.write_method(arguments.out, train(arguments.speech, arguments.recipe, workers))
        method, weights = storage.read_method(arguments.out), {}
        corpora = [list(people(arguments.speech, corpus, "fitted")) for corpus in CORPORA]
        for band, recognizer in method.recognizers.items():
            pools = [pool_of(method, band, persons, workers) for persons in corpora]
            weights[band] = weights_for(recognizer, pools)
            print(band, {name: round(weight, 2) for name, weight in weights[band].items()})
        storage.write_method(arguments.out, replace(method, weights=weights))
    print(f"{arguments.out}: {arguments.out.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
