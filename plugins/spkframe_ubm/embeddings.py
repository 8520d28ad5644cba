"""Embeddings from a chunk's statistics under the UBM: supervectors and i-vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from spkframe.numerics import Mixture, chunks_by_take, embed_chunks
from spkframe.plugin import (
    Arrays,
    Example,
    Floats,
    FrameFilter,
    Frames,
    OptionError,
    Rng,
    Training,
    option,
)
from spkframe_ubm.gmm_ubm import UbmStep, centred_statistics

_LARGEST_ACCUMULATOR = 1 << 27
_START_SCALE = 0.1
_RIDGE = 1e-3
"""Keeps the M-step solvable for a component that no frame chose."""


@dataclass(frozen=True)
class Supervector(UbmStep, FrameFilter):
    """An embedding of each chunk of speech: the MAP shifts of a background mixture's means.

    Component c gives `sqrt(weight) * sum(p * (x - mean) / deviation) / (sum(p) + relevance)`,
    where p is its posterior for frame x. Half the squared distance between two supervectors
    bounds the divergence between the two adapted mixtures.
    """

    name = "supervector"
    gives = "embedding"

    relevance: float = option(
        2.0, "Frames at which a mean moves half way", minimum=1e-3, refit=False
    )
    chunk_frames: int = option(240, "About how many frames make a vector", minimum=1, refit=False)

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        return embed_chunks(frames, self.chunk_frames, self._embed)

    def _embed(self, chunks: Sequence[Floats]) -> Floats:
        counts, sums = centred_statistics(self.ubm, chunks)
        scales = np.sqrt(self.ubm.weights) / (counts + self.relevance)
        shifts: Floats = sums * scales[:, :, None]
        return shifts.reshape(len(chunks), -1)


class TotalVariability:
    """Mean shifts, in deviations, are `loadings[component] @ w`, with w standard normal."""

    def __init__(self, loadings: Floats) -> None:
        """`loadings` is [component, channel, factor]."""
        self.loadings = loadings.astype(np.float32)
        self._products = (self.loadings.mT @ self.loadings).reshape(len(loadings), -1)

    def posterior(self, counts: Floats, sums: Floats) -> tuple[Floats, Floats]:
        """The precision of w [chunk, factor, factor], and it times the mean [chunk, factor, 1]."""
        size = self.loadings.shape[2]
        precisions = (counts.astype(np.float32) @ self._products).reshape(-1, size, size)
        linear = sums.reshape(len(sums), -1).astype(np.float32) @ self.loadings.reshape(-1, size)
        return precisions + np.eye(size), linear[:, :, None]


@dataclass(frozen=True)
class IVector(UbmStep, FrameFilter):
    """An embedding of each chunk of speech: its i-vector.

    It is the posterior mean `(I + sum_c n_c T_c' T_c)^-1 sum_c T_c' F_c`, where n and F are the
    chunk's counts and standardised sums under a background mixture. The loadings T are trained by
    EM on the background's chunks, with a minimum-divergence step in each round.
    """

    name = "ivector"
    gives = "embedding"

    dimensions: int = option(100, "The length of an i-vector", minimum=1, maximum=1000)
    iterations: int = option(5, "Rounds of EM for the loadings", minimum=1, maximum=100)
    chunk_frames: int = option(240, "About how many frames make a vector", minimum=1)

    def check(self) -> None:
        if self.components * self.dimensions**2 > _LARGEST_ACCUMULATOR:
            raise OptionError(
                f"components times dimensions squared may be at most {_LARGEST_ACCUMULATOR:,}, "
                "to bound memory. Lower one of them.",
                "components",
            )

    def fit(self, training: Training) -> Arrays:
        arrays = super().fit(training)
        ubm = Mixture.from_arrays(arrays)
        size = self.dimensions
        loadings = training.rng.normal(0, _START_SCALE / size**0.5, (*ubm.means.shape, size))
        for _ in range(self.iterations):
            expect = partial(_expect, ubm, TotalVariability(loadings), self.chunk_frames)
            weighted = np.tile(_RIDGE * np.eye(size), (len(ubm), 1, 1))
            cross = np.zeros_like(loadings)
            prior = np.zeros((size, size))
            chunks = 0
            for batch_weighted, batch_cross, batch_prior, count in training.background.map(expect):
                weighted += batch_weighted
                cross += batch_cross
                prior += batch_prior
                chunks += count
            loadings = np.linalg.solve(weighted, cross.mT).mT @ np.linalg.cholesky(prior / chunks)
        return {**arrays, "loadings": loadings.astype(np.float32)}

    @cached_property
    def _space(self) -> TotalVariability:
        return TotalVariability(self.state["loadings"])

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        return embed_chunks(frames, self.chunk_frames, self._embed)

    def _embed(self, chunks: Sequence[Floats]) -> Floats:
        precisions, linear = self._space.posterior(*centred_statistics(self.ubm, chunks))
        return np.linalg.solve(precisions, linear)[:, :, 0]


def _expect(
    ubm: Mixture, space: TotalVariability, chunk_frames: int, batch: Sequence[Example]
) -> tuple[Floats, Floats, Floats, int]:
    """Sums over the batch's chunks of n_c E[ww'], of F_c E[w]', of E[ww'], and of 1."""
    chunks = [chunk for example in batch for chunk in chunks_by_take(example.frames, chunk_frames)]
    counts, sums = centred_statistics(ubm, chunks)
    precisions, linear = space.posterior(counts, sums)
    covariances = np.linalg.inv(precisions)
    means = covariances @ linear
    squares = covariances + means @ means.mT
    weighted = np.tensordot(counts.astype(np.float32), squares.astype(np.float32), (0, 0))
    cross = np.tensordot(sums.astype(np.float32), means[:, :, 0].astype(np.float32), (0, 0))
    return weighted, cross, squares.sum(axis=0), len(chunks)
