"""How good scores are when they are read as natural log-likelihood ratios."""

import math

import numpy as np
from numpy.typing import ArrayLike

from spkframe.data.arrays import Bools, Floats
from spkframe.data.trials import Costs
from spkframe.metrics.detection import DEFAULT_COSTS, det_curve, detection_cost
from spkframe.metrics.inputs import blocks, checked, count_both_kinds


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


def actual_dcf(scores: ArrayLike, target: ArrayLike, costs: Costs = DEFAULT_COSTS) -> float:
    """The normalised detection cost at the threshold that Bayes' rule gives."""
    values, labels = checked(scores, target)
    return float(np.mean([_actual_dcf(values, labels, point) for point in costs.operating_points]))


def _actual_dcf(values: Floats, labels: Bools, costs: Costs) -> float:
    threshold = np.float64(bayes_threshold(costs))
    errors = np.zeros(2)
    for block in blocks(values):
        wrong = ((values[block] >= threshold) != labels[block]) | (values[block] == -np.inf)
        errors += np.count_nonzero(wrong & labels[block]), np.count_nonzero(wrong > labels[block])
    miss, false_alarm = errors / count_both_kinds(labels)
    return float(detection_cost(miss, false_alarm, costs))


def bayes_threshold(costs: Costs) -> float:
    return math.log(costs.false_alarm * (1 - costs.p_target) / (costs.miss * costs.p_target))


def log_loss(scores: Floats, target: Bools) -> Floats:
    """Bits for each trial."""
    against = np.where(target | (scores == -np.inf), -scores, scores)
    return np.asarray(np.logaddexp(0, against, dtype=np.float64) / math.log(2))


def recalibrated_cllr(miss: Floats, false_alarm: Floats) -> float:
    """minCllr of one curve, by pooling adjacent violators among its segments."""
    from scipy.optimize import isotonic_regression

    # The two added segments hold the failed trials, each kind at its worst rank.
    targets = np.diff(np.concatenate([[0], miss, [1]]))
    both = targets - np.diff(np.concatenate([[1], false_alarm, [0]]))
    used = both > 0
    pooled = isotonic_regression(targets[used] / both[used], weights=both[used])
    posterior = pooled.x[pooled.blocks[:-1]]
    mixed = (posterior > 0) & (posterior < 1)
    p = posterior[mixed]
    return float(pooled.weights[mixed] @ -(p * np.log2(p) + (1 - p) * np.log2(1 - p)) / 2)
