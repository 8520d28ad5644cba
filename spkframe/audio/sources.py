"""Files and arrays as recordings, and the choice of a decoder for each file."""

import hashlib
import os
import stat
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from io import BufferedIOBase, BytesIO, FileIO, TextIOBase
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.file_kinds import refuse_other_kind
from spkframe._utils.notes import Note, tell_once
from spkframe.audio.sampled import Sampled, between
from spkframe.data.arrays import Floats
from spkframe.plugin.inputs import Header, OtherFormat, Reader
from spkframe.plugin.registry import registry

HEADERLESS = frozenset({".raw", ".pcm", ".ul", ".ulaw", ".al", ".alaw", ".sln", ".vox"})


class Encoded(Sampled):
    """Audio in a file's format, which a reader decodes."""

    _given: str
    """Its name as the user wrote it, for messages. Its suffix says which reader to try first."""
    _reader: str
    """The name of the reader that took its header."""

    @abstractmethod
    def _open(self) -> FileIO | BytesIO: ...

    def __str__(self) -> str:
        side = "" if self.channel is None else f" (channel {self.channel + 1})"
        return f"{self._given}{side}"

    def _read_header(self) -> Header:
        with self._open() as file:
            for reader, header in self._offers(file, _readers_for(self._given)):
                vars(self)["_reader"] = reader.name
                return header
        if Path(self._given).suffix.lower() in HEADERLESS:
            raise AudioError("it has no header to give its rate and coding. Convert it to WAV.")
        raise AudioError(
            "not audio in any format that can be read, or its header is damaged or truncated. "
            "Export it as WAV or FLAC."
        )

    def _decode(self, start: int, stop: int | None) -> Iterator[Floats]:
        readers = {reader.name: reader for reader in _readers_for(self._given)}
        with self._open() as file:
            chosen = readers.pop(self._reader)
            try:
                for block in chosen.decode(file, start, stop):
                    start += len(block)
                    yield block
            except OtherFormat:
                # It met damage that it cannot pass, so another reader goes on from there.
                file.seek(0)
                known = chosen.header(file)
                for reader, header in self._offers(file, list(readers.values())):
                    if (header.rate, header.channels) == (known.rate, known.channels):
                        file.seek(0)
                        yield from between(reader.decode(file, 0, None), start, stop)
                        return
                raise

    def _offers(self, file: BinaryIO, readers: list[Reader]) -> Iterator[tuple[Reader, Header]]:
        """Each of these readers that takes the file, with the header that it finds."""
        for reader in readers:
            file.seek(0)
            try:
                header = reader.header(file)
            except OtherFormat:
                continue
            if header.loss:
                wording = "Warning: {file}: {loss}"
                tell_once(Note("audio_loss", wording, file=self._given, loss=header.loss))
            yield reader, header

    def _hash(self) -> str:
        # The only channel of a file is the same audio as the whole file.
        channel = None if self.channel is None or self.info.channels == 1 else self.channel
        digest = hashlib.sha256(f"channel {channel}\n".encode())
        with self._open() as file:
            return hashlib.file_digest(file, lambda: digest).hexdigest()


@dataclass(frozen=True, init=False)
class AudioFile(Encoded):
    """An audio file, which is opened only when needed. `channel` counts from 0; None mixes all."""

    path: Path
    channel: int | None

    def __init__(self, path: str | os.PathLike[str], channel: int | None = None) -> None:
        # Absolute, so that it names the same file in a worker that started in another folder.
        absolute = (path if isinstance(path, Path) else Path(path)).absolute()
        vars(self).update(path=absolute, channel=channel, _given=os.fspath(path))

    def with_channel(self, channel: int) -> "AudioFile":
        """One channel of the same file, whose header need not be read again."""
        if not 0 <= channel < self.info.channels:
            raise AudioError(f"no such channel: the file has {self.info.channels}.", self)
        side = AudioFile(self.path, channel)
        vars(side).update(_given=self._given, _reader=self._reader, _known_header=self._header())
        return side

    def unchecked_digest(self) -> str:
        """`digest`, without first reading it as audio. That takes seconds for an hour of MP3."""
        with suppress(AudioError, OSError):
            return self._hash()
        return self.digest  # It raises the error with its cause.

    def _read_header(self) -> Header:
        try:
            return super()._read_header()
        except AudioError:
            refuse_other_kind(self.path, "recording", AudioError)
            raise

    def _open(self) -> FileIO:
        try:
            status = self.path.stat()
        except ValueError:  # No file on this system can have that name.
            raise FileNotFoundError from None
        if stat.S_ISDIR(status.st_mode):
            os.scandir(self.path).close()  # A folder that is locked says so.
        if not stat.S_ISREG(status.st_mode):
            raise AudioError("not audio: it is a folder, a pipe or a device. Give a file.")
        if not status.st_size:
            raise AudioError("empty: the file has 0 bytes.")
        return self.path.open("rb", buffering=0)


