"""How many people the clusters of a recording are."""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from spkframe.data.frames import Channels, Frames
from spkframe.engine.enrolled import Features
from spkframe.library.contents import Contents
from spkframe.library.diarization.clustering import DISTINCT, Clusters
from spkframe.library.diarization.listening import Heard
from spkframe.library.diarization.pairs import pair_scores

RATIOS, BARS = (-4, 4, 12), (0.3, 0.37, 0.55)


@dataclass(frozen=True, eq=False)
class Counter:
    contents: Contents
    heard: Heard
    cautious: bool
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
        distinctness /= 1 + self.cautious
        if not self.contents.calibrated:
            return distinctness < DISTINCT
        if not BARS[0] < distinctness < BARS[-1]:
            return distinctness < BARS[-1]
        return bool(distinctness < np.interp(self._ratio(clusters, pair), RATIOS, BARS))

    def _ratio(self, clusters: Clusters, pair: tuple[int, int]) -> float:
        """The system's log-likelihood ratio, from the embeddings at hand."""
        key = tuple(clusters.weights[[*pair]].tolist())
        if key not in self._known:
            features = [self._features(clusters, each) for each in pair]
            self._known[key] = float(pair_scores(self.contents.enrolled, features)[0, 1])
        return self._known[key]

    def _features(self, clusters: Clusters, index: int) -> Features:
        """As if the cluster were one recording, with its mean as the embedding."""
        enrolled, seconds = self.contents.enrolled, float(clusters.seconds[index])
        example = max(self.heard.windows, key=lambda window: window.seconds).embedding
        assert example is not None
        vectors = example.split(clusters.means[index])
        features: list[Frames | None] = [None] * len(enrolled.pipelines)
        for pipeline, vector in zip(self.heard.windower.pipelines, vectors, strict=True):
            features[enrolled.number(pipeline)] = Frames(
                vector[None],
                Channels.spanning("embedding", len(vector), 0, pipeline.sample_rate / 2),
                np.array([[0, seconds]]),
                np.zeros(1, np.float32),
                quality={**self.heard.quality, "seconds": seconds},
            )
        return features
