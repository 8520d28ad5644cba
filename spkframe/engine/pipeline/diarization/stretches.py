"""One pass over a side of a recording, which finds its stretches and embeds each of them once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import Floats, Ints
from spkframe.data.frames import Audio, Quality, pooled_quality
from spkframe.data.intervals import longest_part, merged, overlapped, without
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.diarization.embeddings import SpanEmbedder, as_take, joined_direction
from spkframe.engine.pipeline.diarization.sides import Passages, Side
from spkframe.plugin.diarization import Segmenter, Stretches
from spkframe.plugin.steps import SpeechDetector

SEGMENTER_RATE = 16_000
LEAST_CLEAN_SECONDS = 0.35
"""A stretch with less speech that nobody overlaps is embedded whole, with the other voice."""


@dataclass(frozen=True, eq=False)
class EmbeddedStretches:
    """Those of one side, in the order of their starts."""

    channel: int | None
    times: Floats
    """[stretch, 2] s."""
    links: Floats
    """[link, 3]: two stretches' numbers, the lower first, and the strength of their link."""
    embedded: Ints
    """[vector] the stretches that were long enough for the system."""
    vectors: Floats
    """[vector, dimension] of length 1. They are float16, as a long recording has thousands."""
    seconds: Floats
    """[vector] of speech that nobody else overlaps."""
    sizes: Sequence[int]
    lengths: Sequence[float]
    """The dimension, and the usual length, of each pipeline's part of a vector."""
    alternative: int
    """Which of the system's embedders gave the vectors."""
    quality: Quality
    cause: str
    """Why there are no stretches, if so."""

    def as_document(self) -> Document:
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return Document({k: v for k, v in vars(self).items() if k not in arrays}, arrays)

    @classmethod
    def from_document(cls, document: Document) -> Self:
        fields: dict[str, Any] = {**document.meta, **document.arrays}
        return cls(**fields)


@dataclass(frozen=True, eq=False)
class _Passage:
    """Its times count from its own start."""

    start: float
    times: Floats
    links: Floats
    quality: Quality
    alternative: int = 0
    embedded: Sequence[int] = ()
    vectors: Sequence[Floats] = ()
    seconds: Sequence[float] = ()
    example: Sequence[Floats] = ()
    """One stretch's vector from each pipeline."""


