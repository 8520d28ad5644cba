"""exp(rows @ terms) for a block of Gaussians: the inner loop of scoring and of EM.

The product runs at the processor's peak, which leaves the exponential as the main cost. Two things
cut it. A constant shift moves the highest possible density to the top of float32's range, so no
pass has to find each frame's largest term. And the exponential is built from a float's own bits.
"""

import numpy as np

from spkframe.data.arrays import Floats

CEILING = 70.0
"""Where to shift the largest log-density. A million such terms still sum within float32."""
UNDERFLOW = 1e-30
"""A sum of densities below this may have lost terms, and must be redone with its own shift."""

_MANTISSA_BITS = 23
_MANTISSA = np.int32(0x007FFFFF)
_EXPONENT = np.int32(0x7F800000)
_EIGHTH = np.float32(1 / 8).view(np.int32)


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
    result, power = work[:, : shape[0] * shape[1]]
    result_bits, power_bits = result.view(np.int32), power.view(np.int32)
    block: Floats = np.matmul(bit_rows, terms, out=result.reshape(shape))
    # The integers count up from -2^31. Anything lower converts to that on x86 and ARM alike,
    # and reads as zero, which spares a pass to clip.
    with np.errstate(invalid="ignore"):
        np.copyto(power_bits, result, casting="unsafe")
    np.bitwise_and(power_bits, _MANTISSA, out=result_bits)
    power_bits &= _EXPONENT  # 2^n
    result_bits |= _EIGHTH  # (1 + f) / 8
    result += _A
    np.square(result, out=result)
    result += _B
    np.square(result, out=result)
    np.square(result, out=result)
    result *= power
    return block