class AudioBytes(Encoded):
    """The contents of an audio file, in memory."""

    def __init__(self, content: bytes, name: str, channel: int | None = None) -> None:
        self.content, self.channel, self._given = content, channel, name

    @classmethod
    def from_file(cls, file: BinaryIO) -> "AudioBytes":
        """All of an open file, wherever its position is, or what is left in a pipe."""
        name = _name_of(file)
        try:
            if file.seekable():
                file.seek(0)
            content = None if isinstance(file, TextIOBase) else file.read()
        except (OSError, ValueError) as error:
            raise AudioError(f"cannot be read ({error}). Open it with 'rb'.", name) from None
        if not isinstance(content, bytes):
            raise AudioError("it is open as text. Open it with 'rb'.", name)
        return cls(content, name)

    def with_channel(self, channel: int | None) -> "AudioBytes":
        return AudioBytes(self.content, self._given, channel)

    def _open(self) -> BytesIO:
        if not self.content:
            raise AudioError("empty: it has 0 bytes.")
        file = BytesIO(self.content)
        file.name = self._given  # FFmpeg knows formats that have no header by their suffix.
        return file


def _name_of(file: object) -> str:
    """What messages call an open file."""
    name = getattr(file, "name", None)
    return name.replace("<stdin>", "standard input") if isinstance(name, str) else "an open file"


def arriving(file: BufferedIOBase) -> Iterator[tuple[Floats, int]]:
    """Blocks [sample, channel] and their rate, each as soon as a pipe has delivered it."""
    _, by_content = _installed()
    for reader in by_content:
        if (blocks := reader.decode_pipe(file)) is not None:
            try:
                yield from blocks
            except AudioError as error:
                raise AudioError(error.cause, _name_of(file)) from None
            return
    raise SpkframeError("No installed plugin reads audio from a pipe. Install spkframe again.")


class AudioArray(Sampled):
    """Samples in memory: [sample], or [sample, channel] either way round. Integers are scaled."""

    channel = None

    def __init__(self, samples: ArrayLike, rate: int) -> None:
        array = self.checked(samples)
        if not float(rate).is_integer():
            raise AudioError(f"A sample rate must be a whole number of Hz, not {rate}.")
        if 0 < len(array) < array.shape[1]:
            array = array.T
        self.samples = _full_scale(array)
        self.rate = int(rate)

    @staticmethod
    def checked(samples: ArrayLike) -> np.ndarray:
        """As an array of two dimensions, with its type unchanged."""
        if (
            isinstance(samples, bytes | bytearray | memoryview)
            and memoryview(samples).itemsize == 1
        ):
            raise AudioError(
                "Bytes do not say how their samples are coded. For 16-bit PCM, give "
                "numpy.frombuffer(data, 'int16'); for a file's contents, give io.BytesIO(data)."
            )
        array = np.asarray(samples)
        if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
            raise AudioError(
                f"Audio must be real numbers shaped [sample] or [sample, channel], "
                f"not {array.dtype} shaped {list(array.shape)}."
            )
        return array[:, None] if array.ndim == 1 else array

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
        samples /= 2.0 ** (_bit_depth(array) - 1)
    if array.dtype.kind == "u":
        samples -= 1
    return samples


def _bit_depth(integers: np.ndarray) -> int:
    """A wide type says little: lists, sums and many libraries put 16 or 24 bits in one."""
    if integers.itemsize <= 2:
        return 8 * integers.itemsize
    peak = max(int(integers.max(initial=0)), -int(integers.min(initial=0)))
    if peak < 2**16:
        return 16
    # Samples that were shifted up to fill 32 bits leave their lowest byte empty.
    if peak < 2**24 and np.bitwise_or.reduce(integers, axis=None) & 0xFF:
        return 24
    return 32


def is_audio(path: str | Path) -> bool:
    """Whether the name is a recording's. Hidden files, such as macOS's `._a.wav`, are not audio."""
    path = Path(path)
    by_suffix, _ = _installed()
    return not path.name.startswith(".") and path.suffix.lower() in by_suffix


def _readers_for(name: str) -> list[Reader]:
    """The readers to try in turn, starting with the one that lists the file's suffix."""
    by_suffix, by_content = _installed()
    first = by_suffix.get(Path(name).suffix.lower())
    if first and not first.by_content:
        return [first]
    return sorted(by_content, key=lambda reader: reader is not first)


def _installed() -> tuple[dict[str, Reader], list[Reader]]:
    """The reader to try first for each suffix, and the readers that go by a file's content."""
    classes: list[type] = [entry.cls for entry in registry().entries.values()]
    return _readers_among(tuple(classes))


@lru_cache(maxsize=1)
def _readers_among(classes: tuple[type, ...]) -> tuple[dict[str, Reader], list[Reader]]:
    """Keyed by the classes themselves, so that a late or reloaded plugin is seen."""
    readers = [cls() for cls in classes if issubclass(cls, Reader)]
    by_content = [reader for reader in readers if reader.by_content]
    by_name = [reader for reader in readers if not reader.by_content]
    owners: dict[str, Reader] = {}
    for reader in by_name:
        for suffix in map(str.lower, reader.suffixes):
            if owners.setdefault(suffix, reader) is not reader:
                raise SpkframeError(
                    f"The readers '{owners[suffix].name}' and '{reader.name}' both take {suffix} "
                    "files. Uninstall one of the two plugins."
                )
    usual = {suffix.lower(): reader for reader in by_content for suffix in reader.suffixes}
    return usual | owners, by_content
