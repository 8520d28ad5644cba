"""Expectation-maximisation for mixtures, through sufficient statistics that add.

To train on more speech than fits in memory, add up `statistics(mixture, batch)` over the batches,
pass the total to `maximize`, and repeat.
"""

from dataclasses import dataclass

import numpy as np

from spkframe.arrays import Floats, Rng
from spkframe.numerics.codebooks import kmeans, nearest
from spkframe.numerics.gaussians import Mixture, expand, natural_parameters, ridge

_BLOCK_VALUES = 1 << 16
_EMPTY = 1e-6
_KMEANS_ITERATIONS = 3


@dataclass(frozen=True, eq=False)
class Statistics:
    """Sums over frames, each weighted by its posterior, in float64. They add with `+`."""

    counts: Floats
    """[component]."""
    sums: Floats
    """[component, channel] of x."""
    squares: Floats
    """[component, channel] of x squared, or [component, channel, channel] of x x'."""
    log_likelihood: float
    """Of all the frames together."""

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(
            self.counts + other.counts,
            self.sums + other.sums,
            self.squares + other.squares,
            self.log_likelihood + other.log_likelihood,
        )


def statistics(mixture: Mixture, values: Floats) -> Statistics:
    """The E-step on `values` [frame, channel]."""
    centre = mixture.centre
    natural = natural_parameters(mixture, centre)
    rows, moments, total = natural.rows.astype(natural.dtype), np.zeros_like(natural.rows), 0.0
    step = max(256, _BLOCK_VALUES // len(mixture))
    for start in range(0, len(values), step):
        terms = expand(values[start : start + step], centre, mixture.full, natural.dtype)
        shares, log_likelihoods = _posteriors(rows, terms)
        moments += shares @ terms.T
        total += float(log_likelihoods.sum(dtype=np.float64))
    return _unpack(moments, centre, mixture.full, total)


def posteriors(mixture: Mixture, values: Floats) -> Floats:
    """[component, frame] the probability that each component gave each frame."""
    centre = mixture.centre
    natural = natural_parameters(mixture, centre)
    terms = expand(values, centre, mixture.full, natural.dtype)
    return _posteriors(natural.rows.astype(natural.dtype), terms)[0]


def maximize(totals: Statistics, regularization: float = 0.01) -> Mixture:
    """The M-step. Each covariance gets `ridge(variances of all frames, regularization)`.

    A component that no frame chose gets no weight, and the mean and covariance of all frames.
    """
    full, frames = totals.squares.ndim == 3, totals.counts.sum()
    pooled_mean, pooled_square = totals.sums.sum(0) / frames, totals.squares.sum(0) / frames
    empty = totals.counts < _EMPTY
    counts = np.where(empty, 1, totals.counts)
    means, squares = totals.sums / counts[:, None], (totals.squares.T / counts).T
    means[empty], squares[empty] = pooled_mean, pooled_square
    variances = (np.diag(pooled_square) if full else pooled_square) - pooled_mean**2
    added = ridge(variances, regularization)
    if full:
        covariances = squares - means[:, :, None] * means[:, None, :] + np.diag(added)
    else:
        covariances = np.maximum(squares - means**2, 0) + added
    return Mixture(np.where(empty, 0, counts / frames), means, covariances)


def fit_mixture(
    values: Floats,
    components: int,
    rng: Rng,
    *,
    full: bool = False,
    iterations: int = 20,
    regularization: float = 0.01,
) -> Mixture:
    """Train on `values` [frame, channel] by EM from k-means, with at most a component a frame."""
    components = min(components, len(values))
    start = values[rng.choice(len(values), components, replace=False)]
    cells = nearest(values, kmeans(values, start, _KMEANS_ITERATIONS))
    centre = values.mean(axis=0, dtype=np.float64)
    terms = expand(values, centre, full, np.float64)
    moments = np.stack([np.bincount(cells, row, components) for row in terms], axis=1)
    mixture = maximize(_unpack(moments, centre, full, 0), regularization)
    for _ in range(iterations if components > 1 else 0):
        mixture = maximize(statistics(mixture, values), regularization)
    return mixture


def _posteriors(rows: Floats, terms: Floats) -> tuple[Floats, Floats]:
    block = rows @ terms
    top = block.max(axis=0)
    block -= top
    totals = np.exp(block, out=block).sum(axis=0)
    block /= totals
    return block, top + np.log(totals)


def _unpack(moments: Floats, centre: Floats, full: bool, log_likelihood: float) -> Statistics:
    """From [component, term] sums of `expand(values, centre, full)` to sums about zero."""
    centre, channels = centre.astype(np.float64), len(centre)
    counts, centred, products = (
        moments[:, 0],
        moments[:, 1 : 1 + channels],
        moments[:, 1 + channels :],
    )
    sums = centred + counts[:, None] * centre
    if not full:
        return Statistics(counts, sums, products + (centred + sums) * centre, log_likelihood)
    first, second = np.triu_indices(channels)
    squares = np.empty((len(counts), channels, channels))
    squares[:, first, second] = squares[:, second, first] = (
        products + centred[:, first] * centre[second] + centre[first] * sums[:, second]
    )
    return Statistics(counts, sums, squares, log_likelihood)
