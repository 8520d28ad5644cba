"""Background speech for audio filters to mix in. It is read when needed, and no system keeps it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from spkframe._utils.errors import AccessError, AudioError, SpkframeError
from spkframe._utils.hashing import digest
from spkframe.data.arrays import Floats, Rng
from spkframe.data.corpus import Excerpt, Span
from spkframe.engine.execution.decoding import Decoder
from spkframe.engine.execution.shards import identity, seconds
from spkframe.engine.pipeline.takes import Take, read_takes
from spkframe.numerics import even_step

MOST_EXCERPTS = 2000
"""Their list travels to the workers, so a large background is sampled."""
MOST_DRAWS = 20


@dataclass(frozen=True, eq=False)
class OtherVoices:
    spans: Mapping[str, Sequence[Span]]
    """By speaker."""
    key: str
    """Covers the audio and its labels."""

    @classmethod
    def of(cls, excerpts: Sequence[Excerpt]) -> Self:
        sample = excerpts[:: even_step(len(excerpts), MOST_EXCERPTS)]
        spans = defaultdict(list)
        for excerpt in sample:
            for span in excerpt.spans:
                if seconds(replace(excerpt, spans=(span,))) > 0:
                    spans[excerpt.speaker].append(span)
        return cls(dict(spans), digest([(each.speaker, identity(each)) for each in sample]))

    def offered_to(self, takes: Iterable[Take], speaker: str) -> Iterator[Take]:
        """One speaker's takes, with `Audio.other_voice` set."""
        others = [spans for name, spans in self.spans.items() if name != speaker]
        if not others:
            raise SpkframeError(
                "There is no other voice to mix in. Add background speakers who are neither "
                "enrolled nor tested."
            )
        for take in takes:
            other_voice = partial(_draw, others, take.decoder)
            yield replace(take, audio=replace(take.audio, other_voice=other_voice))


def _draw(
    speakers: Sequence[Sequence[Span]], decoder: Decoder, wanted: float, rate: int, rng: Rng
) -> Floats:
    """[sample] `wanted` seconds of one of the speakers, or all there is of them."""
    for _ in range(MOST_DRAWS):
        spans = speakers[int(rng.integers(len(speakers)))]
        pieces = list(Span.pieces(spans, wanted)) or [tuple(spans)]
        piece = pieces[rng.integers(len(pieces))]
        if takes := list(read_takes(decoder, piece, rate, _stop_if_gone)):
            return np.concatenate([take.audio.samples for take in takes])
    raise SpkframeError(
        "The background speech to mix in is silent or unreadable. `spkframe corpus` checks it."
    )


def _stop_if_gone(span: int, error: AudioError) -> None:
    """Bad audio is drawn again. But the cache must not hold a draw that a dropped mount changed."""
    if isinstance(error, AccessError):
        raise SpkframeError(f"{error} It was there when the run began. Run it again to resume.")
