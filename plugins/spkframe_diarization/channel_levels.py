"""The usual two-channel rule, which goes by how loud each channel is from moment to moment."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkframe.numerics import even_step
from spkframe.plugin import Bools, Floats, Ints, Routing, TwoChannelRule, TwoChannels, option

_RATE = 8000
_STEP_SECONDS = 0.02
"""Between two measures of a channel's level."""
_SILENCE_DB = -199.0
"""Just above the level of digital silence."""
_NOISE_PERCENTILE, _SPEECH_PERCENTILE = 5, 99.5
"""Of a channel's levels: that of its noise, and that of its loud speech."""
_LEAK_PERCENTILE = 33
"""After at least this many percent of one side's loud moments, the other holds only their echo."""
_MOST_FITTED_STEPS = 30_000
"""The echo of a longer recording is fitted to evenly spaced steps."""


@dataclass(frozen=True)
class ChannelLevels(TwoChannelRule):
    """Tells a call from stereo and from two microphones, by the loudness of the two channels.

    Channels that rise and fall together are stereo, and are simply mixed. Channels that barely
    hear each other are the sides of a call, and each is diarized alone, without the other's echo.
    Any others are mixed so that both voices are about as loud, and each is heard once. The balance
    between those channels then helps to tell people apart. `enroll` uses only
    `stereo_correlation`, `stereo_minutes` and the last three options.
    """

    name = "channel_levels"
    priority = 1

    stereo_correlation: float = option(
        0.9,
        "Channels whose loudness correlates more are stereo; -1 takes all for stereo",
        minimum=-1,
        maximum=1,
    )
    stereo_minutes: int = option(3, "That is judged on about so much from the start", minimum=1)
    isolation_db: float = option(
        17.0, "The sides of a call hear each other this far below their own speech", minimum=0
    )
    loud_range_db: float = option(
        10.0,
        "Echoes are measured on speech this near the loudest. A flatter channel is only noise",
        minimum=1,
    )
    above_echo_db: float = option(9.0, "A side is muted unless it is this far above the echo")
    echo_seconds: float = option(
        0.98, "How long an echo may come late or linger", minimum=0.5, maximum=5
    )
    onset_seconds: float = option(
        0.16,
        "Kept around a side's own speech, and how early an echo may be",
        minimum=0,
        maximum=0.4,
    )
    echo_overestimate: float = option(
        2.5, "A mix loses this many times the fitted power of an echo", minimum=0
    )
    noise_below_db: float = option(
        30.0, "A quiet channel is raised only while its noise stays this far below the speech"
    )
    balance_db: float = option(
        6.0, "In a mix, stretches that differ more in their balance are of two people", minimum=0
    )
    balance_seconds: float = option(10.0, "Only stretches this near are compared so", minimum=0)
    call_correlation: float = option(
        0.3, "To `enroll`, channels that correlate no more are a call", minimum=-1, maximum=1
    )
    speech_range_db: float = option(
        20.0, "A side speaks where it is the louder, and this near its loudest speech", minimum=0
    )
    faint_db: float = option(
        30.0, "A side that stays this far below the other's speech never speaks", minimum=0
    )

    def route(self, channels: TwoChannels) -> Routing | None:
        levels = self._unless_stereo(channels)
        if levels is None:
            return None
        if levels.leaks.max() <= -self.isolation_db:
            return Routing(partial(_at_times, levels.above_echo()), apart=True)
        if (levels.speech - levels.noise).min() <= self.loud_range_db:
            return None  # One channel holds only steady noise.
        return Routing(levels.mix_gains_at, different_people=levels.differ_in_balance)

    def speech_amounts(self, channels: TwoChannels, intervals: Floats) -> Floats | None:
        levels = self._unless_stereo(channels)
        if levels is None or _correlation(levels.decibels) > self.call_correlation:
            return None
        decibels, loud = levels.decibels, levels.speech[:, None]
        speaks = (decibels > decibels[::-1]) & (decibels > loud - self.speech_range_db)
        speaks &= loud > loud.max() - self.faint_db
        counts = [speaks[:, first:last].sum(axis=1) for first, last in _steps(intervals)]
        return np.asarray(np.sum(counts, axis=0), float)

    def _unless_stereo(self, channels: TwoChannels) -> "_Levels | None":
        """None for ordinary stereo, which is not read to its end, and if a channel is silent."""
        if _correlation(_measure(channels, self.stereo_minutes)) > self.stereo_correlation:
            return None
        decibels = _measure(channels)
        if decibels.max(axis=1).min() <= _SILENCE_DB:
            return None
        return _Levels(self, decibels)


