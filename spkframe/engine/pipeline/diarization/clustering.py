"""Clusters of embeddings, compared with no threshold on their cosines.

A room or a telephone line raises every cosine, and each system has its own scale. So distances are
measured in a unit that the recording itself gives.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from spkframe.data.arrays import Floats, Ints

DOUBT_SECONDS = 5.0
"""A cluster with this little speech must be twice as far away to be as distinct."""
MOST_SEEDS, SEED_SIZE = 32, 3
USUAL_QUANTILE = 0.15
"""Of the distances between successive points. Even in quick turns, that many are of one voice."""
COPY = (0.4, 0.7)
"""Shares of that usual distance at which a point is surely a copy of another, and surely none."""


@dataclass(frozen=True, eq=False)
class Points:
    vectors: Floats
    """[point, dimension], of length 1."""
    seconds: Floats
    """[point] of speech."""

    @property
    def weights(self) -> Floats:
        """[point] the inverse of how far each is expected to stray; 1 for a second of speech."""
        return self.seconds**0.7

    @cached_property
    def squared_distances(self) -> Floats:
        """[point, point]."""
        squares: Floats = np.maximum(2 - 2 * self.vectors @ self.vectors.T, 0)
        return squares

    @cached_property
    def shares(self) -> Floats:
        """[point] how much each counts: 1 / n for a phrase that is heard n times.

        Copies of a phrase are a tight cluster, which would pass for a voice of its own. They are
        much closer than points that follow each other, which as a rule are of one voice.
        """
        distances = self.squared_distances / (1 / self.weights[:, None] + 1 / self.weights)
        usual = max(float(np.quantile(np.diagonal(distances, 1), USUAL_QUANTILE)), 1e-6)
        shares: Floats = 1 / np.maximum(np.interp(distances / usual, COPY, (1, 0)).sum(axis=1), 1)
        return shares


@dataclass(frozen=True, eq=False)
class Clusters:
    means: Floats
    """[cluster, dimension]."""
    weights: Floats
    seconds: Floats
    """[cluster] the sums of their points'."""
    points: float
    """How many there are in all, with copies counted once."""

    @classmethod
    def of(cls, points: Points, labels: Ints) -> Self:
        members = (labels == np.unique(labels)[:, None]) * points.shares
        weights = members @ points.weights
        means = (members * points.weights / weights[:, None]).astype(np.float32) @ points.vectors
        return cls(means, weights, members @ points.seconds, float(points.shares.sum()))

    def __len__(self) -> int:
        return len(self.means)

    def __add__(self, other: "Clusters") -> "Clusters":
        return Clusters(
            np.concatenate([self.means, other.means]),
            np.concatenate([self.weights, other.weights]),
            np.concatenate([self.seconds, other.seconds]),
            self.points + other.points,
        )

    @cached_property
    def _squares(self) -> Floats:
        """[cluster] the means' squared lengths."""
        squares: Floats = np.square(self.means).sum(axis=1, dtype=np.float64)
        return squares

    @cached_property
    def spread(self) -> float:
        """The mean squared distance of a second of speech from its cluster's mean."""
        scatter = float(self.weights @ (1 - self._squares))
        return max(scatter / max(self.points - len(self), 1), 1e-3)

    @cached_property
    def unit(self) -> float:
        """Of squared distance: between the spread, and what one cluster's points have in common.

        The first alone would shrink the distances in a noisy room, and the second on a telephone
        line, or for a system whose embeddings are not centred.
        """
        common = (self.weights @ self._squares - len(self) * self.spread) / self.weights.sum()
        return float(np.sqrt(max(common, 0.02) * self.spread))

    def distinctness(self) -> Floats:
        """[cluster, cluster] the means' squared distance, less what chance gives so few points."""
        own = self._squares - self.spread / self.weights
        distances = (own[:, None] + own - 2 * self.means @ self.means.T) / self.unit
        np.fill_diagonal(distances, np.inf)
        least = np.minimum(self.seconds[:, None], self.seconds)
        found: Floats = distances / (1 + DOUBT_SECONDS / least)
        return found

    def costs(self, points: Points) -> Floats:
        """[point, cluster] how ill each fits, on the scale of distinctness times seconds."""
        lengths = np.sqrt(self._squares) + 1e-20
        cosines = points.vectors @ self.means.T / lengths
        costs: Floats = -2 * lengths.mean() * cosines * points.weights[:, None] / self.unit
        return costs

    def joined(self, one: int, other: int) -> Self:
        members = np.eye(len(self), dtype=np.float32)
        members[other, one] = 1
        members = np.delete(members, one, axis=0)
        weights = members @ self.weights
        means = (members * self.weights / weights[:, None]).astype(np.float32) @ self.means
        return replace(self, means=means, weights=weights, seconds=members @ self.seconds)

    def merged(self, least: float, fewest: int = 1) -> Self:
        """Joins the least distinct pair for as long as that is under `least`."""
        found = self
        while len(found) > fewest and (table := found.distinctness()).min() < least:
            found = found.joined(*divmod(int(table.argmin()), len(found)))
        return found


def seeds(points: Points, fewest: int = 1) -> Clusters:
    """More clusters than there are likely to be voices, by Ward's method. It needs two points."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    size = len(points.seconds)
    count = max(min(size // SEED_SIZE, MOST_SEEDS), min(2 * fewest, size - 1), fewest)
    tree = linkage(squareform(np.sqrt(points.squared_distances), checks=False), "ward")
    return Clusters.of(points, fcluster(tree, count, "maxclust"))
