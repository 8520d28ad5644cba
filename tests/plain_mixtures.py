"""Mixtures from their equations, in float64 through scipy."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from spkframe.numerics import Mixture


def random_mixture(rng, components, channels=5, full=False, offset=0.0, scale=1.0):
    if full:
        roots = np.eye(channels) + 0.3 * rng.normal(size=(components, channels, channels))
        covariances = roots @ roots.mT + 0.1 * np.eye(channels)
    else:
        covariances = rng.uniform(0.2, 2, (components, channels))
    means = offset + 2 * scale * rng.normal(size=(components, channels))
    return Mixture(rng.dirichlet(np.full(components, 5)), means, scale**2 * covariances)


def log_joint(mixture, values):
    """[component, frame] log(weight x density)."""
    return np.array(
        [
            np.log(weight) + multivariate_normal(mean, covariance).logpdf(values.astype(float))
            for weight, mean, covariance in zip(*mixture.arrays().values(), strict=True)
        ]
    ).reshape(len(mixture), len(values))


def log_likelihood(mixture, values):
    return logsumexp(log_joint(mixture, values), axis=0)
