"""Attributes a recording's scores to its times and frequency bands.

Block scores give that directly. For other systems, altered copies of the audio are scored.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.data.arrays import Floats
from spkframe.data.decision import Band, Decision, Strictness
from spkframe.data.frames import Audio, Frames
from spkframe.data.intervals import length, shared, without
from spkframe.data.recording import Recording
from spkframe.data.voiceprint import Voiceprint
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.blocks import BlockScorer
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.fitted_system import Alternative
from spkframe.engine.pipeline.takes import Take
from spkframe.library.explaining.ablation import Columns, by_ablation
from spkframe.library.explaining.explanation import ROWS, TOP_HZ, Explanation
from spkframe.library.results import Identification
from spkframe.numerics import Framing, frequency_points, log_band_powers, triangular_filters
from spkframe.plugin.steps import BlockSelector, SpeechDetector
from spkframe.plugin.system import Pipeline
from spkframe.voices.hearing import hear, speech_takes
from spkframe.voices.judging import compared_band
from spkframe.voices.people import People
from spkframe.voices.several_voices import clips_by_voice, for_each_voice
from spkframe.voices.sharing_a_clip import judge_each_person

PART_SECONDS = 300
"""How much is held in memory at once."""
MAX_COLUMNS = 1500
"""Of the spectrogram, and of block scores."""
MAX_ABLATIONS, SHORTEST_ABLATION = 32, 0.25
"""For ablation: the most columns, and the fewest seconds in each."""
TINY = 1e-12
EDGES_HZ: dict[Band, list[int]] = {
    "wide": [0, 500, 1100, 2000, 3400, 5300, 8000],
    "narrow": [300, 700, 1300, 2200, 3400],
}


def explain(
    people: People, recording: Recording, strictness: Strictness, workers: Workers
) -> Explanation:
    """The answer is that of `identify`. The evidence covers the whole recording, turn by turn."""
    clips = clips_by_voice(people, recording, workers.jobs)

    def judge_clip(clip: Clip) -> tuple[Clip, list[Decision]]:
        return clip, judge_each_person(people, clip, strictness)

    everyone = dict(for_each_voice(judge_clip, clips, workers.jobs))
    answer = Identification.of([person for in_clip in everyone.values() for person in in_clip])
    judged = {clip: decisions[0] for clip, decisions in everyone.items()}
    has_part = any(decision.row in decision.parts for decision in judged.values())
    names = _compared(answer, has_other_voice=has_part or len(answer.speakers) > 1)
    rows = [people.names.index(name) for name in names]

    # All of the recording is scored in the way that the first person's best voice was.
    best_clip = max(judged, key=lambda clip: judged[clip].scores[rows[0]])
    best = hear(people.system, best_clip, "test", people.pipelines_in_use)
    scored_by = people.compare([best]).scored_by(0)[rows[0]]
    edges = EDGES_HZ[compared_band(people, names[0], best, scored_by)]
    bands = np.array(list(pairwise(edges)), float)

    seconds = recording.info.seconds
    width = max(SHORTEST_ABLATION, seconds / MAX_ABLATIONS)
    spectrogram = np.full((ROWS, min(MAX_COLUMNS, round(seconds * 200))), -300, np.float32)
    parts: list[Columns] = []
    is_ablated = False
    for start, end in pairwise(np.linspace(0, seconds, math.ceil(seconds / PART_SECONDS) + 1)):
        clip = clips[0] if clips[0].intervals == [(start, end)] else Clip(recording, [(start, end)])
        try:
            take = replace(_speech(people, scored_by, clip), offset=start)
            blocks = _blocks(people, scored_by, clip, rows)
        except AudioError:
            continue
        _fill_spectrogram(spectrogram, take, seconds)
        parts += [replace(columns, times=columns.times + start) for columns in blocks]
        is_ablated = not blocks
        if is_ablated:
            take = replace(take, audio=replace(take.audio, quality=best.quality))
            parts += by_ablation(partial(_scores, people, rows), take, bands, width, workers)
    if not parts:
        raise AudioError("too little speech to explain.", recording)

    scores = np.concatenate([part.values for part in parts], axis=2)
    weights = np.concatenate([part.weights for part in parts])
    weights /= weights.sum()
    times = np.concatenate([part.times for part in parts])
    kept = np.concatenate([part.kept for part in parts], axis=2)
    if is_ablated:
        shares = np.array([_kept_shares(judged, row, times) for row in rows])  # [speaker, column]
        kept = kept * shares[:, None]
        # Ablation gives only differences, so the mean of what was kept is set to the real score.
        counted = np.maximum(shares * weights, TINY)
        means = np.average(scores.mean(axis=1), axis=1, weights=counted)
        scores = scores + (_mean_scores(everyone)[rows] - means)[:, None, None]
    return Explanation(
        Path(str(recording)).name,
        answer,
        names,
        "attribution" if is_ablated else "blocks",
        scores,
        kept,
        parts[0].bands,
        times,
        weights,
        spectrogram,
        seconds,
        recording.digest,
    )


def _compared(answer: Identification, has_other_voice: bool) -> tuple[str, ...]:
    """The one or two people whom the picture is about."""
    named = [voice.speaker for voice in answer.speakers if voice.speaker is not None]
    # Beside a stranger, a lead over someone who is absent would colour the stranger's turns too.
    if len(named) == 1 and has_other_voice and answer.calibrated:
        return (named[0],)
    closest = (voice.closest for voice in answer.speakers)
    return tuple(dict.fromkeys([*named, *closest, *answer.scores]))[:2]


def _kept_shares(judged: Mapping[Clip, Decision], row: int, times: Floats) -> Floats:
    """[column] how much of each of the `times` [column, 2] was not pruned for this speaker."""
    pruned = [
        without(np.array(clip.intervals), decision.parts[row])
        for clip, decision in judged.items()
        if row in decision.parts
    ]
    if not pruned:
        return np.ones(len(times))
    lost = [length(shared(column[None], np.concatenate(pruned))) for column in times]
    shares: Floats = 1 - np.array(lost) / np.diff(times)[:, 0]
    return shares.round(6)


def _mean_scores(everyone: Mapping[Clip, Sequence[Decision]]) -> Floats:
    """[speaker] over the voices, weighted by their seconds of speech."""
    decisions = [person for in_clip in everyone.values() for person in in_clip]
    seconds = np.array([decision.quality["seconds"] for decision in decisions])
    means: Floats = seconds / seconds.sum() @ np.array([decision.scores for decision in decisions])
    return means


def _speech(people: People, scored_by: Alternative, clip: Clip) -> Take:
    """The clip's one take, with its speech marked, at the highest rate that the system uses."""
    rate = max(pipeline.definition.sample_rate for pipeline in people.system.pipelines.values())
    detectors = (step for step in scored_by.definition.steps if isinstance(step, SpeechDetector))
    (take,) = speech_takes(clip, next(detectors, None), rate)
    return take


