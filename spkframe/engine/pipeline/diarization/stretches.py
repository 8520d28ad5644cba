"""One pass over a side of a recording, which finds its stretches and embeds each of them once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import Floats, Ints
from spkframe.data.frames import Audio, Quality, pooled_quality
from spkframe.data.intervals import longest_part, merged, overlapped, without
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.diarization.embeddings import SpanEmbedder, joined_direction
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
    spans: Floats
    """[vector, 2] s: the part of the stretch that was embedded."""
    part_dimensions: Sequence[int]
    part_norms: Sequence[float]
    """Of each pipeline's part of a vector. The norms are one stretch's before it was scaled, and
    put a cluster's mean back on the scale that the scorer expects."""
    embedder_index: int
    """Which of the system's embedders gave the vectors."""
    quality: Quality
    cause: str
    """Why there are no stretches, if so."""

    def as_document(self) -> Document:
        arrays = {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}
        meta = {key: value for key, value in vars(self).items() if key not in arrays}
        return Document(meta, arrays)

    @classmethod
    def from_document(cls, document: Document) -> Self:
        fields: dict[str, Any] = {**document.meta, **document.arrays}
        return cls(**fields)


@dataclass(frozen=True, eq=False)
class _Passage:
    """The stretches of about a minute. Their times count from its own start."""

    start: float
    times: Floats
    links: Floats
    quality: Quality
    embedder: int = 0
    vectors: Mapping[int, Floats] = field(default_factory=dict)
    """By stretch, for those that were long enough."""
    seconds: Sequence[float] = ()
    """[vector] of speech that nobody else overlaps."""
    spans: Sequence[Floats] = ()
    """[vector, 2] s: what was embedded."""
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

    def __call__(self, workers: Workers, whole: Clip | None = None) -> EmbeddedStretches:
        """`whole` is a clip of all the side. If it can be the only passage, its work is shared."""
        if whole is not None and len(self._passages()) == 1 and self._rates == {SEGMENTER_RATE}:
            whole.takes(SEGMENTER_RATE)  # Unreadable audio is an error, as it is in `Passages`.
            results = [self._stretches(0.0, whole)]
        else:
            results = list(workers.map(self._stretches_of_audio, self._passages(), "Listening"))
        spoken = {index: p for index, p in enumerate(results) if isinstance(p, _Passage)}
        if not spoken:
            return _joined(
                self.side.channel, [], 0, {}, str(results[-1]) if results else "it is empty"
            )
        return self._with_one_embedder(spoken, workers)

    def _with_one_embedder(
        self, spoken: dict[int, _Passage], workers: Workers
    ) -> EmbeddedStretches:
        """Each passage took the first embedder that accepts it, but a recording can have only one.

        So the passages that differ from the majority are embedded again, as if they had the
        majority's quality. If any is still refused, all go to the last embedder that was needed.
        """
        seconds = np.zeros(len(self.embedders))
        for passage in spoken.values():
            seconds[passage.embedder] += sum(passage.seconds)
        majority = int(seconds.argmax())
        last_needed = max(passage.embedder for passage in spoken.values())
        stretches, is_whole = self._all_with(majority, spoken, workers)
        if is_whole or majority == last_needed:
            return stretches
        return self._all_with(last_needed, spoken, workers)[0]

    def _all_with(
        self, embedder: int, spoken: dict[int, _Passage], workers: Workers
    ) -> tuple[EmbeddedStretches, bool]:
        """From this embedder, and whether it accepted every passage."""
        quality = pooled_quality([p.quality for p in spoken.values() if p.embedder == embedder])
        others = {index: p for index, p in spoken.items() if p.embedder != embedder}
        by_start = {p.start: replace(p, quality=quality) for p in others.values()}
        task = partial(self._embedded_again, by_start, embedder)
        again = list(workers.map(task, self._passages(list(others)), "Listening again"))
        passages = spoken | dict(zip(others, again, strict=True))
        stretches = _joined(self.side.channel, list(passages.values()), embedder, quality, "")
        return stretches, all(passage.embedder == embedder for passage in again)

    @property
    def _rates(self) -> set[int]:
        chains = (chain for embedder in self.embedders for chain in embedder.chains)
        return {SEGMENTER_RATE, *(chain.rate for chain in chains)}

    def _passages(self, only: Sequence[int] | None = None) -> Passages:
        return Passages(self.side, max(self._rates), only)

    def _stretches_of_audio(self, passage: tuple[float, Audio]) -> _Passage | str:
        start, audio = passage
        try:
            clip = Clip.of_samples(audio)
        except AudioError as error:
            return error.cause
        return self._stretches(start, clip)

    def _stretches(self, start: float, clip: Clip) -> _Passage | str:
        """Those of the passage that starts at this second, or else why it has none."""
        try:
            detected = clip.takes(SEGMENTER_RATE)[0].with_speech(self.detector)
        except AudioError as error:
            return error.cause
        if self.true_turns is not None:
            turns = np.clip(self.true_turns - start, 0, detected.seconds)
            detected = replace(detected, speech=turns[turns[:, 1] > turns[:, 0]])
        times, links = _checked(self.segmenter, self.segmenter.segment(detected), detected.seconds)
        if not len(times):
            return "it sounds like no voice"
        if self.side.mixed:
            links[self.side.mixed.differ_in_place(times + start)] = -1
        starts, ends = times.T
        overlap = np.minimum.outer(ends, ends) > np.maximum.outer(starts, starts)
        links[overlap] = -1
        quality = {name: float(value) for name, value in detected.quality.items()}
        for embedder in range(len(self.embedders)):
            try:
                return self._embedded(_Passage(start, times, links, quality), clip, embedder)
            except AudioError as error:
                cause = error.cause
        return cause

    def _embedded(self, passage: _Passage, clip: Clip, embedder: int) -> _Passage:
        shared = overlapped(passage.times)
        clean = np.array([longest_part(without(times[None], shared)) for times in passage.times])
        seconds = clean[:, 1] - clean[:, 0]
        spans = np.where(seconds[:, None] >= LEAST_CLEAN_SECONDS, clean, passage.times)
        embedded = self.embedders[embedder].embed(
            clip, merged(passage.times), passage.quality, spans
        )
        usable = {
            stretch: vectors
            for stretch, vectors in enumerate(embedded)
            if vectors and all(vector.any() for vector in vectors)
        }
        return replace(
            passage,
            embedder=embedder,
            vectors={
                stretch: joined_direction(vectors).astype(np.float16)
                for stretch, vectors in usable.items()
            },
            seconds=seconds[list(usable)].tolist(),
            spans=list(spans[list(usable)]),
            example=usable[max(usable, key=seconds.item)] if usable else (),
        )

    def _embedded_again(
        self, by_start: dict[float, _Passage], embedder: int, passage: tuple[float, Audio]
    ) -> _Passage:
        start, audio = passage
        try:
            return self._embedded(by_start[start], Clip.of_samples(audio), embedder)
        except AudioError:
            return replace(by_start[start], vectors={}, seconds=(), spans=(), example=())


