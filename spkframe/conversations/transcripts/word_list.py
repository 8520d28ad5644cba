"""OpenAI's `verbose_json`, whose timed `words` are one list, beside the segments or without any.

Those words have no punctuation or spaces, so they are aligned with the text.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from spkframe.conversations.transcripts.boundaries import UNSPACED, cut_before, starts_sentence
from spkframe.conversations.transcripts.lines import Line, Word

LONGEST_LINE = 200
"""In characters, for a text with no punctuation to divide it."""
UNIT = re.compile(rf"(?=\w){UNSPACED.pattern}|(?:(?!{UNSPACED.pattern})\w)+")
"""What is aligned: a run of letters, or one letter of a script without spaces."""
OPENING_MARKS = "\"'([$\u00a1\u00a3\u00ab\u00bf\u2018\u201c\u201e\u20ac\u300c\u300e\uff08"

Listed = tuple[str, tuple[float, float]]
"""A word, with its start and end."""


def with_words(lines: Sequence[Line], listed: Sequence[Listed]) -> list[Line]:
    """A word belongs to the segment that has its text. Times alone would miss at the edges."""
    words = _aligned("\n".join(line.text for line in lines), listed)
    offsets = list(words)
    timed_lines = []
    origin = 0
    for line in lines:
        stop = origin + len(line.text)
        inside = offsets[bisect_left(offsets, origin) : bisect_left(offsets, stop)]
        timed = tuple(Word(words[offset], offset - origin) for offset in inside)
        timed_lines.append(replace(line, words=timed))
        origin = stop + 1
    return timed_lines


def sentences(text: object, listed: Sequence[Listed]) -> list[Line]:
    """Lines for a document that has no segments."""
    if not isinstance(text, str) or not text.strip():
        text = " ".join(spelling for spelling, _ in listed)
    lines = []
    origin = 0
    words: list[Word] = []
    for offset, times in _aligned(text, listed).items():
        cut = cut_before(text, offset) if words else 0
        if cut and (starts_sentence(text, cut) or cut - origin > LONGEST_LINE):
            lines.append(_line(text[origin:cut], words))
            origin = cut
            words = []
        words.append(Word(times, offset - origin))
    return [*lines, _line(text[origin:], words)] if words else []


def _line(text: str, words: Sequence[Word]) -> Line:
    times = [time for word in words for time in word.times or ()]
    return Line(min(times), max(times), text, words=tuple(words))


def _aligned(text: str, listed: Sequence[Listed]) -> dict[int, tuple[float, float]]:
    """Each word's times, by where it begins in the text. Either may have been edited."""
    in_text = list(UNIT.finditer(text))
    in_list = [
        (unit, index)
        for index, (spelling, _) in enumerate(listed)
        for unit in UNIT.findall(spelling.casefold())
    ]
    matcher = SequenceMatcher(
        None, [unit[0].casefold() for unit in in_text], [unit for unit, _ in in_list]
    )
    offsets: dict[int, int] = {}
    for _, text_first, text_stop, list_first, list_stop in matcher.get_opcodes():
        # Corrected words are paired in order, as equal ones are.
        pairs = zip(in_text[text_first:text_stop], in_list[list_first:list_stop], strict=False)
        for unit, (_, index) in pairs:
            offsets.setdefault(index, _with_opening_marks(text, unit.start()))
    return {offset: listed[index][1] for index, offset in offsets.items()}


def _with_opening_marks(text: str, offset: int) -> int:
    """Where a word begins, with any quotation mark, bracket or sign before it."""
    while offset and text[offset - 1] in OPENING_MARKS:
        offset -= 1
    return offset
