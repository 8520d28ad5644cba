"""What every format of transcript is read into."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

WITHHELD = "\0withheld"
"""The speaker of a withheld word, while words are given to people. No name can hold a NUL."""


@dataclass(frozen=True)
class Word:
    """A word, or a part of one, in the order of its line."""

    times: tuple[float, float] | None
    """Its start and end in seconds, where the file has them."""
    offset: int | None
    """Where it begins in the line's text, if it can be found there."""


class SpokenWord(NamedTuple):
    """The least that can have a speaker of its own: a word, or a line that has no word times."""

    text: str
    """With the spaces before it."""
    start: float
    end: float


@dataclass(frozen=True)
class Cue:
    """What a subtitle holds besides its times, words and speaker."""

    markup: str
    """The text with its tags, and without the speaker's label."""
    identifier: str = ""
    settings: str = ""
    """What follows the times, such as a position."""
    voice_classes: str = ""
    """The `.loud` of WebVTT's `<v.loud Ann>`."""
    comments: str = ""
    """WebVTT's blocks between this cue and the next."""


@dataclass(frozen=True)
class Line:
    """A subtitle, or a segment of Whisper's."""

    start: float
    end: float
    """Seconds into the recording."""
    text: str
    """Without markup, and with the file's own spaces and line breaks."""
    speaker: str | None = None
    words: tuple[Word, ...] = field(default=(), repr=False)
    cue: Cue | None = field(default=None, repr=False)
    segment: dict[str, Any] | None = field(default=None, repr=False)
    """The JSON object that it was read from."""
    continues_word: bool = field(default=False, repr=False)
    """It is the rest of the word before it. whisper.cpp's `-ml 1` makes a line of each token."""
    spoken: tuple[SpokenWord, ...] = field(default=(), repr=False)
    """Its text, divided and timed as it was when the line got its speaker."""
    is_withheld: bool = field(default=False, repr=False)
    """It stands where the words of someone who was removed were taken out."""
    follows_gap: bool = field(default=False, repr=False)
    """Other people's lines were left out before it."""
