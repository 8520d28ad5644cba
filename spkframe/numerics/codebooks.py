"""Vector quantisation: nearest codewords, k-means, binary splitting, and distances to codebooks."""

from collections.abc import Sequence

import numpy as np

from spkframe.arrays import Floats, Ints

_BLOCK_VALUES = 1 << 17
_BLOCK_FRAMES = 1024
_SPLIT_STEP = 0.5


def _lift(values: Floats, centre: Floats) -> Floats:
    """[frame, channel + 1] float32: the centred values, then 1."""
    lifted = np.ones((len(values), len(centre) + 1), np.float32)
    np.subtract(values, centre, out=lifted[:, :-1])
    return lifted


def _closeness(centred: Floats) -> Floats:
    """[..., channel + 1] rows whose product with a lifted x is |x|^2 - |x - codeword|^2."""
    lengths = np.vecdot(centred, centred)[..., None]
    return np.concatenate([2 * centred, -lengths], axis=-1, dtype=np.float32)


def _assign(lifted: Floats, centred: Floats) -> Ints:
    rows, cells = _closeness(centred).T, np.empty(len(lifted), np.intp)
    step = max(64, _BLOCK_VALUES // len(centred))
    for start in range(0, len(lifted), step):
        (lifted[start : start + step] @ rows).argmax(axis=1, out=cells[start : start + step])
    return cells


def cell_sums(values: Floats, cells: Ints, size: int) -> Floats:
    """[cell, column] float64: the sum of the rows of `values` that are in each cell."""
    return np.stack([np.bincount(cells, column, size) for column in values.T], axis=1)


def nearest(values: Floats, codebook: Floats) -> Ints:
    """[frame] the row of `codebook` [codeword, channel] that is nearest to each of `values`."""
    centre = codebook.mean(axis=0, dtype=np.float64)
    return _assign(_lift(values, centre), codebook - centre)


def kmeans(values: Floats, codebook: Floats, iterations: int) -> Floats:
    """[codeword, channel] `codebook` after Lloyd's iterations. An empty cell keeps its codeword."""
    centre = values.mean(axis=0, dtype=np.float64)
    lifted, centred = _lift(values, centre), codebook - centre
    for _ in range(iterations):
        sums = cell_sums(lifted, _assign(lifted, centred), len(centred))
        np.divide(sums[:, :-1], sums[:, -1:], out=centred, where=sums[:, -1:] > 0)
    moved: Floats = centred + centre
    return moved


def binary_split(values: Floats, size: int, iterations: int = 10) -> Floats:
    """[codeword, channel] a codebook grown from the mean by splitting cells, with k-means between.

    Cells split along their principal axis, those with the most distortion first, so `size` may be
    any number. There are fewer codewords only if there are fewer distinct frames.
    """
    codebook = values.mean(axis=0, dtype=np.float64, keepdims=True)
    cells: Ints = np.zeros(len(values), np.intp)
    while len(codebook) < size:
        errors = values - codebook[cells]
        distortions = np.bincount(cells, np.vecdot(errors, errors), len(codebook))
        chosen = np.argsort(-distortions, kind="stable")[: size - len(codebook)]
        steps = np.array([_SPLIT_STEP * _principal_axis(errors[cells == cell]) for cell in chosen])
        grown = np.concatenate([codebook, codebook[chosen] + steps])
        grown[chosen] -= steps
        grown = kmeans(values, grown, iterations)
        used, cells = np.unique(nearest(values, grown), return_inverse=True)
        if len(used) <= len(codebook):
            break
        codebook = grown[used]
    return codebook


def _principal_axis(errors: Floats) -> Floats:
    """[channel] the direction of most spread, one standard deviation long."""
    variances, axes = np.linalg.eigh(errors.T @ errors / len(errors))
    axis: Floats = axes[:, -1] * np.sqrt(max(variances[-1], 0))
    return axis if axis[np.abs(axis).argmax()] > 0 else -axis


class CodebookScorer:
    """Call it with [frame, channel] to get [model, frame] squared distances to the nearest word."""

    def __init__(self, codebooks: Sequence[Floats]) -> None:
        size = max(map(len, codebooks))
        # Repeating codewords makes the codebooks one size without changing any distance.
        padded = np.stack([np.resize(each, (size, each.shape[1])) for each in codebooks])
        self._centre = padded.mean(axis=(0, 1), dtype=np.float64)
        self._rows = _closeness(padded - self._centre)

    def __call__(self, values: Floats) -> Floats:
        models, size, width = self._rows.shape
        distances = np.empty((models, len(values)), np.float32)
        for first in range(0, len(values), _BLOCK_FRAMES):
            lifted = _lift(values[first : first + _BLOCK_FRAMES], self._centre)
            part = distances[:, first : first + _BLOCK_FRAMES]
            step = max(1, _BLOCK_VALUES // (size * len(lifted)))
            for start in range(0, models, step):
                block = self._rows[start : start + step].reshape(-1, width) @ lifted.T
                block.reshape(-1, size, len(lifted)).max(axis=1, out=part[start : start + step])
            np.subtract(np.vecdot(lifted[:, :-1], lifted[:, :-1]), part, out=part)
        return np.maximum(distances, 0, out=distances)
