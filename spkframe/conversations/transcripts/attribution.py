"""Giving each line, or each part of one, to the person who spoke at its time."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from spkframe.conversations.transcripts import whisper
from spkframe.conversations.transcripts.lines import Line
from spkframe.data.intervals import merged
from spkframe.data.recording import Turn

REACH_SECONDS = 3.0
"""Words in a pause go to the nearest turn, if it is this near."""
STRAY_SECONDS = 0.3
"""How far the times of words and of turns are expected to disagree."""
TIED_SHARE = 0.9
"""Of the most that anybody talks during a word. Whoever talks this much may have said it."""
UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f"
    "\U00020000-\U0003ffff]"
)
"""Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese."""
SENTENCE_END = re.compile("[.?!\u2026\u3002\uff01\uff1f\u061f\u0964]\\W*$")
CLOSING_MARKS = ".,:;?!%)]\u2026\u00bb\u201d"


class Speech:
    """Turns, arranged so that those near a moment are found quickly."""

    def __init__(self, turns: Iterable[Turn]) -> None:
        own = defaultdict(list)
        for turn in turns:
            own[turn.speaker].append((turn.start, turn.end))
        self._turns = sorted(
            (start, end, name)
            for name, times in own.items()
            for start, end in merged(np.array(times, float)).tolist()
        )
        self._latest_ends = list(accumulate((end for _, end, _ in self._turns), max))

    def _near(self, start: float, end: float, reach: float) -> list[tuple[float, float, str]]:
        first = bisect_left(self._latest_ends, start - reach)
        stop = bisect_right(self._turns, end + reach, key=lambda turn: turn[0])
        return [turn for turn in self._turns[first:stop] if turn[1] >= start - reach]

    def speakers_near(self, start: float, end: float, reach: float) -> set[str]:
        return {name for _, _, name in self._near(start, end, reach)}

    def candidates(self, start: float, end: float) -> list[str]:
        """Who may have said it. The first is the one whose turn fits it most tightly."""
        near = self._near(start, end, REACH_SECONDS)
        shared = [min(end, turn[1]) - max(start, turn[0]) for turn in near]  # A gap is negative.
        talk: dict[str, float] = defaultdict(float)
        lengths: dict[str, float] = defaultdict(float)
        for (first, last, name), seconds in zip(near, shared, strict=True):
            if seconds > 0:
                talk[name] += seconds
                lengths[name] += last - first
        if not talk:
            best = max(shared, default=0)
            return [turn[2] for turn, each in zip(near, shared, strict=True) if each == best]
        least = TIED_SHARE * max(talk.values())
        return sorted((name for name in talk if talk[name] >= least), key=lengths.__getitem__)


@dataclass
class _Stretch:
    """Words of a line that stay together."""

    first: int
    """Its index among the line's words."""
    offset: int
    """Where its text begins, with the spaces before it."""
    start: float
    end: float
    starts_sentence: bool
    speaker: str | None = None
    words: int = 1

    def extend(self, other: "_Stretch") -> None:
        self.start, self.end = min(self.start, other.start), max(self.end, other.end)
        self.words += other.words


def attributed(line: Line, speech: Speech) -> list[Line]:
    """The line with its speaker, or its parts with theirs."""
    words = _whole_words(line)
    _choose_speakers(words, speech)
    runs = _joined(words)
    _absorb_strays(runs, speech)
    runs = _joined(runs)
    if len(runs) < 2:
        whole = speech.candidates(line.start, line.end)
        speaker = runs[0].speaker if runs else None
        return [replace(line, speaker=speaker or next(iter(whole), None))]
    parts, start = [], line.start
    for run, after in zip(runs, [*runs[1:], None], strict=True):
        next_start = max(start, min(after.start, line.end)) if after else line.end
        end = max(start, min(run.end, next_start)) if after else line.end
        indices = slice(run.first, after.first if after else None)
        text = slice(run.offset, after.offset if after else None)
        parts.append(replace(whisper.part(line, indices, text, start, end), speaker=run.speaker))
        start = next_start
    return parts


