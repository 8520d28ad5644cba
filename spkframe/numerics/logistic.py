"""Logistic regression with weighted trials, a Gaussian prior and lower bounds."""

import numpy as np

from spkframe.data.arrays import Bools, Floats

_TOLERANCE = 1e-12


def fit_logistic(
    terms: Floats,
    targets: Bools,
    shares: Floats,
    *,
    precisions: Floats | float,
    centre: Floats | float = 0.0,
    least: Floats | float = -np.inf,
    known_odds: Floats | float = 0.0,
) -> Floats:
    """[weight] such that `weights @ terms + known_odds` are the log-odds of a target trial.

    `terms` is [weight, trial], with a row of ones if an offset is wanted. `shares` [trial] weigh
    the trials' losses. Each weight has a Gaussian prior, which adds
    `precision * (weight - centre)**2 / 2` to the loss, and may not fall below `least`.
    """
    from scipy.optimize import Bounds, minimize

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        odds = weights @ terms + known_odds
        softplus = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))  # logaddexp is slower.
        probabilities = np.exp(odds - softplus)
        prior_gradient = precisions * (weights - centre)
        loss = shares @ (softplus - targets * odds) + prior_gradient @ (weights - centre) / 2
        return float(loss), terms @ (shares * (probabilities - targets)) + prior_gradient

    start = np.maximum(np.full(len(terms), centre), least)
    weights: Floats = minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=Bounds(least), tol=_TOLERANCE
    ).x
    return weights
