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
TARGET, ENROLLED, UNENROLLED = range(3)
"""Kinds of trial: a target, or an impostor who is or is not enrolled."""
BY_MODEL, BY_TEST = range(2)
"""Sides: each trial is counted under its model's speaker, and again under its test's."""


@dataclass(frozen=True, eq=False)
class Units:
    """What is resampled: speakers, or random groups of them where there are very many."""

    count: int
    of_model: Ints
    of_test: Ints
    """[model] and [test] the unit of its speaker."""
    unenrolled: Bools
    """[test] true if its speaker has no model."""

    @classmethod
    def of(cls, trials: Trials) -> Self:
        speakers = sorted({*trials.model_speakers, *trials.test_speakers})
        shuffled = np.random.default_rng(0).permutation(len(speakers)) % MAX_UNITS
        unit = dict(zip(speakers, shuffled.tolist(), strict=True))
        enrolled = set(trials.model_speakers)
        return cls(
            count=min(len(speakers), MAX_UNITS),
            of_model=np.array([unit[speaker] for speaker in trials.model_speakers], int),
            of_test=np.array([unit[speaker] for speaker in trials.test_speakers], int),
            unenrolled=np.array([name not in enrolled for name in trials.test_speakers], bool),
        )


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
        return Measurement({}, curve=None, failed=int(np.count_nonzero(values == -np.inf)))
    weights = resample_weights(units.count, seed)
    bayes = {point: values.dtype.type(bayes_threshold(point)) for point in costs.operating_points}
    edges = np.union1d(_grid(values[target]), list(bayes.values()))
    thresholds = np.concatenate([[-np.inf], edges, [np.inf]])
    counts = _count_by_bin(trials, values, units, edges)
    targets = counts[BY_TEST, TARGET].sum(axis=1)
    impostors = counts[:, ENROLLED] + counts[:, UNENROLLED]
    failed = int(counts[BY_TEST][..., [0, -1]].sum())

    def estimate(value: Floats | float, resampled: Floats, ceiling: float = 1.0) -> Estimate:
        return Estimate.from_replicates(float(value), resampled, targets, ceiling)

    # Each figure is read from the exact curve, and its spread from the curves of the draws.
    exact = curve_among(values, target)
    miss = _mean(weights, np.cumsum(counts[BY_TEST, TARGET], axis=1)[:, :-1], targets)
    drawn = Curve(thresholds, miss, _false_alarms(weights, impostors))
    false_alarm = estimate(exact.fa_at_miss(0.1), _defined(drawn, drawn.fa_at_miss(0.1)))
    estimates = {
        "eer": estimate(exact.eer(), _defined(drawn, drawn.eer())),
        "min_dcf": estimate(exact.min_dcf(costs), drawn.min_dcf(costs), math.inf if failed else 1),
        "fa_at_10_miss": replace(false_alarm, observations=int(impostors[BY_MODEL].sum())),
    }
    if matrices := closed_set(trials, values):
        estimates["id_error"] = _identification(*matrices, units, weights)
    if strangers := int(np.count_nonzero(counts[BY_TEST, UNENROLLED].sum(axis=1))):
        against = Curve(thresholds, miss, _false_alarms(weights, counts[:, UNENROLLED]))
        figure = curve_among(values, target, units.unenrolled[trials.test]).eer()
        unenrolled = estimate(figure, _defined(against, against.eer()))
        speakers = _effective_speakers(unenrolled.units, strangers)
        estimates["eer_unenrolled"] = replace(unenrolled, units=speakers)
    if calibrated:
        columns = 1 + np.searchsorted(edges, list(bayes.values()))
        at_bayes = [
            detection_cost(miss[:, column], drawn.false_alarm[:, column], point)
            for point, column in zip(bayes, columns, strict=True)
        ]
        cost = np.mean(at_bayes, axis=0)
        estimates["actual_dcf"] = estimate(actual_dcf(values, target, costs), cost, math.inf)
        loss = _cllr(weights, _sum_log_loss(trials, values, units), counts.sum(axis=-1))
        estimates["cllr"] = estimate(cllr(values, target), loss, math.inf)
        least = np.array(list(map(recalibrated_cllr, miss, drawn.false_alarm)))
        estimates["min_cllr"] = estimate(
            recalibrated_cllr(exact.miss, exact.false_alarm), _defined(drawn, least)
        )
    # The first draw is the sample itself.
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
    """[side, kind, unit, bin] numbers of trials.

    The score bins are: failed targets, below the first edge, from each edge up, failed non-targets.
    """
    bins = len(edges) + 3
    cells = 3 * units.count * bins
    counts = np.zeros((2, cells))
    for values, target, kind, sides in _trial_blocks(trials, scores, units):
        score_bin = np.searchsorted(edges, values, "right") + 1
        failed = values == -np.inf
        score_bin[failed] = np.where(target[failed], 0, bins - 1)
        score_bin += kind * (units.count * bins)
        for side, unit in enumerate(sides):
            counts[side] += np.bincount((score_bin + unit * bins).ravel(), minlength=cells)
    return counts.reshape(2, 3, units.count, bins)


def _sum_log_loss(trials: Trials, scores: Floats, units: Units) -> Floats:
    """[side, kind, unit] bits."""
    sums = np.zeros((2, 3 * units.count))
    for values, target, kind, sides in _trial_blocks(trials, scores, units):
        loss = log_loss(values, target).ravel()
        for side, unit in enumerate(sides):
            sums[side] += np.bincount((kind * units.count + unit).ravel(), loss, sums.shape[1])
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
    by_model = _mean(weights, sums[BY_MODEL], sizes[BY_MODEL])
    means = _mean(weights, sums[BY_TEST], sizes[BY_TEST])
    means *= by_model
    means /= np.where(by_model[0] > 0, by_model[0], 1)
    return means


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
    targets = _mean(weights, bits[BY_TEST, TARGET, :, None], sizes[BY_TEST, TARGET])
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

    tests = by_unit(units.of_test[counted])
    models = by_unit(units.of_model)
    wrong = by_unit(units.of_test[counted], errors[counted])
    caused = by_unit(units.of_model, sole_rivals(scores, target)) * models.sum() / tests.sum()
    drawn = _mean(weights, wrong[:, None], tests) + _mean(weights, caused[:, None], models)
    return Estimate.from_replicates(float(errors[counted].mean()), drawn[:, 0], tests)


def _effective_speakers(enrolled: int, unenrolled: int) -> int:
    """Welch's degrees of freedom plus one, if each group gives half of the variance."""
    if min(enrolled, unenrolled) < 2:
        return 1
    return min(enrolled, 1 + int(4 / (1 / (enrolled - 1) + 1 / (unenrolled - 1))))
