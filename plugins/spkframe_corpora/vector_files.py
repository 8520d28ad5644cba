"""Embeddings that another toolkit stored, as recordings: NumPy's files and Kaldi's archives."""

import hashlib
import mmap
import re
import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from spkframe.lists import composed, numbered_lines, plain_name
from spkframe.plugin import (
    Analyzer,
    Audio,
    AudioError,
    AudioInfo,
    Channels,
    Floats,
    Frames,
    Recording,
    SpkframeError,
    Utterance,
)
from spkframe_corpora.files import locate, regular_file

ARCHIVES = (".scp", ".npz", ".ark")
NAME_ARRAYS = ("names", "keys", "ids", "utts", "utterances", "files", "paths")
SPEAKER_ARRAYS = ("speakers", "labels", "y")
# What the readers raise for a file that is damaged, or is something else.
UNREADABLE = (ValueError, EOFError, AssertionError, RuntimeError, OverflowError, MemoryError)


@dataclass(frozen=True)
class Vectors(Analyzer):
    """The embeddings that a corpus of stored vectors holds, one for each utterance."""

    name = "vectors"
    gives = "embedding"
    stored = True

    def apply(self, audio: Audio) -> Frames:
        raise SpkframeError("The step 'vectors' takes stored embeddings, and cannot analyse audio.")


@dataclass(frozen=True)
class StoredVector(Recording):
    """It counts as one second long."""

    source: str
    data: bytes
    """The float32 values."""

    @classmethod
    def of(cls, source: str, array: Any) -> "StoredVector":
        values = np.squeeze(array)
        if values.ndim != 1 or not len(values) or values.dtype.kind not in "fiu":
            raise SpkframeError(
                f"{source}: not an embedding, but {values.dtype} shaped {list(values.shape)}. Give "
                "one vector for each utterance, or an .npz with a matrix and its rows' 'names'."
            )
        with np.errstate(over="ignore"):
            return cls(source, values.astype("<f4").tobytes())

    def __str__(self) -> str:
        return self.source

    @property
    def values(self) -> Floats:
        values = np.frombuffer(self.data, "<f4")
        if not np.isfinite(values).all() or not values.any():
            raise AudioError("the vector is all zeros, or has NaN or infinite values.", self)
        return values

    @property
    def info(self) -> AudioInfo:
        self.values  # noqa: B018
        return AudioInfo(1.0, 16000, 1)

    @property
    def digest(self) -> str:
        return hashlib.sha256(b"vector " + self.data).hexdigest()

    @property
    def seekable(self) -> bool:
        return True

    def read(self, intervals: Sequence[tuple[float, float]], rate: int) -> Iterator[Floats]:
        raise AudioError("this is a stored embedding, and has no audio.", self)

    def frames(self) -> Frames:
        values = self.values[None].copy()
        channels = Channels.spanning("embedding", values.shape[1], 0, 8000)
        return Frames(values, channels, np.array([[0.0, 1.0]]), np.zeros(1))


