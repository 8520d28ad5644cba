"""Giving some of a transcript's words to someone.

Only turns are stored, and words follow from them. So this finds the turns that move just those.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spkframe.conversations.editing.edits import Outdated
from spkframe.conversations.editing.overlay import overlaid
from spkframe.conversations.timeline import Timeline
from spkframe.conversations.transcripts.lines import WITHHELD, Line, SpokenWord
from spkframe.conversations.transcripts.naming import named_lines
from spkframe.conversations.transcripts.speech import INSTANT_SECONDS
from spkframe.data.intervals import Interval, shared
from spkframe.data.recording import Turn
from spkframe.data.turns import times_of, to_the_ms

SCRAP_SECONDS = 1.0
"""A turn often begins and ends up to this far outside its words' times."""
MOST_ROUNDS = 4
"""Settling one word can move its neighbour. Words that share their times are never parted."""


def spoken_words(lines: Sequence[Line], timeline: Timeline) -> list[tuple[SpokenWord, str | None]]:
    """Each word with its speaker, in the transcript's order. Withheld ones are among them."""
    named = named_lines(lines, timeline)
    return [(word, line.speaker) for line in named for word in line.spoken if word.text.strip()]


def with_words_given(
    lines: Sequence[Line], timeline: Timeline, numbers: tuple[int, int], times: Interval, name: str
) -> tuple[list[Turn], int]:
    """The new turns, and how many words still have another speaker than they should.

    `numbers` are those of the first and the last word, among those that are not withheld. Unless
    those words span these `times`, they were chosen in another transcript.
    """
    words = spoken_words(lines, timeline)
    shown = [number for number, (_, speaker) in enumerate(words) if speaker != WITHHELD]
    chosen = shown[numbers[0] : numbers[1] + 1]
    start = min((words[number][0].start for number in chosen), default=-1.0)
    end = max((words[number][0].end for number in chosen), default=-1.0)
    if to_the_ms(start, end) != to_the_ms(*times):
        raise Outdated("The words were changed meanwhile. Choose them again.")
    wanted = [speaker for _, speaker in words]
    for number in chosen:
        wanted[number] = name
    if wanted == [speaker for _, speaker in words]:
        return list(timeline.turns), 0

    others = [
        word for number, (word, _) in enumerate(words) if not chosen[0] <= number <= chosen[-1]
    ]
    # The pauses among the words stay pauses.
    talk = shared(np.array([_with_edges(start, end, timeline, others)]), times_of(timeline))
    given = [Turn(since, until, name) for since, until in talk.tolist()]
    turns = overlaid(timeline.turns, given, timeline.withheld)
    for rounds_left in range(MOST_ROUNDS, -1, -1):
        now = spoken_words(lines, replace(timeline, turns=turns))
        wrong = [
            _turn_of(word, should)
            for (word, speaker), should in zip(now, wanted, strict=True)
            if should is not None and should not in (speaker, WITHHELD)
        ]
        if not wrong or not rounds_left:
            break
        # A turn with exactly a word's times settles that word. Short ones go last, to stay whole.
        for turn in sorted(wrong, key=lambda turn: turn.start - turn.end):
            turns = overlaid(turns, [turn], timeline.withheld, join=False)
    return turns, len(wrong)


def _with_edges(
    start: float, end: float, timeline: Timeline, others: Sequence[SpokenWord]
) -> Interval:
    """With the scrap of a turn that would be left before or after them, unless it has a word."""
    middles = np.array([(word.start + word.end) / 2 for word in others])
    since, until = round(start, 3), round(end, 3)
    for turn in timeline:
        is_before = start - SCRAP_SECONDS <= turn.start < start < turn.end
        if is_before and not np.any((turn.start <= middles) & (middles <= start)):
            since = min(since, turn.start)
        is_after = turn.start < end < turn.end <= end + SCRAP_SECONDS
        if is_after and not np.any((end <= middles) & (middles <= turn.end)):
            until = max(until, turn.end)
    return since, until


def _turn_of(word: SpokenWord, speaker: str) -> Turn:
    start = round(word.start, 3)
    return Turn(start, round(max(word.end, start + INSTANT_SECONDS), 3), speaker)