@dataclass(frozen=True, eq=False)
class StretchFinder:
    embedders: Sequence[SpanEmbedder]
    detector: SpeechDetector
    segmenter: Segmenter
    side: Side
    true_turns: Floats | None = None
    """[turn, 2] s, for an oracle."""

    def __call__(self, workers: Workers) -> EmbeddedStretches:
        results = list(workers.map(self._passage, self._passages(), "Listening"))
        found = {n: each for n, each in enumerate(results) if isinstance(each, _Passage)}
        cause = "" if found else str(results[-1]) if results else "it is empty"
        # Embeddings compare only within one alternative. The one with most speech takes all, unless
        # it refuses some even when that is measured as its own.
        seconds = np.zeros(len(self.embedders))
        for each in found.values():
            seconds[each.alternative] += sum(each.seconds)
        last = max((each.alternative for each in found.values()), default=0)
        for chosen in dict.fromkeys([int(seconds.argmax()), last]):
            quality = pooled_quality([e.quality for e in found.values() if e.alternative == chosen])
            others = {n: e for n, e in found.items() if e.alternative != chosen}
            by_start = {each.start: replace(each, quality=quality) for each in others.values()}
            task = partial(self._embedded_again, by_start, chosen)
            again = list(workers.map(task, self._passages([*others]), "Listening again"))
            if all(each.alternative == chosen for each in again):
                break
        passages = list((found | dict(zip(others, again, strict=True))).values())
        return _joined(self.side.channel, passages, chosen, quality, cause)

    def _passages(self, only: Sequence[int] | None = None) -> Passages:
        rates = [chain.rate for each in self.embedders for chain in each.chains]
        return Passages(self.side, max(SEGMENTER_RATE, *rates), only)

    def _passage(self, passage: tuple[float, Audio]) -> _Passage | str:
        """Or else why it has no stretches."""
        start, audio = passage
        try:
            plain = as_take(audio, SEGMENTER_RATE).audio
            detected = self.detector.apply(plain, np.random.default_rng(0))
        except AudioError as error:
            return error.cause
        if self.true_turns is not None:
            turns = np.clip(self.true_turns - start, 0, plain.seconds)
            detected = replace(detected, speech=turns[turns[:, 1] > turns[:, 0]])
        times, links = _checked(self.segmenter, self.segmenter.segment(detected), plain.seconds)
        if not len(times):
            return "it sounds like no voice"
        if self.side.mixed:
            links[self.side.mixed.differ_in_place(times + start)] = -1
        links[
            np.minimum.outer(times[:, 1], times[:, 1]) > np.maximum.outer(*[times[:, 0]] * 2)
        ] = -1
        quality = {name: float(value) for name, value in detected.quality.items()}
        for alternative in range(len(self.embedders)):
            try:
                return self._embedded(_Passage(start, times, links, quality), audio, alternative)
            except AudioError as error:
                cause = error.cause
        return cause

    def _embedded(self, passage: _Passage, audio: Audio, alternative: int) -> _Passage:
        shared = overlapped(passage.times)
        clean = np.array([longest_part(without(each[None], shared)) for each in passage.times])
        seconds = clean[:, 1] - clean[:, 0]
        spans = np.where(seconds[:, None] >= LEAST_CLEAN_SECONDS, clean, passage.times)
        marked = replace(audio, speech=merged(passage.times), quality=passage.quality)
        found = dict(enumerate(self.embedders[alternative].embed(marked, spans)))
        parts = {index: each for index, each in found.items() if each and all(map(np.any, each))}
        return replace(
            passage,
            alternative=alternative,
            embedded=list(parts),
            vectors=[joined_direction(each).astype(np.float16) for each in parts.values()],
            seconds=seconds[list(parts)].tolist(),
            example=parts[max(parts, key=seconds.item)] if parts else (),
        )

    def _embedded_again(
        self, by_start: dict[float, _Passage], alternative: int, passage: tuple[float, Audio]
    ) -> _Passage:
        start, audio = passage
        try:
            return self._embedded(by_start[start], audio, alternative)
        except AudioError:
            return replace(by_start[start], embedded=(), vectors=(), seconds=(), example=())


def _checked(segmenter: Segmenter, found: Stretches, seconds: float) -> tuple[Floats, Floats]:
    """The times within the audio and in order, and their links."""
    times = np.asarray(found.times, float)
    times = times if times.size else np.empty((0, 2))
    links = np.zeros((len(times),) * 2) if found.links is None else np.array(found.links, float)
    if times.shape[1:] != (2,) or links.shape != (len(times),) * 2 or np.isnan(times).any():
        raise SpkframeError(
            f"segment() of '{segmenter.name}' must give times [stretch, 2] and links [stretch, "
            f"stretch], but gave the shapes {list(times.shape)} and {list(links.shape)}."
        )
    times = np.clip(times, 0, seconds)
    order = [index for index in np.lexsort(times.T[::-1]) if times[index, 1] > times[index, 0]]
    return times[order], links[np.ix_(order, order)]


def _joined(
    channel: int | None,
    passages: Sequence[_Passage],
    alternative: int,
    quality: Quality,
    cause: str,
) -> EmbeddedStretches:
    firsts = np.cumsum([0, *(len(each.times) for each in passages)])
    links, embedded = [np.empty((0, 3))], []
    for first, each in zip(firsts, passages, strict=False):
        one, other = np.triu(each.links, 1).nonzero()
        links.append(np.column_stack([first + one, first + other, each.links[one, other]]))
        embedded += [first + index for index in each.embedded]
    example = next((each.example for each in passages if each.example), ())
    vectors = np.array([vector for each in passages for vector in each.vectors], np.float16)
    return EmbeddedStretches(
        channel,
        np.concatenate([np.empty((0, 2)), *(each.start + each.times for each in passages)]),
        np.concatenate(links),
        np.array(embedded, int),
        vectors,
        np.array([seconds for each in passages for seconds in each.seconds]),
        [len(each) for each in example],
        [float(np.linalg.norm(each)) for each in example],
        alternative,
        dict(quality),
        cause,
    )
