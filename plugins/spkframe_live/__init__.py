"""Who is speaking now: the last few seconds of a turn are judged again and again."""

import math
from dataclasses import dataclass, replace

from spkframe.plugin import (
    Decision,
    LiveAudio,
    LiveRule,
    Note,
    Quality,
    SpkframeError,
    Strictness,
    Window,
    hookimpl,
    option,
)

TOO_SHORT = Note("too_short", "too short to judge")


@dataclass(frozen=True)
class RepeatedLooks(LiveRule):
    """Cuts the audio into turns at its pauses, and looks at the last few seconds of each turn.

    Each look is another chance for a stranger, so a new name needs more than in `identify`. If the
    closest person matches only an earlier part of a look, the rest is judged in its place.
    """

    name = "repeated_looks"
    priority = 1

    window: float = option(3.0, "Seconds of audio in each look", minimum=0.5, maximum=60)
    least_speech: float = option(0.8, "Seconds of speech that a look needs", minimum=0)
    margin: float = option(
        2.5, "Added to a calibrated library's threshold, for a new name", minimum=0
    )
    chances: float = option(10.0, "`false_accept` is divided by this for each look", minimum=1)
    hold: float = option(0.0, "A name stays while its score is above this")
    patience: int = option(3, "Looks in a row without a name, before `unknown`", minimum=1)
    pause: float = option(0.8, "Seconds of silence that end a turn", minimum=0.2, maximum=3600)
    handover: float = option(
        0.8, "Seconds of other speech after someone's part, before that is dropped", minimum=0.2
    )

    def check(self) -> None:
        if max(self.hop, self.least_speech) > self.window:
            raise SpkframeError("A stream's hop and least_speech cannot exceed its window.")

    def follower(self, strictness: Strictness) -> "Follower":
        return Follower(self, strictness)


@dataclass(frozen=True)
class Look:
    """The latest audio of the turn in hand."""

    window: Window
    quality: Quality
    starts_turn: bool
    ends_turn: bool = False


class TurnCutter:
    """Follows where a stream's speech starts and ends."""

    def __init__(self, options: RepeatedLooks) -> None:
        self._options = options
        self.speech_end = -math.inf
        """Seconds into the stream."""
        self._turn: Look | None = None
        """The latest look at the turn in hand. None between turns."""

    def look(self, audio: LiveAudio) -> Look | None:
        """None if there is nothing new to judge, as between turns."""
        look = self._follow_speech(audio)
        is_paused = audio.seconds - self.speech_end >= self._options.pause
        if look and (look.starts_turn or self._turn or not is_paused):
            self._turn = look
        if not is_paused:
            return look
        # The turn has ended. If its speech has left the window, the latest look at it is repeated.
        last, self._turn = self._turn, None
        if last is None:
            return None
        return replace(last, starts_turn=look is not None and look.starts_turn, ends_turn=True)

    def _follow_speech(self, audio: LiveAudio) -> Look | None:
        """Notes where the window's speech ends, and drops the audio before a new turn."""
        now, pause = audio.seconds, self._options.pause
        window = audio.keep_last(self._options.window)
        heard = audio.speech(window)
        if heard is None or heard.speech is None:
            return None
        starts_turn, seconds = False, 0.0
        for start, end in heard.speech + (now - window.seconds):
            if start - self.speech_end >= pause:
                starts_turn, seconds = True, 0.0
                # Half of the pause stays, since it shows the noise.
                window = audio.keep_last(now - start + pause / 2)
            seconds += end - start
            self.speech_end = max(self.speech_end, end)
        return Look(window, {**heard.quality, "seconds": seconds}, starts_turn)


class Follower:
    """Decides from one look after another when the answer changes."""

    def __init__(self, options: RepeatedLooks, strictness: Strictness) -> None:
        if strictness.false_accept:
            strictness = replace(strictness, false_accept=strictness.false_accept / options.chances)
        self._options, self._strictness = options, strictness
        self._turns = TurnCutter(options)
        self._answer: Decision | None = None
        self._turn_is_named = False
        self._misses = 0
        """Looks in a row that have named nobody."""

    def __call__(self, audio: LiveAudio) -> Decision | None:
        look = self._turns.look(audio)
        if look is None:
            return None
        if look.starts_turn:
            self._turn_is_named, self._misses = False, 0
        heard = self._with_margin(self._latest_voice(audio, look))
        is_too_short = heard.seconds < self._options.least_speech
        if is_too_short:
            heard = replace(heard, accepted=False, notes=(*heard.notes, TOO_SHORT))
        if heard.accepted:
            self._turn_is_named, self._misses = True, 0
        elif not self._becomes_unknown(heard, is_too_short, look.ends_turn):
            return None
        if self._answer and heard.speaker == self._name:
            return None
        self._answer = heard
        return heard

    @property
    def _name(self) -> str | None:
        return self._answer.speaker if self._answer else None

    def _latest_voice(self, audio: LiveAudio, look: Look) -> Decision:
        """Someone whose part is over would otherwise be named until it left the window."""
        heard = audio.judge(look.window, look.quality, self._strictness)
        if not heard.accepted or heard.row not in heard.parts:
            return heard
        part_end = float(heard.parts[heard.row][-1, 1])
        if self._turns.speech_end - part_end < self._options.handover:
            return heard
        rest = audio.keep_last(audio.seconds - part_end)
        return audio.judge(rest, look.quality, self._strictness)

    def _with_margin(self, heard: Decision) -> Decision:
        """A new name needs more than a calibration's usual threshold."""
        is_usual_ratio = self._strictness == Strictness() and heard.probability is not None
        if is_usual_ratio and heard.threshold is not None and heard.closest != self._name:
            return heard.at(heard.threshold + self._options.margin)
        return heard

    def _becomes_unknown(self, heard: Decision, is_too_short: bool, ends_turn: bool) -> bool:
        """Whether a look that names nobody makes the answer `unknown`."""
        holds = heard.closest == self._name and heard.score > self._options.hold
        if self._turn_is_named and holds:
            self._misses = 0
        elif not is_too_short:
            self._misses += 1
        is_out_of_patience = self._misses >= self._options.patience
        if self._turn_is_named:
            return is_out_of_patience
        # The last turn's name is dropped as soon as the new voice scores unlike theirs.
        is_someone_else = self._name is not None and heard.closest != "" and not holds
        return is_someone_else or ends_turn or is_out_of_patience


@hookimpl
def register_live_rules() -> list[type[LiveRule]]:
    return [RepeatedLooks]
