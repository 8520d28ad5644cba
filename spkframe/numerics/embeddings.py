"""Embeddings: one vector for each chunk of speech, and their length normalization."""

from collections.abc import Callable, Sequence

import numpy as np

from spkframe.data.arrays import Floats
from spkframe.data.frames import Channels, Frames

_CHUNKS_AT_ONCE = 32
_SHORTEST = 1e-20


def _chunks(values: Floats, size: int) -> list[Floats]:
    """Equal runs of about `size` rows: from 3/4 to 3/2 of it, unless there are fewer in all."""
    return np.array_split(values, max(1, round(len(values) / size)))


def chunks_by_take(frames: Frames, size: int) -> list[Floats]:
    """What `embed_chunks` will see of an excerpt in a frontend, for a step to learn from."""
    return [chunk for take in frames.by_take() for chunk in _chunks(take.values, size)]


def embed_chunks(frames: Frames, size: int, embed: Callable[[Sequence[Floats]], Floats]) -> Frames:
    """One row for each chunk of about `size` frames, with the time that the chunk covers.

    `embed` turns a few chunks, each [frame, channel], into [chunk, dimension].
    """
    chunks = _chunks(frames.values, size)
    groups = range(0, len(chunks), _CHUNKS_AT_ONCE)
    values = np.concatenate(
        [embed(chunks[first : first + _CHUNKS_AT_ONCE]) for first in groups], dtype=np.float32
    )
    lengths = np.array([len(chunk) for chunk in chunks])
    starts = np.cumsum(lengths) - lengths
    power = np.add.reduceat(10 ** (frames.energy.astype(np.float64) / 10), starts) / lengths
    return Frames(
        values,
        Channels.spanning("embedding", values.shape[1], *frames.channels.band),
        np.column_stack([frames.times[starts, 0], frames.times[starts + lengths - 1, 1]]),
        (10 * np.log10(power)).astype(np.float32),
        takes=frames.takes[starts],
    )


def unit(vectors: Floats) -> Floats:
    """[..., dimension] each vector at length 1. A vector of zeros stays as it is."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    scaled: Floats = vectors / np.maximum(lengths, _SHORTEST)
    return scaled
