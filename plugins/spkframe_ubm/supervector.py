"""Supervectors: how a chunk of speech would move the background model's means."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkframe.numerics import embed_chunks
from spkframe.plugin import Floats, FrameFilter, Frames, Rng, option
from spkframe_ubm.universal import UniversalStep, centred_statistics


@dataclass(frozen=True)
class Supervector(UniversalStep, FrameFilter):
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
