"""Attributes a recording's scores to its times and frequency bands.

Block scores give that directly. For other systems, altered copies of the audio are scored.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.audio import AudioArray
from spkframe.corpora.bandwidth import Band
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Span
from spkframe.data.frames import Audio, Frames
from spkframe.data.recording import Recording
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.blocks import BlockScorer
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.speech import Clip
from spkframe.engine.pipeline.takes import Take
from spkframe.library import decisions
from spkframe.library.contents import Contents
from spkframe.library.decisions import ScoredVoice, own_detector, speech_takes
from spkframe.library.explanation import ROWS, TOP_HZ, Explanation
from spkframe.library.results import Identification
from spkframe.library.thresholds import Strictness
from spkframe.numerics import Framing, frequency_points, log_band_powers, triangular_filters
from spkframe.plugin.steps import BlockSelector
from spkframe.plugin.system import Pipeline, alternatives
from spkframe.runs.systems import TEST_SECONDS

PART_SECONDS = 300
"""How much is held in memory at once."""
MAX_COLUMNS = 1500
"""Of the spectrogram, and of block scores."""
MAX_ABLATIONS, SHORTEST_ABLATION = 32, 0.25
"""For ablation: the most columns, and the fewest seconds in each."""
EDGES_HZ: dict[Band, list[int]] = {
    "wide": [0, 500, 1100, 2000, 3400, 5300, 8000],
    "narrow": [300, 700, 1300, 2200, 3400],
}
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


def explain(
    contents: Contents, recording: Recording, asked: Strictness, workers: Workers
) -> Explanation:
    """The answer is that of `identify`. The evidence covers the whole recording, turn by turn."""
    voices = decisions.score_voices(contents, recording, workers.jobs)
    found, seconds = decisions.identification(voices, asked), recording.info.seconds
    names = _compared(found)
    rows = [voices[0].names.index(name) for name in names]
    best = max(voices, key=lambda each: each.scores[rows[0]])
    system = alternatives(contents.system)[best.parts[rows[0]]]
    rate = max(each.sample_rate for each in contents.enrolled.pipelines)
    spectrogram = np.full((ROWS, min(MAX_COLUMNS, round(seconds * 200))), -300, np.float32)
    parts: list[Columns] = []
    attributed = False
    for start, end in pairwise(np.linspace(0, seconds, math.ceil(seconds / PART_SECONDS) + 1)):
        clip = Clip([Span(recording, start, end)])
        try:
            (take,) = (replace(each, offset=start) for each in speech_takes(system, clip, rate))
            blocks = _blocks(contents, system, clip, rows) if isinstance(system, Pipeline) else []
        except AudioError:
            continue
        _fill_spectrogram(spectrogram, take, seconds)
        blocks = [replace(each, times=each.times + start) for each in blocks]
        if attributed := not blocks:
            bands = np.array([*pairwise(EDGES_HZ[best.band(rows[0])])], float)
            width = max(SHORTEST_ABLATION, seconds / MAX_ABLATIONS)
            take = replace(take, audio=replace(take.audio, quality=best.quality))
            blocks = [*by_ablation(partial(_scores, contents, rows), take, bands, width, workers)]
        parts += blocks
    if not parts:
        raise AudioError("too little speech to explain.", recording)
    scores = np.concatenate([part.values for part in parts], axis=2)
    weights = np.concatenate([part.weights for part in parts])
    weights /= weights.sum()
    if attributed:
        offsets = _mean_scores(voices)[rows] - scores.mean(axis=1) @ weights
        scores = scores + offsets[:, None, None]
    return Explanation(
        Path(str(recording)).name,
        found,
        names,
        "attribution" if attributed else "blocks",
        scores,
        np.concatenate([part.kept for part in parts], axis=2),
        parts[0].bands,
        np.concatenate([part.times for part in parts]),
        weights,
        spectrogram,
        seconds,
        recording.digest,
    )


def _compared(found: Identification) -> tuple[str, ...]:
    named = [voice.speaker for voice in found.speakers if voice.speaker is not None]
    # Beside a stranger, a lead over someone who is absent would colour the stranger's turns too.
    if len(named) == 1 < len(found.speakers) and found.calibrated:
        return (named[0],)
    closest = (voice.closest for voice in found.speakers)
    return tuple(dict.fromkeys([*named, *closest, *found.scores]))[:2]


def _mean_scores(voices: Sequence[ScoredVoice]) -> Floats:
    """[speaker] over the voices, weighted by their seconds of speech."""
    seconds = np.array([each.quality["seconds"] for each in voices])
    means: Floats = seconds / seconds.sum() @ np.array([each.scores for each in voices])
    return means


def _blocks(contents: Contents, pipeline: Pipeline, clip: Clip, rows: list[int]) -> list[Columns]:
    enrolled, recording = contents.enrolled, clip.excerpt.spans[0].recording
    gallery = enrolled.parts[enrolled.number(pipeline)].gallery
    scorer = gallery.scorer([pipeline])
    if not gallery.enrolled[rows].all():
        return []
    frames = clip.frames(enrolled.test_chains[enrolled.number(pipeline)])
    models = (np.cumsum(gallery.enrolled) - 1)[rows].tolist()
    return [*_block_columns(scorer, frames, models, recording.info.seconds / MAX_COLUMNS)]


def _scores(contents: Contents, rows: list[int], audio: Audio) -> Floats:
    """[row] for a few seconds of the recording, whose speech stays as it was marked."""
    clip = Clip([Span(AudioArray(audio.samples, audio.rate))])

    def frames(chain: Chain) -> Frames:
        (take,) = clip.takes(chain.rate)
        if own_detector(contents.system):
            marked = replace(take.audio, speech=audio.speech, quality=audio.quality)
            take = replace(take, audio=marked)
        return chain.from_takes([take])

    return contents.enrolled.scores([contents.enrolled.test(frames)]).complete()[rows, 0]


def _fill_spectrogram(spectrogram: Floats, take: Take, seconds: float) -> None:
    """Fill in the steps that the take covers."""
    audio, steps = take.audio, spectrogram.shape[1]
    framing = Framing.in_seconds(0.032, min(seconds / steps, 0.016), audio.rate)
    points = frequency_points(np.linspace(0, 1, ROWS + 2), 0, TOP_HZ, "mel")
    # The lowest rows are narrower than the spectrum's bins, so they borrow from their neighbours.
    fine = np.arange(0, TOP_HZ, 4.0)
    spread = np.maximum(0, 1 - np.abs(framing.bin_hz[:, None] - fine) / framing.bin_hz[1])
    filters = spread @ triangular_filters(points, fine)
    powers = log_band_powers(audio.samples, framing, filters / filters.sum(axis=0), "hann", 0.97)
    middles = take.offset + framing.times(len(powers)).mean(axis=1)
    step = np.minimum((middles / seconds * steps).astype(int), steps - 1)
    starts = np.flatnonzero(np.diff(step, prepend=-1))
    means = np.add.reduceat(np.exp(powers), starts) / np.diff(starts, append=len(step))[:, None]
    repeats = np.diff(step[starts], append=step[-1] + 1)
    spectrogram[:, step[0] : step[-1] + 1] = np.repeat(10 * np.log10(means.T), repeats, axis=1)


def _block_columns(
    scorer: BlockScorer, frames: Frames, speakers: Sequence[int], width: float
) -> Iterator[Columns]:
    """The block scores, averaged over columns of `width` seconds. None for a lone block."""
    if not scorer.scorer.per_frame and len(scorer.model.bands(frames.channels)) == 1:
        return
    selectors = [step for step in scorer.reductions[0] if isinstance(step, BlockSelector)]
    for piece, _, blocks in scorer.stages(frames):
        kept = selectors[0].keep(blocks) if selectors else np.ones(blocks.values.shape, bool)
        starts = np.flatnonzero(np.diff(blocks.times[:, 0] // width, prepend=-1))
        counts = np.diff(starts, append=len(blocks.times))
        values, shares = (
            np.add.reduceat(each[list(speakers)].astype(float), starts, axis=2) / counts
            for each in (blocks.values, kept)
        )
        times = np.column_stack([blocks.times[starts, 0], blocks.times[starts + counts - 1, 1]])
        yield Columns(values, shares, times, counts * len(piece) / counts.sum(), blocks.bands)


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
    marked, middles = audio.speech, np.arange(FRAME_SECONDS / 2, audio.seconds, FRAME_SECONDS)
    speech = np.searchsorted(marked.ravel(), middles) % 2 == 1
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

        def part(own: Floats) -> Audio:
            """With the whole take's quality, so that it is judged on the same band and scale."""
            return Audio(own, audio.rate, marked - start * FRAME_SECONDS, audio.quality)

        try:
            value = score(part(samples))
            if n > 1.5:
                value = n * value - (n - 1) * score(part(without))
            blurs = _blurred(samples, audio.rate, inside, bands)
            blurred = np.stack([score(part(each)) for each in blurs], axis=1)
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
        own, usual = sizes[rows, bins], sizes[:, bins].mean(axis=0)
        blur = usual * np.linalg.norm(own, axis=1, keepdims=True) / np.linalg.norm(usual)
        change = np.zeros_like(spectra[rows])
        change[:, bins] = spectra[rows, bins] * (blur / own - 1)
        halves = (np.fft.irfft(change) * window).reshape(-1, 2, hop)
        added = np.zeros((len(spectra) + 1, hop), np.float32)
        added[:-1][rows] += halves[:, 0]
        added[1:][rows] += halves[:, 1]
        yield samples + added.ravel()[hop : hop + len(samples)]
