"""A source of samples, and the labels on its time line: phones and speaker turns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from spkframe.data.arrays import Floats
from spkframe.data.frames import Frames

MIN_RECORDING_SECONDS = 0.1
SILENT_RANGE = 4.5 / 32768
"""Peak to peak. Two steps of 16-bit dither each way are still silence."""


@dataclass(frozen=True)
class AudioInfo:
    seconds: float
    rate: int
    channels: int
    loss: str = ""
    """What part of the sound is known to be missing or damaged, in words. Empty if none is."""


@dataclass(frozen=True)
class Phone:
    start: float
    end: float
    """Seconds into the recording."""
    phone_class: str
    """One of `PHONE_CLASSES`."""


class Recording(ABC):
    """Subclasses are hashable and can be sent to a cluster's workers.

    Every member raises `AudioError`, naming the recording and the cause, if the audio is unusable.
    """

    @abstractmethod
    def __str__(self) -> str:
        """The recording's name in messages: for a file, its path."""

    @property
    @abstractmethod
    def info(self) -> AudioInfo:
        """From the header where that is enough, and remembered."""

    @property
    @abstractmethod
    def digest(self) -> str:
        """Identifies the content and not the place, so a moved file keeps it. It is remembered."""

    @property
    @abstractmethod
    def seekable(self) -> bool:
        """Whether any part reads quickly and exactly. If not, runs decode it once and cache it."""

    @abstractmethod
    def read(self, intervals: Sequence[tuple[float, float]], rate: int) -> Iterator[Floats]:
        """Finite mono float32 samples at `rate` Hz for each (start, end) in seconds.

        Intervals start in order and may overlap. Each covers the samples from
        `round(start * rate)` to `round(end * rate)`, or fewer at the end of the recording.
        Memory follows the longest interval, not the recording.
        """

    def phones(self) -> Sequence[Phone]:
        """Time-aligned labels in order, where the corpus has them."""
        return ()

    def frames(self) -> Frames | None:
        """Frames that stand in for its samples, as a user's own embeddings do."""
        return None


@dataclass(frozen=True)
class Turn:
    start: float
    end: float
    """Seconds into the recording."""
    speaker: str
    channel: int | None = field(default=None, kw_only=True)
    """Counted from 0, where the sides of a call are kept apart."""
