"""Gaussians as linear functions of a frame's expansion, so that scoring is one matrix product."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from spkframe.data.arrays import Arrays, Floats, Ints

SMALLEST_VARIANCE = 1e-6
ABSENT = -1e20
"""The log-weight of a component that never counts. It is finite, as products need."""

_FLOAT32_REACH = 2e4


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: Floats
    """[component]. They need not sum to 1, and a weight of 0 switches a component off."""
    means: Floats
    """[component, channel]."""
    covariances: Floats
    """[component, channel] if diagonal, or [component, channel, channel]; positive definite."""

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays["weights"], arrays["means"], arrays["covariances"])

    def arrays(self) -> dict[str, Floats]:
        return {"weights": self.weights, "means": self.means, "covariances": self.covariances}

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def full(self) -> bool:
        return self.covariances.ndim == 3

    @cached_property
    def centre(self) -> Floats:
        """[channel] the mixture's mean, rounded to float32."""
        mean: Floats = self.weights @ self.means.astype(np.float64) / self.weights.sum()
        return mean.astype(np.float32)

    @cached_property
    def natural(self) -> "NaturalParameters":
        """About its own centre."""
        return natural_parameters(self, self.centre)


def ridge(variances: Floats, share: float) -> Floats:
    """[channel] what is added to a covariance's diagonal to keep it positive definite.

    It is `share` of the channel's variance over all the training frames, and at least 1e-6.
    """
    added: Floats = np.maximum(share * variances, SMALLEST_VARIANCE)
    return added


def term_count(channels: int, full: bool) -> int:
    return 1 + channels + (channels * (channels + 1) // 2 if full else channels)


def expand(
    values: Floats, centre: Floats, full: bool, dtype: type[np.floating[Any]] = np.float32
) -> Floats:
    """[term, frame] 1, then x = `values` - `centre`, then x squared or x_i x_j for all i <= j.

    Centring keeps the terms small, and so float32 exact enough, under any offset.
    """
    count, channels = values.shape
    terms = np.empty((term_count(channels, full), count), dtype)
    terms[0] = 1
    linear, row = terms[1 : 1 + channels], 1 + channels
    np.subtract(values.T, centre[:, None], out=linear, dtype=np.result_type(values, dtype))
    if not full:
        np.square(linear, out=terms[row:])
        return terms
    # Three large calls: with one for each channel, threads wait for the interpreter's lock.
    first, second = _pairs(channels)
    np.multiply(linear[first], linear[second], out=terms[row:])
    return terms


@cache
def _pairs(channels: int) -> tuple[Ints, ...]:
    return np.triu_indices(channels)


@dataclass(frozen=True, eq=False)
class NaturalParameters:
    rows: Floats
    """[component, term] float64: `rows @ expand(values, centre, full)` is log(weight x density)."""
    peaks: Floats
    """[component] its value at the component's mean, which nothing exceeds."""
    dtype: type[np.floating[Any]]
    """float32, unless a component is so narrow and far from the centre that this would err."""

    def __getitem__(self, components: slice) -> "NaturalParameters":
        return NaturalParameters(self.rows[components], self.peaks[components], self.dtype)


def natural_parameters(mixture: Mixture, centre: Floats) -> NaturalParameters:
    means = mixture.means.astype(np.float64) - centre
    covariances = mixture.covariances.astype(np.float64)
    channels = means.shape[1]
    if mixture.full:
        precisions = np.linalg.inv(covariances)
        log_determinants = np.linalg.slogdet(covariances).logabsdet
        linear = (precisions @ means[:, :, None])[:, :, 0]
        first, second = _pairs(channels)
        quadratic = precisions[:, first, second] * np.where(first == second, -0.5, -1)
        own_precisions = np.diagonal(precisions, axis1=1, axis2=2)
        variances = np.diagonal(covariances, axis1=1, axis2=2)
    else:
        own_precisions, variances = 1 / covariances, covariances
        log_determinants = np.log(covariances).sum(axis=1)
        linear, quadratic = means * own_precisions, -0.5 * own_precisions
    present = mixture.weights > 0
    peaks = np.log(mixture.weights, out=np.full(len(mixture), ABSENT), where=present)
    peaks -= 0.5 * (channels * np.log(2 * np.pi) + log_determinants)
    rows = np.column_stack([peaks - 0.5 * np.vecdot(linear, means), linear, quadratic])
    # The size of the terms that cancel for a typical frame of each component.
    reach = np.vecdot(own_precisions, means**2 + variances).max(initial=0, where=present)
    return NaturalParameters(rows, peaks, np.float32 if reach < _FLOAT32_REACH else np.float64)
