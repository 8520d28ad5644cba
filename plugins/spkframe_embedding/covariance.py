"""An embedding from second-order statistics alone: the logarithm of a chunk's covariance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from spkframe.numerics import embed_chunks, ridge, split_chunks
from spkframe.plugin import (
    Arrays,
    Example,
    Floats,
    FrameFilter,
    Frames,
    Rng,
    Source,
    SpkframeError,
    Training,
    option,
)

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
        white = [(chunk - chunk.mean(axis=0)) @ whitening for chunk in chunks]
        spreads, axes = np.linalg.eigh(np.stack([each.T @ each for each in white]))
        counts = np.array([[len(chunk)] for chunk in chunks], np.float32)
        logs = np.log((np.maximum(spreads, 0) + self.prior) / (counts + self.prior))
        rows, columns = np.triu_indices(len(whitening))
        triangles = ((axes * logs[:, None, :]) @ axes.mT)[:, rows, columns]
        vectors: Floats = triangles * np.where(rows == columns, 1, 2**0.5).astype(np.float32)
        return vectors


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
