"""Telling a transcript of other audio from one with lines that were invented in a silence."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spkframe.conversations.timeline import Timeline
from spkframe.conversations.transcripts.lines import Line
from spkframe.conversations.transcripts.speech import REACH_SECONDS, Speech
from spkframe.data.intervals import length, merged, without
from spkframe.data.turns import times_of

MOST_PAST_THE_END, MOST_IN_SILENCE = 0.1, 0.5
"""Shares of the text. Beyond either, the transcript is of other audio."""
WINDOW_SECONDS = 30
"""Whisper pads the end of a recording with up to this much silence, and may invent lines in it."""


def without_invented_names(lines: Sequence[Line], speech: Speech) -> list[Line]:
    """A text that occurs far from all speech is invented, so it gets no name in a pause either."""
    invented = {line.text.strip() for line in lines if line.speaker is None}

    def is_invented(line: Line) -> bool:
        return line.text.strip() in invented and not speech.speakers_near(line.start, line.end, 0)

    return [replace(line, speaker=None) if is_invented(line) else line for line in lines]


def mismatch(lines: Sequence[Line], timeline: Timeline) -> str:
    """Why the named lines cannot be of this recording, or nothing if they can."""
    seconds = timeline.audio_seconds
    judged = [line for line in lines if line.text.strip()]
    if _covers_the_speech(judged, timeline):
        judged = _without_invented(judged, timeline, seconds)

    def share(some: Sequence[Line]) -> float:
        return sum(len(line.text) for line in some) / sum(len(line.text) for line in lines)

    late = [line for line in judged if line.start > seconds + REACH_SECONDS]
    # Whisper is known to invent a last line.
    if len(late) > 1 and share(late) > MOST_PAST_THE_END:
        last = max(line.end for line in lines)
        return f"it runs for {last:,.0f} s, and the recording for {seconds:,.0f} s"
    silent = share([line for line in judged if line.speaker is None])
    if silent > MOST_IN_SILENCE:
        return f"{silent:.0%} of its text falls where nobody speaks"
    return ""


def _covers_the_speech(lines: Sequence[Line], timeline: Timeline) -> bool:
    named = [(line.start, line.end) for line in lines if line.speaker is not None]
    speech = merged(times_of(timeline))
    uncovered = without(speech, np.array(named, float).reshape(-1, 2))
    return length(uncovered) < length(speech) / 2


def _without_invented(lines: Sequence[Line], timeline: Timeline, seconds: float) -> list[Line]:
    """Where nobody speaks, Whisper repeats itself, or writes a greeting or a farewell."""
    first = min(turn.start for turn in timeline)
    last = max(turn.end for turn in timeline)
    in_silence = Counter(line.text.strip() for line in lines if line.speaker is None)
    in_speech = Counter(line.text.strip() for line in lines if line.speaker is not None)

    def is_invented(line: Line) -> bool:
        if line.speaker is not None or line.start > seconds + WINDOW_SECONDS:
            return False
        text = line.text.strip()
        is_repeated = in_silence[text] > max(1, in_speech[text])
        is_in_tail = math.isfinite(seconds) and last < line.start < seconds
        return is_repeated or is_in_tail or line.start < first

    return [line for line in lines if not is_invented(line)]
