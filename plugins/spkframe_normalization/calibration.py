"""Logistic calibration, and linear fusion, fitted on the tuning speakers."""

from dataclasses import dataclass

import numpy as np

from spkframe.plugin import (
    Arrays,
    Bools,
    Floats,
    ScoreNormalizer,
    Scores,
    Source,
    SpkframeError,
    Training,
    option,
)

_SMALLEST_DEVIATION = 1e-12


@dataclass(frozen=True)
class Calibrate(ScoreNormalizer):
    """Turns scores into log-likelihood ratios by logistic regression on the tuning trials.

    The result is `weight * score + offset`. As the first normalizer of a fused system it gives
    each part a weight of its own, which is linear fusion. No weight is negative, so it never
    reverses a system's order. Of n target trials each counts as (n + 1) / (n + 2) of one, and
    likewise the others, so tuning trials without an error still give finite ratios.
    """

    name = "calibrate"
    calibrates = True

    prior: float = option(
        0.5, "The weight of the target trials in the fit", minimum=0.001, maximum=0.999
    )

    def learns_from(self) -> set[Source]:
        return {"tuning"}

    def fit(self, training: Training) -> Arrays:
        outcome = training.tuning_scores()
        if outcome.targets.all():
            raise SpkframeError("calibrate needs at least two tuning speakers. Give more.")
        inputs = _inputs(outcome.scores)
        return fit_logistic(inputs.reshape(len(inputs), -1), outcome.targets.ravel(), self.prior)

    def apply(self, scores: Scores) -> Floats:
        ratios: Floats = np.tensordot(self.state["weights"], _inputs(scores), 1)
        return ratios + float(self.state["offset"][0])


def _inputs(scores: Scores) -> Floats:
    """[system, *values.shape]."""
    return scores.values[None] if scores.parts is None else scores.parts


def fit_logistic(inputs: Floats, targets: Bools, prior: float) -> Arrays:
    """`weights` [system] and `offset` [1] for `inputs` [system, trial]."""
    from scipy.optimize import minimize
    from scipy.special import expit

    inputs = inputs.astype(np.float64)
    means, deviations = inputs.mean(axis=1), np.maximum(inputs.std(axis=1), _SMALLEST_DEVIATION)
    design = np.vstack([(inputs - means[:, None]) / deviations[:, None], np.ones(len(targets))])
    same, other = int(targets.sum()), int((~targets).sum())
    shares = np.where(targets, prior / same, (1 - prior) / other)
    labels = np.where(targets, (same + 1) / (same + 2), 1 / (other + 2))

    def loss(point: Floats) -> tuple[float, Floats]:
        odds = point @ design
        gradient = design @ (shares * (expit(odds) - labels))
        return float(shares @ (np.logaddexp(0, odds) - labels * odds)), gradient

    # A weight of exactly 0 would tie every score, and lose the ranking with it.
    bounds = [(1e-3, np.inf)] * len(inputs) + [(-np.inf, np.inf)]
    start = np.r_[np.full(len(inputs), 1 / len(inputs)), 0]
    point = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x
    weights = point[:-1] / deviations
    offset = point[-1] - weights @ means - np.log(prior / (1 - prior))
    return {"weights": weights, "offset": np.array([offset])}
