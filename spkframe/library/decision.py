"""From a system's scores to the scores that decide, and the thresholds that they must reach.

| Method | Deciding score | Threshold |
| shipped | a weighted sum of `cues`: a log-likelihood ratio | from size and `likeness` |
| ends in calibration | the system's own log-likelihood ratio | from the library's size |
| any other | the lead over the best other speaker | from speakers who play strangers |
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Floats
from spkframe.library.recognizer import Features, Gallery, Recognizer, Voice

USUAL_MARGIN = 0.2
STRANGERS_NAMED, IMPOSTORS_ACCEPTED = 0.03, 0.01
"""What thresholds from the library's own speakers aim for."""
MIN_SPEAKERS = 5
"""Fewer cannot show how a stranger would score."""
FOLDS = 10
MAX_PROBES = 500


@dataclass(frozen=True)
class Thresholds:
    identify: float
    verify: float

    @classmethod
    def of_ratios(cls, speakers: int, margin: float = USUAL_MARGIN) -> "Thresholds":
        """For log-likelihood ratios. Verifying is identifying among one speaker.

        Bayes' rule gives log N, if a stranger is as likely as all N speakers together. Small
        libraries get more, as they show little of how alike their recordings are.
        """
        verify = math.log(1 + 2) + USUAL_MARGIN
        return cls(max(verify, math.log(speakers + 2) + margin), verify)


@dataclass(frozen=True)
class Calibration:
    """What the shipped method has learned about deciding, on one band."""

    weights: Mapping[str, float]
    """Of the `cues`, whose sum is then a log-likelihood ratio."""
    likenesses: Sequence[float]
    margins: Sequence[float]
    """The margin that suited libraries of each of these rising values of `likeness`."""

    def ratios(self, cues: Mapping[str, Floats]) -> Floats:
        total: Floats = np.sum([weight * cues[name] for name, weight in self.weights.items()], 0)
        return total

    def thresholds(self, speakers: int, likeness: float) -> Thresholds:
        suited = float(np.interp(likeness, self.likenesses, self.margins))
        margin = USUAL_MARGIN + company(speakers) * (suited - USUAL_MARGIN)
        return Thresholds.of_ratios(speakers, margin)


def company(speakers: int) -> float:
    """From 0 to 1: how much a library of this size shows of its recordings."""
    return (speakers - 1) / (speakers + 1)


def rivals(scores: Floats, count: int) -> Floats:
    """[speaker, test] the mean of the `count` best scores of the other speakers; 0 if none."""
    count = min(count, len(scores) - 1)
    if count == 0:
        return np.zeros_like(scores)
    best = np.sort(scores, axis=0)[-count - 1 :]
    means: Floats = (best.sum(axis=0) - np.maximum(scores, best[0])) / count
    return means


def lead(scores: Floats) -> Floats:
    return scores - rivals(scores, 1)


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


def likeness(gallery: Gallery, voices: Sequence[Voice]) -> float:
    """How alike the library's recordings are: the mean score of speakers on others' probes."""
    probes = _probes(voices)
    owners = np.repeat(np.arange(len(voices)), [len(own) for own in probes])
    others = owners != np.arange(len(voices))[:, None]
    if not others.any():
        return 0.0
    return float(gallery.scores([probe for own in probes for probe in own])[others].mean())


def cues(scores: Floats, likeness: float, enrolled: Floats, tested: Floats) -> dict[str, Floats]:
    """What bears on each trial [speaker, test], given the seconds of speech on either side.

    Where all the recordings sound alike, so do strangers. The other speakers show by how much, and
    the more of them there are, the more that counts.
    """
    shown = company(len(scores))
    found: dict[str, float | Floats] = {
        "one": 1.0,
        "score": scores,
        "short enrolment": (enrolled[:, None] + 1) ** -0.5,
        "short test": (tested + 1) ** -0.5,
        "company": shown,
        "best rival": shown * rivals(scores, 1),
        "mean rival": shown * rivals(scores, len(scores)),
        "likeness": shown * likeness,
    }
    return {name: np.broadcast_to(value, scores.shape) for name, value in found.items()}


def _probes(voices: Sequence[Voice]) -> list[Sequence[Features]]:
    return [voice.probes[: max(1, MAX_PROBES // len(voices))] for voice in voices]
