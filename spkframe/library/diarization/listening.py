"""One pass over a recording: all its speech coarsely, and finely where the speaker changes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from spkframe._utils.errors import AudioError
from spkframe.data.frames import Audio, Quality, pooled_quality
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.windows import Windower
from spkframe.library.diarization.labelling import straddling
from spkframe.library.diarization.passages import FINE_SECONDS, Minutes, Passage, Window, levels
from spkframe.library.diarization.sides import Side

HELD_PASSAGES = 8
"""So many keep their frames until it is known where their speakers change."""
REFUSED_SECONDS = 2.0
"""Speech that a part of the system may refuse in one passage, before the next part takes over."""


@dataclass(frozen=True, eq=False)
class Heard:
    windower: Windower
    windows: Sequence[Window]
    quality: Quality
    cause: str
    """Why there are no windows, if so."""


class _Refused(Exception):
    """A part of the system refuses speech that the next one accepts, such as a telephone's."""


def listen(side: Side, parts: Sequence[Windower], workers: Workers, *, finely: bool) -> Heard:
    """With the first of `parts` that accepts all the speech, so that its embeddings compare."""
    with suppress(_Refused):
        return _listen(side, parts, workers, finely)
    return listen(side, parts[1:], workers, finely=finely)


def _listen(side: Side, parts: Sequence[Windower], workers: Workers, finely: bool) -> Heard:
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
    parts: Sequence[Windower], minute: tuple[float, Audio]
) -> tuple[Passage, list[Window]] | str:
    """Or else the cause, for a passage without speech."""
    offset, audio = minute
    try:
        passage = Passage(offset, parts[0].analyse(audio), levels(audio))
    except AudioError as error:
        enough = min(REFUSED_SECONDS, audio.seconds / 30)
        for part in parts[1:]:
            with suppress(AudioError):
                if part.analyse(audio).quality["seconds"] >= enough:
                    raise _Refused from None
        return str(error)
    return passage, passage.windows()


def _finer(passage: Passage, window: Window) -> Window:
    return replace(window, pieces=passage.cut(window.start, window.end, *FINE_SECONDS))
