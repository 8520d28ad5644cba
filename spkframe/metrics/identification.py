"""Closed-set identification: does the test's own speaker have the highest score?"""

import numpy as np
from numpy.typing import ArrayLike

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Bools, Floats
from spkframe.data.trials import Trials
from spkframe.metrics.inputs import blocks, checked


def identification_errors(scores: ArrayLike, target: ArrayLike) -> Floats:
    """[test] from [model, test]: 1 for an error, 0 for none, NaN if the speaker is not enrolled.

    A tie counts as the chance that a draw among the tied models is wrong. A test with a failed
    trial is an error, since that trial might have decided it.
    """
    values, labels = checked(scores, target)
    if values.ndim != 2 or not len(values):
        raise SpkframeError(f"identification needs [model, test] scores, not shape {values.shape}")
    best = values.max(axis=0)
    tied, right = np.zeros((2, len(best)))
    for block in blocks(values):
        top = values[block] == best
        tied += np.count_nonzero(top, axis=0)
        right += np.count_nonzero(top & labels[block], axis=0)
    errors = np.where(values.min(axis=0) == -np.inf, 1.0, 1 - right / tied)
    return np.where(labels.any(axis=0), errors, np.nan)


def identification_error(scores: ArrayLike, target: ArrayLike) -> float:
    """The mean of `identification_errors` over the tests whose speaker is enrolled."""
    errors = identification_errors(scores, target)
    if np.isnan(errors).all():
        raise SpkframeError("no test's speaker is enrolled, so there is nobody to identify")
    return float(np.nanmean(errors))


def sole_rivals(scores: Floats, target: Bools) -> Floats:
    """[model] the number of tests in which it is the only model that outscores the target."""
    to_beat = np.max(scores, axis=0, where=target, initial=-np.inf)
    to_beat[to_beat == -np.inf] = np.inf  # A test without a scored target has no rivals.
    rivals = sum(np.count_nonzero(scores[block] > to_beat, axis=0) for block in blocks(scores))
    wins = [((scores[block] > to_beat) & (rivals == 1)).sum(axis=1) for block in blocks(scores)]
    return np.concatenate(wins).astype(float)


def closed_set(trials: Trials, scores: Floats) -> tuple[Floats, Bools] | None:
    """Scores and labels as [model, test], if the trials are an identification task.

    They are if there are several speakers to choose from, and every test that has a target meets
    every model. Only the columns of those tests mean anything. Nor is there an answer if one model
    failed on every test while others did not: any test might have been lost to that model.
    """
    if len(set(trials.model_speakers)) < 2:
        return None
    matrix, target = scores, trials.target
    if not trials.is_matrix:
        shape = len(trials.models), len(trials.tests)
        models_met = np.bincount(trials.test, minlength=len(trials.tests))
        if (models_met[trials.test[trials.target]] < len(trials.models)).any():
            return None
        matrix = np.full(shape, -np.inf, scores.dtype)
        target = np.zeros(shape, bool)
        matrix[trials.model, trials.test] = scores
        target[trials.model, trials.test] = trials.target
    failed = matrix.max(axis=1) == -np.inf
    return None if failed.any() and not failed.all() else (matrix, target)
