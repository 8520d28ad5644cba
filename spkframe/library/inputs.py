"""Turns the paths and arrays that users give into recordings, and into clips of bounded length."""

import math
import os
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import BinaryIO, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from spkframe._utils.errors import SpkframeError
from spkframe.audio import AudioArray, AudioBytes, AudioFile, walk
from spkframe.data.corpus import Span
from spkframe.data.recording import Recording
from spkframe.engine.pipeline.speech import Clip

PathLike: TypeAlias = str | os.PathLike[str]
AudioInput: TypeAlias = PathLike | BinaryIO | tuple[ArrayLike, int] | Recording
"""A path, an open binary file, or `(samples, rate)` as `soundfile.read` gives them."""

MAX_CLIP_SECONDS = 600
"""More of one voice improves no score, and would make time and memory follow the recording."""
STRETCH_SECONDS = 20


def as_recording(audio: AudioInput) -> Recording:
    if isinstance(audio, Recording):
        return audio
    if isinstance(audio, str | os.PathLike):
        return AudioFile(audio)
    if isinstance(audio, tuple) and len(audio) == 2 and not hasattr(audio[1], "__len__"):
        return AudioArray(*audio)
    if is_open_file(audio):
        return AudioBytes.from_file(cast("BinaryIO", audio))
    raise SpkframeError(
        f"Audio is a path or a pair (samples, rate) or an open file, not {type(audio).__name__}."
    )


def is_open_file(audio: object) -> bool:
    """By its methods, since temporary files and uploads share no base class."""
    return (
        hasattr(audio, "read") and hasattr(audio, "seekable") and not isinstance(audio, Recording)
    )


def files_in(path: PathLike) -> list[PathLike]:
    """What might be audio at any depth in a folder, or else the path itself."""
    return [*walk(path).files] or [path] if os.path.isdir(path) else [path]  # noqa: PTH112


def expand_folders(inputs: Iterable[AudioInput]) -> list[AudioInput]:
    """With each folder replaced by its files."""
    return [
        file
        for each in inputs
        for file in (files_in(each) if isinstance(each, str | os.PathLike) else [each])
    ]


def distinct_files(paths: Iterable[PathLike]) -> list[str]:
    """The files, and those in the folders, each once and in order."""
    return list(dict.fromkeys(str(file) for path in paths for file in files_in(path)))


def clip_of(recording: Recording, intervals: Iterable[tuple[float, float]] | None = None) -> Clip:
    """The (start, end) seconds, or all of it. Too much is sampled in evenly spaced stretches."""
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
