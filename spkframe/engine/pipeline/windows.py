"""Embeddings of any windows of some audio, from a frontend that has run over it once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.audio import AudioArray
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Span
from spkframe.data.frames import Audio, Frames, Quality
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.takes import Take
from spkframe.numerics import unit
from spkframe.plugin.registry import registry
from spkframe.plugin.steps import Analyzer, FrontStep, SpeechDetector
from spkframe.plugin.system import Pipeline, System, alternatives, pipelines


@dataclass(frozen=True, eq=False)
class Embedding:
    direction: Floats
    """[dimension] of length 1, with each pipeline's vector counting alike. It is float16, as a
    long recording has thousands."""
    sizes: Sequence[int]
    lengths: Sequence[float]
    """Of each pipeline's own vector."""

    @classmethod
    def of(cls, vectors: Sequence[Floats]) -> Self:
        joined = np.concatenate([unit(each) for each in vectors]) / len(vectors) ** 0.5
        lengths = [float(np.linalg.norm(each)) for each in vectors]
        return cls(joined.astype(np.float16), [len(each) for each in vectors], lengths)

    def split(self, direction: Floats) -> list[Floats]:
        """Another direction, such as a mean, as a vector for each pipeline."""
        parts = np.split(direction, np.cumsum(self.sizes[:-1], dtype=int))
        return [unit(part) * length for part, length in zip(parts, self.lengths, strict=True)]


@dataclass(frozen=True, eq=False)
class Analysed:
    """Some audio, as far as each pipeline's embedding step."""

    speech: Floats
    """[segment, 2] s."""
    quality: Quality
    parts: Sequence[tuple[Chain, Frames]]

    def embed(self, start: float, end: float) -> Embedding | None:
        """None if these seconds are too few for the system."""
        vectors = []
        for chain, frames in self.parts:
            first = np.searchsorted(frames.times[:, 1], start, side="right")
            window = frames[first : np.searchsorted(frames.times[:, 0], end)]
            try:
                vectors.append(chain.from_frames(window, _before_embedding(chain)).values.mean(0))
            except AudioError:
                return None
        return Embedding.of(vectors)


@dataclass(frozen=True, eq=False)
class Windower:
    """Pipelines that all give embeddings, and hear the same speech."""

    pipelines: Sequence[Pipeline]
    seed: int

    @cached_property
    def chains(self) -> list[Chain]:
        return [Chain.of(p.frontend, "test", p.sample_rate, self.seed) for p in self.pipelines]

    @property
    def rate(self) -> int:
        return max(chain.rate for chain in self.chains)

    def analyse(self, audio: Audio) -> Analysed:
        """Of one take at most. Raises `AudioError` if it has no speech or the system refuses it."""
        heard: Audio | None = None
        parts = []
        for chain in self.chains:
            take = _take(audio, chain.rate)
            if heard is None and self._detector is not None:
                heard = self._detector.apply(take.audio, np.random.default_rng(chain.seed))
            marked = take.audio
            if heard is not None:
                marked = replace(marked, speech=heard.speech, quality=heard.quality)
            filtered = chain.filtered(marked)
            heard = heard or filtered
            analyzer = chain.steps[chain.analyzed - 1]
            assert isinstance(analyzer, Analyzer)
            early = chain.first(_before_embedding(chain))
            frames = early.from_frames(take.frames(analyzer, filtered), chain.analyzed)
            parts.append((chain, frames))
        assert heard is not None
        assert heard.speech is not None
        return Analysed(heard.speech, heard.quality, parts)

    @cached_property
    def _detector(self) -> SpeechDetector | None:
        """None if the system has its own."""
        if any(isinstance(step, SpeechDetector) for step in self.chains[0].steps):
            return None
        detectors = registry().subclasses(SpeechDetector).values()
        if not detectors:
            raise SpkframeError("No installed plugin detects speech. Install spkframe again.")
        return max(detectors, key=lambda each: each.priority)()


def windowers(system: System, seed: int) -> list[Windower]:
    """One for each part that the system falls back through, if that part has embeddings."""
    groups = ([*filter(_embeds, pipelines(part))] for part in alternatives(system))
    return [Windower(group, seed) for group in groups if group]


def _embeds(pipeline: Pipeline) -> bool:
    return any(_gives_embeddings(step) and "test" in step.apply_to for step in pipeline.frontend)


def _before_embedding(chain: Chain) -> int:
    """How many steps run on the whole audio. An analyzer does, even if it gives embeddings."""
    return max([*map(_gives_embeddings, chain.steps)].index(True), chain.analyzed)


def _take(audio: Audio, rate: int) -> Take:
    clip = Clip([Span(AudioArray(audio.samples, audio.rate))])
    try:
        return clip.takes(rate)[0]
    except AudioError as error:
        raise AudioError(error.cause) from None


def _gives_embeddings(step: FrontStep) -> bool:
    return "embedding" in step.output_kinds()
