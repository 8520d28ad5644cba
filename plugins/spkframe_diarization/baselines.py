"""The field's usual clusterers. benchmarks/fit_diarization.py fits their defaults to CAM++."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from spkframe.numerics import unit
from spkframe.plugin import Clusterer, EmbeddedSpeech, Floats, Ints, option

_MOST_ITEMS = 2000
"""Every pair of so many is compared. A longer recording lends evenly spaced ones."""
_EXTRA_CLUSTERS = 50
_VBX_ROUNDS = 15
_VBX_LEAST_SHARE = 1e-4
"""A speaker whose prior falls below this is dropped."""


@dataclass(frozen=True)
class _Baseline(Clusterer):
    """Clusters the longer items, and gives each of the rest to the nearest mean."""

    min_seconds: float = option(0.8, "Shorter items have no say in the clusters", minimum=0)

    def cluster(self, speech: EmbeddedSpeech, fewest: int, most: int) -> Ints:
        chosen = speech.seconds >= self.min_seconds
        chosen[np.argsort(-speech.seconds)[: max(fewest, 2)]] = True
        rows = np.flatnonzero(chosen)
        rows = rows[
            np.linspace(0, len(rows) - 1, min(len(rows), max(_MOST_ITEMS, fewest)), dtype=int)
        ]
        vectors = speech.vectors[rows].astype(np.float64)
        found = self.labels(vectors, speech.seconds[rows], fewest, min(most, len(rows)))
        labels = _nearest(speech.vectors, _means(vectors, found))
        labels[rows] = np.unique(found, return_inverse=True)[1]
        return labels

    @abstractmethod
    def labels(self, vectors: Floats, seconds: Floats, fewest: int, most: int) -> Ints:
        """[item] for the longer items, in their order."""


@dataclass(frozen=True)
class Agglomerative(_Baseline):
    """Average linkage on cosines, down to a threshold. Small clusters then join the nearest."""

    name = "agglomerative"

    threshold: float = option(0.25, "The mean cosine at which clusters join", minimum=-1, maximum=1)
    min_cluster: float = option(2.0, "Seconds of speech that make a cluster a person", minimum=0)

    def labels(self, vectors: Floats, seconds: Floats, fewest: int, most: int) -> Ints:
        from scipy.cluster.hierarchy import cut_tree

        tree = _linkage(vectors, "average")
        count = 1 + int(np.count_nonzero(tree[:, 2] > 1 - self.threshold))
        # A given count is of people, and so of clusters that are large enough.
        tries = range(
            max(count, fewest), min(max(count, fewest) + _EXTRA_CLUSTERS, len(vectors)) + 1
        )
        cuts = cut_tree(tree, tries[::-1]).T[::-1]
        people = [np.count_nonzero(np.bincount(each, seconds) >= self.min_cluster) for each in cuts]
        labels = cuts[np.minimum(people, fewest).argmax() if fewest > 1 else 0]
        totals = np.bincount(labels, seconds)
        count = int(np.clip(np.count_nonzero(totals >= self.min_cluster), fewest, most))
        kept = np.argsort(-totals)[:count]
        means = _means(vectors, labels)
        new_labels = _nearest(means, means[kept])
        new_labels[kept] = np.arange(count)
        return new_labels[labels]  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Spectral(_Baseline):
    """Spectral clustering of a nearest-neighbour graph. The largest eigengap gives the count."""

    name = "spectral"

    neighbours: float = option(
        0.12, "The share of items that each is tied to", minimum=0, maximum=1
    )
    min_neighbours: int = option(7, "The least number of them", minimum=1)
    max_speakers: int = option(15, "The most that it finds by itself", minimum=1)

    def labels(self, vectors: Floats, seconds: Floats, fewest: int, most: int) -> Ints:
        from scipy.cluster.hierarchy import cut_tree, linkage
        from scipy.linalg import eigh

        cosines, size = np.maximum(vectors @ vectors.T, 0), len(vectors)
        tied = min(max(round(self.neighbours * size), self.min_neighbours), size - 1)
        graph = cosines * (cosines >= np.sort(cosines, axis=1)[:, -tied - 1, None])
        graph = (graph + graph.T) / 2
        most = max(min(most, self.max_speakers), fewest)
        laplacian = np.diag(graph.sum(axis=1)) - graph
        values, basis = eigh(laplacian, subset_by_index=(0, min(most, size - 1)))
        gaps = np.diff(values)[fewest - 1 :]
        count = fewest + (int(gaps.argmax()) if len(gaps) else 0)
        # Ward's method has the aim of the usual k-means, and needs no random start.
        return np.asarray(cut_tree(linkage(basis[:, :count], "ward"), [count])[:, 0])


@dataclass(frozen=True)
class Vbx(_Baseline):
    """VBx (Landini et al., 2022): a Bayesian hidden Markov model that drops needless speakers.

    It starts from Ward's clusters. Where the original has a trained PLDA model, this takes the
    variances within and between those clusters, the same in every direction.
    """

    name = "vbx"

    fa: float = option(0.25, "The weight of the embeddings' likelihood", minimum=1e-6)
    fb: float = option(2.0, "That of the speakers' prior; more gives fewer", minimum=1e-6)
    loop: float = option(0.3, "The chance that the speaker stays", minimum=0, maximum=0.999)
    max_speakers: int = option(15, "How many clusters it starts from, at most", minimum=1)

    def labels(self, vectors: Floats, seconds: Floats, fewest: int, most: int) -> Ints:
        from scipy.cluster.hierarchy import cut_tree

        tree = _linkage(vectors, "ward")
        start = cut_tree(tree, [max(min(len(vectors) // 2, self.max_speakers), fewest)])[:, 0]
        shares: Floats = np.eye(start.max() + 1)[start]
        means = shares.T @ vectors / shares.sum(axis=0)[:, None]
        within = np.square(vectors - means[start]).sum() / max(len(vectors) - len(means), 1)
        within = min(max(within, 1e-3), 0.99)
        points = vectors * np.sqrt(vectors.shape[1] / within)
        between = (1 - within) / within
        priors: Floats = np.full(len(means), 1 / len(means))
        for _ in range(_VBX_ROUNDS):
            variances = 1 / (1 + self.fa / self.fb * between * shares.sum(axis=0))
            voices = self.fa / self.fb * between * variances[:, None] * (shares.T @ points)
            penalties = np.square(voices).sum(axis=1) + points.shape[1] * between * variances
            shares, priors = _posteriors(
                self.fa * (points @ voices.T - penalties / 2), priors, self.loop
            )
            kept = priors > _VBX_LEAST_SHARE
            shares, priors = shares[:, kept], priors[kept]
        labels: Ints = shares.argmax(axis=1)
        count = len(np.unique(labels))
        if fewest <= count <= most:
            return labels
        return np.asarray(cut_tree(tree, [np.clip(count, fewest, most)])[:, 0])


def _posteriors(log_likelihoods: Floats, priors: Floats, loop: float) -> tuple[Floats, Floats]:
    """[item, speaker] by the forward-backward algorithm, and [speaker] the new priors."""
    likelihoods = np.exp(np.maximum(log_likelihoods - log_likelihoods.max(axis=1)[:, None], -200))
    forward, backward = np.empty_like(likelihoods), np.ones_like(likelihoods)
    arriving = np.empty_like(likelihoods)
    for index, each in enumerate(likelihoods):
        arriving[index] = loop * forward[index - 1] + (1 - loop) * priors if index else priors
        forward[index] = arriving[index] * each / (arriving[index] @ each)
    for index in range(len(likelihoods) - 1, 0, -1):
        later = likelihoods[index] * backward[index]
        backward[index - 1] = loop * later / (priors @ later) + (1 - loop)
    shares = forward * backward
    shares /= shares.sum(axis=1, keepdims=True)
    drawn = shares[0] + (shares[1:] * (1 - loop) * priors / arriving[1:]).sum(axis=0)
    return shares, drawn / drawn.sum()


def _linkage(vectors: Floats, method: str) -> Floats:
    """On 1 - cosine or, for Ward's method, on the distance that goes with it."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    distances = squareform(np.maximum(1 - vectors @ vectors.T, 0), checks=False)
    if method == "ward":
        return linkage(np.sqrt(2 * distances), "ward")
    return linkage(distances, "average")


def _means(vectors: Floats, labels: Ints) -> Floats:
    """[cluster, dimension] of length 1, in the order of the labels."""
    return unit((labels == np.unique(labels)[:, None]) @ vectors)


def _nearest(vectors: Floats, means: Floats) -> Ints:
    labels: Ints = (vectors @ means.T.astype(np.float32)).argmax(axis=1)
    return labels
