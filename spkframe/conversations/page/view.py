"""What a page shows of a recording. Its script only draws this, and decides nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spkframe._utils.text import printable, visible
from spkframe.conversations.timeline import Timeline
from spkframe.conversations.transcripts.boundaries import UNSPACED, starts_sentence
from spkframe.conversations.transcripts.lines import Line, SpokenWord

LONG_ROW_SECONDS = 12
"""A row ends with the line that takes it past this, as some transcripts have no full stops."""


@dataclass
class Row:
    """A sentence, or one speaker's part of one. Without a transcript, it is a turn."""

    start: float
    end: float
    speaker: str | None
    words: list[SpokenWord]
    is_withheld: bool = False

    @property
    def text(self) -> str:
        return "".join(word.text for word in self.words).strip()


def view(timeline: Timeline, lines: Sequence[Line] | None) -> dict[str, Any]:
    """As JSON. `lines` are the transcript's with their speakers, if there is one."""
    rows = _turn_rows(timeline) if lines is None else sentence_rows(lines)
    return {
        "title": visible(Path(str(timeline.recording)).name),
        "seconds": timeline.seconds,
        "speakers": list(timeline.speakers.items()),
        "turns": [(turn.start, turn.end, turn.speaker) for turn in timeline],
        "withheld": timeline.withheld.tolist(),
        "rows": list(map(vars, rows)),
        "has_transcript": lines is not None,
        "note": visible(timeline.note),
    }


def _turn_rows(timeline: Timeline) -> list[Row]:
    rows = [Row(turn.start, turn.end, turn.speaker, []) for turn in timeline]
    if timeline.only_speaker is None:
        rows += [Row(start, end, None, [], True) for start, end in timeline.withheld.tolist()]
    return sorted(rows, key=lambda row: row.start)


def sentence_rows(lines: Sequence[Line]) -> list[Row]:
    """They hold every word that is not withheld, in the transcript's order."""
    rows: list[Row] = []
    for line in lines:
        if line.is_withheld:
            rows.append(Row(line.start, line.end, None, [], is_withheld=True))
        for number, word in enumerate(line.spoken):
            if not word.text.strip():
                continue
            last = rows[-1] if rows and rows[-1].words else None
            text = printable(re.sub(r"\s+", " ", word.text))
            if number == 0 and not line.continues_word and not UNSPACED.match(text):
                text = f" {text.lstrip()}"
            if last is None or _ends_before(last, line, is_in_line=number > 0):
                last = Row(word.start, word.end, line.speaker, [])
                rows.append(last)
            last.words.append(word._replace(text=text))
            last.start, last.end = min(last.start, word.start), max(last.end, word.end)
    return rows


def _ends_before(row: Row, line: Line, *, is_in_line: bool) -> bool:
    """Whether the next word, which is of this line, begins another row."""
    ending = "".join(word.text for word in row.words[-2:]).rstrip()
    if row.speaker != line.speaker or starts_sentence(ending, len(ending)):
        return True
    if is_in_line or line.continues_word:
        return False
    # A line without word times is the least that can be given to someone, so it has its own row.
    return line.follows_gap or not line.words or line.start - row.start > LONG_ROW_SECONDS
