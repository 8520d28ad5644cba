"""Turns the paths and arrays that users give into recordings."""

import os
from collections.abc import Iterable
from typing import BinaryIO, TypeAlias, cast

from numpy.typing import ArrayLike

from spkframe._utils.errors import SpkframeError
from spkframe.audio import AudioArray, AudioBytes, AudioFile, walk
from spkframe.data.recording import Recording
from spkframe.lists import composed

PathLike: TypeAlias = str | os.PathLike[str]
AudioInput: TypeAlias = PathLike | BinaryIO | tuple[ArrayLike, int] | Recording
"""A path, an open binary file, or `(samples, rate)` as `soundfile.read` gives them."""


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
    if os.path.isdir(path):  # noqa: PTH112 (`Path` takes an empty name for the current folder)
        return [*walk(path).files] or [path]
    return [path]


def expand_folders(inputs: Iterable[AudioInput]) -> list[AudioInput]:
    """With each folder replaced by its files."""
    expanded: list[AudioInput] = []
    for audio in inputs:
        expanded += files_in(audio) if isinstance(audio, str | os.PathLike) else [audio]
    return expanded


def distinct_files(paths: Iterable[PathLike]) -> list[str]:
    """The files, and those in the folders, each once and in order."""
    return list(dict.fromkeys(str(file) for path in paths for file in files_in(path)))


def clean_name(name: str) -> str:
    """A speaker's name as it is stored."""
    if not isinstance(name, str) or not name.strip():
        raise SpkframeError(f"A speaker's name must be some text, not {name!r}.")
    return composed(name).strip()
