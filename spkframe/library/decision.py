"""From a system's scores to the scores that decide, and the thresholds that they must reach.

| Method | Deciding score | Threshold |
| shipped | a weighted sum of `cues`: a log-likelihood ratio | from the number of speakers |
| ends in calibration | the system's own log-likelihood ratio | the same |
| any other | the lead over the nearest other speakers | from speakers who play strangers |
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spkframe.arrays import Floats
from spkframe.errors import SpkframeError
from spkframe.library.recognizer import Features, Gallery, Recognizer, Voice

IDENTIFY_LOG_ODDS = 0.0
"""Of the best speaker against a stranger, who is taken to be as likely as all speakers together."""
VERIFY_LOG_ODDS = 2.0
STRANGERS_NAMED, IMPOSTORS_ACCEPTED = 0.03, 0.01
"""What thresholds from the library's own speakers aim for."""
MIN_SPEAKERS = 5
"""Fewer cannot show how a stranger would score."""
FOLDS = 10
MAX_PROBES = 500
RIVALS = 3
SECONDS_RANGE = (0.25, 10.0)
"""Of speech in a test. The shipped weights were fitted on these, and say nothing of longer ones."""


@dataclass(frozen=True)
class Thresholds:
    identify: float
    verify: float

    @classmethod
    def of_ratios(cls, speakers: int) -> "Thresholds":
        return cls(math.log(speakers) + IDENTIFY_LOG_ODDS, VERIFY_LOG_ODDS)


def rivals(scores: Floats, count: int) -> Floats:
    """[speaker, test] the mean of the `count` best scores of the other speakers; 0 if none."""
    count = min(count, len(scores) - 1)
    if count == 0:
        return np.zeros_like(scores)
    best = np.sort(scores, axis=0)[-count - 1 :]
    means: Floats = (best.sum(axis=0) - np.maximum(scores, best[0])) / count
    return means


def lead(scores: Floats) -> Floats:
    return scores - rivals(scores, RIVALS)


def stranger_thresholds(recognizer: Recognizer, voices: Sequence[Voice]) -> Thresholds | None:
    """Leave out a few speakers at a time, and see what `lead` their speech gets from the rest."""
    probes = _probes(voices)
    if sum(map(bool, probes)) < MIN_SPEAKERS:
        return None
    leads = []
    for fold in range(min(FOLDS, len(voices))):
        rest = [voice for index, voice in enumerate(voices) if index % FOLDS != fold]
        if tests := [probe for own in probes[fold::FOLDS] for probe in own]:
            try:
                leads.append(lead(Gallery(recognizer, recognizer.panels(rest)).scores(tests)))
            except SpkframeError:  # The system needs more speakers, or longer tests.
                return None
    best = np.concatenate([each.max(axis=0) for each in leads])
    every = np.concatenate([each.ravel() for each in leads])
    return Thresholds(
        float(np.quantile(best, 1 - STRANGERS_NAMED, method="higher")),
        # A speaker who does not even lead is never accepted.
        max(0.0, float(np.quantile(every, 1 - IMPOSTORS_ACCEPTED, method="higher"))),
    )


def likeness(gallery: Gallery, voices: Sequence[Voice]) -> Floats:
    """[speaker, 2] each model's mean score on its own speaker's probes, and on everyone else's."""
    probes = _probes(voices)
    owners = np.repeat(np.arange(len(voices)), [len(own) for own in probes])
    scores = gallery.scores([probe for own in probes for probe in own])
    own = owners == np.arange(len(voices))[:, None]
    means = [(scores * each).sum(axis=1) / np.maximum(each.sum(axis=1), 1) for each in (own, ~own)]
    return np.stack(means, axis=1)


def cues(scores: Floats, likeness: Floats, seconds: Floats) -> dict[str, Floats]:
    """What bears on each trial [speaker, test], given the speech in each test [test].

    Where all the recordings sound alike, so do strangers, and the other speakers show by how much.
    """
    company = (len(scores) - 1) / (len(scores) + 1)
    own, others = likeness.T[:, :, None]
    length = np.log(np.clip(seconds, *SECONDS_RANGE) / 2)
    found = {
        "one": 1.0,
        "score": scores,
        "own": own,
        "length": length,
        "length * score": length * scores,
        "company": company,
        "company * score": company * scores,
        "company * best rival": company * rivals(scores, 1),
        "company * mean rival": company * rivals(scores, len(scores)),
        "company * others": company * others,
        "company * everyone": company * others.mean(),
    }
    return {name: np.broadcast_to(value, scores.shape) for name, value in found.items()}


def weighted(cues: Mapping[str, Floats], weights: Mapping[str, float]) -> Floats:
    total: Floats = np.sum([weight * cues[name] for name, weight in weights.items()], axis=0)
    return total


def _probes(voices: Sequence[Voice]) -> list[Sequence[Features]]:
    return [voice.probes[: max(1, MAX_PROBES // len(voices))] for voice in voices]
