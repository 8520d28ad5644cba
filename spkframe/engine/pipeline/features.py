"""A shard's frames: taken from the cache, or computed from the longest prefix that it holds."""

import time
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spkframe._utils.errors import AccessError, AudioError, SpkframeError
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe.data.corpus import Excerpt
from spkframe.data.frames import Channels, Frames, Quality
from spkframe.engine.execution.cache import CHEAP_BYTES
from spkframe.engine.execution.decoding import Decoder
from spkframe.engine.execution.keys import settings_of
from spkframe.engine.execution.shards import Failure, Shard, was_read
from spkframe.engine.execution.store import Shelf, Store
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.takes import SilenceError, Take, read_takes
from spkframe.plugin.steps import Use

COLUMNS = ("values", "times", "energy", "phones", "takes")
SHELVES: tuple[Shelf, ...] = ("scratch", "cheap", "features")
COSTLY_BYTES_PER_SECOND = 1_000_000
"""Features that come slower than this, as a network's do, are worth their room for good."""
BACKGROUND_SHARE = 0.25
"""Of the room for cheap features. Background speech has copies and stages, and once steps have
learned from it, later runs seldom need it."""


@dataclass(frozen=True, eq=False)
class Batch:
    frames: list[Frames | None]
    """For each excerpt; None if it failed."""
    failures: list[Failure]

    @property
    def quality(self) -> list[Quality]:
        return [{} if frames is None else frames.quality for frames in self.frames]

    def of(self, held: Sequence[Excerpt], wanted: Sequence[Excerpt]) -> "Batch":
        """The part for the `wanted` excerpts, among those that it holds."""
        places = {id(each): place for place, each in enumerate(wanted)}
        kept = {index: places[id(each)] for index, each in enumerate(held) if id(each) in places}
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
        sizes, ends = meta["lengths"], np.cumsum(meta["lengths"]).tolist()
        qualities = meta.get("quality") or [{}] * len(sizes)

        def part(rows: slice, quality: Quality) -> Frames:
            rest = times[rows], energy[rows], phones[rows], takes[rows]
            return Frames(values[rows], channels, *rest, quality)

        frames = [
            part(slice(end - size, end), quality) if size else None
            for end, size, quality in zip(ends, sizes, qualities, strict=True)
        ]
        return cls(frames, failures)


class Shared:
    """Lets several frontends decode, filter and analyse one shard's audio once between them."""

    def __init__(self, branches: Container[str]) -> None:
        self.branches = branches
        """The keys of the chains after which some of the frontends part ways."""
        self.batches: dict[str, tuple[Batch, float]] = {}
        """By those keys, with the seconds that each took."""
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
            takes = read_takes(decoder, excerpt, rate, lambda *error: errors.append(error))
            self._read[id(excerpt), rate] = [replace(each, filtered={}) for each in takes], errors
        held, errors = self._read[id(excerpt), rate]
        for error in errors:
            failed(*error)
        yield from held


@dataclass(frozen=True, eq=False)
class Extractor:
    chain: Chain
    store: Store
    use: Use
    seconds: float = 0.0
    """Of all the speech whose shards it gets."""
    shared: Shared | None = None

    @property
    def strict(self) -> bool:
        """Whether one unreadable recording fails its whole excerpt, as it must for a test."""
        return self.use in ("test", "tuning_test")

    def key(self, shard: Shard, steps: int | None = None) -> str:
        return digest(self.chain.keys[-1 if steps is None else steps], shard.key, self.strict)

    def is_cached(self, shard: Shard, steps: int | None = None) -> bool:
        key = self.key(shard, steps)
        return any(self.store.has(shelf, key) for shelf in SHELVES)

    def __call__(self, shard: Shard) -> Batch:
        if shard.whole is not None and not any(step.state for step in self.chain.steps):
            return self(shard.whole).of(shard.whole.excerpts, shard.excerpts)
        key = self.key(shard)
        for shelf in SHELVES:
            if (document := self.store.load(shelf, key)) is not None:
                return Batch.unpack(document)
        batch, seconds = self._compute(shard)
        if self.store.keeps:
            document = batch.pack([settings_of(step) for step in self.chain.steps])
            size = sum(array.nbytes for array in document.arrays.values())
            self.store.save(self._shelf(shard, size, seconds), key, document)
        return batch

    def _shelf(self, shard: Shard, size: int, cost: float) -> Shelf:
        """For `size` bytes that took `cost` seconds."""
        if size < cost * COSTLY_BYTES_PER_SECOND:
            return "features"
        room = CHEAP_BYTES * (BACKGROUND_SHARE if self.use == "background" else 1)
        return "cheap" if size * self.seconds <= room * shard.seconds else "scratch"

    def _compute(self, shard: Shard) -> tuple[Batch, float]:
        """With the seconds that it took, beyond what an earlier entry holds."""
        chain = self.chain
        for done in reversed(range(chain.analyzed, len(chain.steps))):
            earlier, unsaved = self._earlier(shard, done)
            if earlier is not None:
                start = time.thread_time()
                batch = self._continue(shard, earlier, done)
                return batch, unsaved + time.thread_time() - start
        failures: list[Failure] = []
        decoder, start = Decoder(self.store), time.thread_time()
        frames = [self._from_audio(decoder, shard, i, failures) for i in range(len(shard.excerpts))]
        return Batch(frames, failures), time.thread_time() - start

    def _earlier(self, shard: Shard, done: int) -> tuple[Batch | None, float]:
        """The frames after `done` steps, if they are at hand or will be wanted again.

        With the seconds that they took, unless an entry holds them.
        """
        chain, shared = self.chain, self.shared
        # What a step learns from is kept, as it is read in several passes.
        learns = self.use == "background" and bool(chain.steps[done].learns_from())
        is_saved = (learns and self.store.keeps) or self.is_cached(shard, done)
        is_branch = shared is not None and chain.keys[done] in shared.branches
        if not (is_saved or is_branch):
            return None, 0.0
        before = replace(self, chain=chain.first(done))
        if shared is None or not is_branch:
            return before(shard), 0.0
        if (key := chain.keys[done]) not in shared.batches:
            shared.batches[key] = (before(shard), 0.0) if is_saved else before._compute(shard)
        return shared.batches[key]

    def _continue(self, shard: Shard, earlier: Batch, done: int) -> Batch:
        batch = Batch([None] * len(earlier.frames), list(earlier.failures))
        for index, frames in enumerate(earlier.frames):
            try:
                if frames is not None:
                    batch.frames[index] = self.chain.from_frames(frames, done)
            except AudioError as error:
                batch.failures.append((index, None, str(error)))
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
            read = read_takes if self.shared is None else self.shared.read
            takes = read(decoder, excerpt, self.chain.rate, failed)
            frames = self.chain.from_excerpt(excerpt, takes)
        except AudioError as error:
            if not errors:
                failures.append((index, None, str(error)))
            return None
        unreadable = any(not isinstance(error, SilenceError) for error in errors)
        return None if self.strict and unreadable else frames
