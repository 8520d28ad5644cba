"""Fingerprints, by which a copy of a recording is found however it was saved.

A frame's code has a bit for each two neighbouring bands of the telephone band, which says whose
power is rising faster (after J. Haitsma and T. Kalker, "A highly robust audio fingerprinting
system", ISMIR 2002). Gain, filters and codecs change few of the bits. Saying the same words again
changes nearly half.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkframe.numerics import Framing
from spkframe.plugin import Bools, CopyDetector, Floats

FRAMING = Framing(512, 256, CopyDetector.sample_rate)
FRAME_SECONDS = FRAMING.hop / FRAMING.rate
BITS = 32

_BLOCK_FRAMES = 256
_FIRST_BIN, _BAND_BINS = 10, 3
"""33 bands of 94 Hz, from 300 to 3,400 Hz."""
_BANDS = np.repeat(np.eye(BITS + 1, dtype=np.float32), 2 * _BAND_BINS, axis=0)
"""[part, band] sums the squared real and imaginary parts of each band's bins."""
# Its squares add up to one, so that sums of power hardly depend on where the frames start.
_TAPER = np.sin(np.pi * (np.arange(FRAMING.length) + 0.5) / FRAMING.length).astype(np.float32)
_LAG = 6
"""Frames between the two spectra that a code compares. Each is a sum over as many frames."""
_BAND_FLOOR = 3e-4
"""This share of a frame's power is added to each of its bands."""
_MIN_LEVEL = 1e-3
"""A distinctive frame has at least this share of the power of the recording's loud frames."""
_MIN_CHANGE, _MIN_CONTRAST = 0.55, 0.3
"""In a distinctive frame, the mean change of the bands' log power, and the mean difference between
neighbouring bands' changes. Steady noise changes less, and a tone changes all bands alike."""


@dataclass(frozen=True, eq=False)
class Fingerprint:
    codes: NDArray[np.uint32]
    """[frame] one every `FRAME_SECONDS`."""
    distinctive: Bools
    """[frame] loud and changing, as speech is, and as silence, hum and tones are not."""
    digest: NDArray[np.uint8]
    """Equal for equal samples, even if no frame is distinctive."""


def fingerprint(chunks: Iterable[Floats]) -> Fingerprint:
    bands = [np.empty((0, BITS + 1), np.float32)]
    rest = np.empty(0, np.float32)
    for chunk in chunks:
        samples = np.concatenate([rest, chunk]) if len(rest) else chunk
        frames = FRAMING.cut(samples)
        rest = samples[len(frames) * FRAMING.hop :]
        for start in range(0, len(frames), _BLOCK_FRAMES):
            # Unless it scales the result, numpy transforms in float64.
            spectra = np.fft.rfft(frames[start : start + _BLOCK_FRAMES] * _TAPER, norm="ortho")
            parts = spectra.view(np.float32)[:, 2 * _FIRST_BIN :][:, : len(_BANDS)]
            bands.append(np.square(parts) @ _BANDS)
    powers = np.concatenate(bands)
    digest = hashlib.sha256(powers.tobytes() + rest.tobytes()).digest()
    codes, distinctive = _codes(powers)
    return Fingerprint(codes, distinctive, np.frombuffer(digest, np.uint8))


def _codes(powers: Floats) -> tuple[NDArray[Any], Bools]:
    """[frame] the codes, and which are distinctive, from the band `powers` [frame, band]."""
    if len(powers) < 2 * _LAG:
        return np.empty(0, np.uint32), np.empty(0, bool)
    pairs = powers[1:] + powers[:-1]
    smooth = pairs[4:] + pairs[2:-2] + pairs[:-4]
    level = smooth @ np.ones(BITS + 1, np.float32)
    smooth += _BAND_FLOOR * level[:, None] + np.float32(1e-30)
    logs = np.log(smooth, out=smooth)
    change = logs[_LAG:] - logs[:-_LAG]
    contrast = change[:, 1:] - change[:, :-1]
    codes = np.packbits((contrast > 0).ravel()).view("<u4")

    rank = int(0.98 * (len(level) - 1))
    loud = np.partition(level, rank)[rank]
    distinctive = np.minimum(level[_LAG:], level[:-_LAG]) > _MIN_LEVEL * loud
    for values, least in ((change, _MIN_CHANGE), (contrast, _MIN_CONTRAST)):
        distinctive &= np.abs(values) @ np.ones(values.shape[1], np.float32) > least * BITS
    return codes, distinctive
