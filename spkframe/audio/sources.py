"""Files and arrays as recordings."""

import hashlib
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from spkframe._utils.errors import AudioError
from spkframe.audio.reader import reader_for
from spkframe.audio.sampled import Sampled
from spkframe.data.arrays import Floats
from spkframe.plugin.reader import Header


@dataclass(frozen=True, init=False)
class AudioFile(Sampled):
    """An audio file, which is opened only when needed. `channel` counts from 0; None mixes all."""

    path: Path
    channel: int | None

    def __init__(self, path: str | os.PathLike[str], channel: int | None = None) -> None:
        # Absolute, so that it names the same file in a worker that started in another folder.
        absolute = (path if isinstance(path, Path) else Path(path)).absolute()
        vars(self).update(path=absolute, channel=channel, _given=os.fspath(path))

    def __str__(self) -> str:
        side = "" if self.channel is None else f" (channel {self.channel + 1})"
        return f"{vars(self)['_given']}{side}"

    def _open(self) -> BinaryIO:
        try:
            status = self.path.stat()
        except ValueError:  # No file on this system can have that name.
            raise FileNotFoundError from None
        if not stat.S_ISREG(status.st_mode):
            raise AudioError("not audio: it is a folder, a pipe or a device. Give a file.")
        if not status.st_size:
            raise AudioError("empty: the file has 0 bytes.")
        return self.path.open("rb", buffering=0)

    def _read_header(self) -> Header:
        with self._open() as file:
            return reader_for(self.path).header(file)

    def _decode(self, start: int, stop: int | None) -> Iterator[Floats]:
        with self._open() as file:
            yield from reader_for(self.path).decode(file, start, stop)

    def _hash(self) -> str:
        channel = self.channel if self.channel != 0 or self.info.channels > 1 else None
        digest = hashlib.sha256(f"channel {channel}\n".encode())
        with self._open() as file:
            while chunk := file.read(1 << 18):
                digest.update(chunk)
        return digest.hexdigest()


class AudioArray(Sampled):
    """Samples in memory: [sample], or [sample, channel] either way round. Integers are scaled."""

    channel = None

    def __init__(self, samples: ArrayLike, rate: int) -> None:
        array = np.asarray(samples)
        if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
            raise AudioError(
                f"Audio must be real numbers shaped [sample] or [sample, channel], "
                f"not {array.dtype} shaped {list(array.shape)}."
            )
        if not float(rate).is_integer():
            raise AudioError(f"A sample rate must be a whole number of Hz, not {rate}.")
        if array.ndim == 1:
            array = array[:, None]
        elif 0 < len(array) < array.shape[1]:
            array = array.T
        self.samples = _full_scale(array)
        self.rate = int(rate)

    def __str__(self) -> str:
        return f"an array of {len(self.samples):,} samples"

    def _read_header(self) -> Header:
        return Header(len(self.samples), self.rate, self.samples.shape[1], seekable=True)

    def _decode(self, start: int, stop: int | None) -> Iterator[Floats]:
        part = self.samples[start:stop]
        return (part[at : at + self.rate] for at in range(0, len(part), self.rate))

    def _hash(self) -> str:
        digest = hashlib.sha256(f"{self.rate} Hz {self.samples.shape}\n".encode())
        digest.update(self.samples.ravel().data)
        return digest.hexdigest()


def _full_scale(array: np.ndarray) -> Floats:
    """A float32 copy, so that the caller may go on changing the original."""
    with np.errstate(over="ignore"):
        samples: Floats = array.astype(np.float32, order="C")
    if array.dtype.kind in "iu":
        bits = 8 * array.itemsize
        if bits == 64:
            # No audio has 64 bits: this was a list of Python integers, as a rule of 16.
            bits = 16 if np.abs(samples).max(initial=0) <= 2**16 else 32
        samples /= 2.0 ** (bits - 1)
        samples -= array.dtype.kind == "u"
    return samples
