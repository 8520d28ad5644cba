"""Every figure of one system, with a bootstrap over speakers.

A draw gives each speaker one weight, which holds on the model side and on the test side. Scores
are visited once, to count each speaker's errors at a grid of thresholds; a draw then costs one
small matrix product, however many trials there are.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from spkframe.data.arrays import Bools, Floats, Ints
from spkframe.data.trials import Costs, Trials
from spkframe.metrics.calibration import actual_dcf, bayes_threshold, cllr, recalibrated_cllr
from spkframe.metrics.detection import (
    DEFAULT_COSTS,
    Curve,
    at_and_above,
    curve_among,
    detection_cost,
)
from spkframe.metrics.estimate import Estimate
from spkframe.metrics.identification import closed_set, identification_errors, sole_rivals
from spkframe.metrics.inputs import checked
from spkframe.metrics.tally import ENROLLED, STRANGER, TARGET, Units, count_by_slot, sum_log_loss

RESAMPLES = 1000
GRID_LEVELS = 128


@dataclass(frozen=True, eq=False)
class Measurement:
    estimates: Mapping[str, Estimate]
    """By metric. One that the trials leave undefined is absent."""
    curve: Curve | None
    """A few hundred points of the DET curve; None without both kinds of trial."""
    failed: int
    """Trials that could not be scored."""


def measure(
    trials: Trials,
    scores: ArrayLike,
    costs: Costs = DEFAULT_COSTS,
    *,
    calibrated: bool = False,
    seed: int = 0,
) -> Measurement:
    """Measurements of the same trials with the same seed share their draws of speakers."""
    values, target = checked(scores, trials.target)
    units = Units.of(trials)
    if np.count_nonzero(target) in (0, target.size):
        return Measurement({}, None, int(np.count_nonzero(values == -np.inf)))
    weights = _draw_weights(units.count, seed)
    bayes = {each: values.dtype.type(bayes_threshold(each)) for each in costs.operating_points}
    edges = np.union1d(_grid(values[target]), list(bayes.values()))
    counts = count_by_slot(trials, values, units, edges)
    targets = counts[1, TARGET].sum(axis=1)
    impostors = counts[:, ENROLLED] + counts[:, STRANGER]

    def estimate(value: Floats | float, resampled: Floats, ceiling: float = 1.0) -> Estimate:
        return _estimate(float(value), resampled, targets, ceiling)

    exact = curve_among(values, target, True)
    thresholds = np.concatenate([[-np.inf], edges, [np.inf]])
    miss = _mean(weights, np.cumsum(counts[1, TARGET], axis=1)[:, :-1], targets)
    drawn = Curve(thresholds, miss, _false_alarms(weights, impostors))
    failed = int(counts[1][..., [0, -1]].sum())
    estimates = {
        "eer": estimate(exact.eer(), _defined(drawn, drawn.eer())),
        "min_dcf": estimate(exact.min_dcf(costs), drawn.min_dcf(costs), math.inf if failed else 1),
        "fa_at_10_miss": estimate(exact.fa_at_miss(0.1), _defined(drawn, drawn.fa_at_miss(0.1))),
    }
    nontargets = int(impostors[0].sum())
    estimates["fa_at_10_miss"] = replace(estimates["fa_at_10_miss"], trials=nontargets)
    if matrices := closed_set(trials, values):
        estimates["id_error"] = _identification(*matrices, units, weights)
    if (strangers := counts[1, STRANGER].sum(axis=1)).any():
        against = Curve(thresholds, miss, _false_alarms(weights, counts[:, STRANGER]))
        figure = curve_among(values, target, units.stranger[trials.test]).eer()
        unenrolled = estimate(figure, _defined(against, against.eer()))
        speakers = _effective_speakers(unenrolled.speakers, int(np.count_nonzero(strangers)))
        estimates["eer_unenrolled"] = replace(unenrolled, speakers=speakers)
    if calibrated:
        points = 1 + np.searchsorted(edges, list(bayes.values()))
        at_bayes = [
            detection_cost(miss[:, point], drawn.false_alarm[:, point], each)
            for each, point in zip(bayes, points, strict=True)
        ]
        cost = np.mean(at_bayes, axis=0)
        estimates["actual_dcf"] = estimate(actual_dcf(values, target, costs), cost, math.inf)
        loss = _cllr(weights, sum_log_loss(trials, values, units), counts.sum(axis=-1))
        estimates["cllr"] = estimate(cllr(values, target), loss, math.inf)
        least = np.array(list(map(recalibrated_cllr, miss, drawn.false_alarm)))
        estimates["min_cllr"] = estimate(
            recalibrated_cllr(exact.miss, exact.false_alarm), _defined(drawn, least)
        )
    curve = Curve(thresholds, miss[0].copy(), drawn.false_alarm[0].copy())
    return Measurement(estimates, curve, failed)


@lru_cache(maxsize=2)
def _draw_weights(units: int, seed: int) -> Floats:
    """[1 + resample, unit] how often each is drawn. The first row is the sample itself."""
    drawn = np.random.default_rng(seed).multinomial(units, np.full(units, 1 / units), RESAMPLES)
    return np.vstack([np.ones(units), drawn])


def _grid(target_scores: Floats) -> Floats:
    """Thresholds at targets' scores, closest where the miss rate varies least: at the ends."""
    scored = np.sort(target_scores[target_scores > -np.inf])
    if len(scored) > GRID_LEVELS:
        shares = np.sin(np.linspace(0, np.pi / 2, GRID_LEVELS)) ** 2
        scored = scored[np.rint(shares * (len(scored) - 1)).astype(int)]
    return at_and_above(scored)