def unequal_lengths(utterances: Iterable[Utterance]) -> list[str]:
    recordings = (utterance.recording for utterance in utterances)
    stored = (vector for vector in recordings if isinstance(vector, StoredVector))
    by_length = {len(vector.data) // 4: vector for vector in stored}
    if len(by_length) < 2:
        return []
    examples = ", ".join(f"{by_length[length]} has {length}" for length in list(by_length)[:3])
    return [f"The vectors differ in length: {examples}. Give one system's embeddings."]


def read_npy(path: Path) -> StoredVector:
    with _reading(path), regular_file(path).open("rb") as file:
        return StoredVector.of(str(path), np.lib.format.read_array(file, allow_pickle=False))


def read_archive(path: Path) -> tuple[dict[str, StoredVector], dict[str, str]]:
    """The vectors by name, and their speakers if the file says."""
    speakers: dict[str, str] = {}
    with _reading(path):
        if path.suffix.lower() == ".npz":
            with (
                regular_file(path).open("rb") as file,
                NpzFile(file, allow_pickle=False) as archive,
            ):
                entries, speakers = _from_arrays(dict(archive))
        elif path.suffix.lower() == ".scp":
            entries = list(_from_scp(path))
        else:
            entries = list(_from_ark(path))
    for name, count in Counter(name for name, _ in entries).items():
        if count > 1:
            raise SpkframeError(f"{path}: '{name}' is listed {count} times. Keep one.")
    if not entries:
        raise SpkframeError(f"{path}: it holds no vectors.")
    return {name: StoredVector.of(f"{path}: '{name}'", array) for name, array in entries}, speakers


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (*UNREADABLE, struct.error, zipfile.BadZipFile, zlib.error) as error:
        if "pickle" in str(error):
            raise SpkframeError(
                f"{path}: it holds pickled objects, which could run code and are never loaded. "
                "Save plain arrays of numbers and of strings."
            ) from None
        cause = f" ({str(error)[:100]})" if str(error) else ""
        raise SpkframeError(f"{path}: damaged, or not a file of embeddings{cause}.") from None


def _from_arrays(arrays: Mapping[str, Any]) -> tuple[list[tuple[str, Any]], dict[str, str]]:
    """An array for each utterance, or one matrix beside its rows' names or speakers."""
    matrices = [array for array in arrays.values() if np.ndim(array) == 2]
    names, speakers = _strings(arrays, NAME_ARRAYS), _strings(arrays, SPEAKER_ARRAYS)
    if len(matrices) != 1 or not (names or speakers):
        return [(composed(name), array) for name, array in arrays.items()], {}
    if {len(labels) for labels in (names, speakers) if labels} != {len(matrices[0])}:
        raise ValueError(f"its matrix has {len(matrices[0]):,} rows, and not as many names")
    names = [composed(name) for name in names] or [f"row {at}" for at in range(len(speakers))]
    return list(zip(names, matrices[0], strict=True)), dict(zip(names, speakers, strict=False))


def _strings(arrays: Mapping[str, Any], keys: Sequence[str]) -> list[str]:
    """The first of those arrays that is there."""
    for key in keys:
        if key in arrays:
            return list(np.ravel(arrays[key]).astype(str).tolist())
    return []


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    """The file mapped into memory, where a damaged length can ask for no more than there is."""
    with (
        _reading(path),
        regular_file(path).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
    ):
        yield mapped


def _from_ark(path: Path) -> Iterator[tuple[str, Any]]:
    key = re.compile(rb"\s*(?:(\S{1,4096}) |\Z)")
    with _mapped(path) as file:
        while (match := key.match(file, file.tell())) and match[1]:
            file.seek(match.end())
            yield plain_name(match[1].decode()), _kaldi_array(file)
        if not match:
            raise ValueError(f"no key at byte {file.tell():,}")


def _from_scp(path: Path) -> Iterator[tuple[str, Any]]:
    entries = []
    for number, line in numbered_lines(regular_file(path)):
        if line.split()[0] == "#":
            continue
        match = re.fullmatch(r"(\S+)\s+([^|\s][^|]*?)(?::(\d+)|(?<=\.npy))", line.strip())
        if not match:
            cause = "is a command, and commands are never run" if "|" in line else "names no vector"
            raise SpkframeError(
                f"{path}, line {number}: '{line.strip()[:200]}' {cause}. Write "
                "'utterance file.ark:offset'."
            )
        key, file_name, offset = match.groups()
        entries.append((file_name, plain_name(key), int(offset or 0)))
    written = list(dict.fromkeys(file_name for file_name, _, _ in entries))
    problems: list[str] = []
    paths = locate(path, written, problems)
    if problems:
        # Kaldi writes absolute paths, which break when the folder is copied from a cluster.
        paths = [path.parent / Path(file_name).name for file_name in written]
        if not all(map(Path.is_file, paths)):
            raise SpkframeError(problems[0])
    path_of = dict(zip(written, paths, strict=True))
    for file_name, in_file in groupby(entries, lambda entry: entry[0]):
        if file_name.endswith(".npy"):
            for _, key, _ in in_file:
                yield key, np.frombuffer(read_npy(path_of[file_name]).data, "<f4")
            continue
        with _mapped(path_of[file_name]) as file:
            for _, key, offset in in_file:
                file.seek(offset)
                yield key, _kaldi_array(file)


def _kaldi_array(file: mmap.mmap) -> Any:
    """kaldiio's own loaders would also unpickle an entry, so only its reader of arrays is used."""
    from kaldiio.matio import read_matrix_or_vector

    at = file.tell()
    if file[at : at + 2] == b"\0B":
        array, size = read_matrix_or_vector(file, return_size=True)
        if file[at + 3 : at + 4] == b"V" and file.tell() != at + size:
            raise EOFError("it ends within a vector")
        return array
    if text := re.compile(rb"\s*\[([^\]]*)\]").match(file, at):
        file.seek(text.end())
        rows = text[1].decode().strip().splitlines()
        return np.array([row.split() for row in rows], float)
    raise ValueError("pickle" if file[at : at + 3] == b"PKL" else f"no array at byte {at:,}")
