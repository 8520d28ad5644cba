"""Expectation-maximisation for mixtures, through sufficient statistics that add.

To train on more speech than fits in memory, add up `statistics(mixture, batch)` over the batches,
pass the total to `maximize`, and repeat.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from spkframe.data.arrays import Floats, Ints, Rng
from spkframe.numerics.codebooks import kmeans, nearest
from spkframe.numerics.expectation import Expectation
from spkframe.numerics.gaussians import Mixture, natural_parameters, ridge, term_count

_EMPTY = 1e-6
_KMEANS_ITERATIONS = 2
_MOST_KEPT_TERMS = 1 << 23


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
    step = Expectation(values, centre, mixture.full, len(mixture))
    moments, total = step.moments(mixture.natural)
    return _unpack(moments, centre, mixture.full, total)


def posteriors(mixture: Mixture, values: Floats) -> Floats:
    """[component, frame] float32: the probability that each component gave each frame."""
    centre = mixture.centre
    step = Expectation(values, centre, mixture.full, len(mixture))
    return step.posteriors(mixture.natural)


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
    return fit_mixtures(
        [values], [components], rng, full=full, iterations=iterations, regularization=regularization
    )[0]


def fit_mixtures(
    parts: Sequence[Floats],
    sizes: Sequence[int],
    rng: Rng,
    *,
    full: bool = False,
    iterations: int = 20,
    regularization: float = 0.01,
) -> list[Mixture]:
    """A mixture for each part, trained on it alone but regularised by all parts' variance."""
    sizes = [min(size, len(part)) for part, size in zip(parts, sizes, strict=True)]
    spans = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
    centre = sum(part.sum(axis=0, dtype=np.float64) for part in parts) / sum(map(len, parts))
    # Channel by channel in memory, which is how they are read.
    parts = [np.asfortranarray(part - centre, np.float32) for part in parts]
    origin = np.zeros(parts[0].shape[1], np.float32)
    keep = sum(map(len, parts)) * term_count(len(origin), full) <= _MOST_KEPT_TERMS
    steps, moments = [], []
    for part, size in zip(parts, sizes, strict=True):
        steps.append(Expectation(part, origin, full, size, keep))
        moments.append(steps[-1].hard_moments(_first_cells(part, size, rng), size))

    joint = maximize(_unpack(np.concatenate(moments), origin, full, 0), regularization)
    for _ in range(iterations if max(sizes) > 1 else 0):
        natural = natural_parameters(joint, origin)
        moments = [step.moments(natural[span])[0] for step, span in zip(steps, spans, strict=True)]
        joint = maximize(_unpack(np.concatenate(moments), origin, full, 0), regularization)
    weights, means = joint.weights, joint.means + centre
    return [
        Mixture(weights[span] / weights[span].sum(), means[span], joint.covariances[span])
        for span in spans
    ]


def _first_cells(values: Floats, size: int, rng: Rng) -> Ints:
    """[frame] cells from a brief k-means that starts at random frames."""
    start = values[rng.choice(len(values), size, replace=False)]
    return nearest(values, kmeans(values, start, _KMEANS_ITERATIONS))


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
