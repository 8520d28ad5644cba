"""What flows through a frontend: audio, then frames that remember where they came from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self, TypeAlias

import numpy as np

from spkframe.data.arrays import Bools, Floats, Ints, Rng

PHONE_CLASSES = ("silence", "vowel", "diphthong", "approximant", "nasal", "fricative", "stop")
UNLABELLED = -1

Quality: TypeAlias = Mapping[str, float]
"""Quality measures of some speech, by name. A `SpeechDetector` lists those that it must give."""
OtherVoice: TypeAlias = Callable[[float, int, Rng], Floats]
"""From seconds, a rate in Hz and a generator to [sample] one person's speech. It is shorter than
asked if there is no more of that person."""


def pooled_quality(parts: Sequence[Quality]) -> Quality:
    """Of several takes together: `seconds` add up, and weigh the mean of each other measure."""
    measured = [part for part in parts if part.get("seconds")]
    if len(measured) < 2:
        return measured[0] if measured else {}
    seconds = sum(part["seconds"] for part in measured)
    shared = [name for name in measured[0] if all(name in part for part in measured)]
    means = {name: sum(p[name] * p["seconds"] for p in measured) / seconds for name in shared}
    return means | {"seconds": seconds}


@dataclass(frozen=True, eq=False)
class Audio:
    samples: Floats
    """[sample], mono float32 with full scale at 1."""
    rate: int
    """Hz."""
    speech: Floats | None = None
    """[segment, 2] s: where someone speaks, in order. None until a speech detector has run."""
    quality: Quality = field(default_factory=dict)
    """The core carries this and `speech` past filters that give neither."""
    other_voice: OtherVoice | None = None
    """Draws a background speaker who is not this audio's. See `AudioFilter.needs_other_voices`."""

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate


@dataclass(frozen=True, eq=False)
class Channels:
    """What the columns of a `Frames` are."""

    kind: str
    """`filterbank` (natural-log power of bands, low to high), `cepstra`, `embedding`, ..."""
    edges: Floats
    """[channel, 2] Hz: the band that each column depends on. A cepstrum depends on all of it."""

    @classmethod
    def spanning(cls, kind: str, count: int, low_hz: float, high_hz: float) -> Self:
        """`count` channels that each depend on the whole band."""
        return cls(kind, np.tile([float(low_hz), float(high_hz)], (count, 1)))

    def __len__(self) -> int:
        return len(self.edges)

    @property
    def band(self) -> tuple[float, float]:
        """The lowest and the highest frequency of any channel, in Hz."""
        return float(self.edges[:, 0].min()), float(self.edges[:, 1].max())


def _unset() -> Ints:
    return np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class Frames:
    """Feature vectors of one excerpt. An embedding is a `Frames` with one row, or a few."""

    values: Floats
    """[frame, channel] float32. Other numbers are converted."""
    channels: Channels
    times: Floats
    """[frame, 2] s: where each frame starts and ends, with the excerpt's spans laid end to end."""
    energy: Floats
    """[frame] dB: mean power of the frame's samples, relative to full scale."""
    phones: Ints = field(default_factory=_unset)
    """[frame] index into `PHONE_CLASSES`, or `UNLABELLED`. The core fills it in."""
    takes: Ints = field(default_factory=_unset)
    """[frame] which take (unbroken audio of one session) it is from. The core fills it in."""
    quality: Quality = field(default_factory=dict)
    """Of the whole excerpt. The core fills it in after the frontend, for models and scorers."""
    is_window: Bools = field(default_factory=lambda: np.empty(0, bool))
    """[frame] true for a window: an extra embedding of a short stretch of speech that the other
    rows cover too. Only tests have any, and they count only where block steps choose among them."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.asarray(self.values, np.float32))
        count = len(self.values)
        if len(self.phones) != count:
            object.__setattr__(self, "phones", np.full(count, UNLABELLED, np.int8))
        if len(self.takes) != count:
            object.__setattr__(self, "takes", np.zeros(count, np.int32))
        if len(self.is_window) != count:
            object.__setattr__(self, "is_window", np.zeros(count, bool))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Ints | Bools) -> "Frames":
        return Frames(
            self.values[rows],
            self.channels,
            self.times[rows],
            self.energy[rows],
            self.phones[rows],
            self.takes[rows],
            self.quality,
            self.is_window[rows],
        )

    @property
    def has_windows(self) -> bool:
        return bool(self.is_window.any())

    def without_windows(self) -> "Frames":
        return self[~self.is_window] if self.has_windows else self

    def with_values(self, values: Floats, channels: Channels | None = None) -> "Frames":
        """The same frames with other values [frame, channel], and perhaps other channels."""
        return replace(self, values=values, channels=channels or self.channels)

    def with_channels(self, columns: Ints) -> "Frames":
        """Only the given columns, counted from 0."""
        channels = Channels(self.channels.kind, self.channels.edges[columns])
        return self.with_values(self.values[:, columns], channels)

    def by_take(self) -> list["Frames"]:
        if not (changes := self.takes[1:] != self.takes[:-1]).any():
            return [self]
        cuts = [0, *(np.flatnonzero(changes) + 1), len(self)]
        return [self[start:stop] for start, stop in pairwise(cuts)]

    @staticmethod
    def join(parts: Sequence["Frames"]) -> "Frames":
        if len(parts) == 1:
            return parts[0]
        return Frames(
            np.concatenate([part.values for part in parts]),
            parts[0].channels,
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.energy for part in parts]),
            np.concatenate([part.phones for part in parts]),
            np.concatenate([part.takes for part in parts]),
            is_window=np.concatenate([part.is_window for part in parts]),
        )


def in_sequence(parts: Sequence[Frames]) -> Frames:
    """The parts as one excerpt, whose times and takes count on from one part to the next."""
    if len(parts) == 1:
        return parts[0]
    laid, seconds, takes = [], 0.0, 0
    for part in parts:
        numbers = part.takes - part.takes[0] + takes
        laid.append(replace(part, times=part.times + seconds, takes=numbers))
        seconds, takes = float(laid[-1].times[-1, 1]), int(numbers[-1]) + 1
    return replace(Frames.join(laid), quality=pooled_quality([part.quality for part in parts]))
