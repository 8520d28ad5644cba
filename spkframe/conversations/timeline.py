"""A recording with its turns: all that is needed to draw it, write it or name a transcript."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.text import counted, visible
from spkframe.audio import AudioFile
from spkframe.conversations.sound import Listener, Sound
from spkframe.data.arrays import Floats
from spkframe.data.intervals import length, merged
from spkframe.data.recording import Recording, Turn
from spkframe.data.turns import times_of

CHANGED = (
    "its audio has changed since it was indexed, so its turns no longer fit. Put the earlier audio "
    "back, or give this file to `spkframe index` to find its turns again."
)


@dataclass(frozen=True, eq=False, repr=False)
class Timeline:
    """It yields its turns, in order. Users get a `Diarization`, which also prints and saves."""

    recording: Recording
    turns: Sequence[Turn]
    note: str = ""
    """A sentence that a reader should know, such as why there are no turns."""
    known_seconds: float | None = field(default=None, kw_only=True)
    """The recording's length, where it is known without the audio."""
    sound: Sound | None = field(default=None, kw_only=True)
    """Of the audio that the turns were found in, where an archive has kept that."""
    withheld: Floats = field(default_factory=lambda: np.empty((0, 2)), kw_only=True)
    """[interval, 2] when someone spoke who was removed. No output has its sound or words."""
    only_speaker: str | None = field(default=None, kw_only=True)
    left_out: Sequence[Turn] = field(default=(), kw_only=True)
    """The one person to whom `turns` are limited, if any, and the other people's turns."""

    def __iter__(self) -> Iterator[Turn]:
        return iter(self.turns)

    def __len__(self) -> int:
        return len(self.turns)

    def __getitem__(self, index: int) -> Turn:
        return self.turns[index]

    @property
    def audio_seconds(self) -> float:
        """Infinite if the audio is gone, since turns from a file can be used without it."""
        try:
            return self.known_seconds or self.recording.info.seconds
        except AudioError:
            return math.inf

    @property
    def seconds(self) -> float:
        """The length of the recording or, if its audio is gone, the end of the last turn."""
        try:
            return self.known_seconds or self.recording.info.seconds
        except AudioError:
            if not self.turns:
                raise
            return max(turn.end for turn in self.turns)

    @property
    def speakers(self) -> dict[str, float]:
        """Each one's talking time in seconds, in the order in which they first speak.

        Time in which two speak at once counts for both.
        """
        talk = talk_by_speaker(self.turns)
        return {name: round(length(times), 2) for name, times in talk.items()}

    @property
    def summary(self) -> str:
        count = counted(len(self.speakers), "speaker") if self.turns else "no speech"
        return f"{visible(self.recording)}: {count} in {clock(self.seconds)}"

    def limited_to(self, speaker: str) -> Self:
        turns = [turn for turn in self.turns if turn.speaker == speaker]
        others = [turn for turn in self.turns if turn.speaker != speaker]
        return replace(self, turns=turns, only_speaker=speaker, left_out=others)

    def check_audio(self, *, may_be_missing: bool = False) -> None:
        """Refuses audio that the turns do not fit, since each would then hold another voice."""
        if not isinstance(self.recording, AudioFile):
            return
        if not self.recording.path.exists():
            if may_be_missing:
                return
            remedy = "index it where it is now" if self.sound else "correct the path in the turns"
            raise SpkframeError(f"The audio is not at {self.recording}. Put it there, or {remedy}.")
        has_sides = any(turn.channel is not None for turn in (*self.turns, *self.left_out))
        listener = Listener(AudioFile(self.recording.path))  # A new object reads the file afresh.
        if self.sound and not listener.hears(self.sound, has_sides=has_sides):
            raise SpkframeError(CHANGED, self.recording)


def talk_by_speaker(turns: Iterable[Turn]) -> dict[str, Floats]:
    """[interval, 2] when each talks. Time on both sides of a call at once counts once."""
    by_speaker = defaultdict(list)
    for turn in turns:
        by_speaker[turn.speaker].append(turn)
    return {name: merged(times_of(spoken)) for name, spoken in by_speaker.items()}


def clock(seconds: float) -> str:
    """Such as 4:05, or 1:04:05."""
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}:{rest:02}"
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
