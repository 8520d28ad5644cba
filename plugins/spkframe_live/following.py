"""Following a stream from turn to turn. Times are seconds of the stream."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from spkframe.numerics import merged
from spkframe.plugin import Decision, LiveAudio, Note, Strictness
from spkframe_live.changes import Doubt, likeliest_change
from spkframe_live.naming import Namer
from spkframe_live.speech import CONTEXT_SECONDS, Look, Speech

if TYPE_CHECKING:
    from spkframe_live.rule import RepeatedLooks

AT_ONCE = Note("at_once", "several people speak at once")
_STOPPED_SECONDS = 0.1
"""After so much silence a turn may be over, so its last words are judged without waiting."""


@dataclass
class Turn:
    start: float
    end: float
    """Of its speech so far."""
    compared_until: float
    doubt: Doubt
    interrupted: str | None
    """The name of the turn before, if no pause came between. That cut may have been a mistake."""
    looks: list[Look] = field(default_factory=list)
    """The latest few at all of it, in order."""
    answer: Decision | None = None
    misses: int = 0
    """Comparisons that it has had before its first answer."""

    @property
    def name(self) -> str | None:
        return self.answer.speaker if self.answer else None


class Follower:
    """Gives each decision about the turn in hand, and a final one when that is over."""

    def __init__(self, options: "RepeatedLooks", strictness: Strictness) -> None:
        self._namer = Namer(options, strictness)
        if strictness.false_accept:
            strictness = replace(strictness, false_accept=strictness.false_accept / options.chances)
        self._options, self._strictness = options, strictness
        self._speech = Speech(options.window)
        self._least_sound = options.shortest / 2
        """Seconds. Less is no turn, and adds nothing to one."""
        self._turn: Turn | None = None
        self._last: Decision | None = None
        self._last_given_at = 0.0
        """The last turn's final answer, and when that came."""

    def __call__(self, audio: LiveAudio) -> Decision | None:
        options = self._options
        self._speech.listen(audio)
        self._turn = turn = self._turn or self._next_turn()
        answer = self._follow(audio, turn) if turn else None
        needed = max(CONTEXT_SECONDS, options.window + (options.longest if turn else 0))
        self._speech.forget_before(audio.seconds - audio.keep_last(needed).seconds)
        return answer

    def _next_turn(self) -> Turn | None:
        last_end = self._last.end if self._last else -np.inf
        for start, end in merged(self._speech.within(last_end), self._options.pause).tolist():
            if end - start >= self._least_sound:
                follows_pause = start - last_end >= self._options.pause
                interrupted = self._last.speaker if self._last and not follows_pause else None
                return Turn(start, end, start, Doubt(self._options), interrupted)
        return None

    def _follow(self, audio: LiveAudio, turn: Turn) -> Decision | None:
        options = self._options
        since_start = np.vstack([[turn.start, turn.end], self._speech.within(turn.end)])
        turn.end = float(merged(since_start, options.pause)[0, 1])
        is_over = audio.has_ended or audio.seconds - turn.end >= options.pause
        if not is_over and self._last_given_at == audio.seconds:
            return None  # Whoever reads only the latest answer would miss the last turn's end.
        has_stopped = is_over or audio.seconds - turn.end > _STOPPED_SECONDS
        new_speech = self._speech.seconds(turn.compared_until, turn.end)
        has_news = new_speech >= (self._least_sound if has_stopped else options.shortest)
        if has_news:
            self._compare_latest_speech(audio, turn)
        if turn.doubt.is_change and turn.doubt.since is not None:
            before = self._speech.within(turn.start, turn.doubt.since)
            turn.end = float(before[-1, 1]) if len(before) else turn.doubt.since
        elif not is_over:
            return self._answer_so_far(audio, turn, has_news, has_stopped)
        return self._finish(audio, turn)

    def _compare_latest_speech(self, audio: LiveAudio, turn: Turn) -> None:
        """With the rest of the turn, which adds to its `doubt` or takes from that."""
        options = self._options
        seconds_back = max(options.handover, turn.end - turn.compared_until)
        turn.compared_until = turn.end
        stretches = self._speech.within(turn.start, turn.end)
        start = likeliest_change(stretches, seconds_back, options.shortest)
        turn.doubt.forget_before(start - options.window)
        until = (turn.doubt.since or start) + options.shortest
        earlier = [look for look in turn.looks if look.decision.end < until]
        if not earlier or start < turn.start + options.shortest:
            return
        latest = self._speech.look(audio, start, turn.end, self._strictness)
        if any(note.kind == "not_scored" for note in latest.decision.notes):
            return
        if latest.decision.names != earlier[-1].decision.names:
            turn.looks.clear()  # Other people are enrolled now, so the turn is judged anew.
        elif latest.decision.closest:
            turn.doubt.add(audio, earlier[-1], latest)

    def _answer_so_far(
        self, audio: LiveAudio, turn: Turn, has_news: bool, has_stopped: bool
    ) -> Decision | None:
        options = self._options
        if turn.answer and turn.name and has_news:
            since = max(turn.start, turn.end - options.handover)
            if self._speech.seconds_at_once(audio, since, turn.end) >= options.overlap:
                # The name would also go to the other voice's words. It returns afterwards.
                notes = (*turn.answer.notes, AT_ONCE)
                return replace(turn.answer, end=turn.end, accepted=False, notes=notes)
        if self._is_due(turn, has_news, has_stopped):
            self._judge(audio, turn)
        # Between comparisons nothing is said, so that a name which is withheld stays so.
        is_current = has_news or has_stopped
        return replace(turn.answer, end=turn.end) if turn.answer and is_current else None

    def _judge(self, audio: LiveAudio, turn: Turn) -> None:
        """Gives the turn a new answer, unless its first would be an early `unknown`."""
        self._look_at(audio, turn)
        answer = self._namer.answer(turn.looks[-1].decision, turn.name or turn.interrupted)
        if turn.answer is None and not answer.accepted:
            turn.misses += 1
            if turn.misses < self._options.patience and not self._drops_last_name(turn, answer):
                return
        turn.answer = answer

    def _is_due(self, turn: Turn, has_news: bool, has_stopped: bool) -> bool:
        """Whether to judge it now. Doing that at set ratios keeps the cost per second bounded."""
        if turn.answer is None or not turn.looks:
            return has_news
        options, heard = self._options, turn.looks[-1].decision
        judged, new = min(heard.end - turn.start, options.longest), turn.end - heard.end
        if turn.name or heard.seconds >= options.ample:
            return has_news and new >= judged
        if has_stopped:
            return new >= self._least_sound
        return has_news and new >= (options.growth - 1) * judged

    def _drops_last_name(self, turn: Turn, heard: Decision) -> bool:
        """Whether a new turn is clearly not by the person whose name still stands."""
        if self._last is None or self._last.speaker is None:
            return False
        holds = heard.closest == self._last.speaker and heard.score > self._options.hold
        can_tell = heard.closest != "" and heard.seconds >= self._options.least_speech
        return turn.interrupted is not None or (can_tell and not holds)

    def _look_at(self, audio: LiveAudio, turn: Turn) -> None:
        """Adds a look at all of the turn, or at its `longest` last part."""
        longest = self._options.longest
        start = max(turn.start, turn.end - longest)
        # A turn may outlast a pause in which its audio is dropped. The look that had that stands.
        is_cut_short = audio.seconds - turn.start > longest
        kept = self._speech.seconds(audio.seconds - longest, turn.end)
        if is_cut_short and turn.looks and kept < turn.looks[-1].decision.seconds / 2:
            look = turn.looks[-1]
        else:
            look = self._speech.look(audio, start, turn.end, self._strictness)
        decision = replace(look.decision, start=turn.start, end=turn.end)
        # A change is sought no further back than the window, and needs one look from before it.
        old = sum(each.decision.end < turn.end - self._options.window for each in turn.looks)
        turn.looks = [*turn.looks[max(0, old - 1) :], replace(look, decision=decision)]

    def _finish(self, audio: LiveAudio, turn: Turn) -> Decision:
        latest_end = turn.end + self._least_sound
        turn.looks = [look for look in turn.looks if look.decision.end < latest_end]
        if not turn.looks or turn.end - turn.looks[-1].decision.end >= self._least_sound:
            self._look_at(audio, turn)
        heard = replace(turn.looks[-1].decision, end=turn.end, final=True)
        answer = self._namer.answer(heard, turn.name or turn.interrupted)
        self._namer.remember(heard, answer)
        self._turn, self._last, self._last_given_at = None, answer, audio.seconds
        return answer
