"""The two sides of a call, told from ordinary stereo."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from spkframe.audio import AudioArray, AudioFile
from spkframe.data.arrays import Floats
from spkframe.data.recording import Recording
from spkframe.engine.pipeline.diarization.passages import LEVEL_SECONDS, Minutes, levels

MOST_CORRELATION = 0.3
"""Of the two channels' loudness. In stereo they rise and fall together, and in a call in turn."""
GLANCE_PASSAGES, PLAIN_CORRELATION = 3, 0.9
"""Stereo that is this plain from the start need not be read to the end."""
ECHO_DB = 10
SILENCE_DB = -199.0
RATE = 8000


@dataclass(frozen=True, eq=False)
class Side:
    recording: Recording
    channel: int | None = None
    levels: Floats | None = None
    """[2, step] dB: its own, and the other side's."""
    loud: float = 0.0
    """dB: the level of its own speech."""

    def is_echo(self, start: float, end: float) -> bool:
        """Whether this stretch is only the other side, heard faintly."""
        if self.levels is None:
            return False
        steps = slice(int(start / LEVEL_SECONDS), int(end / LEVEL_SECONDS) + 1)
        own, other = self.levels[:, steps].max(axis=1)
        return bool(own + ECHO_DB < min(self.loud, other))


def sides(recording: Recording) -> list[Side]:
    """Both channels of a call, or else the whole recording."""
    channels = _channels(recording)
    if not channels or _correlation(_levels(channels, GLANCE_PASSAGES)) > PLAIN_CORRELATION:
        return [Side(recording)]
    both = _levels(channels)
    if _correlation(both) > MOST_CORRELATION or both.max(axis=1).min() <= SILENCE_DB:
        return [Side(recording)]
    return [
        Side(channel, index, both[[index, 1 - index]], float(np.percentile(both[index], 99)))
        for index, channel in enumerate(channels)
    ]


def _channels(recording: Recording) -> list[Recording]:
    if recording.info.channels != 2:
        return []
    if isinstance(recording, AudioFile) and recording.channel is None:
        return [recording.with_channel(channel) for channel in (0, 1)]
    if isinstance(recording, AudioArray):
        return [AudioArray(samples, recording.rate) for samples in recording.samples.T]
    return []


def _levels(channels: list[Recording], passages: int | None = None) -> Floats:
    """[channel, step] dB."""
    steps = np.full((2, int(channels[0].info.seconds / LEVEL_SECONDS) + 2), SILENCE_DB)
    for own, channel in zip(steps, channels, strict=True):
        for offset, audio in islice(Minutes(channel, RATE), passages):
            first, part = int(offset / LEVEL_SECONDS), levels(audio)
            own[first : first + len(part)] = part
    return steps[:, : first + len(part) + 1]


def _correlation(decibels: Floats) -> float:
    loudness = 10 ** (decibels / 20)
    left, right = loudness - loudness.mean(axis=1, keepdims=True)
    return float(left @ right / (np.linalg.norm(left) * np.linalg.norm(right) + 1e-15))
