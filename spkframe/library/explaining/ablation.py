"""How much each time and band adds to a score, found by scoring altered copies of the audio."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.data.arrays import Floats
from spkframe.data.frames import Audio
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.takes import Take
from spkframe.numerics import Framing
from spkframe.voices.system import TEST_SECONDS

FRAME_SECONDS = 0.02
MIN_SPEECH_FRAMES = 4
"""A column with fewer is a pause."""
BLUR_SECONDS = 0.032


@dataclass(frozen=True, eq=False)
class Columns:
    """Consecutive stretches of time, with a score for each speaker and band."""

    values: Floats
    """[speaker, band, column]."""
    kept: Floats
    """[speaker, band, column] the share that pruning left."""
    times: Floats
    """[column, 2] s."""
    weights: Floats
    """[column] how much each counts."""
    bands: Floats
    """[band, 2] Hz."""


def by_ablation(
    score: Callable[[Audio], Floats], take: Take, bands: Floats, width: float, workers: Workers
) -> Iterator[Columns]:
    """How much each column of `width` seconds, and each band of it, adds to `score` [speaker].

    With s the score of the few seconds around a column, which holds 1/n of their speech, the column
    gets `n * s - (n - 1) * (s without the column)`: the jackknife's pseudo-value, which for a mean
    of frames' scores is the mean of the column's own. Its bands then differ by what s loses when
    each is blurred. A column longer than a test is represented by its stretch with most speech.
    """
    audio = take.audio
    assert audio.speech is not None
    marked = audio.speech
    middles = np.arange(FRAME_SECONDS / 2, audio.seconds, FRAME_SECONDS)
    speech = np.searchsorted(marked.ravel(), middles) % 2 == 1  # [frame]
    size, hop = round(TEST_SECONDS / FRAME_SECONDS), round(FRAME_SECONDS * audio.rate)
    edges = np.linspace(0, len(speech), max(1, round(audio.seconds / width)) + 1).astype(int)

    def column(place: tuple[int, int]) -> Columns | None:
        first, last = place
        if last - first > size:
            first += int(np.convolve(speech[first:last], np.ones(size), "valid").argmax())
            last = first + size
        start = max(0, min((first + last - size) // 2, len(speech) - size))
        samples = audio.samples[start * hop : (start + size + 1) * hop]
        inside = slice((first - start) * hop, (last - start + 1) * hop)
        if speech[first:last].sum() < MIN_SPEECH_FRAMES:
            return None
        n = speech[start : start + size].sum() / speech[first:last].sum()
        without = samples.copy()
        without[inside] = 0

        def part(altered: Floats) -> Audio:
            """With the whole take's quality, so that it is judged on the same band and scale."""
            return Audio(altered, audio.rate, marked - start * FRAME_SECONDS, audio.quality)

        try:
            value = score(part(samples))
            if n > 1.5:
                value = n * value - (n - 1) * score(part(without))
            blurs = _blurred(samples, audio.rate, inside, bands)
            blurred = np.stack([score(part(blur)) for blur in blurs], axis=1)
        except AudioError:
            return None
        losses = blurred.mean(axis=1, keepdims=True) - blurred
        values = (value[:, None] + n * len(bands) * losses)[:, :, None]
        times = take.offset + np.array([place]) * FRAME_SECONDS
        weight = np.array([speech[slice(*place)].sum()], float)
        return Columns(values, np.ones_like(values), times, weight, bands)

    places = list(pairwise(edges.tolist()))
    yield from filter(None, workers.map(column, places, "Explaining"))


def _blurred(samples: Floats, rate: int, inside: slice, bands: Floats) -> Iterator[Floats]:
    """For each band, a copy in which that band has its average shape while `inside` lasts."""
    hop = round(BLUR_SECONDS * rate / 2)
    window = np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop))
    spectra = np.fft.rfft(Framing(2 * hop, hop, rate).cut(np.pad(samples, (hop, 2 * hop))) * window)
    sizes, hertz = np.abs(spectra) + 1e-12, np.fft.rfftfreq(2 * hop, 1 / rate)
    rows = slice(inside.start // hop, inside.stop // hop + 1)
    for low, high in bands:
        bins = (hertz >= low) & (hertz < high)
        actual, usual = sizes[rows, bins], sizes[:, bins].mean(axis=0)
        blur = usual * np.linalg.norm(actual, axis=1, keepdims=True) / np.linalg.norm(usual)
        change = np.zeros_like(spectra[rows])
        change[:, bins] = spectra[rows, bins] * (blur / actual - 1)
        halves = (np.fft.irfft(change) * window).reshape(-1, 2, hop)
        added = np.zeros((len(spectra) + 1, hop), np.float32)
        added[:-1][rows] += halves[:, 0]
        added[1:][rows] += halves[:, 1]
        yield samples + added.ravel()[hop : hop + len(samples)]