@dataclass(frozen=True, eq=False)
class _Levels:
    """What the rule derives from the levels of one recording."""

    rule: ChannelLevels
    decibels: Floats
    """[channel, step]."""

    @cached_property
    def speech(self) -> Floats:
        """[channel] dB of its loud speech."""
        return np.percentile(self.decibels, _SPEECH_PERCENTILE, axis=1)

    @cached_property
    def noise(self) -> Floats:
        """[channel] dB."""
        return np.percentile(self.decibels, _NOISE_PERCENTILE, axis=1)

    @cached_property
    def leaks(self) -> Floats:
        """[channel] dB: how loudly it hears the other's speaker, relative to its own."""
        from scipy.ndimage import maximum_filter1d

        relative = self.decibels - self.speech[:, None]
        peak_ahead = maximum_filter1d(relative, self._echo_steps, origin=-(self._echo_steps // 2))
        is_loud = relative > -self.rule.loud_range_db
        leaks = []
        for listener, talker in ((0, 1), (1, 0)):
            heard = peak_ahead[listener] - peak_ahead[talker]
            leaks.append(np.percentile(heard[is_loud[talker]], _LEAK_PERCENTILE))
        return np.array(leaks)

    def above_echo(self) -> Bools:
        """[channel, step] where it holds more than the other's echo, with a margin around that."""
        from scipy.ndimage import binary_dilation, maximum_filter1d

        relative = self.decibels - self.speech[:, None]
        # The window lies mostly in the past, and reaches just beyond the margin into the future.
        origin = self._echo_steps // 2 - self._onset_steps - 2
        recent_peak = maximum_filter1d(relative, self._echo_steps, origin=origin)
        echo = recent_peak[::-1] + self.leaks[:, None]
        above = relative > echo + self.rule.above_echo_db
        return binary_dilation(above, np.ones((1, 2 * self._onset_steps + 1), bool))

    def mix_gains_at(self, channel: int, times: Floats) -> Floats:
        """[time] the channel's gain in the mix, at `times` in seconds."""
        gains = self._mix_gains[channel]
        return np.asarray(np.interp(times / _STEP_SECONDS, np.arange(len(gains)) + 0.5, gains))

    def differ_in_balance(self, times: Floats) -> Bools:
        """[stretch, stretch] whether nearby stretches [stretch, 2] come from different places."""
        least_db = self.rule.balance_db
        powers = [
            (10 ** (self.decibels[:, first : last + 1] / 10)).sum(axis=1)
            for first, last in _steps(times)
        ]
        balance = 10 * np.diff(np.log10(np.reshape(powers, (-1, 2)) + 1e-20))  # [stretch, 1] dB
        # Far from the middle, the balance follows only how loud the speech is above the noise.
        balance = np.clip(balance - np.diff(self.speech), -2 * least_db, 2 * least_db)
        near = np.abs(times[:, :1] - times[:, 0]) < self.rule.balance_seconds
        return np.asarray(near & (np.abs(balance - balance.T) > least_db))

    @cached_property
    def _mix_gains(self) -> Floats:
        """[channel, step] for a mix in which both voices are about as loud, and each is heard once.

        A voice that is mixed with its own late echo sounds like two people. So where only one
        channel hears the other, as a microphone hears a loudspeaker, that echo is turned down.
        """
        loudest = self.speech.max()
        most_db = loudest - self.rule.noise_below_db - self.noise
        raised_db = np.maximum(np.minimum(loudest - self.speech, most_db), 0)
        gains = np.ones_like(self.decibels) * 10 ** (raised_db[:, None] / 20) / 2
        if self.leaks.min() <= -self.rule.isolation_db:
            microphone = int(self.leaks.argmax())
            gains[microphone] *= self._without_echo(microphone)
        return np.asarray(gains, np.float32)

    def _without_echo(self, microphone: int) -> Floats:
        """[step] gains that silence what the other channel explains of the channel `microphone`.

        The echo's loudness is fitted as a sum of the source's at each delay. Unlike the waveform,
        that survives a codec, a distorting loudspeaker and a drifting clock.
        """
        from scipy.optimize import lsq_linear

        loudness = [10 ** ((row - row.max()) / 20) for row in self.decibels]
        heard, source = loudness[microphone], loudness[1 - microphone]
        # [step, delay], from the longest delay. Tracks may also be misaligned the other way.
        padded = np.pad(source, (self._echo_steps, self._onset_steps))
        delayed = sliding_window_view(padded, self._echo_steps + self._onset_steps + 1)
        stride = even_step(len(heard), _MOST_FITTED_STEPS)
        weights = lsq_linear(delayed[::stride], heard[::stride], (0, np.inf), method="bvls").x
        echo = np.correlate(padded, weights)
        # It is overestimated, since a room passes some sounds better than others.
        echo_share = self.rule.echo_overestimate * (echo / heard) ** 2
        return np.asarray(np.sqrt(np.maximum(1 - echo_share, 0)))

    @property
    def _echo_steps(self) -> int:
        return round(self.rule.echo_seconds / _STEP_SECONDS)

    @property
    def _onset_steps(self) -> int:
        return round(self.rule.onset_seconds / _STEP_SECONDS)


def _measure(channels: TwoChannels, passages: int | None = None) -> Floats:
    """[channel, step] dB over the 0.1 s around each step, in all passages or the first few."""
    decibels = np.full((2, int(channels.seconds / _STEP_SECONDS) + 2), _SILENCE_DB)
    end = 1
    for channel in (0, 1):
        for start, audio in islice(channels.passages(channel, _RATE), passages):
            squares = np.square(audio.samples - audio.samples.mean(), dtype=np.float64)
            firsts = np.arange(0, len(squares), round(_STEP_SECONDS * _RATE))
            powers = np.convolve(np.add.reduceat(squares, firsts), np.ones(5))[2:-2]
            end = int(start / _STEP_SECONDS) + len(powers)
            decibels[channel, end - len(powers) : end] = 10 * np.log10(powers + 1e-20)
    return decibels[:, :end]


def _correlation(decibels: Floats) -> float:
    """Of two channels' loudness. In stereo they rise and fall together, and in a call in turn."""
    loudness = 10 ** (decibels / 20)
    left, right = loudness - loudness.mean(axis=1, keepdims=True)
    return float(left @ right / (np.linalg.norm(left) * np.linalg.norm(right) + 1e-15))


def _steps(times: Floats) -> Ints:
    """The step that holds each of `times`, which are in seconds."""
    return (times / _STEP_SECONDS).astype(int)


def _at_times(audible: Bools, channel: int, times: Floats) -> Floats:
    """[time] 1 where `audible` [channel, step] is true of the channel, and else 0."""
    return np.asarray(audible[channel].take(_steps(times), mode="clip"), np.float32)
