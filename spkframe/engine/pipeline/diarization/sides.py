"""What is diarized by itself: a whole recording, or each side of a call, a minute at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from spkframe.audio import AudioArray, AudioBytes, AudioFile
from spkframe.data.arrays import Bools, Floats
from spkframe.data.frames import Audio
from spkframe.data.recording import Recording
from spkframe.plugin.diarization import Routing, TwoChannelRule, TwoChannels

PASSAGE_SECONDS = 60


@dataclass(frozen=True, eq=False)
class Mix:
    """Two channels, added with the gains that a two-channel rule chose."""

    channels: Sequence[Recording]
    routing: Routing

    def read(self, intervals: Sequence[tuple[float, float]], rate: int) -> Iterator[Floats]:
        lefts, rights = (channel.read(intervals, rate) for channel in self.channels)
        for (start, _), left, right in zip(intervals, lefts, rights, strict=True):
            times = start + np.arange(len(left)) / rate
            mixed = self.routing.gains(0, times) * left + self.routing.gains(1, times) * right
            yield mixed.astype(np.float32)

    def differ_in_place(self, times: Floats) -> Bools:
        """[stretch, stretch] whether the channels show that two of [stretch, 2] are two people."""
        if self.routing.different_people is None:
            return np.zeros((len(times), len(times)), bool)
        return self.routing.different_people(times)


@dataclass(frozen=True, eq=False)
class Side:
    recording: Recording
    channel: int | None = None
    """None for the whole recording."""
    gains: Callable[[Floats], Floats] | None = None
    """For a call's side: from times in seconds to the gains that mute the other side's echo."""
    mixed: Mix | None = None
    """What is heard in place of the recording's plain mix."""

    def read(self, intervals: Sequence[tuple[float, float]], rate: int) -> Iterator[Floats]:
        if self.mixed:
            yield from self.mixed.read(intervals, rate)
            return
        parts = self.recording.read(intervals, rate)
        for (start, _), samples in zip(intervals, parts, strict=True):
            if self.gains is None:
                yield samples
            else:
                gains = self.gains(start + np.arange(len(samples)) / rate)
                yield (samples * gains).astype(np.float32, copy=False)


def sides(recording: Recording, rule: TwoChannelRule) -> list[Side]:
    """Both channels if the rule keeps them apart, or else one mix."""
    channels = _channels(recording)
    routing = rule.route(for_rule(channels)) if channels else None
    if routing is None:
        return [Side(recording)]
    if not routing.apart:
        return [Side(recording, mixed=Mix(channels, routing))]
    return [
        Side(channel, number, gains=partial(routing.gains, number))
        for number, channel in enumerate(channels)
    ]


def speech_by_side(
    recording: Recording, intervals: Sequence[tuple[float, float]], rule: TwoChannelRule
) -> Floats | None:
    """[channel] how much each side speaks in the intervals, in any unit. None if it is no call."""
    channels = _channels(recording)
    if not channels:
        return None
    return rule.speech_amounts(for_rule(channels), np.array(intervals, float))


def for_rule(channels: Sequence[Recording]) -> TwoChannels:
    """The left and the right channel, as a two-channel rule is given them."""

    def passages(channel: int, rate: int) -> Passages:
        return Passages(Side(channels[channel]), rate)

    return TwoChannels(channels[0].info.seconds, passages)


class Passages(Sequence[tuple[float, Audio]]):
    """The start in seconds and the audio of each minute, decoded in one pass when it is wanted."""

    def __init__(self, side: Side, rate: int, only: Sequence[int] | None = None) -> None:
        self._side = side
        self._rate = rate
        seconds = side.recording.info.seconds
        count = math.ceil(seconds / PASSAGE_SECONDS)
        if count > 1 and count % 2:
            count += 1  # An even number keeps two cores busy to the end.
        self._intervals = list(pairwise(np.linspace(0, seconds, count + 1).tolist()))
        if only is not None:
            self._intervals = [self._intervals[index] for index in only]

    def __len__(self) -> int:
        return len(self._intervals)

    def __getitem__(self, index: Any) -> Any:
        return next(self._read([self._intervals[index]]))

    def __iter__(self) -> Iterator[tuple[float, Audio]]:
        return self._read(self._intervals) if self._intervals else iter(())

    def _read(self, intervals: list[tuple[float, float]]) -> Iterator[tuple[float, Audio]]:
        parts = self._side.read(intervals, self._rate)
        for (start, _), samples in zip(intervals, parts, strict=True):
            yield start, Audio(samples, self._rate)


def _channels(recording: Recording) -> list[Recording]:
    """The left and the right. Empty unless there are just two, which can be read apart."""
    if recording.info.channels != 2:
        return []
    if isinstance(recording, AudioFile | AudioBytes) and recording.channel is None:
        return [recording.with_channel(channel) for channel in (0, 1)]
    if isinstance(recording, AudioArray):
        return [AudioArray(samples, recording.rate) for samples in recording.samples.T]
    return []
