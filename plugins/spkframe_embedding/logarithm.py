"""The logarithm of a scatter matrix, from matrix products alone: faster than by eigenvalues.

For y = 1 - x, the term y^(2^k) falls from 1 to 0 as k passes log2(1 / x). A weighted sum of such
terms is therefore log(x), and each term of a matrix is the square of the one before.
"""

import math
from functools import cache
from itertools import pairwise

import numpy as np

from spkframe.plugin import Floats

_LARGEST = 0.6
"""Where the matrix's eigenvalues end, once it is scaled. Nearer to 1, the sum fits less well."""
_FADED = 6.0
"""The last term of the smallest eigenvalue is at most exp(-this)."""
_MOST_FLOAT32_SQUARINGS = 14
"""Each squaring doubles the rounding error of the smallest eigenvalue."""
_FITTED_POINTS = 2000


def log_scatter(rows: Floats, floor: float) -> Floats:
    """[column, column] log(rows' rows + floor I) of float32 `rows` [row, column], to about 1e-4."""
    scatter = rows.T @ rows
    largest = float(np.linalg.norm(scatter.astype(np.float64))) + floor
    if not math.isfinite(largest):
        return np.full_like(scatter, np.nan)
    squarings = math.ceil(math.log2(_FADED / _LARGEST * largest / floor))
    if squarings > _MOST_FLOAT32_SQUARINGS:
        rows = rows.astype(np.float64)
        scatter = rows.T @ rows
    scale, size = _LARGEST / largest, len(scatter)
    terms = np.empty((squarings + 1, size, size), scatter.dtype)
    np.multiply(scatter, -scale, out=terms[0])
    terms[0].flat[:: size + 1] += 1 - scale * floor
    for before, term in pairwise(terms):
        np.matmul(before.T, before, out=term)  # So written, BLAS computes only one triangle.
    constant, weights = _weights(squarings)
    total: Floats = (weights.astype(terms.dtype) @ terms.reshape(len(terms), -1)).reshape(size, -1)
    total.flat[:: size + 1] += constant - math.log(scale)
    return total


@cache
def _weights(squarings: int) -> tuple[float, Floats]:
    """The constant, and the weight of each term, by least squares."""
    x = np.geomspace(_FADED / 2**squarings, _LARGEST, _FITTED_POINTS)
    terms = np.exp(np.outer(np.log1p(-x), [0, *2.0 ** np.arange(squarings + 1)]))
    constant, *weights = np.linalg.lstsq(terms, np.log(x))[0]
    return float(constant), np.array(weights)
