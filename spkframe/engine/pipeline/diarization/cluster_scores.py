"""The whole system's scores for clusters of stretches, which a clusterer may ask for."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.data.arrays import Floats, Ints
from spkframe.data.frames import Audio
from spkframe.data.intervals import as_pairs
from spkframe.data.voiceprint import Voiceprint
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.diarization.embeddings import SpanEmbedder
from spkframe.engine.pipeline.diarization.sides import Side
from spkframe.engine.pipeline.diarization.stretches import EmbeddedStretches
from spkframe.engine.pipeline.fitted_system import FittedSystem
from spkframe.numerics import unit

SAMPLE_SECONDS = 8.0
"""The pipelines for whole voices are slow, so they hear only about so much of a cluster."""
STRETCHES_AT_ONCE = 200
"""The audio of only so many is held at a time."""


@dataclass(frozen=True, eq=False)
class ClusterScorer:
    """Compares voiceprints that are made of each cluster's mean embeddings.

    The pipelines that are kept for whole voices have not heard the stretches. They hear a sample of
    each cluster when its score is wanted, and no stretch twice.
    """

    system: FittedSystem
    embedder: SpanEmbedder
    side: Side
    stretches: EmbeddedStretches
    workers: Workers
    _heard: dict[int, list[Floats] | None] = field(default_factory=dict)
    """By stretch: a vector from each pipeline for whole voices, or None if one refused it."""

    def __call__(self, clusters: Sequence[Ints]) -> Floats:
        """[cluster, cluster] with NaN where there is no score."""
        samples = [self._sample(rows) for rows in clusters]
        self._hear(sorted({row for sample in samples for row in sample} - self._heard.keys()))
        voiceprints = list(map(self._voiceprint, clusters, samples))
        # A system that needs other speakers has no score for a lone pair.
        with suppress(SpkframeError):
            return self.system.compare_pairs(voiceprints, apart=len(clusters) == 2).scores
        return np.full((len(clusters), len(clusters)), np.nan, np.float32)

    def _sample(self, rows: Ints) -> list[int]:
        """The stretches with the most clean speech. A join of two clusters adds no new ones."""
        if self.embedder.for_whole_voices is None:
            return []
        ranked = rows[np.lexsort((rows, -self.stretches.seconds[rows]))]
        elapsed = np.cumsum(np.diff(self.stretches.spans[ranked]))
        return list(ranked[: np.searchsorted(elapsed, SAMPLE_SECONDS) + 1].tolist())

    def _hear(self, rows: Sequence[int]) -> None:
        """In one pass over the recording, since some formats cannot seek."""
        embedder = self.embedder.for_whole_voices
        if embedder is None or not rows:
            return
        rate = max(chain.rate for chain in embedder.chains)

        def vectors(samples: Floats) -> list[Floats] | None:
            whole = np.array([[0, len(samples) / rate]])
            try:
                clip = Clip.of_samples(Audio(samples, rate))
                return embedder.embed(clip, whole, self.stretches.quality, whole)[0]
            except AudioError:
                return None

        rows = sorted(rows, key=lambda row: self.stretches.spans[row, 0])
        audio = self.side.read(as_pairs(self.stretches.spans[rows]), rate)
        for first in range(0, len(rows), STRETCHES_AT_ONCE):
            batch = rows[first : first + STRETCHES_AT_ONCE]
            heard = self.workers.map(vectors, [next(audio) for _ in batch], "Comparing voices")
            self._heard.update(zip(batch, heard, strict=True))

    def _voiceprint(self, rows: Ints, sample: Sequence[int]) -> Voiceprint:
        stretches = self.stretches
        seconds = self._weights(rows)
        quality = {**stretches.quality, "seconds": float(seconds.sum())}
        # A stretch's vector has a part from each pipeline.
        part_starts = np.cumsum(stretches.part_dimensions[:-1], dtype=int)
        parts = np.split(seconds @ stretches.vectors[rows], part_starts)
        means = [unit(part) * norm for part, norm in zip(parts, stretches.part_norms, strict=True)]
        features = self.embedder.features(means, quality)
        heard = {row: vectors for row in sample if (vectors := self._heard[row])}
        if self.embedder.for_whole_voices and heard:
            weights = self._weights(np.array(list(heard)))
            means = [
                unit(weights @ unit(np.array(vectors))) * np.linalg.norm(vectors[0])
                for vectors in zip(*heard.values(), strict=True)
            ]
            features |= self.embedder.for_whole_voices.features(means, quality)
        return Voiceprint(features, quality)

    def _weights(self, rows: Ints) -> Floats:
        """[row] seconds of clean speech. A cluster that has none still needs a mean."""
        return np.maximum(self.stretches.seconds[rows], 0.01, dtype=np.float32)
