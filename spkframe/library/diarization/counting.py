"""How many people the clusters of a recording are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkframe.data.arrays import Floats
from spkframe.data.frames import Channels, Frames
from spkframe.engine.enrolled import Features
from spkframe.library.contents import Contents
from spkframe.library.diarization.clustering import Clusters
from spkframe.library.diarization.listening import Heard
from spkframe.library.diarization.pairs import pair_scores
from spkframe.library.diarization.passages import Window

DISTINCT = 0.33


@dataclass(frozen=True, eq=False)
class Counter:
    contents: Contents
    heard: Heard
    count: int | None
    cautious: bool

    def settle(self, clusters: Clusters, windows: Sequence[Window]) -> Clusters:
        if self.count:
            return clusters.merged(np.inf, self.count)
        return clusters.merged(DISTINCT * (1 + self.cautious))

    def ratios(self, clusters: Clusters, windows: Sequence[Window]) -> Floats:
        """[cluster, cluster] the system's log-likelihood ratios, from the embeddings at hand."""
        members = [np.flatnonzero(clusters.labels == each) for each in range(len(clusters))]
        features = [self._features([windows[index] for index in own]) for own in members]
        return pair_scores(self.contents.enrolled, features)

    def _features(self, windows: Sequence[Window]) -> Features:
        """As if the windows were one recording, with one embedding."""
        enrolled, seconds = self.contents.enrolled, np.array([each.seconds for each in windows])
        quality = {**self.heard.quality, "seconds": float(seconds.sum())}
        features: list[Frames | None] = [None] * len(enrolled.pipelines)
        vectors = zip(*(each.embedding or () for each in windows), strict=True)
        for pipeline, own in zip(self.heard.windower.pipelines, vectors, strict=True):
            mean = seconds @ np.array(own)
            mean *= np.linalg.norm(own, axis=1).mean() / max(np.linalg.norm(mean), 1e-20)
            features[enrolled.number(pipeline)] = Frames(
                mean[None].astype(np.float32),
                Channels.spanning("embedding", len(mean), 0, pipeline.sample_rate / 2),
                np.array([[0, seconds.sum()]]),
                np.zeros(1, np.float32),
                quality=quality,
            )
        return features
