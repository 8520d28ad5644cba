"""Speech detection by energy."""

from dataclasses import dataclass

from spkframe.plugin import Bools, Frames, FrameSelector, Rng, option

_SILENCE_DB = -200


@dataclass(frozen=True)
class Speech(FrameSelector):
    """Keeps the frames whose energy is near that of the take's loudest frame.

    The threshold is relative, so gain does not matter. Digital silence is never kept.
    """

    name = "speech"

    within_db: float = option(30.0, "How far below the loudest frame speech may be", minimum=0)

    def keep(self, frames: Frames, rng: Rng) -> Bools:
        loud: Bools = frames.energy >= max(frames.energy.max() - self.within_db, _SILENCE_DB)
        return loud
