"""Besacier et al.'s measures between many Gaussians at once, as one matrix product.

With z = (1, x), a Gaussian X has a `form` A such that z' A z is the squared Mahalanobis distance
of x, and Y has `moments` S = E[z z']. Then p (mu(X, Y) + 1) = <A, S> + log det X - log det Y.
Both matrices are symmetric, so only their upper triangles are kept.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from spkframe.numerics import LARGEST_FLOAT32_TERM, upper_triangle
from spkframe.plugin import Arrays, Floats, Ints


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
        def stacked(name: str) -> Floats:
            return np.array([summary[name] for summary in summaries], np.float64)

        return cls(stacked("count"), stacked("mean"), stacked("covariance"))

    def on(self, columns: Ints) -> "Gaussians":
        blocks = self.covariances[:, columns[:, None], columns]
        return Gaussians(self.counts, self.means[:, columns], blocks)


@dataclass(frozen=True, eq=False)
class PackedGaussians:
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
        linear = (precisions @ means[:, :, None])[:, :, 0]
        row, column = upper_triangle(channels)
        forms = [np.vecdot(means, linear)[None], -linear.T, precisions[:, row, column].T]
        squares = gaussians.covariances[:, row, column] + means[:, row] * means[:, column]
        moments = [np.ones((1, count)), 2 * means.T, (squares * np.where(row == column, 1, 2)).T]
        return cls(
            channels=channels,
            counts=gaussians.counts,
            log_determinants=np.linalg.slogdet(gaussians.covariances).logabsdet,
            forms=np.vstack(forms),
            moments=np.vstack(moments),
        )

    def largest_term(self) -> float:
        """About the size of the terms that cancel in a product."""
        return float(np.abs(self.forms * self.moments).sum(axis=0).max())

    def astype(self, dtype: type[np.floating[Any]]) -> Self:
        forms = np.ascontiguousarray(self.forms, dtype)
        return replace(self, forms=forms, moments=np.ascontiguousarray(self.moments, dtype))

    def without(self, channel: int) -> "PackedGaussians":
        """The marginals over the other channels, by a rank-one downdate of each inverse."""
        row, column = upper_triangle(self.channels + 1)
        gone = (row == channel + 1) | (column == channel + 1)
        line = self.forms[gone]
        pivot = line[channel + 1]
        others = np.delete(line, channel + 1, axis=0) / np.sqrt(pivot)
        forms = self.forms[~gone]
        start = 0
        for index, values in enumerate(others):
            forms[start : start + len(others) - index] -= values * others[index:]
            start += len(others) - index
        return PackedGaussians(
            channels=self.channels - 1,
            counts=self.counts,
            log_determinants=self.log_determinants + np.log(pivot),
            forms=forms,
            moments=self.moments[~gone],
        )


def similarities(models: PackedGaussians, tests: PackedGaussians, symmetric: bool) -> Floats:
    """[model, test] minus mu(X, Y), or minus its symmetric version.

    As in the paper, p counts the channels, and m and n the frames of the models and of the tests.
    x and y are their log-determinants.
    """
    p = models.channels
    offset = models.log_determinants.mean()
    x, y = models.log_determinants - offset, tests.log_determinants - offset
    if not symmetric:
        left = [models.forms, x - p, -np.ones_like(x)]
        return _product(left, [tests.moments, np.ones_like(y), y], -1 / p)
    m, n = models.counts.astype(models.forms.dtype), tests.counts.astype(models.forms.dtype)
    # The log-determinants, (m - n)(x - y), and the constant, -p (m + n), go into the product.
    left = [models.forms * m, models.moments, m * (x - p), -m, -x, np.ones_like(x)]
    right = [tests.moments, tests.forms * n, np.ones_like(y), y, n, n * (y - p)]
    scores = _product(left, right, -1 / p)
    scores /= m[:, None] + n
    return scores


def _product(left: Sequence[Floats], right: Sequence[Floats], scale: float) -> Floats:
    """[model, test] from the rows of [term, model] and of [term, test], times `scale`."""
    dtype = left[0].dtype
    product: Floats = (np.vstack(left, dtype=dtype) * scale).T @ np.vstack(right, dtype=dtype)
    return product


class SubsetMeasures:
    """The measures of fixed models and tests on any of their channels, without the frames."""

    def __init__(self, models: Gaussians, tests: Gaussians, symmetric: bool) -> None:
        self._sides = (models, tests)
        self._symmetric = symmetric
        self._columns: list[int] = []
        self._packed: list[PackedGaussians] = []

    def on(self, columns: Ints) -> Floats:
        """[model, test] on those columns."""
        models, tests = self._move_to(columns)
        return similarities(models, tests, self._symmetric)

    def without_each(self, columns: Ints) -> Iterator[Floats]:
        """[model, test] without each of the columns in turn."""
        sides = self._move_to(columns)
        is_safe = max(side.largest_term() for side in sides) < LARGEST_FLOAT32_TERM
        models, tests = (side.astype(np.float32 if is_safe else np.float64) for side in sides)
        for index in range(len(columns)):
            yield similarities(models.without(index), tests.without(index), self._symmetric)

    def _move_to(self, columns: Ints) -> list[PackedGaussians]:
        """Both sides on those columns, downdated from the last call's if these are among them."""
        wanted = columns.tolist()
        if [column for column in self._columns if column in wanted] == wanted:
            for index in reversed(range(len(self._columns))):
                if self._columns[index] not in wanted:
                    self._packed = [side.without(index) for side in self._packed]
        else:
            centre = self._sides[0].means[:, columns].mean(axis=0)
            self._packed = [PackedGaussians.of(side.on(columns), centre) for side in self._sides]
        self._columns = wanted
        return self._packed
