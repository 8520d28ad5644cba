"""Every figure of one system, with a bootstrap over speakers.

A draw (one bootstrap resample) gives each speaker one weight, both as a model and as a test. Scores
are visited once, to count each speaker's errors at a grid of thresholds; a draw then costs one
small matrix product, however many trials there are.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from spkframe.data.arrays import Bools, Floats, Ints
from spkframe.data.trials import Costs, Trials
from spkframe.metrics.detection import (
    DEFAULT_COSTS,
    Curve,
    actual_dcf,
    at_and_above,
    bayes_threshold,
    cllr,
    curve_among,
    detection_cost,
    log_loss,
    recalibrated_cllr,
)
from spkframe.metrics.estimate import Estimate, resample_weights
from spkframe.metrics.identification import closed_set, identification_errors, sole_rivals
from spkframe.metrics.inputs import blocks, checked

GRID_LEVELS = 128
"""How many target scores serve as thresholds in the resamples."""
MAX_UNITS = 1000


@dataclass(frozen=True, eq=False)
class Units:
    """What is resampled: speakers, or random groups of them where there are very many."""

    count: int
    of_model: Ints
    of_test: Ints
    unenrolled: Bools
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


TARGET, ENROLLED, UNENROLLED = range(3)
"""Kinds of trial: a target, or an impostor who is or is not enrolled."""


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
    weights = resample_weights(units.count, seed)
    bayes = {each: values.dtype.type(bayes_threshold(each)) for each in costs.operating_points}
    edges = np.union1d(_grid(values[target]), list(bayes.values()))
    counts = _count_by_bin(trials, values, units, edges)
    targets = counts[1, TARGET].sum(axis=1)
    impostors = counts[:, ENROLLED] + counts[:, UNENROLLED]

    def estimate(value: Floats | float, resampled: Floats, ceiling: float = 1.0) -> Estimate:
        return Estimate.from_replicates(float(value), resampled, targets, ceiling)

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
    estimates["fa_at_10_miss"] = replace(estimates["fa_at_10_miss"], observations=nontargets)
    if matrices := closed_set(trials, values):
        estimates["id_error"] = _identification(*matrices, units, weights)
    if (unenrolled_tests := counts[1, UNENROLLED].sum(axis=1)).any():
        against = Curve(thresholds, miss, _false_alarms(weights, counts[:, UNENROLLED]))
        figure = curve_among(values, target, units.unenrolled[trials.test]).eer()
        unenrolled = estimate(figure, _defined(against, against.eer()))
        speakers = _effective_speakers(unenrolled.units, int(np.count_nonzero(unenrolled_tests)))
        estimates["eer_unenrolled"] = replace(unenrolled, units=speakers)
    if calibrated:
        points = 1 + np.searchsorted(edges, list(bayes.values()))
        at_bayes = [
            detection_cost(miss[:, point], drawn.false_alarm[:, point], each)
            for each, point in zip(bayes, points, strict=True)
        ]
        cost = np.mean(at_bayes, axis=0)
        estimates["actual_dcf"] = estimate(actual_dcf(values, target, costs), cost, math.inf)
        loss = _cllr(weights, _sum_log_loss(trials, values, units), counts.sum(axis=-1))
        estimates["cllr"] = estimate(cllr(values, target), loss, math.inf)
        least = np.array(list(map(recalibrated_cllr, miss, drawn.false_alarm)))
        estimates["min_cllr"] = estimate(
            recalibrated_cllr(exact.miss, exact.false_alarm), _defined(drawn, least)
        )
    curve = Curve(thresholds, miss[0].copy(), drawn.false_alarm[0].copy())
    return Measurement(estimates, curve, failed)


def _grid(target_scores: Floats) -> Floats:
    """Thresholds at targets' scores, closest where the miss rate varies least: at the ends."""
    scored = np.sort(target_scores[target_scores > -np.inf])
    if len(scored) > GRID_LEVELS:
        shares = np.sin(np.linspace(0, np.pi / 2, GRID_LEVELS)) ** 2
        scored = scored[np.rint(shares * (len(scored) - 1)).astype(int)]
    return at_and_above(scored)


def _count_by_bin(trials: Trials, scores: Floats, units: Units, edges: Floats) -> Floats:
    """[side, kind, unit, bin] trials, by the model's speaker (side 0) and by the test's (1).

    The score bins are: failed targets, below the first edge, from each edge up, failed non-targets.
    """
    bins = len(edges) + 3
    counts = np.zeros((2, 3 * units.count * bins))
    for values, target, kind, sides in _trial_blocks(trials, scores, units):
        score_bin = np.searchsorted(edges, values, "right") + 1
        failed = values == -np.inf
        score_bin[failed] = np.where(target[failed], 0, bins - 1)
        score_bin += kind * (units.count * bins)
        for total, unit in zip(counts, sides, strict=True):
            total += np.bincount((score_bin + unit * bins).ravel(), minlength=len(total))
    return counts.reshape(2, 3, units.count, bins)


def _sum_log_loss(trials: Trials, scores: Floats, units: Units) -> Floats:
    """[side, kind, unit] bits."""
    sums = np.zeros((2, 3 * units.count))
    for values, target, kind, sides in _trial_blocks(trials, scores, units):
        loss = log_loss(values, target).ravel()
        for total, unit in zip(sums, sides, strict=True):
            total += np.bincount((kind * units.count + unit).ravel(), loss, len(total))
    return sums.reshape(2, 3, units.count)


def _trial_blocks(
    trials: Trials, scores: Floats, units: Units
) -> Iterator[tuple[Floats, Bools, Ints, tuple[Ints, Ints]]]:
    """Blocks of scores and labels, with each trial's kind and its two speakers' units."""
    impostor = np.where(units.unenrolled, UNENROLLED, ENROLLED)
    for block in blocks(scores):
        target = trials.target[block]
        test = trials.test if trials.is_matrix else trials.test[block]
        sides = units.of_model[trials.model[block]], units.of_test[test]
        yield scores[block], target, np.where(target, TARGET, impostor[test]), sides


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
    """[draw, point] from counts [side, unit, bin]."""
    sizes = counts.sum(axis=-1)
    accepted = sizes[..., None] - np.cumsum(counts, axis=-1)[..., :-1]
    return np.minimum.accumulate(_two_sided_mean(weights, accepted, sizes), axis=-1)


def _defined(curves: Curve, figures: Floats) -> Floats:
    """NaN for a draw that lacks target or non-target trials."""
    return np.where(np.isnan(curves.miss[:, 0] + curves.false_alarm[:, 0]), np.nan, figures)


def _cllr(weights: Floats, bits: Floats, sizes: Floats) -> Floats:
    """[draw] from the log loss and the number of trials, both [side, kind, unit]."""
    if not np.isfinite(bits).all():
        return np.full(len(weights), np.nan)
    others = [ENROLLED, UNENROLLED]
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
    return Estimate.from_replicates(float(errors[counted].mean()), drawn[:, 0], tests)


def _effective_speakers(enrolled: int, unenrolled: int) -> int:
    """Welch's degrees of freedom plus one, if each group gives half of the variance."""
    if min(enrolled, unenrolled) < 2:
        return 1
    return min(enrolled, 1 + int(4 / (1 / (enrolled - 1) + 1 / (unenrolled - 1))))
