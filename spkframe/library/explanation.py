"""Why a recording got its answer: the times and bands that spoke for each of two speakers."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.outputs import Output
from spkframe.audio import AudioArray
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Span
from spkframe.data.frames import Audio, Frames
from spkframe.data.recording import Recording
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.takes import Take
from spkframe.library import several_voices
from spkframe.library.contents import Contents
from spkframe.library.evidence import Columns, by_experiment, from_blocks
from spkframe.library.judging import Verdict, scores_of
from spkframe.library.results import Identification
from spkframe.library.screening import Band, detected, own_detector
from spkframe.numerics import Framing, frequency_points, log_band_powers, triangular_filters
from spkframe.plugin.system import Pipeline, alternatives

PART_SECONDS = 300
"""How much is held in memory at once."""
TOP_HZ = 8000
ROWS, MAX_COLUMNS = 160, 1500
"""Of the spectrogram, and of block scores."""
MAX_EXPERIMENTS, SHORTEST_EXPERIMENT = 32, 0.25
"""Columns, and the seconds in each."""
EDGES_HZ: dict[Band, list[int]] = {
    "wide": [0, 500, 1100, 2000, 3400, 5300, 8000],
    "narrow": [300, 700, 1300, 2200, 3400],
}


@dataclass(frozen=True, eq=False)
class Explanation:
    title: str
    identification: Identification
    """What `identify` answers."""
    speakers: tuple[str, ...]
    """The one or two that are compared: those who were named, or else the closest."""
    method: Literal["blocks", "attribution"]
    scores: Floats
    """[speaker, band, column]. Block scores are as they reach pruning. Attributed scores have the
    system's score as their mean, with columns weighted by `weights`. Of several voices, that score
    is the mean of theirs, weighted by their seconds."""
    kept: Floats
    """[speaker, band, column] the share that pruning left."""
    bands: Floats
    """[band, 2] Hz."""
    times: Floats
    """[column, 2] s. Pauses have no column."""
    weights: Floats
    """[column] each one's share of the speech."""
    spectrogram: Floats
    """[row, step] dB, on the mel scale up to `TOP_HZ`, in even steps over `seconds`."""
    seconds: float
    digest: str
    """Of the recording. The picture holds it, so that only the same recording's replaces it."""

    @property
    def balance(self) -> Floats:
        """[band, column] above 0 where the audio spoke for the first of `speakers`.

        With one speaker, that is against the threshold or else against the recording's own mean.
        """
        scores, threshold = self.scores, self.identification.threshold
        if len(scores) > 1:
            reference = scores[1]
        elif self.method == "attribution" and threshold is not None:
            reference = threshold
        else:
            reference = scores[0].mean(axis=0) @ self.weights
        balance: Floats = scores[0] - reference
        return balance

    def png(self) -> bytes:
        from spkframe.library.picture import draw

        return draw(self)

    def _repr_png_(self) -> bytes:
        return self.png()

    def save(self, path: str | os.PathLike[str] | None = None) -> Path:
        """By default as NAME.explain.png here, with a number if that is another recording's."""
        file = self._free_name() if path is None else Path(path)
        picture_output(file).write(self.png())
        return file

    def _free_name(self) -> Path:
        stem = Path(self.title).stem
        names = (Path(f"{stem}{f'.{n}' * (n > 1)}.explain.png") for n in count(1))
        return next(each for each in names if not each.exists() or self._may_replace(each))

    def _may_replace(self, picture: Path) -> bool:
        try:
            picture_output(picture)
        except SpkframeError:
            return False
        with picture.open("rb") as file:
            return self.digest.encode() in file.read(400)


def picture_output(path: Path) -> Output:
    """Raises `SpkframeError` if a picture may not be written there."""
    if path.suffix.lower() != ".png":
        raise SpkframeError(f"{path}: the picture is a PNG. Give a name that ends in .png.")
    output = Output(path, "an explanation")
    output.check()
    return output


def explain(
    contents: Contents, recording: Recording, threshold: float | None, workers: Workers
) -> Explanation:
    """The answer is that of `identify`. The evidence covers the whole recording, turn by turn."""
    verdicts = several_voices.verdicts(contents, recording, workers.jobs)
    found, seconds = several_voices.identification(verdicts, threshold), recording.info.seconds
    names = _compared(found)
    rows = [verdicts[0].names.index(name) for name in names]
    verdict = max(verdicts, key=lambda each: each.scores[rows[0]])
    system = alternatives(contents.system)[verdict.parts[rows[0]]]
    rate = max(each.sample_rate for each in contents.enrolled.pipelines)
    spectrogram = np.full((ROWS, min(MAX_COLUMNS, round(seconds * 200))), -300, np.float32)
    parts: list[Columns] = []
    attributed = False
    for start, end in pairwise(np.linspace(0, seconds, math.ceil(seconds / PART_SECONDS) + 1)):
        clip = Clip([Span(recording, start, end)])
        try:
            (take,) = (replace(each, offset=start) for each in detected(system, clip, rate))
            blocks = _blocks(contents, system, clip, rows) if isinstance(system, Pipeline) else []
        except AudioError:
            continue
        _paint(spectrogram, take, seconds)
        blocks = [replace(each, times=each.times + start) for each in blocks]
        if attributed := not blocks:
            bands = np.array([*pairwise(EDGES_HZ[verdict.band(rows[0])])], float)
            width = max(SHORTEST_EXPERIMENT, seconds / MAX_EXPERIMENTS)
            take = replace(take, audio=replace(take.audio, quality=verdict.quality))
            blocks = [*by_experiment(partial(_scores, contents, rows), take, bands, width, workers)]
        parts += blocks
    if not parts:
        raise AudioError("too little speech to explain.", recording)
    scores = np.concatenate([part.values for part in parts], axis=2)
    weights = np.concatenate([part.weights for part in parts])
    weights /= weights.sum()
    if attributed:
        offsets = _mean_scores(verdicts)[rows] - scores.mean(axis=1) @ weights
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


def _mean_scores(verdicts: Sequence[Verdict]) -> Floats:
    """[speaker] over the voices, weighted by their seconds of speech."""
    seconds = np.array([each.quality["seconds"] for each in verdicts])
    means: Floats = seconds / seconds.sum() @ np.array([each.scores for each in verdicts])
    return means


def _blocks(contents: Contents, pipeline: Pipeline, clip: Clip, rows: list[int]) -> list[Columns]:
    enrolled, recording = contents.enrolled, clip.excerpt.spans[0].recording
    gallery, scorer = enrolled.scorer(enrolled.number(pipeline))
    if not gallery.enrolled[rows].all():
        return []
    frames = clip.frames(enrolled.test_chains[enrolled.number(pipeline)])
    models = (np.cumsum(gallery.enrolled) - 1)[rows].tolist()
    return [*from_blocks(scorer, frames, models, recording.info.seconds / MAX_COLUMNS)]


def _scores(contents: Contents, rows: list[int], audio: Audio) -> Floats:
    """[row] for a few seconds of the recording, whose speech stays as it was marked."""
    clip = Clip([Span(AudioArray(audio.samples, audio.rate))])

    def frames(chain: Chain) -> Frames:
        (take,) = clip.takes(chain.rate)
        if own_detector(contents.system):
            marked = replace(take.audio, speech=audio.speech, quality=audio.quality)
            take = replace(take, audio=marked)
        return chain.from_takes([take])

    return scores_of(contents, [contents.enrolled.test(frames)])[0][rows, 0]


def _paint(spectrogram: Floats, take: Take, seconds: float) -> None:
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
