"""An embedding from second-order statistics alone: the logarithm of a chunk's covariance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise

import numpy as np

from spkframe.numerics import chunks_by_take, embed_chunks, ridge
from spkframe.plugin import (
    Arrays,
    Example,
    Floats,
    FrameFilter,
    Frames,
    Ints,
    Rng,
    Source,
    SpkframeError,
    Training,
    option,
)

MOST_CHANNELS = 256
_RIDGE_SHARE = 1e-4

_LARGEST_EIGENVALUE = 0.6
"""Where the matrix's eigenvalues end, once it is scaled. Nearer to 1, the sum fits less well."""
_LAST_TERM_DECAY = 6.0
"""The last term of the smallest eigenvalue is at most exp(-this)."""
_MOST_FLOAT32_SQUARINGS = 14
"""Each squaring doubles the rounding error of the smallest eigenvalue."""
_FITTED_POINTS = 2000


@dataclass(frozen=True)
class LogCovariance(FrameFilter):
    """An embedding of each chunk of speech: the matrix logarithm of its covariance.

    Frames are whitened by the background's mean covariance within a chunk. A chunk of n frames
    with scatter S about its own mean then gives `log((S + prior * I) / (n + prior))`, whose upper
    triangle is the vector; c channels (at most 256) give c (c + 1) / 2 values. Those off the
    diagonal are multiplied by sqrt(2), so that the vector is as long as the matrix.

    This is the covariance of Besacier et al.'s model, in a space where it can be projected and
    averaged like any embedding. A fixed channel only shifts cepstra, and so leaves it unchanged.
    """

    name = "log_covariance"
    gives = "embedding"

    prior: float = option(
        20.0, "Frames' worth of the background's covariance added", minimum=0.01, refit=False
    )
    chunk_frames: int = option(240, "About how many frames make a vector", minimum=2)

    def learns_from(self) -> set[Source]:
        return {"background"}

    def fit(self, training: Training) -> Arrays:
        scatter, count = np.zeros(()), 0
        for batch_scatter, frames in training.background.map(partial(_scatter, self.chunk_frames)):
            scatter = scatter + batch_scatter
            count += frames
        covariance = scatter / count
        covariance += np.diag(ridge(np.diag(covariance), _RIDGE_SHARE))
        variances, axes = np.linalg.eigh(covariance)
        return {"whitening": ((axes / np.sqrt(variances)) @ axes.T).astype(np.float32)}

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        return embed_chunks(frames, self.chunk_frames, self._embed)

    def _embed(self, chunks: Sequence[Floats]) -> Floats:
        whitening = self.state["whitening"]
        places, scales, diagonal = _triangle(len(whitening))
        vectors = np.empty((len(chunks), len(places)), np.float32)
        for vector, chunk in zip(vectors, chunks, strict=True):
            logarithm = log_scatter((chunk - chunk.mean(axis=0)) @ whitening, self.prior)
            vector[:] = logarithm.take(places) * scales
            vector[diagonal] -= math.log(len(chunk) + self.prior)
        return vectors


@cache
def _triangle(size: int) -> tuple[Ints, Floats, Ints]:
    """The upper triangle's places in a flat matrix, its values' scales, and its diagonal."""
    rows, columns = np.triu_indices(size)
    scales = np.where(rows == columns, 1, 2**0.5).astype(np.float32)
    return rows * size + columns, scales, np.flatnonzero(rows == columns)


def _scatter(chunk_frames: int, batch: Sequence[Example]) -> tuple[Floats, int]:
    """[channel, channel] the frames' scatter about their chunks' means, and how many they are."""
    if (channels := len(batch[0].frames.channels)) > MOST_CHANNELS:
        raise SpkframeError(
            f"log_covariance takes at most {MOST_CHANNELS} channels, but gets {channels}. "
            "Use fewer coefficients."
        )
    chunks = [chunk for example in batch for chunk in chunks_by_take(example.frames, chunk_frames)]
    centred = np.concatenate([chunk - chunk.mean(axis=0) for chunk in chunks])
    return centred.T @ centred, len(centred)


def log_scatter(rows: Floats, floor: float) -> Floats:
    """[column, column] log(rows' rows + floor I) of float32 `rows` [row, column], to about 1e-4.

    It uses matrix products alone, which is faster than an eigendecomposition. For y = 1 - x, the
    term y^(2^k) falls from 1 to 0 as k passes log2(1 / x). A weighted sum of such terms is
    therefore log(x), and each term of a matrix is the square of the one before.
    """
    scatter = rows.T @ rows
    largest = float(np.linalg.norm(scatter.astype(np.float64))) + floor
    if not math.isfinite(largest):
        return np.full_like(scatter, np.nan)
    squarings = math.ceil(math.log2(_LAST_TERM_DECAY / _LARGEST_EIGENVALUE * largest / floor))
    if squarings > _MOST_FLOAT32_SQUARINGS:
        rows = rows.astype(np.float64)
        scatter = rows.T @ rows
    scale = _LARGEST_EIGENVALUE / largest
    size = len(scatter)
    terms = np.empty((squarings + 1, size, size), scatter.dtype)
    np.multiply(scatter, -scale, out=terms[0])
    terms[0].flat[:: size + 1] += 1 - scale * floor
    for before, term in pairwise(terms):
        np.matmul(before.T, before, out=term)  # So written, BLAS computes only one triangle.
    constant, weights = _weights(squarings)
    total: Floats = (weights.astype(terms.dtype) @ terms.reshape(len(terms), -1)).reshape(size, -1)
    total.flat[:: size + 1] += constant - math.log(scale)
    return total


@cache
def _weights(squarings: int) -> tuple[float, Floats]:
    """The constant, and the weight of each term, by least squares."""
    x = np.geomspace(_LAST_TERM_DECAY / 2**squarings, _LARGEST_EIGENVALUE, _FITTED_POINTS)
    terms = np.exp(np.outer(np.log1p(-x), [0, *2.0 ** np.arange(squarings + 1)]))
    constant, *weights = np.linalg.lstsq(terms, np.log(x))[0]
    return float(constant), np.array(weights)
