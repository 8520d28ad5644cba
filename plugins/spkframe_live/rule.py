"""The live rule and its options."""

from dataclasses import dataclass

from spkframe.plugin import LiveRule, SpkframeError, Strictness, option
from spkframe_live.following import Follower


@dataclass(frozen=True)
class RepeatedLooks(LiveRule):
    """Cuts the audio into turns, and judges each again and again on all that it has so far.

    A turn ends at a pause, or where its latest speech is of another voice. Each look is another
    chance for a stranger, so a short turn needs more than in `identify` to bring a new name.
    """

    name = "repeated_looks"
    priority = 1

    hop: float = option(0.25, "Seconds between looks", minimum=0.05, maximum=60)
    window: float = option(
        3.0, "Seconds back in which speech and changes of voice are sought", minimum=0.5, maximum=60
    )
    pause: float = option(0.8, "Seconds of silence that end a turn", minimum=0.2, maximum=3600)
    handover: float = option(
        1.0, "Seconds at a turn's end that are compared with the rest of it", minimum=0.2
    )
    change: float = option(
        1.5, "The log-likelihood ratio for another voice that ends a turn", minimum=0.1
    )
    shortest: float = option(
        0.4, "Seconds of speech between comparisons, and on each side of a change", minimum=0.1
    )
    overlap: float = option(
        0.4, "No name is given while so many seconds of `handover` have two voices", minimum=0.05
    )
    least_speech: float = option(0.8, "Seconds of speech that a name needs", minimum=0)
    ample: float = option(
        5.0, "Seconds of speech from which a turn has the threshold of `identify`", minimum=0.1
    )
    longest: float = option(
        60.0, "A longer turn is judged on its last so many seconds", minimum=1, maximum=600
    )
    growth: float = option(
        1.3, "A short turn with no name is judged again at so many times its length", minimum=1
    )
    margin: float = option(
        2.25, "Added to a calibrated threshold for a new name; it is gone at `ample`", minimum=0
    )
    credit: float = option(
        1.0, "Taken off it for one of several people who has spoken for `ample`", minimum=0
    )
    debit: float = option(
        2.0, "Seconds of that speech undone by a second that only resembles them", minimum=0
    )
    chances: float = option(10.0, "`false_accept` is divided by this for each look", minimum=1)
    hold: float = option(0.0, "Within a turn, a name stays while its score is above this")
    patience: int = option(3, "Comparisons in a row without a name, before `unknown`", minimum=1)

    def check(self) -> None:
        if max(self.hop, self.least_speech) > self.window:
            raise SpkframeError("A stream's hop and least_speech cannot exceed its window.")

    def follower(self, strictness: Strictness) -> Follower:
        return Follower(self, strictness)
