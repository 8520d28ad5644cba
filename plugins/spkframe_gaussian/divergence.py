"""Paper A's measures between many Gaussians at once, as one matrix product.

With z = (1, x), a Gaussian X has a `form` A such that z' A z is the squared Mahalanobis distance
of x, and Y has `moments` S = E[z z']. Then p (mu(X, Y) + 1) = <A, S> + log det X - log det Y.
Both matrices are symmetric, so only their upper triangles are kept.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from spkframe.plugin import Arrays, Floats, Ints

_FLOAT32_REACH = 2e4


@cache
def _triangle(size: int) -> tuple[Ints, Ints]:
    first, second = np.triu_indices(size)
    return first, second


@dataclass(frozen=True, eq=False)
class Gaussians:
    counts: Floats
    """[gaussian] frames."""
    means: Floats
    """[gaussian, channel]."""
    covariances: Floats
    """[gaussian, channel, channel]."""

    @classmethod
    def of(cls, summaries: Sequence[Arrays]) -> Self:
        names = ("count", "mean", "covariance")
        return cls(*(np.array([each[name] for each in summaries], np.float64) for name in names))

    def on(self, columns: Ints) -> "Gaussians":
        blocks = self.covariances[:, columns[:, None], columns]
        return Gaussians(self.counts, self.means[:, columns], blocks)


@dataclass(frozen=True, eq=False)
class Packed:
    """Gaussians ready for the product. The centre cancels, but keeps the terms small."""

    channels: int
    counts: Floats
    log_determinants: Floats
    forms: Floats
    """[term, gaussian]."""
    moments: Floats
    """[term, gaussian], doubled off the diagonal to stand for the lower triangle too."""

    @classmethod
    def of(cls, gaussians: Gaussians, centre: Floats) -> Self:
        count, channels = gaussians.means.shape
        means = gaussians.means - centre
        precisions = np.linalg.inv(gaussians.covariances)
        pulls = (precisions @ means[:, :, None])[:, :, 0]
        row, column = _triangle(channels)
        forms = [np.vecdot(means, pulls)[None], -pulls.T, precisions[:, row, column].T]
        squares = gaussians.covariances[:, row, column] + means[:, row] * means[:, column]
        moments = [np.ones((1, count)), 2 * means.T, (squares * np.where(row == column, 1, 2)).T]
        log_determinants = np.linalg.slogdet(gaussians.covariances).logabsdet
        return cls(
            channels, gaussians.counts, log_determinants, np.vstack(forms), np.vstack(moments)
        )

    def reach(self) -> float:
        """About the size of the terms that cancel in a product."""
        return float(np.abs(self.forms * self.moments).sum(axis=0).max())

    def astype(self, dtype: type[np.floating[Any]]) -> Self:
        forms, moments = (np.ascontiguousarray(each, dtype) for each in (self.forms, self.moments))
        return replace(self, forms=forms, moments=moments)

    def without(self, channel: int) -> "Packed":
        """The marginals over the other channels, by a rank-one downdate of each inverse."""
        row, column = _triangle(self.channels + 1)
        gone = (row == channel + 1) | (column == channel + 1)
        line = self.forms[gone]
        pivot = line[channel + 1]
        others = np.delete(line, channel + 1, axis=0) / np.sqrt(pivot)
        forms, start = self.forms[~gone], 0
        for index, values in enumerate(others):
            forms[start : start + len(others) - index] -= values * others[index:]
            start += len(others) - index
        log_determinants = self.log_determinants + np.log(pivot)
        return Packed(self.channels - 1, self.counts, log_determinants, forms, self.moments[~gone])


def similarities(models: Packed, tests: Packed, symmetric: bool) -> Floats:
    """[model, test] minus mu(X, Y), or minus its symmetric version."""
    dtype, p = models.forms.dtype, models.channels
    offset = models.log_determinants.mean()
    x, y = models.log_determinants - offset, tests.log_determinants - offset
    if symmetric:
        m, n = models.counts, tests.counts
        # The log-determinants, (m - n)(x - y), and the constant, -p (m + n), go into the product.
        left = [
            models.forms * m.astype(dtype),
            models.moments,
            m * (x - p),
            -m,
            -x,
            np.ones_like(x),
        ]
        right = [tests.moments, tests.forms * n.astype(dtype), np.ones_like(y), y, n, n * (y - p)]
    else:
        left = [models.forms, x - p, -np.ones_like(x)]
        right = [tests.moments, np.ones_like(y), y]
    scores: Floats = (np.vstack(left, dtype=dtype) / -p).T @ np.vstack(right, dtype=dtype)
    if symmetric:
        scores /= m.astype(dtype)[:, None] + n.astype(dtype)
    return scores


@dataclass(frozen=True, eq=False)
class Subsets:
    """The measures of fixed models and tests on any of their channels, without the frames."""

    models: Gaussians
    tests: Gaussians
    symmetric: bool

    def on(self, columns: Ints) -> Floats:
        """[model, test] on those columns."""
        models, tests = self._packed(columns)
        return similarities(models, tests, self.symmetric)

    def without_each(self, columns: Ints) -> Iterator[Floats]:
        """[model, test] without each of the columns in turn, from one inversion."""
        models, tests = self._packed(columns)
        is_safe = max(models.reach(), tests.reach()) < _FLOAT32_REACH
        dtype = np.float32 if is_safe else np.float64
        models, tests = models.astype(dtype), tests.astype(dtype)
        for index in range(len(columns)):
            yield similarities(models.without(index), tests.without(index), self.symmetric)

    def _packed(self, columns: Ints) -> tuple[Packed, Packed]:
        centre = self.models.means[:, columns].mean(axis=0)
        return Packed.of(self.models.on(columns), centre), Packed.of(self.tests.on(columns), centre)
