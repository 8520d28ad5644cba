"""Word times that contradict their line. The line's times are believed.

whisper.cpp with `--vad` times its lines in the recording, but its tokens in the speech alone.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spkframe.conversations.transcripts.lines import Line, Word
from spkframe.conversations.transcripts.speech import Speech

SLACK_SECONDS = 0.3
"""How far the middle of a word may be outside its line."""


def within_their_lines(lines: Sequence[Line], speech: Speech) -> list[Line]:
    """Words on another clock are spread over their line's speech. Other strays lose their times."""
    timed_lines = [line for line in lines if _times(line)]
    # In such a file the first lines still hold their words, but the pauses in them are left out.
    are_all_shifted = sum(map(_is_shifted, timed_lines)) > len(timed_lines) / 2
    return [
        _spread(line, speech) if are_all_shifted or _is_shifted(line) else _without_strays(line)
        for line in lines
    ]


def _times(line: Line) -> list[tuple[float, float]]:
    return [word.times for word in line.words if word.times]


def _is_outside(times: tuple[float, float], line: Line) -> bool:
    return not line.start - SLACK_SECONDS <= sum(times) / 2 <= line.end + SLACK_SECONDS


def _is_shifted(line: Line) -> bool:
    """Whether several words are outside it at one end, and the words stop short of the other."""
    times = _times(line)
    if sum(_is_outside(word, line) for word in times) < 2:
        return False
    start_shift, end_shift = times[0][0] - line.start, times[-1][1] - line.end
    is_early = max(start_shift, end_shift) < -SLACK_SECONDS
    is_late = min(start_shift, end_shift) > SLACK_SECONDS
    return is_early or is_late


def _without_strays(line: Line) -> Line:
    if not any(_is_outside(times, line) for times in _times(line)):
        return line
    words = [
        Word(None, word.offset) if word.times and _is_outside(word.times, line) else word
        for word in line.words
    ]
    return replace(line, words=tuple(words))


def _spread(line: Line, speech: Speech) -> Line:
    """The words keep their order and proportions, and skip the pauses."""
    times = np.array(_times(line))
    talk = speech.between(line.start, line.end)
    if not (len(times) and len(talk) and np.ptp(times)):
        return replace(line, words=tuple(Word(None, word.offset) for word in line.words))
    lengths = talk[:, 1] - talk[:, 0]
    # Where each stretch of talk would start and end if there were no pauses.
    unpaused = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()])
    scaled = (times - times.min()) / np.ptp(times) * lengths.sum()
    moved = iter(np.interp(scaled, unpaused.ravel(), talk.ravel()).round(3).tolist())
    words = [Word(tuple(next(moved)), word.offset) if word.times else word for word in line.words]
    return replace(line, words=tuple(words))
