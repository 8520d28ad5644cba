"""Embeddings of many short spans of a recording, through a system's ordinary frontend.

The steps before the embedding run once over a minute of audio, and the rest on each span.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.audio import AudioArray
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Span
from spkframe.data.frames import Audio, Frames, Quality
from spkframe.data.recording import Recording
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.enrolled import EnrolledSystem, FramesByPipeline
from spkframe.engine.pipeline.speech import Clip
from spkframe.engine.pipeline.takes import Take
from spkframe.numerics import unit
from spkframe.plugin.steps import FrontStep, SpeechDetector
from spkframe.plugin.system import Pipeline, System, alternatives, pipelines

PASSAGE_SECONDS = 60
PASSAGES_AT_ONCE = 8
REFUSED_SECONDS = 2.0
"""How much speech of one passage an alternative may refuse, before the next one takes over."""


@dataclass(frozen=True, eq=False)
class SpanEmbedding:
    vectors: Sequence[Floats]
    """[dimension] from each pipeline that embeds."""
    frames: FramesByPipeline
    """What `EnrolledSystem.pair_scores` takes. Those of several spans together make a voice."""

    @property
    def vector(self) -> Floats:
        """[dimension] of length 1, in which each pipeline counts alike."""
        joined = np.concatenate([unit(each) for each in self.vectors])
        scaled: Floats = joined / len(self.vectors) ** 0.5
        return scaled


def embed_spans(
    enrolled: EnrolledSystem,
    recording: Recording,
    spans: Sequence[tuple[float, float]],
    workers: Workers,
) -> list[SpanEmbedding | None]:
    """For each (start, end) in seconds; None where there is too little speech for the system.

    Spans may overlap and come in any order. All are embedded by the same alternative of the system,
    so that they compare: the first that does not refuse speech which a later one accepts.
    """
    if not (embedders := span_embedders(enrolled)):
        raise SpkframeError("This system gives no embeddings.")
    while True:
        with suppress(_Refused):
            return _embed_with_first(embedders, recording, spans, workers)
        embedders = embedders[1:]


def gives_embeddings(system: System) -> bool:
    return any(map(_pipeline_embeds, pipelines(system)))


def span_embedders(enrolled: EnrolledSystem) -> list["SpanEmbedder"]:
    """One for each alternative of the system that gives embeddings."""
    groups = ([*filter(_pipeline_embeds, pipelines(e))] for e in alternatives(enrolled.system))
    return [
        SpanEmbedder([_Frontend.of(enrolled, each) for each in group], len(enrolled.pipelines))
        for group in groups
        if group
    ]


@dataclass(frozen=True, eq=False)
class _Frontend:
    """One pipeline's frontend, and the points at which it is divided."""

    number: int
    """Of the pipeline, in its system."""
    chain: Chain
    passage_steps: int
    """How many steps run once on the whole passage."""
    stored_steps: int
    """How many steps come before those that `EnrolledSystem.joined` runs."""

    @classmethod
    def of(cls, enrolled: EnrolledSystem, pipeline: Pipeline) -> Self:
        number = enrolled.number(pipeline)
        chain, count = enrolled.test_chains[number], enrolled.parts[number].stored_steps
        later = {id(step) for step in enrolled.enrolment_chains[number].steps[count:]}
        stored = next((i for i, s in enumerate(chain.steps) if id(s) in later), len(chain.steps))
        return cls(
            number, chain, min([*map(_step_embeds, chain.steps)].index(True), stored), stored
        )

    def on_passage(self, take: Take, filtered: Audio) -> Frames | Take:
        """Frames or, if the analyzer itself gives the embedding, the audio that reaches it."""
        chain = self.chain
        if self.passage_steps < chain.analyzed:
            return replace(take, audio=filtered)
        frames = take.frames(chain.analyzer, filtered)
        return chain.first(self.passage_steps).from_frames(frames, chain.analyzed)

    def on_span(self, passage: Frames | Take, start: float, end: float) -> Frames:
        """After `stored_steps`."""
        chain = self.chain.first(self.stored_steps)
        if isinstance(passage, Frames):
            first = np.searchsorted(passage.times[:, 1], start, side="right")
            inside = passage[first : np.searchsorted(passage.times[:, 0], end)]
            return chain.from_frames(inside, self.passage_steps)
        audio = passage.audio
        samples = audio.samples[round(start * audio.rate) : round(end * audio.rate)]
        if not len(samples) or _speech_seconds(audio.speech, start, end) == 0:
            raise AudioError("no speech")
        return chain.from_frames(chain.analyzer.apply(Audio(samples, audio.rate)), chain.analyzed)


