"""Gaussians as linear functions of a frame's expansion, so that scoring is one matrix product.

The product runs at the processor's peak, which leaves the exponential as the main cost. `densities`
cuts it in two ways. A constant shift moves the highest possible density to the top of float32's
range, so no pass has to find each frame's largest term. And the exponential is built from a float's
own bits.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from spkframe.data.arrays import Arrays, Floats, Ints

SMALLEST_VARIANCE = 1e-6
ABSENT = -1e20
"""The log-weight of a component that never counts. It is finite, as products need."""

LARGEST_FLOAT32_TERM = 2e4
"""If terms larger than this cancel in a product, float32 loses too much and float64 is used."""

CEILING = 70.0
"""Where to shift the largest log-density. A million such terms still sum within float32."""
UNDERFLOW = 1e-30
"""A sum of densities below this may have lost terms, and must be redone with its own shift."""

_MANTISSA_BITS = 23
_MANTISSA = np.int32(0x007FFFFF)
_EXPONENT = np.int32(0x7F800000)
_EIGHTH = np.float32(1 / 8).view(np.int32)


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
    linear, quadratic = terms[1 : 1 + channels], terms[1 + channels :]
    np.subtract(values.T, centre[:, None], out=linear, dtype=np.result_type(values, dtype))
    if not full:
        np.square(linear, out=quadratic)
        return terms
    # Three large calls: with one for each channel, threads wait for the interpreter's lock.
    first, second = upper_triangle(channels)
    np.multiply(linear[first], linear[second], out=quadratic)
    return terms


@cache
def upper_triangle(size: int) -> tuple[Ints, ...]:
    """The rows and the columns of a square matrix's upper triangle. Callers share the arrays."""
    return np.triu_indices(size)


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
        first, second = upper_triangle(channels)
        quadratic = precisions[:, first, second] * np.where(first == second, -0.5, -1)
        diagonals = np.diagonal(precisions, axis1=1, axis2=2)
        variances = np.diagonal(covariances, axis1=1, axis2=2)
    else:
        diagonals, variances = 1 / covariances, covariances
        log_determinants = np.log(covariances).sum(axis=1)
        linear, quadratic = means * diagonals, -0.5 * diagonals
    present = mixture.weights > 0
    peaks = np.log(mixture.weights, out=np.full(len(mixture), ABSENT), where=present)
    peaks -= 0.5 * (channels * np.log(2 * np.pi) + log_determinants)
    rows = np.column_stack([peaks - 0.5 * np.vecdot(linear, means), linear, quadratic])
    # The size of the terms that cancel for a typical frame of each component.
    largest_term = np.vecdot(diagonals, means**2 + variances).max(initial=0, where=present)
    dtype = np.float32 if largest_term < LARGEST_FLOAT32_TERM else np.float64
    return NaturalParameters(rows, peaks, dtype)


def _fit_fourth_root() -> tuple[np.float32, np.float32, float]:
    """a, b and c such that ((u + a)^2 + b)^4 is 2^(f + c), for u = (1 + f) / 8 and f in [0, 1]."""
    f = (1 + np.cos(np.pi * (np.arange(3) + 0.5) / 3)) / 2  # Chebyshev's nodes
    square, linear, constant = np.polyfit((1 + f) / 8, 2 ** (f / 4), 2)
    a = linear / (2 * square)
    return np.float32(a), np.float32(constant / square - a * a), -4 * np.log2(square)


_A, _B, _EXTRA_OCTAVES = _fit_fourth_root()


def in_float_bits(rows: Floats, shift: Floats | float) -> Floats:
    """Log-density `rows` [..., term], lowered by `shift`, in the form that `densities` takes."""
    scaled: Floats = rows * (2**_MANTISSA_BITS / np.log(2))
    # The constant term takes float32's exponent bias, and the offset of the lowest int32.
    scaled[..., 0] += (127 - _EXTRA_OCTAVES - shift / np.log(2)) * 2**_MANTISSA_BITS - 2**31
    return scaled


def densities(bit_rows: Floats, terms: Floats, work: Floats) -> Floats:
    """[row, frame] exp(rows @ terms - shift) within 0.012%, given `in_float_bits(rows, shift)`.

    The exponent must stay below 85; results under 1e-37 may be 0. `work` is float32 of shape
    [2, at least row x frame], and holds the result.

    With y = n + f in base 2, the product is the integer whose exponent field is n and whose
    mantissa field is f. So one mask gives 2^n, and another gives f, for a polynomial in it.
    """
    shape = len(bit_rows), terms.shape[1]
    flat, power = work[:, : shape[0] * shape[1]]
    flat_bits, power_bits = flat.view(np.int32), power.view(np.int32)
    block: Floats = np.matmul(bit_rows, terms, out=flat.reshape(shape))
    # The integers count up from -2^31. Anything lower converts to that on x86 and ARM alike,
    # and reads as zero, which spares a pass to clip.
    with np.errstate(invalid="ignore"):
        np.copyto(power_bits, flat, casting="unsafe")
    np.bitwise_and(power_bits, _MANTISSA, out=flat_bits)
    power_bits &= _EXPONENT  # 2^n
    flat_bits |= _EIGHTH  # (1 + f) / 8
    flat += _A
    np.square(flat, out=flat)
    flat += _B
    np.square(flat, out=flat)
    np.square(flat, out=flat)
    flat *= power
    return block