def _checked(segmenter: Segmenter, stretches: Stretches, seconds: float) -> tuple[Floats, Floats]:
    """The times within the audio and in order, and their links."""
    times = np.asarray(stretches.times, float)
    times = times if times.size else np.empty((0, 2))
    square = (len(times), len(times))
    links = np.zeros(square) if stretches.links is None else np.array(stretches.links, float)
    if times.shape[1:] != (2,) or links.shape != square or np.isnan(times).any():
        raise SpkframeError(
            f"segment() of '{segmenter.name}' must give times [stretch, 2] and links [stretch, "
            f"stretch], but gave the shapes {list(times.shape)} and {list(links.shape)}."
        )
    times = np.clip(times, 0, seconds)
    order = [index for index in np.lexsort(times.T[::-1]) if times[index, 1] > times[index, 0]]
    return times[order], links[np.ix_(order, order)]


def _joined(
    channel: int | None, passages: Sequence[_Passage], embedder: int, quality: Quality, cause: str
) -> EmbeddedStretches:
    times: list[Floats] = [np.empty((0, 2))]
    links: list[Floats] = [np.empty((0, 3))]
    embedded, vectors, seconds, spans = [], [], [], []
    first = 0  # The number of the passage's first stretch.
    for passage in passages:
        times.append(passage.start + passage.times)
        one, other = np.triu(passage.links, 1).nonzero()
        links.append(np.column_stack([first + one, first + other, passage.links[one, other]]))
        embedded += [first + stretch for stretch in passage.vectors]
        vectors += list(passage.vectors.values())
        seconds += list(passage.seconds)
        spans += [passage.start + span for span in passage.spans]
        first += len(passage.times)
    example = next((passage.example for passage in passages if passage.example), ())
    return EmbeddedStretches(
        channel=channel,
        times=np.concatenate(times),
        links=np.concatenate(links),
        embedded=np.array(embedded, int),
        vectors=np.array(vectors, np.float16),
        seconds=np.array(seconds),
        spans=np.reshape(spans, (-1, 2)),
        part_dimensions=[len(vector) for vector in example],
        part_norms=[float(np.linalg.norm(vector)) for vector in example],
        embedder_index=embedder,
        quality=dict(quality),
        cause=cause,
    )
