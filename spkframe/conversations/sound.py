"""Knowing a recording by its sound, whatever its name, tags or format."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from spkframe.audio import AudioFile
from spkframe.data.arrays import Floats
from spkframe.engine.pipeline.diarization.sides import Passages, Side

# Archives store what these define, so changing one changes their format.
RATE = 8000
FRAME = 200
"""In samples: 25 ms."""
BAND_EDGES = (8, 16, 32, 80)
"""In bins of 40 Hz, within the telephone band."""
LONGEST_STEP, FEWEST_MOMENTS = 40, 32
"""Levels are kept for a moment each second, or more often in a short recording."""

MOST_SHIFT_FRAMES = 6
"""A program that rewrites an MP3's header may move its sound by up to 0.14 s."""
MOST_LEVEL_CHANGE = 0.3
"""Lossy coding changes a level by about 0.1. Other speech changes some level by 0.7 or more."""


@dataclass(frozen=True, eq=False)
class Sound:
    """What is kept to know a recording again. No voice can be recognised from it."""

    file_digest: str
    seconds: float
    samples_digest: str = ""
    """Empty if only the file's bytes are known."""
    levels: Floats = field(default_factory=lambda: np.empty((0, 0, 0)))
    """[side, moment, band] amplitudes. The sides are the mix and, of two channels, the left."""

    def lasts_about(self, seconds: float) -> bool:
        return abs(seconds - self.seconds) <= 2 * MOST_SHIFT_FRAMES * FRAME / RATE


class Listener:
    """Compares a file with known sounds. It decodes the file once, and only if it must."""

    def __init__(self, audio: AudioFile) -> None:
        self.audio = audio

    @cached_property
    def file_digest(self) -> str:
        return self.audio.unchecked_digest()

    @cached_property
    def sound(self) -> Sound:
        samples_digest, powers = self._decoded
        seconds = self.audio.info.seconds
        levels = _smoothed(powers, _step(seconds))[:, :: _step(seconds)]
        return Sound(self.file_digest, seconds, samples_digest, levels.astype(np.float16))

    def hears(self, known: Sound, *, has_sides: bool = False) -> bool:
        """Whether it is that sound, at the same times, although it may have been converted.

        With `has_sides`, the left and the right channel must also be the same.
        """
        if self.file_digest == known.file_digest:
            return True
        if not known.levels.size or not known.lasts_about(self.audio.info.seconds):
            return False
        sides = len(known.levels) if has_sides else 1
        step = _step(known.seconds)
        levels = _smoothed(self._decoded[1], step)
        if len(levels) < sides:
            return False
        # The first and the last moment are left out, since a shift moves sound past the ends.
        expected = known.levels[:sides, 1:-1].astype(float)
        moments = step * np.arange(1, expected.shape[1] + 1)
        for shift in range(-MOST_SHIFT_FRAMES, MOST_SHIFT_FRAMES + 1):
            shifted = levels[:sides].take(moments + shift, axis=1, mode="clip")
            # The added half keeps the noise of quiet moments from counting.
            changes = np.abs(shifted - expected) / (0.5 + np.maximum(shifted, expected))
            if changes.size and changes.max() <= MOST_LEVEL_CHANGE:
                return True
        return False

    @cached_property
    def _decoded(self) -> tuple[str, Floats]:
        """The samples' digest, and their power [side, frame, band]."""
        sides = [self.audio]
        if self.audio.info.channels == 2:
            sides.append(self.audio.with_channel(0))
        hasher = hashlib.sha256()
        powers = []
        for side in sides:
            parts, left_over = [], np.empty(0, np.float32)
            for _, passage in Passages(Side(side), RATE):
                hasher.update(passage.samples.tobytes())
                samples = np.concatenate([left_over, passage.samples])
                whole, left_over = np.split(samples, [len(samples) // FRAME * FRAME])
                parts.append(_band_powers(whole))
            parts.append(_band_powers(np.pad(left_over, (0, FRAME - len(left_over)))))
            powers.append(np.concatenate(parts))
        return hasher.hexdigest(), np.stack(powers)


def _band_powers(samples: Floats) -> Floats:
    """[frame, band]."""
    spectra = np.abs(np.fft.rfft(samples.reshape(-1, FRAME) * np.hanning(FRAME))) ** 2
    return np.add.reduceat(spectra, BAND_EDGES, axis=1)[:, :-1]


def _step(seconds: float) -> int:
    """The frames from one moment to the next."""
    return min(max(int(seconds * RATE / FRAME / FEWEST_MOMENTS), 1), LONGEST_STEP)


def _smoothed(powers: Floats, step: int) -> Floats:
    """[side, frame, band] amplitudes over two steps. Their mean power is 1, at any volume."""
    padded = np.apply_along_axis(np.convolve, 1, powers, np.hanning(2 * step + 1))
    smooth = padded[:, step:-step]
    amplitudes: Floats = np.sqrt(smooth / (smooth.mean() or 1))
    return amplitudes