@dataclass(frozen=True, eq=False)
class SpanEmbedder:
    """The pipelines of one alternative that give embeddings. They share one speech detection."""

    frontends: Sequence[_Frontend]
    pipeline_count: int
    """Of the whole system."""

    @property
    def rate(self) -> int:
        return max(each.chain.rate for each in self.frontends)

    def analyse(
        self, audio: Audio, detector: Callable[[], SpeechDetector] | None = None
    ) -> "AnalysedPassage":
        """Of one take at most. Raises `AudioError` if it has no speech or the system refuses it.

        `detector` gives the one that finds the speech for a system that has none of its own.
        """
        if any(isinstance(step, SpeechDetector) for step in self.frontends[0].chain.steps):
            detector = None
        detected: Audio | None = None
        outputs = []
        for frontend in self.frontends:
            take = _take(audio, frontend.chain.rate)
            if detected is None and detector is not None:
                detected = detector().apply(take.audio, np.random.default_rng(frontend.chain.seed))
            marked = take.audio
            if detected is not None:
                marked = replace(marked, speech=detected.speech, quality=detected.quality)
            filtered = frontend.chain.filtered(marked)
            detected = detected or filtered
            outputs.append(frontend.on_passage(take, filtered))
        assert detected is not None
        return AnalysedPassage(self, detected.speech, detected.quality, outputs)


@dataclass(frozen=True, eq=False)
class AnalysedPassage:
    """Some audio, as far as each pipeline's embedding step."""

    embedder: SpanEmbedder
    speech: Floats | None
    """[segment, 2] s. None without a speech detector."""
    quality: Quality
    outputs: Sequence[Frames | Take]

    def embed(self, start: float, end: float) -> SpanEmbedding | None:
        """None if these seconds of the passage hold too little speech for the system."""
        seconds = _speech_seconds(self.speech, start, end)
        quality = {**self.quality, "seconds": seconds} if self.quality else {}
        frames: list[Frames | None] = [None] * self.embedder.pipeline_count
        vectors = []
        for frontend, output in zip(self.embedder.frontends, self.outputs, strict=True):
            try:
                stored = replace(frontend.on_span(output, start, end), quality=quality)
                final = frontend.chain.from_frames(stored, frontend.stored_steps)
            except AudioError:
                return None
            frames[frontend.number] = stored
            vectors.append(final.values.mean(axis=0))
        return SpanEmbedding(vectors, frames)


def later_accepts(later: Sequence[SpanEmbedder], audio: Audio) -> bool:
    """Whether one of these finds enough speech in a passage that an earlier alternative refused."""
    for embedder in later:
        with suppress(AudioError):
            seconds = embedder.analyse(audio).quality.get("seconds", audio.seconds)
            if seconds >= min(REFUSED_SECONDS, audio.seconds / 30):
                return True
    return False


class _Refused(Exception):
    """An alternative refuses speech that a later one accepts, such as a telephone's."""


def _embed_with_first(
    embedders: Sequence[SpanEmbedder],
    recording: Recording,
    spans: Sequence[tuple[float, float]],
    workers: Workers,
) -> list[SpanEmbedding | None]:
    found: list[SpanEmbedding | None] = [None] * len(spans)
    passages, rate = list(_passages(spans)), embedders[0].rate
    intervals = [(spans[own[0]][0], max(spans[i][1] for i in own)) for own in passages]
    samples = recording.read(intervals, rate)
    # A few passages are decoded at a time, so that memory does not follow the recording.
    for at in range(0, len(passages), PASSAGES_AT_ONCE):
        batch = passages[at : at + PASSAGES_AT_ONCE]
        items = [(Audio(next(samples), rate), [spans[index] for index in own]) for own in batch]
        results = workers.map(partial(_embed_passage, embedders), items, "Embedding")
        for own, embeddings in zip(batch, results, strict=True):
            for index, embedding in zip(own, embeddings, strict=True):
                found[index] = embedding
    return found


def _passages(spans: Sequence[tuple[float, float]]) -> Iterator[list[int]]:
    """The indices of the spans that are analysed together, in the order of their starts."""
    passage: list[int] = []
    for index in sorted(range(len(spans)), key=spans.__getitem__):
        if passage and spans[index][1] - spans[passage[0]][0] > PASSAGE_SECONDS:
            yield passage
            passage = []
        passage.append(index)
    if passage:
        yield passage


def _embed_passage(
    embedders: Sequence[SpanEmbedder], item: tuple[Audio, Sequence[tuple[float, float]]]
) -> list[SpanEmbedding | None]:
    audio, spans = item
    try:
        passage, offset = embedders[0].analyse(audio), spans[0][0]
    except AudioError:
        if later_accepts(embedders[1:], audio):
            raise _Refused from None
        return [None] * len(spans)
    return [passage.embed(start - offset, end - offset) for start, end in spans]


def _speech_seconds(speech: Floats | None, start: float, end: float) -> float:
    return end - start if speech is None else float(np.diff(np.clip(speech, start, end)).sum())


def _take(audio: Audio, rate: int) -> Take:
    try:
        return Clip([Span(AudioArray(audio.samples, audio.rate))]).takes(rate)[0]
    except AudioError as error:
        raise AudioError(error.cause) from None  # The array's name would mean nothing to a user.


def _pipeline_embeds(pipeline: Pipeline) -> bool:
    return any(_step_embeds(step) and "test" in step.apply_to for step in pipeline.frontend)


def _step_embeds(step: FrontStep) -> bool:
    return "embedding" in step.output_kinds()
