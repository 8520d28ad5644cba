"""Sorting embeddings by voice, with no threshold on their cosines.

A room or a telephone line raises every cosine, and each system has its own scale. So two clusters
are compared by their separation: the squared distance between their means, in units of how far one
second of a voice strays from its own mean in this recording.
"""

from dataclasses import dataclass

import numpy as np

from spkframe.data.arrays import Floats, Ints

SEPARATION = 0.4
"""The least between two voices."""
DOUBT_SECONDS = 3.0
"""A cluster with this little speech needs twice the separation."""
LEAST_SECONDS = 2.0
MOST_SEEDS, SEED_SIZE = 32, 3
BATCH = 1000
POWER = 0.7


@dataclass(frozen=True, eq=False)
class Points:
    vectors: Floats
    """[point, dimension], of length 1."""
    seconds: Floats
    """[point] of speech."""

    def __len__(self) -> int:
        return len(self.seconds)

    def __getitem__(self, rows: slice | Ints) -> "Points":
        return Points(self.vectors[rows], self.seconds[rows])

    @property
    def weights(self) -> Floats:
        """[point] the inverse of how far each is expected to stray."""
        return self.seconds**POWER


@dataclass(frozen=True, eq=False)
class Clusters:
    points: Points
    labels: Ints
    """[point] from 0, with none unused."""
    means: Floats
    """[cluster, dimension]."""
    weights: Floats
    seconds: Floats
    """[cluster] the sums of their points'."""
    spread: float
    """The mean squared distance of one second of speech from its cluster's mean."""

    @classmethod
    def of(cls, points: Points, labels: Ints) -> "Clusters":
        from scipy.sparse import csr_array

        labels = np.unique(labels, return_inverse=True)[1]
        weights = np.bincount(labels, points.weights)
        shares = (points.weights / weights[labels]).astype(np.float32)
        means = csr_array((shares, (labels, np.arange(len(labels))))) @ points.vectors
        scatter = weights @ (1 - np.square(means).sum(axis=1, dtype=np.float64))
        spread = max(scatter / max(len(labels) - len(weights), 1), 1e-4)
        return cls(points, labels, means, weights, np.bincount(labels, points.seconds), spread)

    def __len__(self) -> int:
        return len(self.means)

    def separations(self) -> Floats:
        """[cluster, cluster] less what chance gives the means of so little speech."""
        products = self.means @ self.means.T
        own = np.diag(products) / self.spread - 1 / self.weights
        found: Floats = own[:, None] + own - 2 * products / self.spread
        np.fill_diagonal(found, np.inf)
        return found

    def distinctness(self) -> Floats:
        """[cluster, cluster] the separation, discounted where a cluster has little speech."""
        least = np.minimum(self.seconds[:, None], self.seconds)
        found: Floats = self.separations() / (1 + DOUBT_SECONDS / least)
        return found

    def joined(self, one: int, other: int) -> "Clusters":
        return Clusters.of(self.points, np.where(self.labels == one, other, self.labels))

    def merged(self, least: float, fewest: int = 1, most: int | None = None) -> "Clusters":
        """Joins the least distinct pair while it is under `least`, or there are over `most`."""
        found = self
        while len(found) > fewest:
            table = found.distinctness()
            if table.min() >= least and len(found) <= (most or len(found)):
                break
            found = found.joined(*divmod(int(table.argmin()), len(found)))
        return found


def seeds(points: Points, fewest: int = 1) -> Clusters:
    """More clusters than there can be voices, by Ward's method."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(points) < 2:
        return Clusters.of(points, np.zeros(len(points), int))
    count = max(min(len(points) // SEED_SIZE, MOST_SEEDS), 2 * fewest)
    count = max(min(count, len(points) - 1), fewest)
    return Clusters.of(points, fcluster(linkage(points.vectors, "ward"), count, "maxclust"))
