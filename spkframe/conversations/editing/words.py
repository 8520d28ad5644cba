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
from spkframe.data.turns import times_of

NEAR_SECONDS = 15
"""Words that are further from the chosen ones cannot change their speaker."""
SCRAP_SECONDS = 1.0
"""A turn often begins and ends up to this far outside its words' times."""
MOST_ROUNDS = 4
"""Settling one word can move its neighbour. Words that share their times are never parted."""


def with_words_given(
    lines: Sequence[Line], timeline: Timeline, first: Interval, last: Interval, name: str
) -> tuple[list[Turn], int]:
    """The new turns, and how many words still have another speaker than they should.

    `first` and `last` are the times of the first and the last word that go to `name`.
    """
    near = (min(*first, *last) - NEAR_SECONDS, max(*first, *last) + NEAR_SECONDS)
    words, speakers = _spoken(lines, timeline, near)
    run = _run(words, first, last)
    wanted = [
        name if number in run and speaker != WITHHELD else speaker
        for number, speaker in enumerate(speakers)
    ]
    start = min(words[number].start for number in run)
    end = max(words[number].end for number in run)
    others = words[: run.start] + words[run.stop :]
    # The pauses among the words stay pauses.
    talk = shared(np.array([_with_edges(start, end, timeline, others)]), times_of(timeline))
    if wanted == speakers and len(talk):
        return list(timeline.turns), 0
    given = [Turn(since, until, name) for since, until in talk.tolist()]
    given = given or [_turn_of(SpokenWord("", start, end), name)]
    turns = overlaid(timeline.turns, given, timeline.withheld)
    for rounds_left in range(MOST_ROUNDS, -1, -1):
        words, speakers = _spoken(lines, replace(timeline, turns=turns), near)
        wrong = [
            _turn_of(word, should)
            for word, speaker, should in zip(words, speakers, wanted, strict=True)
            if should is not None and should not in (speaker, WITHHELD)
        ]
        if not wrong or not rounds_left:
            break
        # A turn with exactly a word's times settles that word. Short ones go last, to stay whole.
        for turn in sorted(wrong, key=lambda turn: turn.start - turn.end):
            turns = overlaid(turns, [turn], timeline.withheld, join=False)
    return turns, len(wrong)


def _spoken(
    lines: Sequence[Line], timeline: Timeline, during: Interval
) -> tuple[list[SpokenWord], list[str | None]]:
    """The words in the transcript's order, withheld ones too, and the speaker of each."""
    named = named_lines(lines, timeline, during)
    spoken = [(word, line.speaker) for line in named for word in line.spoken if word.text.strip()]
    return [word for word, _ in spoken], [speaker for _, speaker in spoken]


def _run(words: Sequence[SpokenWord], first: Interval, last: Interval) -> range:
    """The numbers of the words from one to another. Words that share their times go together."""
    times = [(word.start, word.end) for word in words]
    if first in times and last in times[times.index(first) :]:
        return range(times.index(first), len(times) - times[::-1].index(last))
    raise Outdated("The transcript was changed meanwhile. Choose the words again.")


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