def _blocks(people: People, scored_by: Alternative, clip: Clip, rows: list[int]) -> list[Columns]:
    """Empty if the score is not made of block scores."""
    if not isinstance(scored_by.definition, Pipeline):
        return []
    (pipeline,) = scored_by.pipelines
    gallery = people.models[pipeline.name].gallery
    scorer = gallery.scorer([pipeline.definition])
    if not gallery.enrolled[rows].all():
        return []
    frames = clip.frames(pipeline.chains["test"])
    models = (np.cumsum(gallery.enrolled) - 1)[rows].tolist()
    return list(_block_columns(scorer, frames, models, clip.recording.info.seconds / MAX_COLUMNS))


def _scores(people: People, rows: list[int], audio: Audio) -> Floats:
    """[row] for a few seconds of the recording, whose speech stays as it was marked."""
    system, clip = people.system, Clip.of_samples(audio)

    @cache
    def extract(name: str) -> Frames:
        chain = system.pipelines[name].chains["whole test"]
        if system.detector is None:
            return clip.frames(chain)
        return chain.from_takes([clip.marked(audio.speech, audio.quality, chain.rate)])

    return people.compare([Voiceprint({}, purpose="test", extract=extract)]).complete()[rows, 0]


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
            np.add.reduceat(by_block[list(speakers)].astype(float), starts, axis=2) / counts
            for by_block in (blocks.values, kept)
        )
        times = np.column_stack([blocks.times[starts, 0], blocks.times[starts + counts - 1, 1]])
        yield Columns(values, shares, times, counts * len(piece) / counts.sum(), blocks.bands)
