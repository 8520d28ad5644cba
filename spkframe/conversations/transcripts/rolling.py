"""Rolling captions, such as YouTube's automatic ones, which keep a row up while the next is said.

Either each cue repeats the rows above its own, or each cue lasts into the next.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from spkframe.conversations.transcripts.cue_times import TIME, to_seconds
from spkframe.conversations.transcripts.lines import Cue, Line, Word
from spkframe.conversations.transcripts.subtitles import plain

FLASH_SECONDS = 0.05
"""Too short to say a row again. YouTube shows each finished row alone for 10 ms."""
WORD_TIME = re.compile(f"<({TIME})>")
BEFORE_WORD_TIME = re.compile(f"(?=<{TIME}>)")


def unrolled(lines: list[Line], suffix: str) -> list[Line]:
    """Each row once, at the time when it was said. Other subtitles are left as they are."""
    pairs = list(pairwise(lines))
    repeats = [_repeated_rows(before, line) for before, line in pairs]
    # In other subtitles, only a rare cue takes over the last one's row without a break.
    rolled = sum(
        count > 0 and line.start - before.end < FLASH_SECONDS
        for count, (before, line) in zip(repeats, pairs, strict=True)
    )
    if rolled > max(1, len(lines) / 4):
        return _without_repeats(lines, [0, *repeats], suffix)
    overlaps = sum(line.start < after.start < line.end for line, after in pairs)
    if overlaps > max(1, len(lines) * 3 / 4):
        return [*(_said_before(after.start, line) for line, after in pairs), lines[-1]]
    return lines


def _rows(text: str) -> list[str]:
    return [" ".join(row.split()) for row in text.split("\n") if row.strip()]


def _repeated_rows(before: Line, line: Line) -> int:
    """How many of its first rows ended the cue before. A cue that lasts has a row of its own."""
    shown, rows = _rows(before.text), _rows(line.text)
    most = len(rows) if line.end - line.start < FLASH_SECONDS else len(rows) - 1
    for count in range(min(most, len(shown)), 0, -1):
        if rows[:count] == shown[-count:]:
            return count
    return 0


def _without_repeats(lines: Sequence[Line], repeats: Sequence[int], suffix: str) -> list[Line]:
    kept = []
    for line, count in zip(lines, repeats, strict=True):
        assert line.cue
        rows = [row for row in line.cue.markup.split("\n") if plain(row, suffix).strip()]
        if markup := "\n".join(rows[count:]):
            cue = replace(line.cue, markup=markup, identifier="")
            words = _timed_words(line, markup) if suffix == ".vtt" else ()
            kept.append(replace(line, text=plain(markup, suffix), cue=cue, words=words))
    return kept


def _timed_words(line: Line, markup: str) -> tuple[Word, ...]:
    """A row runs on across a change of speaker, so the times inside it are needed."""
    times = [line.start, *map(to_seconds, WORD_TIME.findall(markup)), line.end]
    words = []
    reached = 0
    for piece, (start, end) in zip(BEFORE_WORD_TIME.split(markup), pairwise(times), strict=True):
        text = plain(piece, ".vtt")
        if text.strip():
            spaces = len(text) - len(text.lstrip())
            words.append(Word((start, max(start, end)), reached + spaces))
        else:
            words.append(Word(None, None))
        reached += len(text)
    return tuple(words)


def _said_before(time: float, line: Line) -> Line:
    """The cue keeps its times, and its text is timed as if it were one word."""
    if not line.start < time < line.end:
        return line
    return replace(line, words=(Word((line.start, time), 0),))


def part(line: Line, words: slice, start: float, end: float) -> Line:
    """Some words of a cue as a cue of their own."""
    assert line.cue
    markup = "".join(BEFORE_WORD_TIME.split(line.cue.markup)[words])
    if words.start:  # Its first word's time is now the cue's.
        markup = WORD_TIME.sub("", markup, count=1).replace("<c> ", "<c>", 1)
    cue = Cue(markup.strip(), settings=line.cue.settings)
    return Line(start, end, plain(cue.markup, ".vtt"), cue=cue)
