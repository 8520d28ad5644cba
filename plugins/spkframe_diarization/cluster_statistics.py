"""Distances between clusters of embeddings, in a unit that the recording itself gives.

A room or a telephone line raises every cosine, and each system has its own scale, so no threshold
on cosines carries from one recording to the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from spkframe.plugin import Bools, EmbeddedSpeech, Floats, Ints

_BATCH_ITEMS = 400
"""Only so many are compared pair by pair, so that time and memory follow the recording's length."""
_RELIABLE_SECONDS = 0.6
"""An item with less clean speech gets a label, but has no say in who the speakers are."""
_WEIGHT_POWER = 0.7
"""An embedding's variance falls with its seconds to this power."""
_OVERLAPPED_SHARE = 0.15
"""What a second with two voices is worth, beside a second with one."""
_COPY_DISTANCE = 0.55
"""A stretch repeats another within this share of the usual distance between one voice's."""
_HALF_SECONDS = 3.0
"""With so little speech, a cluster's distances and links count half."""
_LEAST_VARIANCE = 0.002


@dataclass(frozen=True, eq=False)
class Items:
    """The embeddings, with how far each can be trusted."""

    speech: EmbeddedSpeech
    seconds: Floats
    """[item] of clean speech, or a little for one that is all overlapped."""
    reliable: Bools
    links: Any
    """[item, item] sparse."""

    @classmethod
    def of(cls, speech: EmbeddedSpeech, fewest: int) -> Self:
        """At least `fewest` of the items, and at least two, count as reliable."""
        from scipy.sparse import csr_array

        lengths = speech.seconds if speech.times is None else np.diff(speech.times)[:, 0]
        seconds = np.maximum(speech.seconds, _OVERLAPPED_SHARE * lengths)
        reliable = speech.seconds >= _RELIABLE_SECONDS
        if speech.times is not None:
            reliable = _without_repeats(speech.vectors, reliable)
        reliable[np.lexsort((-seconds, ~reliable))[: max(fewest, 2)]] = True
        links = csr_array((len(speech), len(speech))) if speech.links is None else speech.links
        return cls(speech, seconds, reliable, links)

    @cached_property
    def weights(self) -> Floats:
        """[item] the inverse of its expected variance, which is 1 for a second of speech."""
        return self.seconds**_WEIGHT_POWER

    @cached_property
    def link_seconds(self) -> Any:
        """[item, item] sparse: the links, times the speech that they join."""
        roots = np.sqrt(self.seconds)
        return (self.links * roots * roots[:, None]).tocsr()


def batches(chosen: Bools) -> list[Ints]:
    """The indices of the chosen items, in runs of about `_BATCH_ITEMS`."""
    return np.array_split(np.flatnonzero(chosen), max(1, round(chosen.sum() / _BATCH_ITEMS)))


def _without_repeats(vectors: Floats, chosen: Bools) -> Bools:
    """[item] the chosen, less copies. Each batch keeps one of a loop, so one pass may not do."""
    kept = chosen.copy()
    for rows in batches(chosen):
        kept[rows] = ~_repeats(vectors[rows])
    return _without_repeats(vectors, kept) if len(batches(kept)) < len(batches(chosen)) else kept


def _repeats(vectors: Floats) -> Bools:
    """[item] which repeat an earlier one's audio. Copies of a phrase would pass for a voice."""
    if len(vectors) < 3:
        return np.zeros(len(vectors), bool)
    distances = 1 - vectors @ vectors.T
    # Even in quick turns, a quarter of the next stretches, or the next but one, are of one voice.
    usual = min(np.quantile(distances.diagonal(ahead), 0.25) for ahead in (1, 2))
    is_copy = distances + _LEAST_VARIANCE < _COPY_DISTANCE * usual
    return np.asarray(np.tril(is_copy, -1).any(axis=1))


