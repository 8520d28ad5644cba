"""Vector quantisation: nearest codewords, k-means, binary splitting, and distances to codebooks."""

from collections.abc import Iterator, Sequence

import numpy as np

from spkframe.data.arrays import Floats, Ints

_BLOCK_VALUES = 1 << 17
_BLOCK_FRAMES = 1024
_SPLIT_STEP = 0.5


def _augment(values: Floats, centre: Floats) -> Floats:
    """[channel + 1, frame] float32: the centred values, then 1."""
    augmented = np.ones((len(centre) + 1, len(values)), np.float32)
    np.subtract(values.T, centre[:, None], out=augmented[:-1])
    return augmented


def _closeness(centred: Floats) -> Floats:
    """[..., channel + 1] rows whose product with an augmented x is |x|^2 - |x - codeword|^2."""
    lengths = np.vecdot(centred, centred)[..., None]
    return np.concatenate([2 * centred, -lengths], axis=-1, dtype=np.float32)


def _in_blocks(augmented: Floats, codewords: int) -> Iterator[Floats]:
    """Its columns, a cache-sized block at a time. With no frames there is one empty block."""
    step = max(256, _BLOCK_VALUES // codewords)
    for start in range(0, max(1, augmented.shape[1]), step):
        yield augmented[:, start : start + step]


def nearest(values: Floats, codebook: Floats) -> Ints:
    """[frame] the row of `codebook` [codeword, channel] that is nearest to each of `values`."""
    centre = codebook.mean(axis=0, dtype=np.float64).astype(np.float32)
    rows = _closeness(codebook - centre)
    blocks = _in_blocks(_augment(values, centre), len(rows))
    return np.concatenate([(block.T @ rows.T).argmax(axis=1) for block in blocks])


def kmeans(values: Floats, codebook: Floats, iterations: int) -> Floats:
    """[codeword, channel] `codebook` after Lloyd's iterations.

    An empty cell keeps its codeword. A frame that ties between codewords counts for each.
    """
    centre = codebook.mean(axis=0, dtype=np.float64).astype(np.float32)
    augmented = _augment(values, centre)
    centred = codebook.astype(np.float64) - centre
    for _ in range(iterations):
        rows = _closeness(centred)
        sums = np.zeros(rows.shape)
        for block in _in_blocks(augmented, len(rows)):
            members = rows @ block  # [codeword, frame], which becomes 1 for the nearest and else 0
            np.equal(members, members.max(axis=0), out=members)
            sums += members @ block.T
        np.divide(sums[:, :-1], sums[:, -1:], out=centred, where=sums[:, -1:] > 0)
    moved: Floats = centred + centre
    return moved


def binary_split(values: Floats, size: int, iterations: int = 10) -> Floats:
    """[codeword, channel] a codebook grown from the mean by splitting cells, with k-means between.

    Cells split along their principal axis, those with the most distortion first, so `size` may be
    any number. There are fewer codewords only if there are fewer distinct frames.
    """
    codebook: Floats = values.mean(axis=0, dtype=np.float64, keepdims=True)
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
        padded = np.stack([np.resize(book, (size, book.shape[1])) for book in codebooks])
        self._centre = padded.mean(axis=(0, 1), dtype=np.float64)
        self._rows = _closeness(padded - self._centre)

    def __call__(self, values: Floats) -> Floats:
        models, size, width = self._rows.shape
        distances = np.empty((models, len(values)), np.float32)
        for first in range(0, len(values), _BLOCK_FRAMES):
            augmented = _augment(values[first : first + _BLOCK_FRAMES], self._centre)
            part = distances[:, first : first + _BLOCK_FRAMES]
            step = max(1, _BLOCK_VALUES // (size * part.shape[1]))
            for start in range(0, models, step):
                block = self._rows[start : start + step].reshape(-1, width) @ augmented
                block.reshape(-1, size, part.shape[1]).max(axis=1, out=part[start : start + step])
            np.subtract(np.square(augmented[:-1]).sum(axis=0), part, out=part)
        return np.maximum(distances, 0, out=distances)
