"""Shards: the few minutes of audio that are computed, cached and sent to a worker together."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, groupby
from typing import TypeAlias

from spkframe._utils.errors import AudioError
from spkframe._utils.hashing import digest
from spkframe.data.corpus import Excerpt, Span
from spkframe.data.recording import Recording

MEAN_SECONDS = 150
MAX_SECONDS = 400
FEWEST_SHARDS = 8
SMALLEST_SCALE = 1 / 16
"""Little speech gets shorter shards, so that it keeps several cores busy."""

Failure: TypeAlias = tuple[int, int | None, str]
"""The excerpt's index in its shard, the span's if one is to blame, and the cause. It holds no
names, so it stays true in the cache when a corpus moves."""


@dataclass(frozen=True, eq=False)
class Shard:
    excerpts: tuple[Excerpt, ...]
    identities: tuple[str, ...]
    """A digest of each excerpt's audio."""
    whole: "Shard | None" = None
    """A larger shard that it was cut from, whose frames it shares while no step has learned."""

    @cached_property
    def key(self) -> str:
        return digest(self.identities)

    @cached_property
    def seconds(self) -> float:
        return sum(map(seconds, self.excerpts))

    def within(self, kept: Container[Excerpt]) -> "Shard":
        is_kept = [excerpt in kept for excerpt in self.excerpts]
        excerpts = tuple(compress(self.excerpts, is_kept))
        return Shard(excerpts, tuple(compress(self.identities, is_kept)), whole=self)

    def describe(self, failures: Sequence[Failure]) -> dict[str, str]:
        """A message for each excerpt that met a failure, by name."""
        messages: dict[str, list[str]] = {}
        for index, span_index, cause in failures:
            excerpt = self.excerpts[index]
            message = cause
            if span_index is not None or len({span.recording for span in excerpt.spans}) == 1:
                message = f"{excerpt.spans[span_index or 0].recording}: {cause}"
            messages.setdefault(excerpt.name, []).append(message.rstrip("."))
        return {name: "; ".join(dict.fromkeys(parts)) for name, parts in messages.items()}


def identity(excerpt: Excerpt) -> str:
    """A digest of its audio, whatever its name and wherever its files are."""

    def span_identity(span: Span) -> object:
        try:
            return span.recording.digest, span.start, span.end
        except AudioError as error:
            return str(error)

    return digest([span_identity(span) for span in excerpt.spans], take_groups(excerpt.spans))


def take_groups(spans: Sequence[Span]) -> list[list[int]]:
    """The indices of the spans that are joined: neighbours from one session."""

    def session(index: int) -> object:
        span = spans[index]
        return span.recording if span.session is None else span.session

    return [list(group) for _, group in groupby(range(len(spans)), session)]


def was_read(recording: Recording) -> bool:
    """Whether it could be opened earlier. A recording remembers its digest."""
    try:
        return bool(recording.digest)
    except AudioError:
        return False


def seconds(excerpt: Excerpt) -> float:
    """Its length, without the recordings that cannot be opened."""

    def span_seconds(span: Span) -> float:
        try:
            return span.stop - span.start
        except AudioError:
            return 0.0

    return sum(span_seconds(span) for span in excerpt.spans)


def shard(excerpts: Sequence[Excerpt], *, adapt: bool) -> Iterator[Shard]:
    """Each excerpt's name decides whether a shard ends there, so adding one moves no other cut.

    With `adapt`, little speech gets shorter shards. All cuts then move if the speech doubles.
    """
    lengths = [seconds(excerpt) for excerpt in excerpts]
    scale = 1.0
    if adapt:
        while scale > SMALLEST_SCALE and sum(lengths) < FEWEST_SHARDS * MEAN_SECONDS * scale:
            scale /= 2
    start, total = 0, 0.0
    for stop, (excerpt, length) in enumerate(zip(excerpts, lengths, strict=True), 1):
        total += length
        draw = int(digest(excerpt.name), 16) / 16**32  # Uniform between 0 and 1.
        is_full = draw < length / (MEAN_SECONDS * scale) or total >= MAX_SECONDS * scale
        if is_full or stop == len(excerpts):
            members = tuple(excerpts[start:stop])
            yield Shard(members, tuple(identity(member) for member in members))
            start, total = stop, 0.0
