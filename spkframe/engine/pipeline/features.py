"""A shard's frames: taken from the cache, or computed from the last step whose output it holds.

The output of a whole frontend is saved. So is the background speech that reaches a step which
learns, because it is read in several passes. But embeddings of that speech are saved only once,
and not again after each centring or projection.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from spkframe._utils.errors import AccessError, AudioError, SpkframeError
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe.data.corpus import Excerpt
from spkframe.data.frames import Channels, Frames, Quality
from spkframe.engine.execution.decoding import Decoder
from spkframe.engine.execution.keys import settings_of
from spkframe.engine.execution.shards import Failure, Shard, was_read
from spkframe.engine.execution.store import Store
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.other_voices import OtherVoices
from spkframe.engine.pipeline.takes import SilenceError, Take, read_takes
from spkframe.plugin.steps import Use

COLUMNS = ("values", "times", "energy", "phones", "takes")
COMPACT_BYTES_PER_SECOND = 4000
"""Of audio. Smaller features, such as a network's embeddings, are worth keeping after the run."""


@dataclass(frozen=True, eq=False)
class Batch:
    """The frames of several excerpts, such as a shard's."""

    frames: list[Frames | None] = field(default_factory=list)
    """For each excerpt; None if it failed."""
    failures: list[Failure] = field(default_factory=list)

    @property
    def quality(self) -> list[Quality]:
        return [{} if frames is None else frames.quality for frames in self.frames]

    def of(self, held: Sequence[Excerpt], wanted: Sequence[Excerpt]) -> "Batch":
        """The part for the `wanted` excerpts, among those that it holds."""
        places = {id(excerpt): place for place, excerpt in enumerate(wanted)}
        held_ids = [id(excerpt) for excerpt in held]
        kept = {index: places[key] for index, key in enumerate(held_ids) if key in places}
        failures = [
            (kept[index], span, cause) for index, span, cause in self.failures if index in kept
        ]
        return Batch([self.frames[index] for index in kept], failures)

    def pack(self, settings: object = None) -> Document:
        present = [frames for frames in self.frames if frames is not None]
        lengths = [0 if frames is None else len(frames) for frames in self.frames]
        meta = {"lengths": lengths, "failures": self.failures, "settings": settings}
        meta["quality"] = self.quality
        if not present:
            return Document(meta, {})
        joined = Frames.join(present)
        arrays = {name: getattr(joined, name) for name in COLUMNS}
        if joined.has_windows:
            arrays["is_window"] = joined.is_window
        return Document(
            meta | {"kind": joined.channels.kind}, arrays | {"edges": joined.channels.edges}
        )

    @classmethod
    def unpack(cls, document: Document) -> "Batch":
        meta, arrays = document.meta, document.arrays
        failures = [(index, span, cause) for index, span, cause in meta["failures"]]
        if not arrays:
            return cls([None] * len(meta["lengths"]), failures)
        channels = Channels(meta["kind"], arrays["edges"])
        values, times, energy, phones, takes = (arrays[name] for name in COLUMNS)
        is_window = arrays.get("is_window", np.zeros(len(values), bool))
        sizes, ends = meta["lengths"], np.cumsum(meta["lengths"]).tolist()

        def part(rows: slice, quality: Quality) -> Frames:
            rest = times[rows], energy[rows], phones[rows], takes[rows]
            return Frames(values[rows], channels, *rest, quality, is_window[rows])

        frames = [
            part(slice(end - size, end), quality) if size else None
            for end, size, quality in zip(ends, sizes, meta["quality"], strict=True)
        ]
        return cls(frames, failures)


class SharedWork:
    """Lets several frontends decode, filter and analyse one shard's audio once between them."""

    def __init__(self, branches: Container[str]) -> None:
        self.branches = branches
        """The keys of the chains that some of the frontends continue in different ways."""
        self.batches: dict[str, Batch] = {}
        """By those keys."""
        self._read: dict[tuple[int, int], tuple[list[Take], list[tuple[int, AudioError]]]] = {}

    def read(
        self,
        decoder: Decoder,
        excerpt: Excerpt,
        rate: int,
        failed: Callable[[int, AudioError], None],
    ) -> Iterator[Take]:
        """As `read_takes`."""
        if (id(excerpt), rate) not in self._read:
            errors: list[tuple[int, AudioError]] = []
            takes = read_takes(decoder, excerpt.spans, rate, lambda *error: errors.append(error))
            self._read[id(excerpt), rate] = [replace(take, filtered={}) for take in takes], errors
        held, errors = self._read[id(excerpt), rate]
        for error in errors:
            failed(*error)
        yield from held


