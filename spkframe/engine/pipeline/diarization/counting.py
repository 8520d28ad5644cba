"""How many people the clusters of a recording are."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations
from typing import TypeAlias

import numpy as np

from spkframe.data.frames import Channels, Frames
from spkframe.engine.pipeline.diarization.clustering import Clusters
from spkframe.engine.pipeline.diarization.listening import Heard
from spkframe.engine.pipeline.enrolled import EnrolledSystem, FramesByPipeline
from spkframe.engine.pipeline.gallery import TooFewModels
from spkframe.plugin.system import calibrator

Bar: TypeAlias = Mapping[float, float]
"""The distinctness that makes two clusters two people, at some of the system's log-likelihood
ratios. It runs straight between them. A system that is not calibrated counts as giving 0."""

ONE_SITTING: Bar = {-4: 0.19, 0: 0.21, 4: 0.22, 8: 0.3}
"""Each person sounds the same throughout."""
TAKING_TURNS: Bar = {-4: 0.25, 0: 0.35, 4: 0.6}
"""For being sure, where the clusters alternate."""
JOINED_SESSIONS: Bar = {-7: 0.35, -5: 0.55, -3: 0.7, 0: 0.9, 2: 2.0}
"""For being sure, where they could be one person's recordings laid end to end."""
SCRAP_SECONDS, SCRAP_SHARE, SCRAP_DOUBT = 3.0, 0.05, 2.2
"""So small a cluster is usually a blend of two voices, and must be this much more distinct."""
NOISY_DB = 20
"""Noise that two clusters share passes for a shared voice, so no ratio above 0 counts in it."""


@dataclass(frozen=True, eq=False)
class Counter:
    """Decides which clusters of what was heard are one person."""

    enrolled: EnrolledSystem
    heard: Heard
    bar: Bar
    _known: dict[tuple[float, ...], float] = field(default_factory=dict)

    def settle(self, clusters: Clusters, fewest: int) -> Clusters:
        """Joins pairs of one person, the least distinct first."""
        while len(clusters) > fewest:
            table = clusters.distinctness()
            pairs = sorted(combinations(range(len(table)), 2), key=table.item)
            same = (pair for pair in pairs if self._is_one(clusters, pair, table[pair]))
            if (pair := next(same, None)) is None:
                break
            clusters = clusters.joined(*pair)
        return clusters

    def _is_one(self, clusters: Clusters, pair: tuple[int, int], distinctness: float) -> bool:
        ratios, bars = list(self.bar), list(self.bar.values())
        if clusters.seconds[[*pair]].min() < min(
            SCRAP_SECONDS, SCRAP_SHARE * clusters.seconds.sum()
        ):
            distinctness /= SCRAP_DOUBT
        ratio = 0.0
        if calibrator(self.enrolled.system) and bars[0] < distinctness < bars[-1]:
            ratio = self._ratio(clusters, pair)
        if self.bar is ONE_SITTING and self.heard.quality["snr"] < NOISY_DB:
            ratio = min(ratio, 0)
        return bool(distinctness < np.interp(ratio, ratios, bars))

    def _ratio(self, clusters: Clusters, pair: tuple[int, int]) -> float:
        """The system's log-likelihood ratio, from the embeddings at hand."""
        key = tuple(clusters.weights[[*pair]].tolist())
        if key not in self._known:
            features = [[self._features(clusters, each)] for each in pair]
            self._known[key] = 0.0
            with suppress(TooFewModels):
                ratio = self.enrolled.pair_scores(features)[0, 1]
                self._known[key] = float(np.nan_to_num(ratio))
        return self._known[key]

    def _features(self, clusters: Clusters, index: int) -> FramesByPipeline:
        """As if the cluster were one recording, with its mean as the embedding."""
        enrolled, seconds = self.enrolled, float(clusters.seconds[index])
        example = max(self.heard.windows, key=lambda w: bool(w.embedding) * w.seconds).embedding
        assert example is not None
        vectors = example.split(clusters.means[index])
        features: list[Frames | None] = [None] * len(enrolled.pipelines)
        for frontend, vector in zip(self.heard.embedder.frontends, vectors, strict=True):
            features[frontend.number] = Frames(
                vector[None],
                Channels.spanning("embedding", len(vector), 0, frontend.chain.rate / 2),
                np.array([[0, seconds]]),
                np.zeros(1, np.float32),
                quality={**self.heard.quality, "seconds": seconds},
            )
        return features
