"""Trials and scores with the speaker effects that real ones have."""

from dataclasses import replace

import numpy as np

from spkframe.data.results import Result
from spkframe.data.trials import Trials


def matrix_trials(enrolled=12, strangers=4, tests_each=6):
    speakers = [f"s{number:03}" for number in range(enrolled + strangers)]
    tested = [speaker for speaker in speakers for _ in range(tests_each)]
    tests = [f"{speaker}-{number}" for number, speaker in enumerate(tested)]
    trials = Trials.every_pair(speakers[:enrolled], tests, speakers[:enrolled], tested)
    return replace(trials, sexes={name: "fm"[number % 2] for number, name in enumerate(speakers)})


def chosen_pairs(trials, scores, keep):
    """The trials and scores of a matrix where `keep` is true, as a list."""
    model, test = np.nonzero(keep)
    return replace(trials, model=model, test=test, target=trials.target[keep]), scores[keep]


def draw_scores(trials, separation, rng):
    """Speakers differ in how well they match themselves, attract others and resemble each other."""
    names = [*trials.model_speakers, *trials.test_speakers]
    speakers, numbers = np.unique(names, return_inverse=True)
    model = numbers[: len(trials.models)][trials.model]
    test = numbers[len(trials.models) :][trials.test]
    own, attraction = rng.normal(size=(2, len(speakers)))
    likeness = rng.normal(size=(len(speakers), len(speakers)))
    impostor = (
        0.25 * (attraction[model] + attraction[test]) + 0.3 * (likeness + likeness.T)[model, test]
    )
    mean = np.where(trials.target, separation + 0.7 * own[test], impostor)
    return (mean + 0.8 * rng.normal(size=mean.shape)).astype(np.float32)


def result(system="gmm", separation=3.0, *, condition="default", trials=None, seed=0, **fields):
    trials = trials or matrix_trials()
    scores = draw_scores(trials, separation, np.random.default_rng(seed))
    fields = {"scores": scores, "seconds": 1.25, "family": system.partition("[")[0]} | fields
    return Result(system, condition, trials, **fields)