@dataclass(frozen=True, eq=False)
class Clusters:
    """Sums over each cluster's reliable items, so that joining two clusters only adds."""

    members: Sequence[Ints]
    """The items of each."""
    weights: Floats
    seconds: Floats
    """[cluster]."""
    products: Floats
    """[cluster, cluster] the dot products of the weighted sums of their vectors."""
    link_sums: Floats
    link_amounts: Floats
    """[cluster, cluster] seconds of the links between two, with their signs and without."""
    ratio_sums: Floats
    """[cluster, cluster] `ratios`, times the seconds of both."""

    @classmethod
    def of(cls, items: Items, members: Sequence[Ints]) -> Self:
        from scipy.sparse import csr_array

        rows = np.concatenate(members)
        owners = np.repeat(np.arange(len(members)), [len(cluster) for cluster in members])
        belongs = csr_array((np.ones(len(rows)), (owners, rows)), (len(members), len(items.speech)))
        sums = weighted_sums(items, members)
        return cls(
            members=members,
            weights=belongs @ items.weights,
            seconds=belongs @ items.seconds,
            products=(sums @ sums.T).astype(np.float64),
            link_sums=(belongs @ items.link_seconds @ belongs.T).toarray(),
            link_amounts=(belongs @ abs(items.link_seconds) @ belongs.T).toarray(),
            ratio_sums=np.full((len(members), len(members)), np.nan),
        )

    @classmethod
    def of_labels(cls, items: Items, labels: Ints) -> Self:
        used = np.unique(labels[items.reliable])
        return cls.of(items, [np.flatnonzero(items.reliable & (labels == label)) for label in used])

    def __len__(self) -> int:
        return len(self.members)

    def with_ratios(self, ratios: Floats) -> Self:
        return replace(self, ratio_sums=ratios * np.outer(self.seconds, self.seconds))

    def joined(self, one: int, other: int) -> Self:
        """With the two clusters as one."""
        kept, lost = sorted((one, other))

        def added(values: Floats) -> Floats:
            for axis in range(values.ndim):
                of_lost = values.take(lost, axis)
                values = np.delete(values, lost, axis)
                np.moveaxis(values, axis, 0)[kept] += of_lost
            return values

        members = list(self.members)
        members[kept] = np.concatenate([members[kept], members.pop(lost)])
        names = ("weights", "seconds", "products", "link_sums", "link_amounts", "ratio_sums")
        sums: dict[str, Any] = {name: added(getattr(self, name)) for name in names}
        return replace(self, members=members, **sums)

    @property
    def ratios(self) -> Floats:
        """[cluster, cluster] the system's log-likelihood ratios, or NaN. A join averages them."""
        return self.ratio_sums / np.outer(self.seconds, self.seconds)

    @property
    def links(self) -> Floats:
        """[cluster, other] from -1 to 1: whether the segmenter hears the two as one voice."""
        return self.link_sums / (self.link_amounts + _HALF_SECONDS + self.seconds[:, None] / 2)

    @property
    def trust(self) -> Floats:
        """[cluster] from 0 to 1, with the amount of its speech."""
        return self.seconds / (self.seconds + _HALF_SECONDS)

    @cached_property
    def squares(self) -> Floats:
        """[cluster] the squared length of each mean."""
        return self.products.diagonal() / self.weights**2

    @cached_property
    def spread(self) -> float:
        """The mean squared distance of a second of speech from its cluster's mean.

        Clusters of one or two items show little or none of it, and a spread that is too small makes
        any two of them seem far apart. So that of all items as one cluster counts as one more item.
        """
        count, total = sum(map(len, self.members)), self.weights.sum()
        freedom = count - len(self)
        within = float(self.weights @ (1 - self.squares)) / max(freedom, 1)
        as_one = float(total - self.products.sum() / total) / max(count - 1, 1)
        logs = np.log(np.maximum([within, as_one], _LEAST_VARIANCE))
        return float(np.exp(np.average(logs, weights=[freedom, 1])))

    @cached_property
    def unit(self) -> float:
        """Of squared distance: the harmonic mean of the spread, and what a cluster's items share.

        The first alone would shrink the distances in a noisy room, and the second on a telephone
        line, or for a system whose embeddings are not centred.
        """
        common = (self.weights @ self.squares - len(self) * self.spread) / self.weights.sum()
        return float(2 / (1 / max(common, _LEAST_VARIANCE) + 1 / self.spread))

    @property
    def distances(self) -> Floats:
        """[cluster, cluster] the means' squared distance, less what chance gives so few items.

        Its scale lies between `unit` and how far the two are from all other clusters, since those
        show how alike this recording's people are. `unit` counts as one more such distance.
        """
        unbiased = self.squares - self.spread / self.weights
        plain = unbiased[:, None] + unbiased - 2 * self.products / np.outer(*[self.weights] * 2)
        votes = self.trust * (1 - np.eye(len(self)))  # [cluster, other]

        def with_third(values: Floats) -> Floats:
            """[one, other] the sum of what either has with any cluster but these two."""
            without_other = values.sum(axis=1, keepdims=True) - values
            return np.asarray(without_other + without_other.T)

        usual = (with_third(votes * np.maximum(plain, 0)) + self.unit) / (with_third(votes) + 1)
        distances: Floats = 2 * plain / (usual + self.unit)
        return distances


def weighted_sums(items: Items, members: Sequence[Ints]) -> Floats:
    """[cluster, dimension] the sum of each cluster's vectors, times their weights."""
    weights, vectors = items.weights.astype(np.float32), items.speech.vectors
    return np.array([weights[rows] @ vectors[rows] for rows in members])
