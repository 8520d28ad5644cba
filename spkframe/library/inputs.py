"""What users give as audio, as recordings and as clips of bounded length."""

import math
import os
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from spkframe._utils.errors import SpkframeError
from spkframe.audio import AudioArray, AudioFile, walk
from spkframe.data.corpus import Span
from spkframe.data.recording import Recording
from spkframe.engine.pipeline.clip import Clip

PathLike: TypeAlias = str | os.PathLike[str]
AudioInput: TypeAlias = PathLike | tuple[ArrayLike, int] | Recording
"""A file, or `(samples, rate)` as `soundfile.read` gives them."""

MAX_CLIP_SECONDS = 600
"""More of one voice improves no score, and would make time and memory follow the recording."""
STRETCH_SECONDS = 20


def as_recording(sound: AudioInput) -> Recording:
    if isinstance(sound, Recording):
        return sound
    if isinstance(sound, str | os.PathLike):
        return AudioFile(sound)
    if isinstance(sound, tuple) and len(sound) == 2 and not hasattr(sound[1], "__len__"):
        return AudioArray(*sound)
    raise SpkframeError(f"Audio is a path or a pair (samples, rate), not {type(sound).__name__}.")


def files_in(path: PathLike) -> list[PathLike]:
    """What might be audio at any depth in a folder, or else the path itself."""
    return [*walk(path).files] or [path] if os.path.isdir(path) else [path]  # noqa: PTH112


def clip_of(recording: Recording, intervals: Iterable[tuple[float, float]] | None = None) -> Clip:
    """The (start, end) seconds, or all of it. Past the limit, stretches from all over stand in."""
    if intervals is None:
        intervals = [(0.0, recording.info.seconds)]
    return Clip([Span(recording, *each) for each in _sampled(list(intervals))])


def _sampled(intervals: Sequence[tuple[float, float]]) -> Sequence[tuple[float, float]]:
    total = sum(end - start for start, end in intervals)
    if total <= MAX_CLIP_SECONDS:
        return intervals
    stretches = [
        stretch
        for start, end in intervals
        for stretch in pairwise(
            np.linspace(start, end, math.ceil((end - start) / STRETCH_SECONDS) + 1).tolist()
        )
    ]
    count = int(len(stretches) * MAX_CLIP_SECONDS / total)
    return [stretches[index] for index in np.linspace(0, len(stretches) - 1, count, dtype=int)]
