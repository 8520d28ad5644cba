"""The field's usual clusterers. benchmarks/fit_diarization.py can fit their options."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from spkframe.numerics import unit
from spkframe.plugin import Clusterer, EmbeddedSpeech, Floats, Ints, option

_MOST_ITEMS = 2000
"""Every pair of items is compared, so a longer recording is thinned evenly to this many."""
_EXTRA_CLUSTERS = 50
"""How many finer cuts of the tree are tried, to find a given number of people."""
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
        count = min(len(rows), max(_MOST_ITEMS, fewest))
        rows = rows[np.linspace(0, len(rows) - 1, count, dtype=int)]
        vectors = speech.vectors[rows].astype(np.float64)
        chosen_labels = self.labels(vectors, speech.seconds[rows], fewest, min(most, len(rows)))
        labels = _nearest(speech.vectors, _means(vectors, chosen_labels))
        labels[rows] = np.unique(chosen_labels, return_inverse=True)[1]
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
        labels = self._cut(_linkage(vectors, "average"), seconds, fewest)
        totals = np.bincount(labels, seconds)
        count = int(np.clip(np.count_nonzero(totals >= self.min_cluster), fewest, most))
        kept = np.argsort(-totals)[:count]
        means = _means(vectors, labels)
        new_labels = _nearest(means, means[kept])
        new_labels[kept] = np.arange(count)
        return new_labels[labels]

    def _cut(self, tree: Floats, seconds: Floats, fewest: int) -> Ints:
        """[item] at the threshold, or lower until `fewest` clusters are large enough for people."""
        from scipy.cluster.hierarchy import cut_tree

        at_threshold = 1 + int(np.count_nonzero(tree[:, 2] > 1 - self.threshold))
        first = max(at_threshold, fewest)
        last = min(first + _EXTRA_CLUSTERS, len(seconds))
        # [cut, item] from the coarsest. cut_tree wants the counts from the highest down.
        cuts: list[Ints] = list(cut_tree(tree, range(last, first - 1, -1)).T[::-1])

        def people(labels: Ints) -> int:
            return int(np.count_nonzero(np.bincount(labels, seconds) >= self.min_cluster))

        return max(cuts, key=lambda labels: min(people(labels), fewest))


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

        size = len(vectors)
        cosines = np.maximum(vectors @ vectors.T, 0)
        tied = min(max(round(self.neighbours * size), self.min_neighbours), size - 1)
        weakest_tie = np.sort(cosines, axis=1)[:, -tied - 1, None]  # An item's nearest is itself.
        graph = np.where(cosines >= weakest_tie, cosines, 0)
        graph = (graph + graph.T) / 2
        most = max(min(most, self.max_speakers), fewest)
        laplacian = np.diag(graph.sum(axis=1)) - graph
        values, basis = eigh(laplacian, subset_by_index=(0, min(most, size - 1)))
        gaps = np.diff(values)[fewest - 1 :]
        count = fewest + int(gaps.argmax()) if len(gaps) else fewest
        # Ward's method has the aim of the usual k-means, and needs no random start.
        return cut_tree(linkage(basis[:, :count], "ward"), [count])[:, 0]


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
        start_count = max(min(len(vectors) // 2, self.max_speakers), fewest)
        start = cut_tree(tree, [start_count])[:, 0]
        shares: Floats = np.eye(start.max() + 1)[start]  # [item, speaker]
        means = shares.T @ vectors / shares.sum(axis=0)[:, None]
        within = np.square(vectors - means[start]).sum() / max(len(vectors) - len(means), 1)
        within = min(max(within, 1e-3), 0.99)
        # Scaled so that the variance within a speaker is 1 in each dimension.
        points = vectors * np.sqrt(vectors.shape[1] / within)
        between = (1 - within) / within
        priors: Floats = np.full(len(means), 1 / len(means))
        for _ in range(_VBX_ROUNDS):
            # Each voice's posterior: its variance [speaker], and its mean [speaker, dimension].
            variances = 1 / (1 + self.fa / self.fb * between * shares.sum(axis=0))
            voices = self.fa / self.fb * between * variances[:, None] * (shares.T @ points)
            penalties = np.square(voices).sum(axis=1) + points.shape[1] * between * variances
            log_likelihoods = self.fa * (points @ voices.T - penalties / 2)
            shares, priors = _posteriors(log_likelihoods, priors, self.loop)
            kept = priors > _VBX_LEAST_SHARE
            shares, priors = shares[:, kept], priors[kept]
        labels: Ints = shares.argmax(axis=1)
        count = len(np.unique(labels))
        if fewest <= count <= most:
            return labels
        return cut_tree(tree, [np.clip(count, fewest, most)])[:, 0]


def _posteriors(log_likelihoods: Floats, priors: Floats, loop: float) -> tuple[Floats, Floats]:
    """[item, speaker] by the forward-backward algorithm, and [speaker] the new priors."""
    likelihoods = np.exp(np.maximum(log_likelihoods - log_likelihoods.max(axis=1)[:, None], -200))
    forward, backward = np.empty_like(likelihoods), np.ones_like(likelihoods)
    arriving = np.empty_like(likelihoods)
    predicted = priors
    for index, likelihood in enumerate(likelihoods):
        arriving[index] = predicted
        forward[index] = arriving[index] * likelihood / (arriving[index] @ likelihood)
        predicted = loop * forward[index] + (1 - loop) * priors
    for index in range(len(likelihoods) - 1, 0, -1):
        later = likelihoods[index] * backward[index]
        backward[index - 1] = loop * later / (priors @ later) + (1 - loop)
    shares = forward * backward
    shares /= shares.sum(axis=1, keepdims=True)
    # [speaker] how often it was drawn from the priors, and did not simply go on speaking.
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
