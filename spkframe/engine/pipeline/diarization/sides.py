"""What is diarized by itself: a whole recording, or each side of a call, a minute at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkframe.audio import AudioArray, AudioBytes, AudioFile
from spkframe.data.arrays import Bools, Floats
from spkframe.data.frames import Audio
from spkframe.data.recording import Recording

PASSAGE_SECONDS = 60
STEP_SECONDS = 0.02
"""Of the channels' levels."""

_LEVEL_RATE = 8000
_SILENCE_DB = -199.0
_STEREO_CORRELATION, _SIDES_CORRELATION = 0.9, 0.3
"""Of two channels' loudness. In stereo they rise and fall together, and in a call in turn."""
_GLANCE_PASSAGES = 3
"""What is stereo for so long from the start need not be read to the end."""
_ISOLATION_DB = 17
"""Channels that hear each other more loudly than this below their own speech are mixed."""
_ABOVE_ECHO_DB, _LOUD_RANGE_DB = 9, 10
_ECHO_STEPS, _ONSET_STEPS = 49, 8
"""How long an echo may come late or linger, and how much is kept around a side's own speech."""
_ECHO_OVERESTIMATE = 2.5
"""Of its fitted power, since a room passes some sounds better than others."""
_MOST_FITTED_STEPS = 30_000
_NOISE_BELOW_DB = 30
"""A quiet channel is raised for the mix only while its noise stays this far below the speech."""
_PLACES_DB, _PLACES_SECONDS = 6, 10
"""Stretches so near in time, and so unalike in their channels' balance, are of two people."""


