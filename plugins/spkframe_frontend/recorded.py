"""Noises and room responses from a folder of the user's recordings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from spkframe.audio import AudioFile, walk
from spkframe.plugin import (
    Audio,
    AudioError,
    AudioFilter,
    Floats,
    OptionError,
    Rng,
    SpkframeError,
    option,
    required,
)
from spkframe_frontend.ranges import check_range, draw
from spkframe_frontend.signals import below, convolve

_LONGEST_RESPONSE_SECONDS = 10.0


@dataclass(frozen=True)
class _FromFolder(AudioFilter):
    """Draws one file for each take, and reads it only then."""

    folder: Path = required("The recordings, at any depth and in any format")

    def check(self) -> None:
        if not self.folder.is_dir():
            raise OptionError(f"{self.folder} is not a folder", "folder")

    def outside_key(self) -> str:
        """The core's key of a folder leaves out the files' names, and folders behind links."""
        with _blaming_the_folder():
            found = [(path.relative_to(self.folder), path.stat()) for path in self._paths]
        return str(
            [(str(name), file.st_size, file.st_ctime_ns, file.st_mtime_ns) for name, file in found]
        )

    @cached_property
    def _paths(self) -> tuple[Path, ...]:
        if not (paths := walk(self.folder).audio):
            raise SpkframeError(f"there is no audio in {self.folder}. Choose another folder.")
        return paths

    def _drawn(self, rng: Rng) -> AudioFile:
        """Only the first channel, since mixing microphones would colour the sound."""
        return AudioFile(self._paths[rng.integers(len(self._paths))], channel=0)


@contextmanager
def _blaming_the_folder() -> Iterator[None]:
    """An `AudioError` would count as the fault of the speech, and only fail one test."""
    try:
        yield
    except AudioError as error:
        raise SpkframeError(f"{str(error).rstrip('.')}. Or take it out of the folder.") from None
    except OSError as error:
        raise SpkframeError(f"cannot be read ({error.strerror}).", error.filename) from None


@dataclass(frozen=True)
class RecordedNoise(_FromFolder):
    """Adds a stretch of one of a folder's recordings, at a ratio to the take's mean power.

    The file and the stretch are drawn for each take. A file that is too short is repeated. Only
    its first channel is used. A silent or unreadable file is an error when it is drawn.
    """

    name = "recorded_noise"

    snr_db: tuple[float, ...] = option(
        (5.0, 20.0), "Signal-to-noise ratio: [value] or [low, high]", minimum=-50, maximum=200
    )

    def check(self) -> None:
        super().check()
        check_range("snr_db", self.snr_db)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        if not audio.samples.any():
            return audio
        with _blaming_the_folder():
            stretch = _stretch(self._drawn(rng), max(audio.seconds, 0.01), audio.rate, rng)
        noise = np.resize(stretch - stretch.mean(), len(audio.samples))
        noise = below(noise, audio.samples, draw(self.snr_db, rng))
        return Audio(audio.samples + noise, audio.rate)


def _stretch(file: AudioFile, seconds: float, rate: int, rng: Rng) -> Floats:
    """[sample] from anywhere in the file. If that is silent, the first stretch that is not."""
    drawn = [rng.uniform(0, max(0, file.info.seconds - seconds))]
    for starts in (drawn, np.arange(0, file.info.seconds, seconds).tolist()):
        for samples in file.read([(start, start + seconds) for start in starts], rate):
            if len(samples) and np.ptp(samples):
                return samples
    raise AudioError("silent. Replace it", file)


@dataclass(frozen=True)
class RecordedRoom(_FromFolder):
    """A real room: convolves each take with one of a folder's impulse responses.

    A response's peak counts as time zero, so the speech is not delayed. It is scaled to unit
    energy, so the level stays about the same. Only its first channel and its first 10 s are used.
    A silent or unreadable file is an error when it is drawn.
    """

    name = "recorded_room"

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        with _blaming_the_folder():
            file = self._drawn(rng)
            response = next(file.read([(0, _LONGEST_RESPONSE_SECONDS)], audio.rate))
            if not response.any():
                raise AudioError("silent. Replace it", file)
        delay = int(np.abs(response).argmax())
        heard = convolve(audio.samples, response / np.linalg.norm(response), delay)
        return Audio(heard, audio.rate)