def _mean(weights: Floats, sums: Floats, sizes: Floats) -> Floats:
    """[draw, column] from sums [unit, column] over `sizes` [unit] trials; NaN if none is drawn."""
    drawn = weights @ sizes
    means = weights @ sums
    means /= np.where(drawn > 0, drawn, np.nan)[:, None]
    return means


def _two_sided_mean(weights: Floats, sums: Floats, sizes: Floats) -> Floats:
    """`_mean` over trials between two speakers, from [side, unit, column] and [side, unit].

    A draw scales the mean once through its models and once through its tests. To first order that
    is weighting each trial by both of its speakers, but it needs no table of pairs.
    """
    by_model, by_test = (_mean(weights, sums[side], sizes[side]) for side in (0, 1))
    by_test *= by_model
    by_test /= np.where(by_model[0] > 0, by_model[0], 1)
    return by_test


def _false_alarms(weights: Floats, counts: Floats) -> Floats:
    """[draw, point] from counts [side, unit, slot]."""
    sizes = counts.sum(axis=-1)
    accepted = sizes[..., None] - np.cumsum(counts, axis=-1)[..., :-1]
    return np.minimum.accumulate(_two_sided_mean(weights, accepted, sizes), axis=-1)


def _defined(curves: Curve, figures: Floats) -> Floats:
    return np.where(np.isnan(curves.miss[:, 0] + curves.false_alarm[:, 0]), np.nan, figures)


def _cllr(weights: Floats, bits: Floats, sizes: Floats) -> Floats:
    """[draw] from the log loss and the number of trials, both [side, kind, unit]."""
    if not np.isfinite(bits).all():
        return np.full(len(weights), np.nan)
    others = [ENROLLED, STRANGER]
    targets = _mean(weights, bits[1, TARGET, :, None], sizes[1, TARGET])
    impostors = _two_sided_mean(
        weights, bits[:, others].sum(axis=1)[..., None], sizes[:, others].sum(axis=1)
    )
    return (targets + impostors)[:, 0] / 2


def _identification(scores: Floats, target: Bools, units: Units, weights: Floats) -> Estimate:
    """A draw reweights each speaker's tests, and the errors that their model alone causes."""
    errors = identification_errors(scores, target)
    counted = ~np.isnan(errors)

    def by_unit(unit: Ints, values: Floats | None = None) -> Floats:
        return np.bincount(unit, values, units.count).astype(float)

    tests, models = by_unit(units.of_test[counted]), by_unit(units.of_model)
    wrong = by_unit(units.of_test[counted], errors[counted])
    taken = by_unit(units.of_model, sole_rivals(scores, target)) * models.sum() / tests.sum()
    drawn = _mean(weights, wrong[:, None], tests) + _mean(weights, taken[:, None], models)
    return _estimate(float(errors[counted].mean()), drawn[:, 0], tests)


def _effective_speakers(enrolled: int, strangers: int) -> int:
    """Welch's degrees of freedom plus one, if each group gives half of the variance."""
    if min(enrolled, strangers) < 2:
        return 1
    return min(enrolled, 1 + int(4 / (1 / (enrolled - 1) + 1 / (strangers - 1))))


def _estimate(value: float, drawn: Floats, sizes: Floats, ceiling: float = 1.0) -> Estimate:
    """`drawn` is [1 + resample], and `sizes` [unit] counts the trials that limit the figure."""
    shifts = (drawn[1:] - drawn[0]).astype(np.float32)
    return Estimate(value, shifts, int(np.count_nonzero(sizes)), int(sizes.sum()), ceiling)
