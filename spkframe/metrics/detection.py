"""Verification metrics: the DET curve, the figures that are read from it, and calibration.

Cllr and the actual DCF read scores as natural log-likelihood ratios.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spkframe.data.arrays import Bools, Floats
from spkframe.data.trials import Costs
from spkframe.metrics.inputs import BLOCK, blocks, checked, count_both_kinds

DEFAULT_COSTS = Costs()
EXACT_SCORES = 100_000
"""`cross_entropy` rounds more scores than this to 0.001, so that it has fewer terms to sum."""


@dataclass(frozen=True, eq=False)
class Curve:
    """Operating points joined by straight lines, from accepting every scored trial to none.

    Leading axes hold several curves, and each figure then has those axes.
    """

    thresholds: Floats
    """[point] rising. A trial is accepted if its score is at least the threshold."""
    miss: Floats
    """[..., point] never falling."""
    false_alarm: Floats
    """[..., point] never rising."""

    def eer(self) -> Floats:
        return self._false_alarm_where_zero(self.miss - self.false_alarm)

    def fa_at_miss(self, miss: float) -> Floats:
        """1 if failed trials alone are more misses than that."""
        return self._false_alarm_where_zero(self.miss - miss)

    def min_dcf(self, costs: Costs = DEFAULT_COSTS) -> Floats:
        """Each prior has a threshold of its own."""
        least = [
            detection_cost(self.miss, self.false_alarm, point).min(axis=-1)
            for point in costs.operating_points
        ]
        return np.asarray(np.mean(least, axis=0))

    def _false_alarm_where_zero(self, rising: Floats) -> Floats:
        """Interpolate between the last point where `rising` is at most zero and the next."""
        passed = np.count_nonzero(rising <= 0, axis=-1, keepdims=True)
        pair = np.clip(passed + np.array([-1, 0]), 0, rising.shape[-1] - 1)
        x = np.take_along_axis(rising, pair, axis=-1)
        y = np.take_along_axis(self.false_alarm, pair, axis=-1)
        rise = x[..., 1] - x[..., 0]
        share = np.divide(-x[..., 0], rise, out=np.zeros_like(rise), where=rise > 0)
        return np.asarray(y[..., 0] + share * (y[..., 1] - y[..., 0]))


def detection_cost(miss: Floats, false_alarm: Floats, costs: Costs) -> Floats:
    """The expected cost at one prior, divided by that of the best decision without a score."""
    rejecting_all = costs.miss * costs.p_target
    accepting_all = costs.false_alarm * (1 - costs.p_target)
    cheaper = min(rejecting_all, accepting_all)
    return miss * (rejecting_all / cheaper) + false_alarm * (accepting_all / cheaper)


def det_curve(scores: ArrayLike, target: ArrayLike) -> Curve:
    """Every corner of the DET curve. Trials with equal scores are accepted or rejected together."""
    values, labels = checked(scores, target)
    count_both_kinds(labels)
    return curve_among(values, labels)


def curve_among(scores: Floats, target: Bools, impostors: Bools | bool = True) -> Curve:
    """The curve of all targets against those non-targets where `impostors` broadcasts to true.

    Corners lie only at a target's score and just above it. Non-targets are therefore only counted
    there, a sorted block at a time, and never ranked as a whole.
    """
    levels, counts = np.unique(scores[target], return_counts=True)
    missed = np.concatenate([[0], np.cumsum(counts)])
    if levels[0] == -np.inf:
        levels, missed = levels[1:], missed[1:]
    # Non-targets below each threshold: -inf, then at and just above each level, then inf.
    rejected = np.zeros(2 * len(levels) + 2, np.int64)
    nontargets = 0
    chosen = np.broadcast_to(impostors, target.shape)
    for block in blocks(scores, max(BLOCK, 4 * len(levels))):
        others = scores[block][chosen[block] & ~target[block]]
        others.sort()
        nontargets += len(others)
        scored = others[np.searchsorted(others, others.dtype.type(-np.inf), "right") :]
        rejected[1:-1:2] += np.searchsorted(scored, levels, "left")
        rejected[2:-1:2] += np.searchsorted(scored, levels, "right")
        rejected[-1] += len(scored)
    thresholds = np.concatenate([[-np.inf], at_and_above(levels), [np.inf]])
    miss = np.repeat(missed / missed[-1], 2)
    return Curve(thresholds, miss, false_alarm=(nontargets - rejected) / nontargets)


def at_and_above(levels: Floats) -> Floats:
    """[2 * level] each level, then the next number of its precision."""
    with np.errstate(over="ignore"):
        return np.stack([levels, np.nextafter(levels, np.inf)], axis=1).ravel()


def eer(scores: ArrayLike, target: ArrayLike) -> float:
    """The equal error rate: where the curve has as many misses as false alarms."""
    return float(det_curve(scores, target).eer())


def min_dcf(scores: ArrayLike, target: ArrayLike, costs: Costs = DEFAULT_COSTS) -> float:
    """The lowest normalised detection cost of any threshold."""
    return float(det_curve(scores, target).min_dcf(costs))


def fa_at_miss(scores: ArrayLike, target: ArrayLike, miss: float = 0.1) -> float:
    """The lowest false-alarm rate on the curve at that miss rate."""
    return float(det_curve(scores, target).fa_at_miss(miss))


def cllr(scores: ArrayLike, target: ArrayLike) -> float:
    """The mean of the targets' and the non-targets' log loss, in bits. Infinite if any failed."""
    values, labels = checked(scores, target)
    sums = np.zeros(2)
    for block in blocks(values):
        loss = log_loss(values[block], labels[block])
        sums += loss[labels[block]].sum(), loss[~labels[block]].sum()
    return float(np.mean(sums / count_both_kinds(labels)))


def min_cllr(scores: ArrayLike, target: ArrayLike) -> float:
    """Cllr after the best order-preserving recalibration on these very trials."""
    curve = det_curve(scores, target)
    return recalibrated_cllr(curve.miss, curve.false_alarm)


def cross_entropy(scores: ArrayLike, target: ArrayLike, prior_log_odds: ArrayLike) -> Floats:
    """[prior] the empirical cross-entropy in bits, at natural log odds. At 0 it is Cllr."""
    values, labels = checked(scores, target)
    count_both_kinds(labels)
    odds = np.atleast_1d(prior_log_odds).astype(float)
    total = np.zeros(len(odds))
    for is_target in (True, False):
        of_kind = values[labels == is_target]
        if len(of_kind) > EXACT_SCORES:
            of_kind = of_kind.round(3)
        levels, counts = np.unique(of_kind, return_counts=True)
        kind = np.full(len(levels), is_target)
        losses = [log_loss(levels + prior, kind) @ counts / len(of_kind) for prior in odds]
        total += np.array(losses) / (1 + np.exp(-odds if is_target else odds))
    return total


def min_cross_entropy(scores: ArrayLike, target: ArrayLike, prior_log_odds: ArrayLike) -> Floats:
    """[prior] `cross_entropy` after the recalibration of `min_cllr`."""
    curve = det_curve(scores, target)
    priors = 1 / (1 + np.exp(-np.atleast_1d(prior_log_odds)))
    return _recalibrated_entropy(curve.miss, curve.false_alarm, priors)


def actual_dcf(scores: ArrayLike, target: ArrayLike, costs: Costs = DEFAULT_COSTS) -> float:
    """The normalised detection cost at the threshold that Bayes' rule gives."""
    values, labels = checked(scores, target)
    point_costs = []
    for point in costs.operating_points:
        threshold = np.float64(bayes_threshold(point))
        errors = np.zeros(2)
        for block in blocks(values):
            is_target = labels[block]
            wrong = ((values[block] >= threshold) != is_target) | (values[block] == -np.inf)
            errors += np.count_nonzero(wrong & is_target), np.count_nonzero(wrong & ~is_target)
        miss, false_alarm = errors / count_both_kinds(labels)
        point_costs.append(detection_cost(miss, false_alarm, point))
    return float(np.mean(point_costs))


