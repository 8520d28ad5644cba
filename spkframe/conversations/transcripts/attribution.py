"""Giving each line, or each part of one, to the person who spoke at its time."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice, pairwise, zip_longest

from spkframe.conversations.transcripts import rolling, whisper
from spkframe.conversations.transcripts.boundaries import cut_before, starts_sentence
from spkframe.conversations.transcripts.lines import Line, SpokenWord
from spkframe.conversations.transcripts.speech import STRAY_SECONDS, Speech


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
    _keep_sentences_whole(line, words, speech)
    runs = _joined(words)
    _absorb_strays(runs, speech)
    speakers = [run.speaker for run in runs for _ in range(run.words)]
    for word, speaker in zip(words, speakers, strict=True):
        word.speaker = speech.settled_speaker(word.start, word.end) or speaker
    runs = _joined(words)

    spoken = iter(_spoken(line, words))
    if len(runs) < 2:
        speaker = runs[0].speaker if runs else speech.settled_speaker(line.start, line.end)
        speaker = speaker or next(iter(speech.candidates(line.start, line.end)), None)
        return [replace(line, speaker=speaker, spoken=tuple(spoken))]
    parts = []
    start = line.start
    for run, next_run in zip_longest(runs, runs[1:]):
        next_start = end = line.end
        if next_run is not None:
            next_start = max(start, min(next_run.start, line.end))
            end = max(start, min(run.end, next_start))
        part = _part(line, run, next_run, start, end)
        parts.append(replace(part, speaker=run.speaker, spoken=tuple(islice(spoken, run.words))))
        start = next_start
    return parts


def _spoken(line: Line, words: Sequence[_Stretch]) -> list[SpokenWord]:
    if not words:
        return [SpokenWord(line.text, line.start, line.end)]
    cuts = [0, *(word.offset for word in words[1:]), len(line.text)]
    return [
        SpokenWord(line.text[first:stop], word.start, word.end)
        for word, (first, stop) in zip(words, pairwise(cuts), strict=True)
    ]


def _part(line: Line, run: _Stretch, next_run: _Stretch | None, start: float, end: float) -> Line:
    """The line from `run` up to `next_run`, as a line of its own."""
    words = slice(run.first, next_run.first if next_run else None)
    text = slice(run.offset, next_run.offset if next_run else None)
    if line.cue:
        return rolling.part(line, words, start, end)
    return whisper.part(line, words, text, start, end)


def _whole_words(line: Line) -> list[_Stretch]:
    """Tokens and punctuation join their word, and a word without times joins its sentence."""
    cuts = {0: 0}
    for index, word in enumerate(line.words):
        if word.offset and (offset := cut_before(line.text, word.offset)):
            cuts[index] = offset if index else 0
    words: list[_Stretch] = []
    untimed_opening = None  # The index and offset of a word that opens a sentence with no times.
    for first, stop in pairwise([*cuts, len(line.words)]):
        offset = cuts[first]
        is_first = not first or starts_sentence(line.text, offset)
        if times := [word.times for word in line.words[first:stop] if word.times]:
            starts, ends = zip(*times, strict=True)
            index, offset = untimed_opening or (first, offset)
            is_first = is_first or untimed_opening is not None
            words.append(_Stretch(index, offset, min(starts), max(ends), starts_sentence=is_first))
            untimed_opening = None
        elif is_first and (words or untimed_opening is None):
            untimed_opening = (first, offset)
    return words


def _choose_speakers(words: Sequence[_Stretch], speech: Speech) -> None:
    """Names the words with the fewest changes: of two who talk at once, the one who goes on for
    more words. Where they overlap at a change, it is put at the start of a sentence if it can be.
    """
    candidates = [speech.candidates(word.start, word.end) for word in words]
    first = 0
    while first < len(words):
        stop, possible = _longest_run(candidates, first)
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
            word.speaker = possible[0] if possible else None
        first = stop


def _longest_run(candidates: Sequence[list[str]], first: int) -> tuple[int, list[str]]:
    """The index after the last word that one person could have said since `first`, and who."""
    possible: list[str] = []
    for index in range(first, len(candidates)):
        if names := candidates[index]:
            remaining = [name for name in possible or names if name in names]
            if not remaining:
                return index, possible
            possible = remaining
    return len(candidates), possible


def _keep_sentences_whole(line: Line, words: Sequence[_Stretch], speech: Speech) -> None:
    """A sentence's first word may be timed before the pause that it follows, however long that is,
    and its last word after the next. Each goes with its neighbour, unless it is a turn by itself.
    """
    if len(words) < 2:
        return
    is_boundary = [
        line.cue is None,  # Whisper begins a segment at a pause, but captions break anywhere.
        *(word.starts_sentence for word in words[1:]),
        starts_sentence(line.text, len(line.text.rstrip())),
    ]
    for index, (is_first, is_last) in enumerate(pairwise(is_boundary)):
        word = words[index]
        if is_first == is_last or speech.is_whole_turn(word.start, word.end):
            continue
        if is_first and index + 1 < len(words):
            word.speaker = words[index + 1].speaker
        elif is_last and index > 0:
            word.speaker = words[index - 1].speaker


def _joined(stretches: Sequence[_Stretch]) -> list[_Stretch]:
    runs: list[_Stretch] = []
    for stretch in stretches:
        if runs and runs[-1].speaker == stretch.speaker:
            runs[-1].extend(stretch)
        else:
            runs.append(copy(stretch))
    return runs


def _absorb_strays(runs: Sequence[_Stretch], speech: Speech) -> None:
    """One word just past the edge of a turn stays with the rest of its sentence."""

    def size(run: _Stretch) -> tuple[int, float]:
        return run.words, run.end - run.start

    for index, run in enumerate(runs):
        # Without spaces, one word may be timed as several characters.
        if run.words > 1 and run.end - run.start > STRAY_SECONDS:
            continue
        in_sentence = []
        if index > 0 and not run.starts_sentence:
            in_sentence.append(runs[index - 1])
        if index + 1 < len(runs) and not runs[index + 1].starts_sentence:
            in_sentence.append(runs[index + 1])
        near = speech.speakers_near(run.start, run.end, STRAY_SECONDS)
        for other in in_sentence:
            if other.speaker in near and size(other) >= size(run):
                run.speaker = other.speaker
                break
