"""Tests in which several people speak, for a system that scores the closest of their voices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from spkframe._utils.errors import AccessError, AudioError
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe.audio import AudioArray
from spkframe.data.arrays import Floats, Ints
from spkframe.data.corpus import TOLERANCE, Excerpt, Span
from spkframe.data.recording import Recording
from spkframe.engine.execution.shards import Shard
from spkframe.engine.execution.store import Store
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.diarization.diarizer import (
    SHORTEST_SPLIT_SECONDS,
    Diarizer,
    Intervals,
)
from spkframe.engine.pipeline.driver import Driver, Row, chosen_trials
from spkframe.engine.pipeline.gallery import ChosenTrials
from spkframe.engine.pipeline.speech import ShardedSpeech, ShardedSplit
from spkframe.plugin.system import System, learns_from


def closest_voice(scores: Floats, counts: Sequence[int] | Ints) -> Floats:
    """[..., test] the highest of each test's scores [..., voice], given how many voices it has.

    A voice that could not be scored is left out, unless it is the test's first, who speaks most.
    """
    firsts = np.cumsum(counts) - counts
    highest = np.fmax.reduceat(scores, firsts, axis=-1)
    return np.where(np.isnan(scores[..., firsts]), np.float32(np.nan), highest)


def evaluate_by_voice(
    driver: Driver, system: System, splitter: Diarizer, split: ShardedSplit, row: Row
) -> tuple[Floats, dict[str, str]]:
    """As `Driver.evaluate`, on the closest voice of each test: the scores, and the failures."""
    background = split.background.key if learns_from(splitter.embedder.system) else None
    key = digest("voices", splitter.key, background)
    task, shards = _FindVoices(splitter, driver.store, key), split.tests.shards
    with driver.clock.charge(digest(key, split.tests.key), [row]):
        documents = driver.workers.map(task, shards, "Finding voices")
        found = [own for document in documents for own in document.meta["voices"]]
    by_test = [_excerpts(test, own) for test, own in zip(split.tests.excerpts, found, strict=True)]
    tests = ShardedSpeech(tuple(each for own in by_test for each in own), split.tests.use)
    counts = per_trial = np.array([len(own) for own in by_test])
    if (trials := chosen_trials(split)) is not None:
        per_trial = counts[trials.test]
        within = np.arange(per_trial.sum()) - np.repeat(np.cumsum(per_trial) - per_trial, per_trial)
        firsts = (np.cumsum(counts) - counts)[trials.test]
        trials = ChosenTrials(trials.model.repeat(per_trial), firsts.repeat(per_trial) + within)
    models = partial(driver.models_of_split, split)
    (scored,) = driver.score([system], models, tests, trials=trials, rows=[row])
    values, lesser = scored.scores.values, {each.name for own in by_test for each in own[1:]}
    failures = {name: cause for name, cause in scored.failures.items() if name not in lesser}
    return closest_voice(values, counts if values.ndim == 2 else per_trial), failures


@dataclass(frozen=True, eq=False)
class _FindVoices:
    """For each test of a shard, its voices' intervals with its spans laid end to end."""

    splitter: Diarizer
    store: Store
    key: str

    def __call__(self, shard: Shard) -> Document:
        def compute() -> Document:
            return Document({"voices": [self._voices(each.spans) for each in shard.excerpts]}, {})

        return self.store.get(digest(self.key, shard.key), compute)

    def _voices(self, spans: Sequence[Span]) -> list[Intervals]:
        try:
            if _offsets(spans)[-1] < SHORTEST_SPLIT_SECONDS or spans[0].recording.frames():
                return []
            return self.splitter.distinct_voices(_as_one_recording(spans), Workers())
        except AccessError:
            raise  # It says nothing of the audio, and so must not be cached.
        except AudioError:
            return []  # Scoring the test reports the cause.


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


def _excerpts(test: Excerpt, found: Sequence[Intervals]) -> list[Excerpt]:
    """One for each voice. The first keeps the test's name."""
    if len(found) < 2:
        return [test]
    names = [test.name, *(f"{test.name} (voice {n})" for n in range(2, len(found) + 1))]
    return [
        Excerpt(name, test.speaker, tuple(_spans_within(test.spans, intervals)))
        for name, intervals in zip(names, found, strict=True)
    ]


def _spans_within(spans: Sequence[Span], intervals: Intervals) -> Iterator[Span]:
    """The parts of the spans that the intervals cover, when the spans are laid end to end."""
    for span, (begins, ends) in zip(spans, pairwise(_offsets(spans)), strict=True):
        for start, end in intervals:
            first, last = max(start, begins) - begins, min(end, ends) - begins
            if last - first > TOLERANCE:
                yield replace(span, start=span.start + first, end=span.start + last)
