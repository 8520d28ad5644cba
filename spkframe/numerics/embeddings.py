"""Embeddings: one vector for each chunk of speech, and their length normalization."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from spkframe.data.arrays import Floats
from spkframe.data.frames import Channels, Frames

Embed: TypeAlias = Callable[[Sequence[Floats]], Floats]

_CHUNKS_AT_ONCE = 32
_SHORTEST = 1e-20


def _chunks(count: int, size: int, hop: int | None = None) -> list[slice]:
    """Runs of about `size` of `count` rows, or one run if there are few in all.

    Without a `hop`, they are equal and have from 3/4 to 3/2 of `size`. With it, they start about
    so many rows apart, and the last ends with the rows.
    """
    if hop is None:
        runs = np.array_split(np.arange(count), max(1, round(count / size)))
        return [slice(run[0], run[-1] + 1) for run in runs if len(run)]
    hops = round((count - size) / hop)
    if hops < 1:
        return [slice(0, count)]
    starts = np.linspace(0, count - size, hops + 1).round().astype(int).tolist()
    return [slice(start, start + size) for start in starts]


def chunks_by_take(frames: Frames, size: int) -> list[Floats]:
    """What `embed_chunks` will see of an excerpt in a frontend, for a step to learn from."""
    return [take.values[rows] for take in frames.by_take() for rows in _chunks(len(take), size)]


def embed_chunks(frames: Frames, size: int, embed: Embed, hop: int | None = None) -> Frames:
    """One row for each chunk of about `size` frames, with the time that the chunk covers.

    `embed` turns a few chunks, each [frame, channel], into [chunk, dimension]. With a `hop`, chunks
    start about so many frames apart.
    """
    return _embedded(frames, _chunks(len(frames), size, hop), embed)


def with_windows(embedded: Frames, frames: Frames, size: int, hop: int, embed: Embed) -> Frames:
    """The `embedded` frames, and then their windows. Too few frames for two windows get none."""
    runs = _chunks(len(frames), size, hop)
    if len(runs) == 1:
        return embedded
    windows = replace(_embedded(frames, runs, embed), is_window=np.ones(len(runs), bool))
    return Frames.join([embedded, windows])


def _embedded(frames: Frames, runs: Sequence[slice], embed: Embed) -> Frames:
    chunks = [frames.values[rows] for rows in runs]
    groups = range(0, len(chunks), _CHUNKS_AT_ONCE)
    values = np.concatenate(
        [embed(chunks[first : first + _CHUNKS_AT_ONCE]) for first in groups], dtype=np.float32
    )
    firsts, lasts = [rows.start for rows in runs], [rows.stop - 1 for rows in runs]
    power = 10 ** (frames.energy.astype(np.float64) / 10)
    return Frames(
        values,
        Channels.spanning("embedding", values.shape[1], *frames.channels.band),
        np.column_stack([frames.times[firsts, 0], frames.times[lasts, 1]]),
        (10 * np.log10([power[rows].mean() for rows in runs])).astype(np.float32),
        takes=frames.takes[firsts],
    )


def unit(vectors: Floats) -> Floats:
    """[..., dimension] each vector at length 1. A vector of zeros stays as it is."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    scaled: Floats = vectors / np.maximum(lengths, _SHORTEST)
    return scaled
