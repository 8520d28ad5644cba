"""How the background's embeddings vary, within and between speakers, gathered batch by batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from spkframe.plugin import Background, Example, Floats, Rng, SpkframeError

MOST_DIMENSIONS = 2048
"""The longest embeddings whose whole covariance is formed."""
_OVERSAMPLING = 20
_POWER_ITERATIONS = 2
_NEGLIGIBLE = 1e-6
"""A variance below this share of the mean squared length is float32's rounding."""
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class SpeakerMeans:
    counts: Floats
    """[speaker] how many embeddings each has."""
    means: Floats
    """[speaker, dimension]."""

    @classmethod
    def of(cls, background: Background) -> Self:
        counts: dict[str, int] = {}
        sums: dict[str, Floats] = {}
        for batch in background.map(_sums):
            for speaker, count, total in batch:
                counts[speaker] = counts.get(speaker, 0) + count
                sums[speaker] = sums.get(speaker, 0) + total
        sizes = np.array(list(counts.values()), np.float64)
        return cls(sizes, np.stack(list(sums.values())) / sizes[:, None])

    @property
    def mean(self) -> Floats:
        """[dimension] of all the embeddings."""
        mean: Floats = self.counts @ self.means / self.counts.sum()
        return mean

    @property
    def spread(self) -> Floats:
        """[speaker, dimension] B, such that B'B is the covariance between speakers."""
        shares = self.counts / self.counts.sum()
        spread: Floats = (self.means - self.mean) * np.sqrt(shares)[:, None]
        return spread

    def require_repeats(self, step: str) -> None:
        if len(self.counts) < 2 or self.counts.max() < 2:
            raise SpkframeError(
                f"{step} needs at least two background speakers, and several embeddings of one of "
                "them. Give more background speech, or lower the embedding's chunk_frames."
            )


def within_covariance(
    background: Background, speakers: SpeakerMeans, shrinkage: float, step: str
) -> Floats:
    """[dimension, dimension] within speakers, plus `shrinkage` of its mean variance."""
    speakers.require_repeats(step)
    if (size := speakers.means.shape[1]) > MOST_DIMENSIONS:
        raise SpkframeError(
            f"{step} takes embeddings of at most {MOST_DIMENSIONS:,} dimensions, but gets "
            f"{size:,}. Put pca before it."
        )
    total = _covariance_times(background, speakers, np.eye(size))
    spread = speakers.spread
    within = total - spread.T @ spread
    floor = max(shrinkage * np.trace(within) / size, _NEGLIGIBLE * np.trace(total) / size, _TINY)
    return (within + within.T) / 2 + floor * np.eye(size)


def principal_directions(
    background: Background, speakers: SpeakerMeans, count: int, rng: Rng, *, within: bool
) -> tuple[Floats, Floats]:
    """The `count` largest variances, in all or within speakers, and their [direction, dimension].

    Randomised subspace iteration never forms the covariance, which a supervector's length rules
    out. Directions in which nothing varies are left out.
    """
    size = speakers.means.shape[1]
    spread = speakers.spread

    def times(basis: Floats) -> Floats:
        product = _covariance_times(background, speakers, basis.astype(np.float32))
        return product - spread.T @ (spread @ basis) if within else product

    product: Floats = rng.standard_normal((size, min(size, count + _OVERSAMPLING)))
    for _ in range(_POWER_ITERATIONS):
        product = np.linalg.qr(times(product)).Q
    variances, rotation = np.linalg.eigh(product.T @ times(product))
    floor = _NEGLIGIBLE * max(variances[-1], np.square(spread).sum(), _TINY)
    kept = np.flatnonzero(variances > floor)[::-1][:count]
    return variances[kept], (product @ rotation[:, kept]).T


def diagonalize(within: Floats, between: Floats) -> tuple[Floats, Floats]:
    """Variances, largest first, and a basis [dimension, direction] that has them.

    In that basis `within` is the identity, and `between` is diagonal with those variances.
    """
    whitening = np.linalg.inv(np.linalg.cholesky(within)).T
    variances, rotation = np.linalg.eigh(whitening.T @ between @ whitening)
    return np.maximum(variances[::-1], 0), whitening @ rotation[:, ::-1]


def _covariance_times(background: Background, speakers: SpeakerMeans, basis: Floats) -> Floats:
    """The covariance of all the embeddings times `basis` [dimension, column]."""
    total = np.zeros(basis.shape)
    for part in background.map(partial(_scatter_times, speakers.mean.astype(basis.dtype), basis)):
        total += part
    return total / float(speakers.counts.sum())


def _scatter_times(mean: Floats, basis: Floats, batch: Sequence[Example]) -> Floats:
    centred = np.concatenate([example.frames.values for example in batch]) - mean
    return centred.T @ (centred @ basis)


def _sums(batch: Sequence[Example]) -> list[tuple[str, int, Floats]]:
    return [
        (example.speaker, len(example.frames), example.frames.values.sum(axis=0, dtype=np.float64))
        for example in batch
    ]
