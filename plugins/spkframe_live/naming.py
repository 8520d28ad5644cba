"""The threshold that a turn must pass, given its length and who has spoken before."""

from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

from spkframe.plugin import Decision, Note, Strictness

if TYPE_CHECKING:
    from spkframe_live.rule import RepeatedLooks

TOO_SHORT = Note("too_short", "too short to judge")


class Namer:
    def __init__(self, options: "RepeatedLooks", strictness: Strictness) -> None:
        self._options = options
        self._is_usual = strictness == Strictness()
        self._spoken: dict[str, float] = defaultdict(float)
        """By name, up to `ample`: seconds of recent turns that passed the library's threshold."""

    def answer(self, heard: Decision, name: str | None) -> Decision:
        """From the library's decision about a turn, and the name that `hold` may keep."""
        options = self._options
        if heard.seconds < options.least_speech:
            return replace(heard, accepted=False, notes=(*heard.notes, TOO_SHORT))
        is_long = heard.seconds >= options.ample
        if heard.threshold is None or (is_long and heard.final):
            return heard
        if self._is_usual and heard.probability is not None and not is_long:
            heard = heard.at(heard.threshold + self._shift(heard))
        if not heard.accepted and heard.closest == name and heard.score > options.hold:
            return heard.at(options.hold)
        return heard

    def remember(self, heard: Decision, answer: Decision) -> None:
        """A finished turn: the library's decision about it, and the stream's."""
        spoken = self._spoken[heard.closest]
        if heard.accepted:
            spoken += heard.seconds
        elif not answer.accepted:
            spoken -= self._options.debit * heard.seconds
        self._spoken[heard.closest] = min(max(spoken, 0), self._options.ample)

    def _shift(self, heard: Decision) -> float:
        """What is added to the library's threshold for a short turn."""
        options, spoken = self._options, self._spoken[heard.closest]
        # It falls slowly at first: strangers pass most easily on a sentence of a few seconds.
        margin = options.margin * max(0, 1 - ((spoken + heard.seconds) / options.ample) ** 2)
        # A lone speaker has no rivals whose scores would show that a stranger resembles them all.
        credit = options.credit * spoken / options.ample if len(heard.names) > 1 else 0
        return margin - credit
