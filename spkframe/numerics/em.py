"""Expectation-maximisation for mixtures, through sufficient statistics that add.

To train on more speech than fits in memory, add up `statistics(mixture, batch)` over the batches,
pass the total to `maximize`, and repeat.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from spkframe.data.arrays import Floats, Ints, Rng
from spkframe.numerics.codebooks import kmeans, nearest
from spkframe.numerics.gaussians import (
    CEILING,
    UNDERFLOW,
    Mixture,
    NaturalParameters,
    densities,
    expand,
    in_float_bits,
    natural_parameters,
    ridge,
    term_count,
    upper_triangle,
)

_EMPTY = 1e-6
_KMEANS_ITERATIONS = 2
_MOST_KEPT_TERMS = 1 << 23

_BLOCK_VALUES = 1 << 20
"""Smaller blocks are no faster on one thread, and make threads wait for the interpreter's lock."""
_FEWEST_FRAMES = 512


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
    step = _Expectation(values, mixture.centre, mixture.full, len(mixture))
    moments, log_likelihood = step.moments(mixture.natural)
    return _unpack(moments, mixture.centre, mixture.full, log_likelihood)


def posteriors(mixture: Mixture, values: Floats) -> Floats:
    """[component, frame] float32: the probability that each component gave each frame."""
    step = _Expectation(values, mixture.centre, mixture.full, len(mixture))
    return step.posteriors(mixture.natural)


def maximize(totals: Statistics, regularization: float = 0.01) -> Mixture:
    """The M-step. Each covariance gets `ridge(variances of all frames, regularization)`.

    A component that no frame chose gets no weight, and the mean and covariance of all frames.
    """
    full = totals.squares.ndim == 3
    frames = totals.counts.sum()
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
    frames = sum(len(part) for part in parts)
    centre = sum(part.sum(axis=0, dtype=np.float64) for part in parts) / frames
    # Channel by channel in memory, which is how they are read.
    parts = [np.asfortranarray(part - centre, np.float32) for part in parts]
    origin = np.zeros(parts[0].shape[1], np.float32)
    keep = frames * term_count(len(origin), full) <= _MOST_KEPT_TERMS
    steps, moments = [], []
    for part, size in zip(parts, sizes, strict=True):
        steps.append(_Expectation(part, origin, full, size, keep))
        moments.append(steps[-1].hard_moments(_first_cells(part, size, rng), size))

    joint = maximize(_unpack(np.concatenate(moments), origin, full, 0), regularization)
    if max(sizes) == 1:
        iterations = 0  # A lone Gaussian is already at its best.
    for _ in range(iterations):
        natural = natural_parameters(joint, origin)
        moments = [step.moments(natural[span])[0] for step, span in zip(steps, spans, strict=True)]
        joint = maximize(_unpack(np.concatenate(moments), origin, full, 0), regularization)
    weights, means, covariances = joint.weights, joint.means + centre, joint.covariances
    return [
        Mixture(weights[span] / weights[span].sum(), means[span], covariances[span])
        for span in spans
    ]


def _first_cells(values: Floats, size: int, rng: Rng) -> Ints:
    """[frame] cells from a brief k-means that starts at random frames."""
    start = values[rng.choice(len(values), size, replace=False)]
    return nearest(values, kmeans(values, start, _KMEANS_ITERATIONS))


def _unpack(moments: Floats, centre: Floats, full: bool, log_likelihood: float) -> Statistics:
    """From [component, term] sums of `expand(values, centre, full)` to sums about zero."""
    centre = centre.astype(np.float64)
    channels = len(centre)
    counts = moments[:, 0]
    centred = moments[:, 1 : 1 + channels]
    products = moments[:, 1 + channels :]
    sums = centred + counts[:, None] * centre
    if not full:
        return Statistics(counts, sums, products + (centred + sums) * centre, log_likelihood)
    first, second = upper_triangle(channels)
    squares = np.empty((len(counts), channels, channels))
    squares[:, first, second] = squares[:, second, first] = (
        products + centred[:, first] * centre[second] + centre[first] * sums[:, second]
    )
    return Statistics(counts, sums, squares, log_likelihood)


class _Expectation:
    """E-steps on `values` [frame, channel], for parameters taken about `centre`.

    With `keep`, the frames are expanded once and held for the next E-step.
    """

    def __init__(
        self, values: Floats, centre: Floats, full: bool, components: int, keep: bool = False
    ) -> None:
        self._values = values
        self._centre = centre
        self._full = full
        self._keep = keep
        self._terms = term_count(len(centre), full)
        step = max(_FEWEST_FRAMES, _BLOCK_VALUES // max(components, self._terms))
        self._step = max(1, min(step, len(values)))
        self._kept: dict[type[np.floating[Any]], list[tuple[Floats, float]]] = {}

    def moments(self, natural: NaturalParameters) -> tuple[Floats, float]:
        """[component, term] the terms' sums, weighted by posteriors; and the log-likelihood."""
        moments = np.zeros((len(natural.rows), self._terms))
        total = 0.0
        for terms, block, sums, log_likelihood in self._blocks(natural):
            moments += block @ (terms * (1 / sums)).T
            total += log_likelihood
        return moments, total

    def posteriors(self, natural: NaturalParameters) -> Floats:
        """[component, frame] float32."""
        shares = np.empty((len(natural.rows), len(self._values)), np.float32)
        for index, (_, block, sums, _) in enumerate(self._blocks(natural)):
            np.divide(block, sums, out=shares[:, index * self._step : (index + 1) * self._step])
        return shares

    def hard_moments(self, cells: Ints, count: int) -> Floats:
        """[cell, term] the terms' sums over the frames of each of `count` cells."""
        moments = np.zeros((count, self._terms))
        for start in range(0, len(cells), self._step):
            span = slice(start, start + self._step)
            terms = expand(self._values[span], self._centre, self._full, np.float64)
            moments += (cells[span] == np.arange(count)[:, None]).astype(np.float64) @ terms.T
        return moments

    def _expanded(self, dtype: type[np.floating[Any]]) -> Iterable[tuple[Floats, float]]:
        """Each block's [term, frame], and the largest of those terms."""
        blocks = (
            expand(self._values[start : start + self._step], self._centre, self._full, dtype)
            for start in range(0, len(self._values), self._step)
        )
        pairs = ((terms, float(terms.max())) for terms in blocks)
        if self._keep and dtype not in self._kept:
            self._kept = {dtype: list(pairs)}
        return self._kept.get(dtype, pairs)

    def _blocks(self, natural: NaturalParameters) -> Iterator[tuple[Floats, Floats, Floats, float]]:
        """Each block's terms, scaled densities, their sum for each frame, and log-likelihood."""
        shift = float(natural.peaks.max()) - CEILING
        bit_rows = in_float_bits(natural.rows, shift).astype(natural.dtype)
        work = np.empty((2, len(bit_rows) * self._step), np.float32)
        ones = np.ones(len(bit_rows), np.float32)
        for terms, largest in self._expanded(natural.dtype):
            block = densities(bit_rows, terms, work)
            sums = ones @ block
            total_shift = shift * block.shape[1]
            least = UNDERFLOW * largest  # so that terms / sums cannot overflow either
            if sums.min() < least:
                # Frames far from every component are done again, each with a shift of its own.
                lost = sums < least
                exact = natural.rows @ terms[:, lost]
                top = exact.max(axis=0)
                block[:, lost] = np.exp(np.maximum(exact - top, -CEILING))
                sums = ones @ block
                total_shift += float((top - shift).sum())
            yield terms, block, sums, total_shift + float(np.log(sums).sum(dtype=np.float64))
