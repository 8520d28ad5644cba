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

RELIABLE_SECONDS = 0.6
"""An item with less clean speech gets a label, but has no say in who the speakers are."""
BATCH_ITEMS = 400
"""Only so many are compared pair by pair, so that time and memory follow the recording's length."""

_WEIGHT_POWER = 0.7
"""An embedding's variance falls with its seconds to this power."""
_OVERLAPPED_SHARE = 0.15
"""What a second with two voices is worth, beside a second with one."""
_USUAL_QUANTILE = 0.15
"""Of the distances between successive stretches. Even in quick turns, so many are of one voice."""
_COPY_DISTANCES = (0.4, 0.7)
"""Shares of that usual distance at which a stretch surely repeats another, and surely does not."""
_BLEND_SHARE = 0.15
"""Of a cluster's squared distance to the nearer of two others: how much a sum of the two may leave
unexplained in a blend. In a third voice it leaves half or more."""
_STRONG_SYSTEM, _WEAKNESS_POWER = 0.5, 0.25
"""Where items have less in common than this share of their spread, as a weak system's have, two
voices lie closer together, and the unit shrinks with them."""
_PRIOR_ITEMS = 1.0
"""The spread of all items as one cluster counts as much as so many items within clusters."""
_LEAST_SPREAD, _LEAST_COMMON = 1e-3, 0.02


@dataclass(frozen=True, eq=False)
class Items:
    """The embeddings, with how far each can be trusted."""

    vectors: Floats
    """[item, dimension] of length 1."""
    reliable: Bools
    counts: Floats
    """[item] 1 / n for a phrase that is heard n times. Its copies would pass for a voice."""
    seconds: Floats
    """[item] of clean speech, times `counts`."""
    weights: Floats
    """[item] the inverse of its expected variance, times `counts`; 1 for a second of speech."""
    links: Any
    """[item, item] sparse."""

    @classmethod
    def of(cls, speech: EmbeddedSpeech, fewest: int) -> Self:
        """At least `fewest` of the items, and at least two, count as reliable."""
        from scipy.sparse import csr_array

        lengths = speech.seconds if speech.times is None else np.diff(speech.times)[:, 0]
        useful = np.maximum(speech.seconds, _OVERLAPPED_SHARE * lengths)
        weights = useful**_WEIGHT_POWER
        reliable = speech.seconds >= RELIABLE_SECONDS
        reliable[np.argsort(-useful)[: max(fewest, 2)]] = True
        counts = np.ones(len(speech))
        if speech.times is not None:
            # A copy of an earlier batch's phrase has no say. Copies within a batch share one.
            if fewest < BATCH_ITEMS / 2:
                for rows in batches(reliable)[1:]:
                    earlier = np.flatnonzero(reliable[: rows[0]])
                    likeness = _copies(speech.vectors, weights, rows, earlier).max(axis=1)
                    reliable[rows] = likeness < 0.5
            for rows in batches(reliable):
                copies = _copies(speech.vectors, weights, rows, rows).sum(axis=1)
                counts[rows] = 1 / np.maximum(copies, 1)
        return cls(
            vectors=speech.vectors,
            reliable=reliable,
            counts=counts,
            seconds=useful * counts,
            weights=weights * counts,
            links=csr_array((len(speech), len(speech))) if speech.links is None else speech.links,
        )

    @cached_property
    def link_seconds(self) -> tuple[Any, Any]:
        """[item, item] sparse: the evidence for one voice, and that for two, in seconds."""
        roots = np.sqrt(self.seconds)
        weighted = (self.links * roots * roots[:, None]).tocsr()
        return weighted.maximum(0), (-weighted).maximum(0)


def batches(chosen: Bools) -> list[Ints]:
    """The indices of the chosen items, in runs of about `BATCH_ITEMS`."""
    return np.array_split(np.flatnonzero(chosen), max(1, round(chosen.sum() / BATCH_ITEMS)))


