"""Embeddings of many short spans of some audio, through a system's ordinary frontend.

The steps before the embedding run once over all the audio, and the rest on each span.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.data.arrays import Floats
from spkframe.data.frames import Audio, Channels, Frames, Quality
from spkframe.data.voiceprint import Voiceprint
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.fitted_pipeline import FittedPipeline
from spkframe.engine.pipeline.fitted_system import FittedSystem
from spkframe.engine.pipeline.takes import Take
from spkframe.numerics import unit
from spkframe.plugin.steps import FrontStep
from spkframe.plugin.system import Pipeline, System, pipelines


@dataclass(frozen=True, eq=False)
class SpanEmbedder:
    """Pipelines whose embeddings go together. Those of two embedders cannot be compared."""

    pipelines: Sequence[FittedPipeline]
    can_score_means: bool
    """Whether the system can score a mean of such embeddings, with nothing else."""
    for_whole_voices: Self | None = None
    """The rest of the same alternative, which is too slow to run on every stretch."""

    @classmethod
    def all_of(cls, system: FittedSystem) -> list[Self]:
        """One for each alternative that gives embeddings, in the order in which they are tried."""
        embedders = []
        for alternative in system.alternatives:
            embedding = [part for part in alternative.pipelines if _embeds(part.definition)]
            is_all = len(embedding) == len(alternative.pipelines)
            can_score = is_all and all(part.stores_whole_frontend for part in embedding)
            quick = [part for part in embedding if part in alternative.quick_pipelines] or embedding
            slow = [part for part in embedding if part not in quick]
            if quick:
                embedders.append(cls(quick, can_score, cls(slow, can_score) if slow else None))
        return embedders

    @property
    def chains(self) -> list[Chain]:
        return [pipeline.chains["whole test"] for pipeline in self.pipelines]

    def embed(
        self, clip: Clip, speech: Floats, quality: Quality, spans: Floats
    ) -> list[list[Floats] | None]:
        """For each span [span, 2] s, a vector from each pipeline; None if it is too short for one.

        The clip has `speech` [segment, 2] s of this `quality`. A refusal raises `AudioError`.
        """
        prepared = {
            chain: _before_embedding(chain, clip.marked(speech, quality, chain.rate))
            for chain in self.chains
        }

        def vectors(start: float, end: float) -> list[Floats] | None:
            try:
                return [
                    _embedded(chain, shared, start, end).values.mean(axis=0)
                    for chain, shared in prepared.items()
                ]
            except AudioError:
                return None

        return [vectors(start, end) for start, end in spans.tolist()]

    def features(self, vectors: Sequence[Floats], quality: Quality) -> dict[str, Frames]:
        """For a cluster's voiceprint, from its mean embedding [dimension] in each pipeline."""
        features = {}
        times = np.array([[0, quality["seconds"]]])
        for pipeline, vector in zip(self.pipelines, vectors, strict=True):
            top_hz = pipeline.definition.sample_rate / 2
            channels = Channels.spanning("embedding", len(vector), 0, top_hz)
            frames = Frames(vector[None], channels, times, np.zeros(1), quality=quality)
            features[pipeline.name] = frames
        return features


def directions(system: FittedSystem, voiceprints: Sequence[Voiceprint]) -> Floats:
    """[voiceprint, dimension] from the first embedder that accepts all. Else the dimension is 0."""
    for embedder in SpanEmbedder.all_of(system):
        try:
            by_voiceprint = [
                [pipeline.frames([voiceprint]).values.mean(0) for pipeline in embedder.pipelines]
                for voiceprint in voiceprints
            ]
        except AudioError:
            continue
        return np.array([joined_direction(vectors) for vectors in by_voiceprint])
    return np.empty((len(voiceprints), 0), np.float32)


def joined_direction(vectors: Sequence[Floats]) -> Floats:
    """[dimension] of length 1, in which each pipeline's vector counts alike."""
    return unit(np.concatenate([unit(vector) for vector in vectors]))


def gives_embeddings(system: System) -> bool:
    return any(map(_embeds, pipelines(system)))


def _before_embedding(chain: Chain, take: Take) -> Frames | Audio:
    """Frames or, if the analyzer itself gives the embedding, the audio that reaches it."""
    filtered, count = chain.filtered(take), _shared_steps(chain)
    if count < chain.analyzed:
        return filtered
    return chain.first(count).from_frames(take.frames(chain.analyzer, filtered), chain.analyzed)


def _embedded(chain: Chain, prepared: Frames | Audio, start: float, end: float) -> Frames:
    if isinstance(prepared, Frames):
        first, last = np.searchsorted(prepared.times.mean(axis=1), [start, end])
        return chain.from_frames(prepared[first:last], _shared_steps(chain))
    samples = prepared.samples[round(start * prepared.rate) : round(end * prepared.rate)]
    span = Audio(samples, prepared.rate, np.array([[0, end - start]]), prepared.quality)
    frames = replace(chain.analyzer.apply(span), quality=prepared.quality)
    return chain.from_frames(frames, chain.analyzed)


def _shared_steps(chain: Chain) -> int:
    """How many come before the one that gives the embedding."""
    return next(index for index, step in enumerate(chain.steps) if _step_embeds(step))


def _embeds(pipeline: Pipeline) -> bool:
    return any(_step_embeds(step) and "test" in step.apply_to for step in pipeline.frontend)


def _step_embeds(step: FrontStep) -> bool:
    return "embedding" in step.output_kinds()
