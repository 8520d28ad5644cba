"""The two sides of a call, told from ordinary stereo."""

from dataclasses import dataclass

import numpy as np

from spkframe.audio import AudioArray, AudioFile
from spkframe.data.arrays import Floats
from spkframe.data.recording import Recording
from spkframe.library.diarization.passages import LEVEL_SECONDS, Minutes, levels

MOST_CORRELATION = 0.3
"""Of the two channels' loudness. In stereo they rise and fall together, and in a call in turn."""
ECHO_DB = 10
RATE = 8000


@dataclass(frozen=True, eq=False)
class Side:
    recording: Recording
    channel: int | None = None
    echoes: Floats | None = None
    """[step, 2] dB: its level and the other side's, which is -inf where this one is loud."""

    def is_echo(self, start: float, end: float) -> bool:
        """Whether this stretch is only the other side, heard faintly."""
        if self.echoes is None:
            return False
        own, other = self.echoes[int(start / LEVEL_SECONDS) : int(end / LEVEL_SECONDS) + 1].T
        loudest = own.max(initial=-np.inf)
        return bool(other[own.argmax()] > -np.inf and other.max() > loudest + ECHO_DB)


def sides(recording: Recording) -> list[Side]:
    """Both channels of a call, or else the whole recording."""
    channels = _channels(recording)
    if not channels:
        return [Side(recording)]
    heard = np.column_stack([_levels(channel) for channel in channels])
    loudness = 10 ** (heard / 20)
    left, right = (loudness - loudness.mean(axis=0)).T
    if left @ right >= MOST_CORRELATION * np.linalg.norm(left) * np.linalg.norm(right):
        return [Side(recording)]
    found = []
    for index, channel in enumerate(channels):
        own, other = heard[:, index], heard[:, 1 - index]
        faint = own < np.percentile(own, 99) - ECHO_DB
        found.append(Side(channel, index, np.column_stack([own, np.where(faint, other, -np.inf)])))
    return found


def _channels(recording: Recording) -> list[Recording]:
    if recording.info.channels != 2:
        return []
    if isinstance(recording, AudioFile) and recording.channel is None:
        return [AudioFile(recording.path, channel) for channel in (0, 1)]
    if isinstance(recording, AudioArray):
        return [AudioArray(samples, recording.rate) for samples in recording.samples.T]
    return []


def _levels(recording: Recording) -> Floats:
    """[step] dB."""
    steps = np.zeros(int(recording.info.seconds / LEVEL_SECONDS) + 2) - 200
    for offset, audio in Minutes(recording, RATE):
        part = levels(audio)
        steps[int(offset / LEVEL_SECONDS) :][: len(part)] = part
    return steps
