"""A whole transcript's lines with their speakers, and which of them may be shown."""

import math
from collections.abc import Sequence
from dataclasses import replace

from spkframe.conversations.timeline import Timeline
from spkframe.conversations.transcripts import whisper
from spkframe.conversations.transcripts.attribution import attributed
from spkframe.conversations.transcripts.lines import WITHHELD, Line
from spkframe.conversations.transcripts.mismatch import without_invented_names
from spkframe.conversations.transcripts.speech import Speech
from spkframe.conversations.transcripts.word_times import within_their_lines
from spkframe.data.intervals import Interval
from spkframe.data.recording import Turn

WITHHELD_TEXT = " [withheld]"


def with_all_speech(timeline: Timeline) -> Timeline:
    """With turns for those who are not shown too, so that their words go to nobody else."""
    withheld = [Turn(start, end, WITHHELD) for start, end in timeline.withheld.tolist()]
    return replace(timeline, turns=[*timeline.turns, *timeline.left_out, *withheld])


def named_lines(
    lines: Sequence[Line], timeline: Timeline, during: Interval = (-math.inf, math.inf)
) -> list[Line]:
    """The lines that touch this time, or their parts, with a speaker that may be `WITHHELD`."""
    speech = Speech(with_all_speech(timeline).turns)
    timed = within_their_lines(lines, speech)
    timed = [line for line in timed if line.end >= during[0] and line.start <= during[1]]
    named = [part for line in timed for part in attributed(line, speech)]
    named = without_invented_names(named, speech)
    for index, line in enumerate(named):
        if index and line.continues_word and named[index - 1].text.strip():
            named[index] = replace(line, speaker=named[index - 1].speaker)
    return named


def shown_lines(lines: list[Line], timeline: Timeline) -> list[Line]:
    """With one line in place of each withheld passage. The same list if nothing is taken out."""
    if timeline.only_speaker is not None:
        is_shown = [line.speaker == timeline.only_speaker for line in lines]
    else:
        is_shown = [line.speaker != WITHHELD for line in lines]
    if all(is_shown):
        return lines
    shown: list[Line] = []
    follows_gap = False
    for line, is_kept in zip(lines, is_shown, strict=True):
        if is_kept:
            shown.append(replace(_without_other_text(line), follows_gap=follows_gap))
        elif line.speaker == WITHHELD and timeline.only_speaker is None:
            start = shown.pop().start if shown and shown[-1].is_withheld else line.start
            shown.append(Line(start, max(start, line.end), WITHHELD_TEXT, is_withheld=True))
        follows_gap = not is_kept
    return shown


def _without_other_text(line: Line) -> Line:
    """A cue's comments and identifier may quote the lines that are taken out."""
    if line.cue is None:
        return whisper.without_other_text(line)
    return replace(line, cue=replace(line.cue, identifier="", comments=""))
