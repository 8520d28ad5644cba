"""A clip: one recording, or parts of it, held in memory outside any run."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from spkframe._utils.errors import AudioError
from spkframe.data.corpus import Excerpt, Span
from spkframe.data.frames import Frames
from spkframe.engine.execution.decoding import Decoder
from spkframe.engine.execution.store import Store
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.takes import SilenceError, Take, read_takes


class Clip:
    """Some spans of one recording. It is decoded once, and never reaches the cache."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self.excerpt = Excerpt("", "", tuple(spans))
        self.takes: Callable[[int], Sequence[Take]] = cache(partial(_read, self.excerpt))
        """At a sample rate. Raises `AudioError` if the recording is unusable."""

    def __str__(self) -> str:
        return str(self.excerpt.spans[0].recording)

    @property
    def seconds(self) -> float:
        return sum(span.stop - span.start for span in self.excerpt.spans)

    def frames(self, chain: Chain) -> Frames:
        """Raises `AudioError` with the cause."""

        def takes() -> Iterator[Take]:
            yield from self.takes(chain.rate)

        return chain.from_excerpt(self.excerpt, takes())

    def blamed(self, cause: object) -> AudioError:
        """An error that names the recording, once."""
        text = cause.cause if isinstance(cause, AudioError) else str(cause)
        return AudioError(f"{text.rstrip('.')}.", self)


def _read(excerpt: Excerpt, rate: int) -> list[Take]:
    errors: list[AudioError] = []
    takes = list(read_takes(Decoder(Store()), excerpt, rate, lambda _, e: errors.append(e)))
    if unreadable := [error for error in errors if not isinstance(error, SilenceError)]:
        raise unreadable[0]
    if not takes:
        raise AudioError("silent", excerpt.spans[0].recording)
    return takes
