"""Expectation-maximisation for mixtures, through sufficient statistics that add.

To train on more speech than fits in memory, add up `statistics(mixture, batch)` over the batches,
pass the total to `maximize`, and repeat.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from spkframe.arrays import Floats, Rng
from spkframe.numerics.codebooks import kmeans, nearest
from spkframe.numerics.densities import CEILING, UNDERFLOW, densities, in_float_bits
from spkframe.numerics.gaussians import (
    Mixture,
    NaturalParameters,
    expand,
    natural_parameters,
    ridge,
    term_count,
)

_BLOCK_VALUES = 1 << 17
_BLOCK_FRAMES = 512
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
    moments, total = _expect(natural_parameters(mixture, centre), values, centre, mixture.full)
    return _unpack(moments, centre, mixture.full, total)


def posteriors(mixture: Mixture, values: Floats) -> Floats:
    """[component, frame] float32: the probability that each component gave each frame."""
    centre = mixture.centre
    shares = np.empty((len(mixture), len(values)), np.float32)
    start = 0
    for _, block, totals, _ in _blocks(
        natural_parameters(mixture, centre), values, centre, mixture.full
    ):
        np.divide(block, totals, out=shares[:, start : start + len(totals)])
        start += len(totals)
    return shares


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
    # Channel by channel in memory, which is how each E-step reads it.
    parts = [np.asfortranarray(part - centre, np.float32) for part in parts]
    origin = np.zeros(parts[0].shape[1], np.float32)

    def update(moments: list[Floats]) -> Mixture:
        return maximize(_unpack(np.concatenate(moments), origin, full, 0), regularization)

    joint = update([_cluster(*each, rng, full) for each in zip(parts, sizes, strict=True)])
    for _ in range(iterations if max(sizes) > 1 else 0):
        natural = natural_parameters(joint, origin)
        joint = update(
            [
                _expect(natural[span], part, origin, full)[0]
                for part, span in zip(parts, spans, strict=True)
            ]
        )
    weights, means = joint.weights, joint.means + centre
    return [
        Mixture(weights[span] / weights[span].sum(), means[span], joint.covariances[span])
        for span in spans
    ]


def _cluster(values: Floats, size: int, rng: Rng, full: bool) -> Floats:
    """[cell, term] sums of the expanded frames in each cell of a brief k-means."""
    start = values[rng.choice(len(values), size, replace=False)]
    cells = nearest(values, kmeans(values, start, _KMEANS_ITERATIONS))
    origin = np.zeros(values.shape[1])
    moments = np.zeros((size, term_count(len(origin), full)))
    for first in range(0, len(values), _BLOCK_FRAMES):
        span = slice(first, first + _BLOCK_FRAMES)
        members = cells[span] == np.arange(size)[:, None]
        moments += members.astype(np.float64) @ expand(values[span], origin, full, np.float64).T
    return moments


def _blocks(
    natural: NaturalParameters, values: Floats, centre: Floats, full: bool
) -> Iterator[tuple[Floats, Floats, Floats, float]]:
    """For each block of frames: terms, scaled densities, their sums, and the log-likelihood."""
    shift = float(natural.peaks.max()) - CEILING
    bit_rows = in_float_bits(natural.rows, shift).astype(natural.dtype)
    step = max(_BLOCK_FRAMES, _BLOCK_VALUES // max(bit_rows.shape))
    work = np.empty((2, len(bit_rows) * min(step, len(values))), np.float32)
    ones = np.ones(len(bit_rows), np.float32)
    for start in range(0, len(values), step):
        terms = expand(values[start : start + step], centre, full, natural.dtype)
        block = densities(bit_rows, terms, work)
        totals, shifts = ones @ block, shift * block.shape[1]
        lost = totals < UNDERFLOW * terms.max()  # so that terms / totals cannot overflow either
        if lost.any():
            exact = natural.rows @ terms[:, lost]
            top = exact.max(axis=0)
            block[:, lost] = np.exp(np.maximum(exact - top, -CEILING))
            totals, shifts = ones @ block, shifts + float((top - shift).sum())
        yield terms, block, totals, shifts + float(np.log(totals).sum(dtype=np.float64))


def _expect(
    natural: NaturalParameters, values: Floats, centre: Floats, full: bool
) -> tuple[Floats, float]:
    """[component, term] the terms' sums, weighted by posteriors; and the log-likelihood."""
    moments, total = np.zeros_like(natural.rows), 0.0
    for terms, block, totals, log_likelihood in _blocks(natural, values, centre, full):
        terms *= 1 / totals
        moments += block @ terms.T
        total += log_likelihood
    return moments, total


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
