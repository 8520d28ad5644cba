"""Tests in which several people speak, for a system that scores the closest of their voices."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from spkframe._utils.errors import AccessError, AudioError
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe.audio import AudioArray
from spkframe.data.arrays import Floats, Ints
from spkframe.data.corpus import TOLERANCE, Excerpt, Span
from spkframe.data.intervals import Interval
from spkframe.data.recording import Recording
from spkframe.engine.execution.shards import Shard
from spkframe.engine.execution.store import Store
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.diarization.diarizer import Diarizer, Grouping
from spkframe.engine.pipeline.driver import Driver, Row, chosen_trials
from spkframe.engine.pipeline.gallery import ChosenTrials
from spkframe.engine.pipeline.speech import ShardedSpeech, ShardedSplit
from spkframe.plugin.system import System, has_windows, learns_from
from spkframe.voices.several_voices import (
    SHORTEST_SPLIT_SECONDS,
    can_choose_grouping,
    chosen_grouping,
    closest_voice,
)
from spkframe.voices.system import VoiceSystem

Voices = list[Sequence[Interval]]
"""What is scored of one grouping: each voice, the main one first, and perhaps their overlap."""


def evaluate_by_voice(
    driver: Driver, system: System, split: ShardedSplit, row: Row
) -> tuple[Floats, dict[str, str]]:
    """As `Driver.evaluate`, on the closest voice of each test: the scores, and the failures."""
    trials = chosen_trials(split)
    splitter = VoiceSystem.with_background(system, driver, split).splitter
    # A chosen trial has one speaker.
    with_finer = trials is None and can_choose_grouping(system, len(split.trials.models))
    background = split.background.key if learns_from(splitter.system.definition) else None
    with_overlap = has_windows(system)
    key = digest("voices", splitter.key, background, with_finer, with_overlap)
    divide = partial(_groupings, splitter, with_finer=with_finer, with_overlap=with_overlap)
    task = partial(_find_voices, divide, driver.store, key)
    with driver.clock.charge(digest(key, split.tests.key), [row]):
        documents = driver.workers.map(task, split.tests.shards, "Finding voices")
        groupings = [of_test for document in documents for of_test in document.meta["groupings"]]

    by_test = list(map(_excerpts, split.tests.excerpts, groupings))
    tests = ShardedSpeech(tuple(voice for voices in by_test for voice in voices), split.tests.use)
    counts = np.array([len(voices) for voices in by_test])
    voice_trials = None if trials is None else _for_each_voice(trials, counts)
    (scored,) = driver.score([system], split, tests, voice_trials, [row])
    lesser = {voice.name for voices in by_test for voice in voices[1:]}
    failures = {name: cause for name, cause in scored.failures.items() if name not in lesser}
    if trials is not None:
        return closest_voice(scored.scores.values, counts[trials.test]), failures
    return _closest_of_chosen_groupings(system, scored.scores.values, groupings), failures


def _for_each_voice(trials: ChosenTrials, counts: Ints) -> ChosenTrials:
    """Each trial once for every voice of its test. `counts` [test] is how many voices each has."""
    repeats = counts[trials.test]
    first_voices = (np.cumsum(counts) - counts)[trials.test]
    within_test = np.arange(repeats.sum()) - np.repeat(np.cumsum(repeats) - repeats, repeats)
    return ChosenTrials(trials.model.repeat(repeats), first_voices.repeat(repeats) + within_test)


def _closest_of_chosen_groupings(
    system: System, scores: Floats, groupings: Sequence[Sequence[Voices]]
) -> Floats:
    """[model, test] from [model, voice], which has the voices of each grouping of each test."""
    chosen, first = [], 0
    for of_test in groupings:
        by_grouping = []
        for voices in of_test:
            by_grouping.append(scores[:, first : first + len(voices)])
            first += len(voices)
        chosen.append(by_grouping[chosen_grouping(system, by_grouping)])
    return closest_voice(np.hstack(chosen), [voices.shape[1] for voices in chosen])


def _find_voices(
    divide: Callable[[Sequence[Span]], list[Voices]], store: Store, key: str, shard: Shard
) -> Document:
    """For each test of a shard, its groupings into voices, with its spans laid end to end."""

    def compute() -> Document:
        groupings = [divide(test.spans) for test in shard.excerpts]
        return Document({"groupings": groupings}, {})

    return store.get(digest(key, shard.key), compute)


def _groupings(
    splitter: Diarizer, spans: Sequence[Span], *, with_finer: bool, with_overlap: bool
) -> list[Voices]:
    seconds = _offsets(spans)[-1]
    whole: Voices = [[(0.0, seconds)]]
    try:
        if seconds < SHORTEST_SPLIT_SECONDS or spans[0].recording.frames():
            return [whole]
        recording = _as_one_recording(spans)
        clip = Clip(recording, [(0.0, recording.info.seconds)])
        groupings = splitter.groupings(
            clip, Workers(), with_finer=with_finer, with_overlap=with_overlap
        )
    except AccessError:
        raise  # It says nothing of the audio, and so must not be cached.
    except AudioError:
        return [whole]  # Scoring the test reports the cause.
    return list(map(_scored, groupings))


def _scored(grouping: Grouping) -> Voices:
    if grouping.overlap:
        return [*grouping.voices, grouping.overlap]
    return list(grouping.voices)


def _offsets(spans: Sequence[Span]) -> list[float]:
    """Where each span starts when they are laid end to end, and where the last one ends."""
    return [0.0, *np.cumsum([span.stop - span.start for span in spans]).tolist()]


def _as_one_recording(spans: Sequence[Span]) -> Recording:
    first = spans[0]
    if len(spans) == 1 and first.start == 0 and first.stop >= first.recording.info.seconds:
        return first.recording
    rate = max(span.recording.info.rate for span in spans)
    parts = [next(span.recording.read([(span.start, span.stop)], rate)) for span in spans]
    return AudioArray(np.concatenate(parts), rate)


def _excerpts(test: Excerpt, groupings: Sequence[Voices]) -> list[Excerpt]:
    """One for each voice of each grouping. The first keeps the test's name."""
    excerpts: list[Excerpt] = []
    for voices in groupings:
        for intervals in voices:
            name = f"{test.name} (voice {len(excerpts) + 1})" if excerpts else test.name
            spans = test.spans if len(voices) == 1 else tuple(_spans_within(test.spans, intervals))
            excerpts.append(replace(test, name=name, spans=spans))
    return excerpts


def _spans_within(spans: Sequence[Span], intervals: Sequence[Interval]) -> Iterator[Span]:
    """The parts of the spans that the intervals cover, when the spans are laid end to end."""
    for span, (begins, ends) in zip(spans, pairwise(_offsets(spans)), strict=True):
        for start, end in intervals:
            first, last = max(start, begins) - begins, min(end, ends) - begins
            if last - first > TOLERANCE:
                yield replace(span, start=span.start + first, end=span.start + last)
