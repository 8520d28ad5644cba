"""Fingerprints, by which a copy of a recording is found however it was saved.

A frame's code has a bit for each two neighbouring bands of the telephone band, which says whose
power is rising faster (after J. Haitsma and T. Kalker, "A highly robust audio fingerprinting
system", ISMIR 2002). Gain, filters and codecs change few of the bits. Saying the same words again
changes nearly half.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkframe.data.arrays import Arrays, Bools, Floats
from spkframe.data.recording import SILENT_RANGE, Recording
from spkframe.numerics import Framing

RATE = 16_000
FRAMING = Framing(512, 256, RATE)
FRAME_SECONDS = FRAMING.hop / RATE
BITS = 32
CHUNK_SECONDS = 60
SPECTRUM_BAND_HZ = 250

_BLOCK_FRAMES = 256
_FIRST_BIN, _BAND_BINS = 10, 3
"""33 bands of 94 Hz, from 300 to 3,400 Hz."""
_BANDS = np.repeat(np.eye(BITS + 1, dtype=np.float32), 2 * _BAND_BINS, axis=0)
"""[part, band] sums the squared real and imaginary parts of each band's bins."""
# Its squares add up to one, so that sums of power hardly depend on where the frames start.
_TAPER = np.sin(np.pi * (np.arange(FRAMING.length) + 0.5) / FRAMING.length).astype(np.float32)
_LAG = 6
"""Frames between the two spectra that a code compares, each of which sums as many."""
_FLOOR, _QUIETEST = 3e-4, 1e-3
"""Shares of the frame's power, and of the loud frames' power."""
_LEAST_CHANGE, _LEAST_CONTRAST = 0.55, 0.3
"""Of log power. Steady noise changes less, and a tone that starts changes all bands alike."""
_CLIFF_DB, _LOWEST_CLIFF_HZ, _ROLL_OFF_HZ = 20, 3000, 7000


@dataclass(frozen=True, eq=False)
class Fingerprint:
    codes: NDArray[np.uint32]
    """[frame] one every `FRAME_SECONDS`."""
    distinctive: Bools
    """[frame] loud and changing, as speech is, and as silence, hum and tones are not."""
    sounding: Bools
    """[second] whether it has any sound at all."""
    digest: NDArray[np.uint8]
    """Equal for equal samples, whatever they hold."""
    spectrum: Floats
    """[band] the total power in each `SPECTRUM_BAND_HZ` up to 8 kHz."""

    def bandwidth(self, rate: int) -> float:
        """Hz: where the sound of a recording that was stored at `rate` Hz ends.

        Audio that has passed through a lower rate or a telephone line ends in a cliff. Speech
        that merely fades, or sinks into noise, is taken to go on.
        """
        levels = (10 * np.log10(self.spectrum + 1e-30)).tolist()
        for band in range(_LOWEST_CLIFF_HZ // SPECTRUM_BAND_HZ, _ROLL_OFF_HZ // SPECTRUM_BAND_HZ):
            if max(levels[band:]) < median(levels[band - 6 : band - 1]) - _CLIFF_DB:
                return min(band * SPECTRUM_BAND_HZ, rate / 2)
        return rate / 2


def chunks_of(recording: Recording) -> list[tuple[float, float]]:
    """Intervals in which to read a whole recording in little memory."""
    seconds = recording.info.seconds
    starts = np.arange(0, seconds, CHUNK_SECONDS).tolist()
    return [(start, min(start + CHUNK_SECONDS, seconds)) for start in starts]


def fingerprint(chunks: Iterable[Floats]) -> Fingerprint:
    """From a recording's float32 samples at `RATE`, in one chunk or in chunks of whole seconds."""
    bands = [np.empty((0, BITS + 1), np.float32)]
    total, rest = np.zeros(FRAMING.length + 2), np.empty(0, np.float32)
    sounding: list[bool] = []
    for chunk in chunks:
        sounding += _sounding(chunk)
        samples = np.concatenate([rest, chunk]) if len(rest) else chunk
        frames = FRAMING.cut(samples)
        rest = samples[len(frames) * FRAMING.hop :]
        for start in range(0, len(frames), _BLOCK_FRAMES):
            # Unless it scales the result, numpy transforms in float64.
            spectra = np.fft.rfft(frames[start : start + _BLOCK_FRAMES] * _TAPER, norm="ortho")
            squares = spectra.view(np.float32)
            np.square(squares, out=squares)
            total += np.ones(len(squares), np.float32) @ squares
            used = squares[:, 2 * _FIRST_BIN :][:, : len(_BANDS)]
            bands.append(used @ _BANDS)
    powers = np.concatenate(bands)
    spectrum = total[:-2].reshape(RATE // 2 // SPECTRUM_BAND_HZ, -1).sum(axis=1)
    digest = hashlib.sha256(powers.tobytes() + rest.tobytes()).digest()
    codes, distinctive = _codes(powers)
    return Fingerprint(
        codes, distinctive, np.array(sounding, bool), np.frombuffer(digest, np.uint8), spectrum
    )


def pack(fingerprints: Sequence[Fingerprint]) -> Arrays:
    """One or more fingerprints as a few arrays, which are quick to store."""
    columns = {
        each.name: [getattr(f, each.name) for f in fingerprints] for each in fields(Fingerprint)
    }
    ends = np.cumsum([list(map(len, column)) for column in columns.values()], axis=1)
    return {name: np.concatenate(column) for name, column in columns.items()} | {"ends": ends}


def unpack(arrays: Arrays) -> list[Fingerprint]:
    names = [each.name for each in fields(Fingerprint)]
    columns = [
        np.split(arrays[n], ends[:-1]) for n, ends in zip(names, arrays["ends"], strict=True)
    ]
    return [Fingerprint(*row) for row in zip(*columns, strict=True)]


def _sounding(chunk: Floats) -> list[bool]:
    # Without their ends, into which resampling smears what lies beyond.
    seconds = (
        chunk[at : at + RATE][FRAMING.hop : -FRAMING.hop] for at in range(0, len(chunk), RATE)
    )
    return [len(each) > 0 and each.max() - each.min() > SILENT_RANGE for each in seconds]


def _codes(powers: Floats) -> tuple[NDArray[Any], Bools]:
    if len(powers) < 2 * _LAG:
        return np.empty(0, np.uint32), np.empty(0, bool)
    pairs = powers[1:] + powers[:-1]
    smooth = pairs[4:] + pairs[2:-2] + pairs[:-4]
    level = smooth @ np.ones(BITS + 1, np.float32)
    smooth += _FLOOR * level[:, None] + np.float32(1e-30)
    logs = np.log(smooth, out=smooth)
    change = logs[_LAG:] - logs[:-_LAG]
    contrast = change[:, 1:] - change[:, :-1]
    codes = np.packbits((contrast > 0).ravel()).view("<u4")

    loud = np.partition(level, rank := int(0.98 * (len(level) - 1)))[rank]
    distinctive = np.minimum(level[_LAG:], level[:-_LAG]) > _QUIETEST * loud
    for values, least in ((change, _LEAST_CHANGE), (contrast, _LEAST_CONTRAST)):
        distinctive &= np.abs(values) @ np.ones(values.shape[1], np.float32) > least * BITS
    return codes, distinctive
