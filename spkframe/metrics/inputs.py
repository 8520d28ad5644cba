"""Checking scores and labels, and walking through them in blocks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Bools, Floats

BLOCK = 1 << 20
"""Trials at a time, so that no temporary array grows with the scores."""


def checked(scores: ArrayLike, target: ArrayLike) -> tuple[Floats, Bools]:
    """Float scores and boolean labels of one shape, not copied if they are so already."""
    values, labels = np.atleast_1d(scores), np.atleast_1d(target)
    if values.shape != labels.shape:
        raise SpkframeError(
            f"scores have shape {values.shape} and labels {labels.shape}. Give one label per score."
        )
    if labels.dtype != bool and not np.isin(labels, (0, 1)).all():
        raise SpkframeError("labels must be true or 1 for a target trial, and otherwise false or 0")
    if values.dtype not in (np.float32, np.float64):
        values = values.astype(np.float64)
    if values.size and np.isnan(values.min()):
        raise SpkframeError("a score is NaN. Write -inf for a trial that could not be scored.")
    return values, labels.astype(bool, copy=False)


def count_both_kinds(target: Bools) -> tuple[int, int]:
    """The numbers of target and non-target trials, neither of which may be zero."""
    targets = int(np.count_nonzero(target))
    if targets in (0, target.size):
        kind = "non-target" if targets else "target"
        raise SpkframeError(f"there are no {kind} trials, and detection metrics need both kinds")
    return targets, target.size - targets


def blocks(scores: Floats, size: int = BLOCK) -> Iterator[slice]:
    """Slices of the first axis that each hold about `size` trials."""
    step = max(1, size * len(scores) // max(1, scores.size))
    return (slice(start, start + step) for start in range(0, len(scores), step))
