"""The one HDF5 layout, shared by cache entries, runs and libraries.

The root has the attributes `format` and `version`. The dataset `header` holds UTF-8 JSON: the
settings that made the file, and a checksum for each numeric array under `arrays/`.
"""

import json
import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
from numpy.typing import NDArray

from spkframe._utils.errors import SpkframeError
from spkframe._utils.file_kinds import refuse_other_kind
from spkframe._utils.files import USUAL_MODE, file_name, replacing
from spkframe._utils.signals import uninterrupted

NUMERIC_KINDS = "biufc"


class UnreadableError(SpkframeError):
    """A file that is damaged, too new, or not of the format asked for."""


@dataclass(frozen=True, eq=False)
class Document:
    meta: Mapping[str, Any]
    """Anything that JSON holds. Users' names belong here, never in an array's name."""
    arrays: Mapping[str, NDArray[Any]]
    version: int | None = None
    """Of the format of the file that it was read from."""

    @property
    def array_bytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())


@dataclass(frozen=True)
class Format:
    name: str
    version: int

    def write(
        self, path: Path, document: Document, *, mode: int = USUAL_MODE, durable: bool = True
    ) -> None:
        with replacing(path, mode=mode, durable=durable) as partial, partial.open("rb+") as file:
            self.dump(document, file)

    def dump(self, document: Document, file: BinaryIO) -> None:
        """Into an empty file that can also be read. The arrays are not copied on the way."""
        arrays = {name: _numeric(name, array) for name, array in document.arrays.items()}
        checksums = {name: zlib.crc32(array.data) for name, array in arrays.items()}
        header = json.dumps({"meta": document.meta, "checksums": checksums}).encode()
        # From format 1.10 on, HDF5 checksums its own structures.
        with unfailing(file) as sink, h5py.File(sink, "w", libver=("v110", "v110")) as root:
            root.attrs["format"] = np.bytes_(f"spkframe {self.name}")
            root.attrs["version"] = self.version
            root.attrs["checksum"] = zlib.crc32(header)
            root["header"] = np.frombuffer(header, np.uint8)
            for name, array in arrays.items():
                root[_location(name)] = array

    def read(self, path: Path) -> Document:
        with path.open("rb"):  # The system's own errors, such as a missing file, pass as they are.
            pass
        try:
            with h5py.File(path, "r", locking=False) as file:
                self._check_identity(path, file)
                return _contents(file, file.id.get_filesize())
        except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError) as error:
            refuse_other_kind(path, f"spkframe {self.name}", UnreadableError)
            raise UnreadableError(
                f"{path}: this is not a spkframe {self.name}, or it is damaged ({error}). "
                "It was left as it is. Check the path, or restore the file from a copy."
            ) from error

    def _check_identity(self, path: Path, file: h5py.File) -> None:
        if file.attrs.get("format") != f"spkframe {self.name}".encode():
            refuse_other_kind(path, f"spkframe {self.name}", UnreadableError)
            raise UnreadableError(
                f"{path}: this HDF5 file is not a spkframe {self.name}. "
                "It was left as it is. Check the path."
            )
        if (version := int(file.attrs["version"])) > self.version:
            raise UnreadableError(
                f"{path}: a newer spkframe wrote this {self.name} (format {version}; this one "
                f"reads up to {self.version}). It was left as it is. Upgrade spkframe."
            )


@contextmanager
def unfailing(file: BinaryIO) -> Iterator["_Sink"]:
    """HDF5 cannot recover from a write that fails, so a full disk or Ctrl-C has to wait."""
    sink = _Sink(file)
    with uninterrupted():
        try:
            yield sink
        finally:
            if sink.error:
                raise sink.error


class _Sink:
    """A file that keeps its first error for later."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.error: OSError | None = None

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def call(*arguments: object) -> Any:
            try:
                return 0 if self.error else getattr(self._file, method)(*arguments)
            except OSError as error:
                self.error = error
                return 0

        return call


def _location(name: str) -> str:
    return "/".join(["arrays", *(file_name(part) or "%" for part in name.split("/"))])


def _numeric(name: str, value: NDArray[Any]) -> NDArray[Any]:
    array = np.asarray(value, order="C")
    if array.dtype.kind not in NUMERIC_KINDS:
        raise SpkframeError(f"The array '{name}' holds {array.dtype}, but only numbers are stored.")
    return array


def _contents(file: h5py.File, size: int) -> Document:
    # h5py's low-level calls take a third less time, and a run reads thousands of small files.
    # `visit` follows hard links only, so nothing found here is in another file.
    inside: set[bytes] = set()
    h5py.h5o.visit(file.id, inside.add)
    unread = size

    def array(location: str) -> NDArray[Any]:
        nonlocal unread
        name = location.encode()
        dataset = h5py.h5o.open(file.id, name) if name in inside else None
        if not isinstance(dataset, h5py.h5d.DatasetID):
            raise ValueError(f"{location} is missing, or is a link")
        # Other layouts can name outside files or load filter libraries.
        layout = dataset.get_create_plist()
        if layout.get_layout() != h5py.h5d.CONTIGUOUS or layout.get_external_count():
            raise ValueError(f"{location} is not stored plainly in the file")
        shape, dtype = dataset.shape, dataset.dtype
        unread -= math.prod(shape) * dtype.itemsize
        if dtype.kind not in NUMERIC_KINDS or unread < 0:
            raise ValueError(f"{location} is not an array of numbers that fits in the file")
        values = np.empty(shape, dtype)
        dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
        return values

    def checked(location: str, checksum: int) -> NDArray[Any]:
        values = array(location)
        if zlib.crc32(values.data) != checksum:
            raise ValueError(f"{location} fails its checksum")
        return values

    header = json.loads(checked("header", int(file.attrs["checksum"])).tobytes())
    checksums = dict(header["checksums"])
    return Document(
        dict(header["meta"]),
        {name: checked(_location(name), checksum) for name, checksum in checksums.items()},
        int(file.attrs["version"]),
    )
