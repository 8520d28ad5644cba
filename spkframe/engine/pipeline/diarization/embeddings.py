"""Embeddings of many short spans of some audio, through a system's ordinary frontend.

The steps before the embedding run once over all the audio, and the rest on each span.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.audio import AudioArray
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Span
from spkframe.data.frames import Audio, Channels, Frames, Quality
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.enrolled import EnrolledSystem, FramesByPipeline
from spkframe.engine.pipeline.speech import Clip
from spkframe.engine.pipeline.takes import Take
from spkframe.numerics import unit
from spkframe.plugin.steps import FrontStep
from spkframe.plugin.system import Pipeline, System, alternatives, pipelines


@dataclass(frozen=True, eq=False)
class SpanEmbedder:
    """The pipelines of one of a system's alternatives that give embeddings."""

    enrolled: EnrolledSystem
    numbers: Sequence[int]
    """Of those pipelines, in the system."""

    @classmethod
    def all_of(cls, enrolled: EnrolledSystem) -> list[Self]:
        """One for each alternative that gives embeddings, in the order in which they are tried."""
        groups = ([*filter(_embeds, pipelines(each))] for each in alternatives(enrolled.system))
        return [cls(enrolled, [*map(enrolled.number, group)]) for group in groups if group]

    @property
    def chains(self) -> list[Chain]:
        return [self.enrolled.test_chains[number] for number in self.numbers]

    def embed(self, audio: Audio, spans: Floats) -> list[list[Floats] | None]:
        """For each span [span, 2] s, a vector from each pipeline; None if it is too short for one.

        `audio` has its speech marked and measured. Raises `AudioError` if the system refuses it.
        """
        prepared = [(chain, _before_embedding(chain, audio)) for chain in self.chains]

        def vectors(start: float, end: float) -> list[Floats] | None:
            try:
                return [_embedded(*each, start, end).values.mean(axis=0) for each in prepared]
            except AudioError:
                return None

        return [vectors(start, end) for start, end in spans.tolist()]

    @property
    def can_score_means(self) -> bool:
        """Whether a mean of embeddings can stand for a recording, in the whole alternative."""
        enrolled, first = self.enrolled, self.enrolled.pipelines[self.numbers[0]]
        own = next(
            e for e in alternatives(enrolled.system) if any(p is first for p in pipelines(e))
        )
        return len(pipelines(own)) == len(self.numbers) and all(
            enrolled.parts[n].stored_steps == len(enrolled.enrolment_chains[n].steps)
            for n in self.numbers
        )

    def as_recording(self, vectors: Sequence[Floats], quality: Quality) -> FramesByPipeline:
        """What `pair_scores` takes, as if a recording had given these vectors."""
        frames: list[Frames | None] = [None] * len(self.enrolled.pipelines)
        for number, chain, vector in zip(self.numbers, self.chains, vectors, strict=True):
            channels = Channels.spanning("embedding", len(vector), 0, chain.rate / 2)
            times = np.array([[0, quality["seconds"]]])
            frames[number] = Frames(vector[None], channels, times, np.zeros(1), quality=quality)
        return frames


def joined_direction(vectors: Sequence[Floats]) -> Floats:
    """[dimension] of length 1, in which each pipeline's vector counts alike."""
    return unit(np.concatenate([unit(each) for each in vectors]))


def gives_embeddings(system: System) -> bool:
    return any(map(_embeds, pipelines(system)))


def as_take(audio: Audio, rate: int) -> Take:
    """At `rate` and without DC, with the marks of `audio`. Raises `AudioError` if it is silent."""
    try:
        take = Clip([Span(AudioArray(audio.samples, audio.rate))]).takes(rate)[0]
    except AudioError as error:
        raise AudioError(error.cause) from None  # The array's name would mean nothing to a user.
    return replace(take, audio=replace(take.audio, speech=audio.speech, quality=audio.quality))


def _before_embedding(chain: Chain, audio: Audio) -> Frames | Audio:
    """Frames or, if the analyzer itself gives the embedding, the audio that reaches it."""
    take = as_take(audio, chain.rate)
    filtered = chain.filtered(take.audio)
    if (count := _shared_steps(chain)) < chain.analyzed:
        return filtered
    return chain.first(count).from_frames(take.frames(chain.analyzer, filtered), chain.analyzed)


def _embedded(chain: Chain, prepared: Frames | Audio, start: float, end: float) -> Frames:
    if isinstance(prepared, Frames):
        inside = prepared[slice(*np.searchsorted(prepared.times.mean(axis=1), [start, end]))]
        return chain.from_frames(inside, _shared_steps(chain))
    samples = prepared.samples[round(start * prepared.rate) : round(end * prepared.rate)]
    span = Audio(samples, prepared.rate, np.array([[0, end - start]]), prepared.quality)
    frames = replace(chain.analyzer.apply(span), quality=prepared.quality)
    return chain.from_frames(frames, chain.analyzed)


def _shared_steps(chain: Chain) -> int:
    return [*map(_step_embeds, chain.steps)].index(True)


def _embeds(pipeline: Pipeline) -> bool:
    return any(_step_embeds(step) and "test" in step.apply_to for step in pipeline.frontend)


def _step_embeds(step: FrontStep) -> bool:
    return "embedding" in step.output_kinds()
