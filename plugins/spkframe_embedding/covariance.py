"""An embedding from second-order statistics alone: the logarithm of a chunk's covariance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from spkframe.numerics import embed_chunks, ridge, split_chunks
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
from spkframe_embedding.logarithm import log_scatter

MOST_CHANNELS = 256
_RIDGE_SHARE = 1e-4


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
        for part, frames in training.background.map(partial(_scatter, self.chunk_frames)):
            scatter, count = scatter + part, count + frames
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
    centred = np.concatenate(
        [
            chunk - chunk.mean(axis=0)
            for example in batch
            for take in example.frames.by_take()
            for chunk in split_chunks(take.values, chunk_frames)
        ]
    )
    return centred.T @ centred, len(centred)
