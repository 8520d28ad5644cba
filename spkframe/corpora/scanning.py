"""The one pass over a recording's samples that finds its silences, spectrum and fingerprint."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import median

import numpy as np

from spkframe.data.arrays import Arrays, Bools, Floats
from spkframe.data.recording import SILENT_RANGE, Recording
from spkframe.numerics import Framing
from spkframe.plugin.experiments import CopyDetector

RATE = CopyDetector.sample_rate
CHUNK_SECONDS = 60
EDGE_SAMPLES = 256
"""At each end of a second, resampling smears in the sound that lies beyond it."""

SPECTRUM_BAND_HZ = 250
SPECTRUM_BANDS = RATE // 2 // SPECTRUM_BAND_HZ
_FRAMING = Framing(512, 1024, RATE)
"""Half of the audio is enough for its long-term spectrum."""
_TAPER = np.sin(np.pi * (np.arange(_FRAMING.length) + 0.5) / _FRAMING.length).astype(np.float32)
_CLIFF_DB, _LOWEST_CLIFF_HZ, _ROLL_OFF_HZ = 20, 3000, 7000


@dataclass(frozen=True, eq=False)
class Scan:
    has_sound: Bools
    """[second] whether it is anything but digital silence."""
    spectrum: Floats
    """[band] the total power in each `SPECTRUM_BAND_HZ` up to 8 kHz."""
    fingerprint: Arrays
    """The copy detector's. It is empty if there is no detector."""

    def bandwidth(self, rate: int) -> float:
        """Hz: where the sound of a recording that was stored at `rate` Hz ends.

        The spectrum of audio that has passed through a lower rate or a telephone line drops
        steeply. Speech that merely fades, or sinks into noise, is taken to go on.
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


def scan(chunks: Iterable[Floats], detector: CopyDetector | None) -> Scan:
    """From a recording's float32 samples at `RATE`, in one chunk or in chunks of whole seconds."""
    has_sound: list[bool] = []
    spectra: list[Floats] = [np.zeros(SPECTRUM_BANDS)]

    def measured() -> Iterator[Floats]:
        for chunk in chunks:
            has_sound.extend(_seconds_with_sound(chunk))
            spectra.append(_spectrum(chunk))
            yield chunk

    stream = measured()
    fingerprint = detector.fingerprint(stream) if detector else {}
    deque(stream, maxlen=0)  # Whatever the detector did not read.
    return Scan(np.array(has_sound, bool), np.sum(spectra, axis=0), fingerprint)


def _seconds_with_sound(chunk: Floats) -> list[bool]:
    seconds = (
        chunk[at : at + RATE][EDGE_SAMPLES:-EDGE_SAMPLES] for at in range(0, len(chunk), RATE)
    )
    return [len(each) > 0 and each.max() - each.min() > SILENT_RANGE for each in seconds]


def _spectrum(chunk: Floats) -> Floats:
    # Unless it scales the result, numpy transforms in float64.
    parts = np.fft.rfft(_FRAMING.cut(chunk) * _TAPER, norm="ortho").view(np.float32)
    power: Floats = np.einsum("fp,fp->p", parts, parts)[:-2].reshape(SPECTRUM_BANDS, -1).sum(axis=1)
    return power