def _copies(vectors: Floats, weights: Floats, rows: Ints, others: Ints) -> Floats:
    """[row, other] how surely one item repeats the other's audio, from 0 to 1.

    Copies are far closer than successive stretches of one voice.
    """
    if len(rows) < 4:
        return np.zeros((len(rows), len(others)))
    batch, variances = vectors[rows], 1 / weights[rows]
    successive = (2 - 2 * np.vecdot(batch[1:], batch[:-1])) / (variances[1:] + variances[:-1])
    usual = max(float(np.quantile(successive, _USUAL_QUANTILE)), 1e-6)
    products = (batch @ vectors[: others[-1] + 1].T)[:, others]
    distances = (2 - 2 * products) / (variances[:, None] + 1 / weights[others])
    return np.interp(distances / usual, _COPY_DISTANCES, (1, 0))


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
    same: Floats
    different: Floats
    """[cluster, cluster] seconds of the links for one voice, and of those for two."""
    count: float
    """How many items they hold, with a repeated phrase counted once."""

    @classmethod
    def of(cls, items: Items, members: Sequence[Ints]) -> Self:
        from scipy.sparse import csr_array

        rows = np.concatenate(members)
        owners = np.repeat(np.arange(len(members)), [len(cluster) for cluster in members])
        belongs = csr_array((np.ones(len(rows)), (owners, rows)), (len(members), len(items.counts)))
        sums = weighted_sums(items, members)
        same, different = items.link_seconds
        return cls(
            members=members,
            weights=belongs @ items.weights,
            seconds=belongs @ items.seconds,
            products=(sums @ sums.T).astype(np.float64),
            same=(belongs @ same @ belongs.T).toarray(),
            different=(belongs @ different @ belongs.T).toarray(),
            count=items.counts[rows].sum(),
        )

    def __len__(self) -> int:
        return len(self.members)

    def joined(self, one: int, other: int) -> Self:
        """With the cluster `other` added to `one`, which must come before it."""

        def added(values: Floats) -> Floats:
            for axis in range(values.ndim):
                lost = values.take(other, axis)
                values = np.delete(values, other, axis)
                np.moveaxis(values, axis, 0)[one] += lost
            return values

        members = list(self.members)
        members[one] = np.concatenate([members[one], members.pop(other)])
        names = ("weights", "seconds", "products", "same", "different")
        sums: dict[str, Any] = {name: added(getattr(self, name)) for name in names}
        return replace(self, members=members, **sums)

    @cached_property
    def squares(self) -> Floats:
        """[cluster] the squared length of each mean."""
        return self.products.diagonal() / self.weights**2

    @property
    def freedom(self) -> int:
        """How many items there are besides each cluster's first. Only those show the spread."""
        return sum(map(len, self.members)) - len(self)

    @cached_property
    def spread(self) -> float:
        """The mean squared distance of a second of speech from its cluster's mean.

        Clusters of one or two items show little or none of it, and a spread that is too small makes
        any two of them seem far apart. So it is drawn towards that of all items as one cluster.
        """
        total = self.weights.sum()
        within = float(self.weights @ (1 - self.squares)) / max(self.count - len(self), 1)
        as_one = float(total - self.products.sum() / total) / max(self.count - 1, 1)
        logs = np.log(np.maximum([within, as_one], _LEAST_SPREAD))
        return float(np.exp(np.average(logs, weights=[self.freedom, _PRIOR_ITEMS])))

    @cached_property
    def unit(self) -> float:
        """Of squared distance: between the spread, and what one cluster's items have in common.

        The first alone would shrink the distances in a noisy room, and the second on a telephone
        line, or for a system whose embeddings are not centred.
        """
        common = (self.weights @ self.squares - len(self) * self.spread) / self.weights.sum()
        common = max(common, _LEAST_COMMON)
        weakness = min(common / self.spread / _STRONG_SYSTEM, 1) ** _WEAKNESS_POWER
        return float(np.sqrt(common * self.spread) * weakness)

    @cached_property
    def distances(self) -> Floats:
        """[cluster, cluster] the means' squared distance, less what chance gives so few items."""
        unbiased = self.squares - self.spread / self.weights
        between = self.products / np.outer(self.weights, self.weights)
        distances: Floats = (unbiased[:, None] + unbiased - 2 * between) / self.unit
        return distances

    def blends(self) -> Bools:
        """[cluster] which lie between two larger ones, as stretches that hold both voices do."""
        products = self.products / np.outer(self.weights, self.weights)
        np.fill_diagonal(products, self.squares - self.spread / self.weights)
        is_blend = np.zeros(len(self), bool)
        for index in range(len(self)):
            larger = np.flatnonzero(self.seconds > self.seconds[index])
            with_larger, between = products[index, larger], products[np.ix_(larger, larger)]
            squares = between.diagonal()
            # For each pair of larger ones, the least-squares sum of the two that gives this mean.
            # [one, other] the one's coefficient, and the squared length that is left unexplained.
            determinants = np.maximum(np.outer(squares, squares) - between**2, 1e-12)
            shares = (with_larger[:, None] * squares - with_larger * between) / determinants
            left = products[index, index] - shares * with_larger[:, None] - shares.T * with_larger
            distances = self.distances[index, larger]
            nearest = self.unit * np.minimum.outer(distances, distances)
            lies_between = (shares > 0) & (shares.T > 0)
            is_blend[index] = (lies_between & (left < _BLEND_SHARE * nearest)).any()
        return is_blend


def weighted_sums(items: Items, members: Sequence[Ints]) -> Floats:
    """[cluster, dimension] the sum of each cluster's vectors, times their weights."""
    weights = np.zeros((len(members), len(items.weights)), np.float32)
    for cluster, rows in enumerate(members):
        weights[cluster, rows] = items.weights[rows]
    return weights @ items.vectors