def bayes_threshold(costs: Costs) -> float:
    return math.log(costs.false_alarm * (1 - costs.p_target) / (costs.miss * costs.p_target))


def log_loss(scores: Floats, target: Bools) -> Floats:
    """Bits for each trial."""
    against = np.where(target | (scores == -np.inf), -scores, scores)
    return np.asarray(np.logaddexp(0, against, dtype=np.float64) / math.log(2))


def recalibrated_cllr(miss: Floats, false_alarm: Floats) -> float:
    """minCllr of one curve."""
    return float(_recalibrated_entropy(miss, false_alarm, np.array([0.5]))[0])


def _recalibrated_entropy(miss: Floats, false_alarm: Floats, priors: Floats) -> Floats:
    """[prior] bits, after pooling adjacent violators among the curve's segments."""
    from scipy.optimize import isotonic_regression

    # The two added segments hold the failed trials, each kind at its worst rank.
    targets = np.diff(np.concatenate([[0], miss, [1]]))
    both = targets - np.diff(np.concatenate([[1], false_alarm, [0]]))
    used = both > 0
    pooled = isotonic_regression(targets[used] / both[used], weights=both[used])
    posterior = pooled.x[pooled.blocks[:-1]]
    mixed = (posterior > 0) & (posterior < 1)
    same = np.outer(priors, (pooled.weights * posterior)[mixed])
    other = np.outer(1 - priors, (pooled.weights * (1 - posterior))[mixed])
    bits = same * np.log2(1 + other / same) + other * np.log2(1 + same / other)
    return np.asarray(bits.sum(axis=1))
