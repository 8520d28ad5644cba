"""Making all speech look alike to a network outside one band."""

from dataclasses import dataclass

from spkframe.plugin import FrameFilter, Frames, Rng, SpkframeError, option


@dataclass(frozen=True)
class BlankOutside(FrameFilter):
    """Sets the filters outside a band to a constant, for a network that needs all its filters.

    A wideband enrolment and a telephone call then give it the same kind of input. A band-pass
    filter would leave a trace of the rest, which the logarithm brings back.
    """

    name = "blank_outside"
    needs = ("filterbank",)

    low_hz: float = option(250.0, "The lowest middle of a filter that stays", minimum=0)
    high_hz: float = option(3500.0, "The highest", minimum=0)

    def check(self) -> None:
        if self.low_hz >= self.high_hz:
            raise SpkframeError(f"low_hz ({self.low_hz:g}) must be below high_hz")

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        middles = frames.channels.edges.mean(axis=1)
        inside = (middles >= self.low_hz) & (middles <= self.high_hz)
        return frames.with_values(frames.values * inside)