@dataclass(frozen=True, eq=False)
class Extractor:
    """Call it with a shard to get the frames that the chain makes of it."""

    chain: Chain
    store: Store
    use: Use
    other_voices: OtherVoices | None = None
    """Only if a step of the chain mixes them in."""
    shared: SharedWork | None = None
    decoder: Decoder | None = None
    """One that may have read the audio already."""

    def __post_init__(self) -> None:
        _ = self.chain.keys  # Computed now, since a worker cannot read a script's source.

    @property
    def strict(self) -> bool:
        """Whether one unreadable recording fails its whole excerpt, as it must for a test."""
        return self.use in ("test", "tuning_test")

    def key(self, shard: Shard, steps: int | None = None) -> str:
        key = digest(self.chain.keys[-1 if steps is None else steps], shard.key, self.strict)
        if self.other_voices is None:
            return key
        return digest(key, self.other_voices.key, [excerpt.speaker for excerpt in shard.excerpts])

    def is_cached(self, shard: Shard, steps: int | None = None) -> bool:
        return self.store.has(self.key(shard, steps))

    def __call__(self, shard: Shard) -> Batch:
        if shard.whole is not None and not any(step.state for step in self.chain.steps):
            return self(shard.whole).of(shard.whole.excerpts, shard.excerpts)
        key = self.key(shard)
        if (document := self.store.load(key)) is not None:
            return Batch.unpack(document)
        batch = self._compute(shard)
        if self.store.keeps and not self._repeats_saved_embeddings():
            document = batch.pack([settings_of(step) for step in self.chain.steps])
            is_large = document.array_bytes > COMPACT_BYTES_PER_SECOND * shard.seconds
            self.store.save(key, document, intermediate=is_large)
        return batch

    def _repeats_saved_embeddings(self) -> bool:
        """Whether a step has learned from this speech's embeddings, which were saved for it."""
        steps = self.chain.steps
        embedded = (i + 1 for i, step in enumerate(steps) if "embedding" in step.output_kinds())
        later = steps[next(embedded, len(steps)) :]
        return self.use == "background" and any(step.learns_from() for step in later)

    def _compute(self, shard: Shard) -> Batch:
        for done in reversed(range(self.chain.analyzed, len(self.chain.steps))):
            if (earlier := self._after(shard, done)) is not None:
                return self._continue(earlier, done)
        failures: list[Failure] = []
        decoder = self.decoder or Decoder(self.store)
        frames = [self._from_audio(decoder, shard, i, failures) for i in range(len(shard.excerpts))]
        return Batch(frames, failures)

    def _after(self, shard: Shard, done: int) -> Batch | None:
        """The frames after `done` steps, if they are saved or will be needed again."""
        chain, shared = self.chain, self.shared
        learns = self.use == "background" and bool(chain.steps[done].learns_from())
        is_saved = (learns and self.store.keeps) or self.is_cached(shard, done)
        before = replace(self, chain=chain.first(done))
        key = chain.keys[done]
        if shared is None or key not in shared.branches:
            return before(shard) if is_saved else None
        if key not in shared.batches:
            shared.batches[key] = before(shard) if is_saved else before._compute(shard)
        return shared.batches[key]

    def _continue(self, earlier: Batch, done: int) -> Batch:
        batch = Batch([None] * len(earlier.frames), list(earlier.failures))
        for index, frames in enumerate(earlier.frames):
            try:
                if frames is not None:
                    batch.frames[index] = self.chain.from_frames(frames, done)
            except AudioError as error:
                batch.failures.append((index, None, error.cause))
        return batch

    def _from_audio(
        self, decoder: Decoder, shard: Shard, index: int, failures: list[Failure]
    ) -> Frames | None:
        excerpt, errors = shard.excerpts[index], []

        def failed(span: int, error: AudioError) -> None:
            if isinstance(error, AccessError) and was_read(excerpt.spans[span].recording):
                # The cache must not blame the audio for a mount that dropped.
                raise SpkframeError(
                    f"{error} It was there when the run began. Run it again to resume."
                )
            errors.append(error)
            failures.append((index, span, error.cause))

        try:
            if self.shared is None:
                takes = read_takes(decoder, excerpt.spans, self.chain.rate, failed)
            else:
                takes = self.shared.read(decoder, excerpt, self.chain.rate, failed)
            if self.other_voices is not None:
                takes = self.other_voices.offered_to(takes, excerpt.speaker)
            frames = self.chain.from_spans(excerpt.spans, takes)
        except AudioError as error:
            if not errors:
                failures.append((index, None, error.cause))
            return None
        unreadable = any(not isinstance(error, SilenceError) for error in errors)
        return None if self.strict and unreadable else frames
