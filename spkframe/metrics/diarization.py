"""The diarization error rate: how much speaking time is missed, false or misattributed."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Bools, Floats, Ints
from spkframe.data.recording import Turn
from spkframe.data.turns import times_of
from spkframe.metrics.estimate import Estimate, resample_weights


@dataclass(frozen=True)
class DiarizationError:
    """Seconds. Where two people speak at once, both count. Recordings add up with `+`."""

    speech: float = 0.0
    """The reference's speaking time that is scored."""
    missed: float = 0.0
    false_alarm: float = 0.0
    confusion: float = 0.0

    @property
    def rate(self) -> float:
        return self.share(self.missed + self.false_alarm + self.confusion)

    def share(self, seconds: float) -> float:
        """As a fraction of the reference's speech. Without any speech, any error counts as 1."""
        return seconds / self.speech if self.speech else float(seconds > 0)

    def figures(self) -> dict[str, float]:
        """The rate and its parts as fractions, by the names that JSON and CSV use."""
        return {
            "der": self.rate,
            "missed": self.share(self.missed),
            "false_alarm": self.share(self.false_alarm),
            "confusion": self.share(self.confusion),
            "speech_seconds": self.speech,
        }

    def __add__(self, other: "DiarizationError") -> "DiarizationError":
        pairs = zip(astuple(self), astuple(other), strict=True)
        return DiarizationError(*(ours + theirs for ours, theirs in pairs))


def diarization_error(
    turns: Sequence[Turn],
    reference: Sequence[Turn],
    collar: float = 0.0,
    regions: Sequence[tuple[float, float]] | None = None,
) -> DiarizationError:
    """One recording's, with its speakers paired with the reference's in the best way.

    `collar` seconds on each side of each boundary of the reference are not scored. `regions` are
    the starts and ends of what is scored; without them, everything is.
    """
    from scipy.optimize import linear_sum_assignment

    if not 0 <= collar < math.inf:
        raise SpkframeError(f"the collar must be 0 or more seconds, not {collar}.")
    boundaries = times_of(reference).ravel()
    collars = np.column_stack([boundaries - collar, boundaries + collar])
    scored = np.array(() if regions is None else regions, float).reshape(-1, 2)
    turns = [turn for turn in turns if turn.end > turn.start]
    reference = [turn for turn in reference if turn.end > turn.start]
    # Nothing changes between one edge and the next.
    edges = np.unique(np.concatenate([times_of(turns), times_of(reference), collars, scored]))
    if not len(edges):
        return DiarizationError()
    evaluated = np.diff(edges)
    if regions is not None:
        evaluated *= _within(scored, edges[:-1])
    seconds = evaluated * ~_within(collars, edges[:-1])
    detected = _speaking(turns, edges)
    true = _speaking(reference, edges)
    # As in md-eval, the time in collars counts towards the pairing.
    ours, theirs = linear_sum_assignment((detected * evaluated @ true.T).toarray(), maximize=True)
    # [stretch] numbers of speakers.
    right_count = detected[ours].minimum(true[theirs]).sum(axis=0)
    detected_count = detected.sum(axis=0)
    true_count = true.sum(axis=0)
    return DiarizationError(
        speech=float(true_count @ seconds),
        missed=float((true_count - detected_count).clip(0) @ seconds),
        false_alarm=float((detected_count - true_count).clip(0) @ seconds),
        confusion=float((np.minimum(detected_count, true_count) - right_count) @ seconds),
    )


def measure_conversations(errors: Floats, speakers: Ints, seed: int = 0) -> dict[str, Estimate]:
    """Each figure by its name, with a bootstrap over recordings.

    `errors` [recording, 4] are the fields of `DiarizationError`, and `speakers` [recording, 2] the
    found and the true counts. The same recordings and seed give the same resamples.
    """
    weights = resample_weights(len(errors), seed)

    def ratio(amounts: Floats, sizes: Floats, ceiling: float) -> Estimate:
        totals = weights @ sizes
        drawn = weights @ amounts / np.where(totals > 0, totals, np.nan)
        # A second of speech counts as one observation.
        return Estimate.from_replicates(float(drawn[0]), drawn, np.ceil(sizes), ceiling)

    speech, missed, false_alarm, confusion = errors.T
    miscount = np.abs(speakers[:, 0] - speakers[:, 1]).astype(float)
    ones = np.ones(len(errors))
    return {
        "der": ratio(missed + false_alarm + confusion, speech, math.inf),
        "missed": ratio(missed, speech, 1.0),
        "false_alarm": ratio(false_alarm, speech, math.inf),
        "confusion": ratio(confusion, speech, 1.0),
        "wrong_count": ratio(np.sign(miscount), ones, 1.0),
        "count_error": ratio(miscount, ones, math.inf),
    }


def _within(intervals: Floats, times: Floats) -> Bools:
    """[time] whether it is in any of the [interval, 2] starts and ends."""
    opens, closes = np.sort(intervals, axis=0).T
    return np.searchsorted(opens, times, "right") > np.searchsorted(closes, times, "right")


def _speaking(turns: Sequence[Turn], edges: Floats) -> Any:
    """Sparse [speaker, stretch between two edges]: 1 where any of the speaker's turns covers it."""
    from scipy.sparse import csr_array

    names, speaker = np.unique([turn.speaker for turn in turns], return_inverse=True)
    first, last = np.searchsorted(edges, times_of(turns)).T
    covered = [np.arange(start, stop) for start, stop in zip(first, last, strict=True)]
    stretches = np.concatenate(covered) if covered else np.zeros(0, int)
    cells = np.repeat(speaker, last - first), stretches
    shape = len(names), len(edges) - 1
    return csr_array((np.ones(len(stretches)), cells), shape=shape).sign()