def _whole_words(line: Line) -> list[_Stretch]:
    """Tokens and punctuation join their word, and a word without times joins its sentence."""
    cuts = {0: 0}
    for index, word in enumerate(line.words):
        if word.offset and (offset := _cut_before(line.text, word.offset)):
            cuts[index] = offset if index else 0
    words: list[_Stretch] = []
    waiting = None
    for first, stop in pairwise([*cuts, len(line.words)]):
        offset = cuts[first]
        starts_sentence = not first or bool(SENTENCE_END.search(line.text, offset - 4, offset))
        if times := [word.times for word in line.words[first:stop] if word.times]:
            starts, ends = zip(*times, strict=True)
            begins = waiting or (first, offset)
            words.append(
                _Stretch(*begins, min(starts), max(ends), starts_sentence or bool(waiting))
            )
            waiting = None
        elif starts_sentence and not (waiting and not words):
            waiting = (first, offset)
    return words


def _cut_before(text: str, offset: int) -> int:
    """Where the text may be cut for a token that begins at `offset`, or 0 if not there."""
    cut = offset
    while cut and text[cut - 1].isspace():
        cut -= 1
    if not cut or text[offset] in CLOSING_MARKS or unicodedata.category(text[cut - 1]) == "Ps":
        return 0
    if cut < offset:
        return cut
    begins_word = text[cut].isalnum() or unicodedata.category(text[cut]) in ("Ps", "Pi")
    is_quoted = unicodedata.category(text[cut - 1]) == "Pi"
    return cut if begins_word and not is_quoted and UNSPACED.search(text, cut - 1, cut + 1) else 0


def _choose_speakers(words: Sequence[_Stretch], speech: Speech) -> None:
    """With the fewest changes: of two who talk at once, the one who goes on for more words.

    Where they overlap at a change, it is put at the start of a sentence if there is one.
    """
    candidates = [speech.candidates(word.start, word.end) for word in words]
    first = 0
    while first < len(words):
        stop, possible = first, list[str]()
        while stop < len(words):
            still = [name for name in possible or candidates[stop] if name in candidates[stop]]
            if candidates[stop] and not still:
                break
            stop, possible = stop + 1, still or possible
        if len(possible) > 1:
            fitting = speech.candidates(words[first].start, words[stop - 1].end)
            possible = [name for name in fitting if name in possible] or possible
        if stop < len(words) and not words[stop].starts_sentence:
            for earlier in range(stop - 1, first, -1):
                if not set(candidates[earlier]) & set(candidates[stop]):
                    break
                if words[earlier].starts_sentence:
                    stop = earlier
                    break
        for word in words[first:stop]:
            word.speaker = next(iter(possible), None)
        first = stop


def _joined(stretches: Sequence[_Stretch]) -> list[_Stretch]:
    runs: list[_Stretch] = []
    for each in stretches:
        if runs and runs[-1].speaker == each.speaker:
            runs[-1].extend(each)
        else:
            runs.append(each)
    return runs


def _absorb_strays(runs: Sequence[_Stretch], speech: Speech) -> None:
    """One word just past the edge of a turn stays with the rest of its sentence."""

    def size(run: _Stretch) -> tuple[int, float]:
        return run.words, run.end - run.start

    for index, run in enumerate(runs):
        # Without spaces, one word may be timed as several characters.
        if run.words > 1 and run.end - run.start > STRAY_SECONDS:
            continue
        before = runs[index - 1 : index] if index and not run.starts_sentence else []
        after = [each for each in runs[index + 1 : index + 2] if not each.starts_sentence]
        near = speech.speakers_near(run.start, run.end, STRAY_SECONDS)
        for other in (*before, *after):
            if other.speaker in near and size(other) >= size(run):
                run.speaker = other.speaker
                break
