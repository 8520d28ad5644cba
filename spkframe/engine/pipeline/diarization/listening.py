"""One pass over a recording: all its speech coarsely, and finely where the speaker changes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from spkframe._utils.errors import AudioError
from spkframe.data.frames import Audio, Quality, pooled_quality
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.diarization.labelling import straddling
from spkframe.engine.pipeline.diarization.passages import (
    FINE_SECONDS,
    Minutes,
    Passage,
    Window,
    levels,
)
from spkframe.engine.pipeline.diarization.sides import Side
from spkframe.engine.pipeline.embeddings import SpanEmbedder, later_accepts
from spkframe.plugin.registry import usual_detector

HELD_PASSAGES = 8
"""So many keep their frames until it is known where their speakers change."""


@dataclass(frozen=True, eq=False)
class Heard:
    embedder: SpanEmbedder
    windows: Sequence[Window]
    quality: Quality
    cause: str
    """Why there are no windows, if so."""


class _Refused(Exception):
    """A part of the system refuses speech that the next one accepts, such as a telephone's."""


def listen(side: Side, parts: Sequence[SpanEmbedder], workers: Workers, *, finely: bool) -> Heard:
    """With the first of `parts` that accepts all the speech, so that its embeddings compare."""
    with suppress(_Refused):
        return _listen(side, parts, workers, finely)
    return listen(side, parts[1:], workers, finely=finely)


def _listen(side: Side, parts: Sequence[SpanEmbedder], workers: Workers, finely: bool) -> Heard:
    windows: list[Window] = []
    held: list[tuple[Passage, Window]] = []
    qualities, cause = [], ""

    def release() -> None:
        found = [window for _, window in held]
        chosen = straddling(found) if finely else []
        finer = workers.map(lambda index: _finer(*held[index]), chosen, "Finding changes")
        for index, window in zip(chosen, finer, strict=True):
            found[index] = window
        windows.extend(found)
        held.clear()

    minutes = Minutes(side.recording, parts[0].rate)
    for heard in workers.map(partial(_hear, parts), minutes, "Listening"):
        if isinstance(heard, str):
            cause = heard
            continue
        passage, coarse = heard
        qualities.append(passage.analysed.quality)
        held += [(passage, each) for each in coarse if not side.is_echo(each.start, each.end)]
        if len(qualities) % HELD_PASSAGES == 0:
            release()
    release()
    return Heard(parts[0], windows, pooled_quality(qualities), cause)


def _hear(
    parts: Sequence[SpanEmbedder], minute: tuple[float, Audio]
) -> tuple[Passage, list[Window]] | str:
    """Or else the cause, for a passage without speech."""
    offset, audio = minute
    try:
        passage = Passage(offset, parts[0].analyse(audio, usual_detector), levels(audio))
    except AudioError as error:
        if later_accepts(parts[1:], audio):
            raise _Refused from None
        return str(error)
    return passage, passage.windows()


def _finer(passage: Passage, window: Window) -> Window:
    return replace(window, pieces=passage.cut(window.start, window.end, *FINE_SECONDS))