@dataclass(frozen=True, eq=False)
class TwoChannels:
    """Two channels that differ in who is loud on them."""

    recordings: Sequence[Recording]
    levels: Floats
    """[channel, step] dB."""

    @classmethod
    def of(cls, recording: Recording) -> Self | None:
        """None for ordinary stereo, a silent channel, and any other number of channels."""
        if not (channels := _channels(recording)):
            return None
        if _correlation(_levels(channels, _GLANCE_PASSAGES)) > _STEREO_CORRELATION:
            return None
        levels = _levels(channels)
        return cls(channels, levels) if levels.max(axis=1).min() > _SILENCE_DB else None

    @cached_property
    def speech_levels(self) -> Floats:
        """[channel] dB of its loud speech."""
        return np.asarray(np.percentile(self.levels, 99.5, axis=1))

    @property
    def take_turns(self) -> bool:
        """Whether each channel has a speaker of its own, however much it hears of the other."""
        return _correlation(self.levels) <= _SIDES_CORRELATION

    @property
    def both_hear_speech(self) -> bool:
        """False if one holds only steady noise."""
        return bool((self.speech_levels - self._noise_levels).min() > _LOUD_RANGE_DB)

    @cached_property
    def _noise_levels(self) -> Floats:
        return np.asarray(np.percentile(self.levels, 5, axis=1))

    @cached_property
    def _leaks(self) -> Floats:
        """[channel] dB: how loudly it hears the other's speaker, beside its own."""
        from scipy.ndimage import maximum_filter1d

        own = self.levels - self.speech_levels[:, None]
        later = maximum_filter1d(own, _ECHO_STEPS, origin=-(_ECHO_STEPS // 2))
        # After a third of one side's loud moments at least, the other holds only their echo.
        loud = own > -_LOUD_RANGE_DB
        return np.array([np.percentile((later[c] - later[1 - c])[loud[1 - c]], 33) for c in (0, 1)])

    def own_speech(self) -> Bools | None:
        """[channel, step] where each is more than an echo. None if the echoes are too loud."""
        from scipy.ndimage import binary_dilation, maximum_filter1d

        if self._leaks.max() > -_ISOLATION_DB:
            return None
        own = self.levels - self.speech_levels[:, None]
        earlier = maximum_filter1d(own, _ECHO_STEPS, origin=_ECHO_STEPS // 2 - _ONSET_STEPS - 2)
        above = own > earlier[::-1] + self._leaks[:, None] + _ABOVE_ECHO_DB
        return binary_dilation(above, np.ones((1, 2 * _ONSET_STEPS + 1), bool))

    @cached_property
    def gains(self) -> Floats:
        """[channel, step] for a mix in which both voices are about as loud, and each is heard once.

        A voice that is mixed with its own late echo sounds like two people. So where only one
        channel hears the other, as a microphone hears a loudspeaker, that echo is turned down.
        """
        loudest, noise = self.speech_levels.max(), self._noise_levels
        raised = np.minimum(loudest - self.speech_levels, loudest - _NOISE_BELOW_DB - noise)
        gains = np.ones_like(self.levels) * 10 ** (np.maximum(raised, 0)[:, None] / 20) / 2
        if self._leaks.min() <= -_ISOLATION_DB:
            microphone = int(self._leaks.argmax())
            gains[microphone] *= _without_echo(self.levels[microphone], self.levels[1 - microphone])
        return np.asarray(gains, np.float32)

    def mix(self, intervals: Sequence[tuple[float, float]], rate: int) -> Iterator[Floats]:
        left, right = (channel.read(intervals, rate) for channel in self.recordings)
        for (start, _), *channels in zip(intervals, left, right, strict=True):
            steps = (start + np.arange(len(channels[0])) / rate) / STEP_SECONDS
            gains = [np.interp(steps, np.arange(len(row)) + 0.5, row) for row in self.gains]
            yield (gains[0] * channels[0] + gains[1] * channels[1]).astype(np.float32)

    def differ_in_place(self, times: Floats) -> Bools:
        """[stretch, stretch] whether two stretches [stretch, 2] reach the channels unalike."""
        steps = (times / STEP_SECONDS).astype(int)
        powers = [(10 ** (self.levels[:, a : b + 1] / 10)).sum(axis=1) for a, b in steps]
        balance = 10 * np.diff(np.log10(np.reshape(powers, (-1, 2)) + 1e-20))
        # Far from the middle, the balance follows only how loud the speech is above the noise.
        balance = np.clip(balance - np.diff(self.speech_levels), -2 * _PLACES_DB, 2 * _PLACES_DB)
        near = np.abs(times[:, :1] - times[:, 0]) < _PLACES_SECONDS
        return np.asarray(near & (np.abs(balance - balance.T) > _PLACES_DB))


@dataclass(frozen=True, eq=False)
class Side:
    recording: Recording
    channel: int | None = None
    """None for the mix."""
    audible: Bools | None = None
    """[step] of a call's side. The rest is the other side's echo, and is muted."""
    mixed: TwoChannels | None = None
    """The channels of a mix, if they help to tell people apart."""

    def read(self, intervals: Sequence[tuple[float, float]], rate: int) -> Iterator[Floats]:
        if self.mixed:
            yield from self.mixed.mix(intervals, rate)
            return
        for (start, _), samples in zip(
            intervals, self.recording.read(intervals, rate), strict=True
        ):
            if self.audible is not None:
                steps = (start + np.arange(len(samples)) / rate) / STEP_SECONDS
                samples = samples * self.audible.take(steps.astype(int), mode="clip")
            yield samples


def sides(recording: Recording) -> list[Side]:
    """Both channels of a call whose sides barely hear each other, or else the mix."""
    if (both := TwoChannels.of(recording)) is None or (audible := both.own_speech()) is None:
        return [Side(recording, mixed=both if both and both.both_hear_speech else None)]
    return [Side(each, index, audible[index]) for index, each in enumerate(both.recordings)]


class Passages(Sequence[tuple[float, Audio]]):
    """The start in seconds and the audio of each minute, decoded in one pass when it is wanted."""

    def __init__(self, side: Side, rate: int, only: Sequence[int] | None = None) -> None:
        seconds = side.recording.info.seconds
        count = math.ceil(seconds / PASSAGE_SECONDS)
        # An even number keeps two cores busy to the end.
        cuts = np.linspace(0, seconds, 1 + count + (count > 1 and count % 2))
        self._side, self._rate, self._intervals = side, rate, [*pairwise(cuts.tolist())]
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
    if recording.info.channels != 2:
        return []
    if isinstance(recording, AudioFile | AudioBytes) and recording.channel is None:
        return [recording.with_channel(channel) for channel in (0, 1)]
    if isinstance(recording, AudioArray):
        return [AudioArray(samples, recording.rate) for samples in recording.samples.T]
    return []


def _levels(channels: Sequence[Recording], passages: int | None = None) -> Floats:
    """[channel, step] dB over the 0.1 s around each step."""
    levels = np.full((2, int(channels[0].info.seconds / STEP_SECONDS) + 2), _SILENCE_DB)
    end = 1
    for own, channel in zip(levels, channels, strict=True):
        for start, audio in islice(Passages(Side(channel), _LEVEL_RATE), passages):
            squares = np.square(audio.samples - audio.samples.mean(), dtype=np.float64)
            firsts = np.arange(0, len(squares), round(STEP_SECONDS * _LEVEL_RATE))
            powers = np.convolve(np.add.reduceat(squares, firsts), np.ones(5))[2:-2]
            end = int(start / STEP_SECONDS) + len(powers)
            own[end - len(powers) : end] = 10 * np.log10(powers + 1e-20)
    return levels[:, :end]


def _without_echo(heard: Floats, source: Floats) -> Floats:
    """[step] gains that silence what `source` explains of `heard`. Both are levels [step] in dB.

    The echo's loudness is fitted as a sum of the source's at each delay. Unlike the waveform, that
    survives a codec, a distorting loudspeaker and a drifting clock.
    """
    from scipy.optimize import lsq_linear

    heard, source = (10 ** ((levels - levels.max()) / 20) for levels in (heard, source))
    # [step, delay], from the longest delay. Tracks may also be misaligned the other way.
    padded = np.pad(source, (_ECHO_STEPS, _ONSET_STEPS))
    delayed = sliding_window_view(padded, _ECHO_STEPS + _ONSET_STEPS + 1)
    fitted = slice(None, None, math.ceil(len(heard) / _MOST_FITTED_STEPS))
    weights = lsq_linear(delayed[fitted], heard[fitted], (0, np.inf), method="bvls").x
    echo = np.correlate(padded, weights)
    gains: Floats = np.sqrt(np.maximum(1 - _ECHO_OVERESTIMATE * (echo / heard) ** 2, 0))
    return gains


def _correlation(decibels: Floats) -> float:
    loudness = 10 ** (decibels / 20)
    left, right = loudness - loudness.mean(axis=1, keepdims=True)
    return float(left @ right / (np.linalg.norm(left) * np.linalg.norm(right) + 1e-15))
