"""One pass over the scores, which leaves counts per speaker that any resample can reweight."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from spkframe.data.arrays import Bools, Floats, Ints
from spkframe.data.trials import Trials
from spkframe.metrics.calibration import log_loss
from spkframe.metrics.inputs import blocks

MAX_UNITS = 1000


@dataclass(frozen=True, eq=False)
class Units:
    """What is resampled: speakers, or random groups of them where there are very many."""

    count: int
    of_model: Ints
    of_test: Ints
    stranger: Bools
    """[test] true if its speaker has no model."""

    @classmethod
    def of(cls, trials: Trials) -> Self:
        speakers = sorted({*trials.model_speakers, *trials.test_speakers})
        shuffled = np.random.default_rng(0).permutation(len(speakers)) % MAX_UNITS
        unit = dict(zip(speakers, shuffled.tolist(), strict=True))
        enrolled = set(trials.model_speakers)
        return cls(
            min(len(speakers), MAX_UNITS),
            np.array([unit[speaker] for speaker in trials.model_speakers], int),
            np.array([unit[speaker] for speaker in trials.test_speakers], int),
            np.array([speaker not in enrolled for speaker in trials.test_speakers], bool),
        )


TARGET, ENROLLED, STRANGER = range(3)
"""Kinds of trial: a target, or an impostor who is or is not enrolled."""


def count_by_slot(trials: Trials, scores: Floats, units: Units, edges: Floats) -> Floats:
    """[side, kind, unit, slot] trials, by the model's speaker (side 0) and by the test's (1).

    The slots are: failed targets, below the first edge, from each edge up, failed non-targets.
    """
    slots = len(edges) + 3
    counts = np.zeros((2, 3 * units.count * slots))
    for values, target, kind, sides in _walk(trials, scores, units):
        slot = np.searchsorted(edges, values, "right") + 1
        failed = values == -np.inf
        slot[failed] = np.where(target[failed], 0, slots - 1)
        slot += kind * (units.count * slots)
        for total, unit in zip(counts, sides, strict=True):
            total += np.bincount((slot + unit * slots).ravel(), minlength=len(total))
    return counts.reshape(2, 3, units.count, slots)


def sum_log_loss(trials: Trials, scores: Floats, units: Units) -> Floats:
    """[side, kind, unit] bits."""
    sums = np.zeros((2, 3 * units.count))
    for values, target, kind, sides in _walk(trials, scores, units):
        loss = log_loss(values, target).ravel()
        for total, unit in zip(sums, sides, strict=True):
            total += np.bincount((kind * units.count + unit).ravel(), loss, len(total))
    return sums.reshape(2, 3, units.count)


def _walk(
    trials: Trials, scores: Floats, units: Units
) -> Iterator[tuple[Floats, Bools, Ints, tuple[Ints, Ints]]]:
    """Blocks of scores and labels, with each trial's kind and its two speakers' units."""
    impostor = np.where(units.stranger, STRANGER, ENROLLED)
    for block in blocks(scores):
        target = trials.target[block]
        test = trials.test if trials.is_matrix else trials.test[block]
        sides = units.of_model[trials.model[block]], units.of_test[test]
        yield scores[block], target, np.where(target, TARGET, impostor[test]), sides
