"""Who is speaking now: a library looks again and again at the last few seconds of a turn."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.audio import AudioArray
from spkframe.audio.sampled import MAX_CHANNELS, MAX_MAGNITUDE
from spkframe.data.frames import Quality
from spkframe.data.options import Configurable, option
from spkframe.engine.pipeline.speech import Clip
from spkframe.library import decisions
from spkframe.library.contents import Contents
from spkframe.library.decisions import ScoredVoice
from spkframe.library.inputs import clip_of
from spkframe.library.results import NOT_SCORED, Identification
from spkframe.library.thresholds import Strictness
from spkframe.plugin.system import System


@dataclass(frozen=True)
class LiveOptions(Configurable):
    """How a stream turns repeated looks into answers. benchmarks/live.py measures them."""

    name = "live"

    window: float = option(3.0, "Seconds of audio in each look", minimum=0.5, maximum=60)
    hop: float = option(0.5, "Seconds between looks", minimum=0.05, maximum=60)
    least_speech: float = option(0.8, "Seconds of speech that a look needs", minimum=0)
    margin: float = option(
        2.5, "Added to a calibrated library's threshold, for a new name", minimum=0
    )
    chances: float = option(10.0, "`false_accept` is divided by this for each look", minimum=1)
    hold: float = option(0.0, "A name stays while its score is above this")
    patience: int = option(3, "Looks in a row without a name, before `unknown`", minimum=1)
    pause: float = option(0.8, "Seconds of silence that end a turn", minimum=0.2, maximum=3600)

    def check(self) -> None:
        if max(self.hop, self.least_speech) > self.window:
            raise SpkframeError("A stream's hop and least_speech cannot exceed its window.")


class Change(NamedTuple):
    time: float
    """Seconds into the stream at which the answer was reached."""
    answer: Identification


class Look(NamedTuple):
    """The latest audio of the turn in hand."""

    clip: Clip
    quality: Quality
    starts_turn: bool
    ends_turn: bool = False


class Listener:
    """Keeps the last few seconds of audio, and cuts it into turns at its pauses."""

    def __init__(self, rate: int, options: LiveOptions) -> None:
        self.held: list[NDArray[Any]] = []
        self.count = 0
        """Of all the samples so far."""
        self._rate, self._options = rate, options
        self._speech_end = -math.inf
        """Seconds into the stream."""
        self._turn: Look | None = None
        """The latest look at the turn in hand. None between turns."""

    def add(self, samples: NDArray[Any]) -> None:
        self.held.append(samples.copy())  # A sound card's driver reuses its buffer.
        self.count += len(samples)

    def look(self, system: System | None) -> Look | None:
        """None if there is nothing new to judge, as between turns."""
        look = self._follow_speech(system)
        is_paused = self.count / self._rate - self._speech_end >= self._options.pause
        if look and (look.starts_turn or self._turn or not is_paused):
            self._turn = look
        if not is_paused:
            return look
        # The turn has ended. If its speech has left the window, the latest look at it is repeated.
        last, self._turn = self._turn, None
        if last is None:
            return None
        return last._replace(starts_turn=bool(look and look.starts_turn), ends_turn=True)

    def _follow_speech(self, system: System | None) -> Look | None:
        """Notes where the window's speech ends, and drops the audio before a new turn."""
        now, pause = self.count / self._rate, self._options.pause
        clip = self._keep_last(self._options.window)
        try:
            (take,) = decisions.speech_takes(system, clip)
        except AudioError:  # Silence, noise, or too little speech.
            return None
        assert take.audio.speech is not None
        starts_turn, seconds = False, 0.0
        for start, end in take.audio.speech + (now - clip.seconds):
            if start - self._speech_end >= pause:
                starts_turn, seconds = True, 0.0
                # Half of the pause stays, since it shows the noise.
                clip = self._keep_last(now - start + pause / 2)
            seconds += end - start
            self._speech_end = max(self._speech_end, end)
        return Look(clip, {**take.audio.quality, "seconds": seconds}, starts_turn)

    def _keep_last(self, seconds: float) -> Clip:
        self.held = [np.concatenate(self.held)[-math.ceil(seconds * self._rate) :]]
        return clip_of(AudioArray(self.held[0], self._rate))


class Follower:
    """Decides from one look after another when the answer changes."""

    def __init__(self, asked: Strictness, options: LiveOptions) -> None:
        if asked.false_accept:
            asked = replace(asked, false_accept=asked.false_accept / options.chances)
        self.answer: Identification | None = None
        self._asked, self._options, self._misses = asked, options, 0
        self._turn_is_named = False

    @property
    def _name(self) -> str | None:
        return self.answer.speaker if self.answer else None

    def identified(self, voice: ScoredVoice) -> Identification:
        """One look's answer. Each is another chance for a stranger, so a new name needs more."""
        asked = self._asked
        if asked == Strictness() and voice.contents.calibrated:
            usual = voice.identified(asked)
            if usual.threshold is not None and usual.closest != self._name:
                asked = Strictness(usual.threshold + self._options.margin)
        return decisions.identification([voice], asked)

    def changed_by(self, heard: Identification, *, starts_turn: bool, ends_turn: bool) -> bool:
        """Takes in one look's answer, and says whether `answer` has changed."""
        if starts_turn:
            self._turn_is_named, self._misses = False, 0
        is_too_short = heard.seconds < self._options.least_speech
        if is_too_short:
            heard = _without_name(heard)
        if heard.speaker is not None:
            self._turn_is_named, self._misses = True, 0
        elif not self._is_unknown(heard, is_too_short, ends_turn):
            return False
        if self.answer and heard.speaker == self.answer.speaker:
            return False
        self.answer = heard
        return True

    def _is_unknown(self, heard: Identification, is_too_short: bool, ends_turn: bool) -> bool:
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


def _without_name(heard: Identification) -> Identification:
    voice = replace(heard.speakers[0], speaker=None, notes=(*heard.notes, "too short to judge"))
    return replace(heard, speaker=None, notes=voice.notes, speakers=(voice,))


class Stream:
    """Audio as it arrives, from `Library.stream`. It keeps a few seconds, in memory only.

    Looks fall at fixed times in the audio, so the size of the chunks changes no answer.
    """

    def __init__(
        self,
        contents: Callable[[], Contents | None],
        rate: int,
        asked: Strictness,
        options: LiveOptions,
    ) -> None:
        self.rate = AudioArray(np.zeros(1), rate).info.rate
        self._contents, self._follower = contents, Follower(asked, options)
        self._listener = Listener(self.rate, options)
        self._hop = math.ceil(options.hop * self.rate)

    @property
    def answer(self) -> Identification | None:
        """Of the turn in hand or, in a silence, of the last one. None until somebody has spoken."""
        return self._follower.answer

    def feed(self, samples: ArrayLike) -> Identification | None:
        """The answer if it is first known or has changed, and otherwise None.

        `samples` are [sample] or [sample, channel], as integers or floats. If a long chunk holds
        several changes, this is the last, and `changes` gives them all.
        """
        changes = self.changes(samples)
        return changes[-1].answer if changes else None

    def changes(self, samples: ArrayLike) -> list[Change]:
        """As `feed`, but gives every change with its time."""
        rest, listener, changes = self._checked(samples), self._listener, []
        while len(rest):
            part, rest = np.split(rest, [self._hop - listener.count % self._hop])
            listener.add(part)
            if listener.count % self._hop == 0 and (answer := self._new_answer()):
                changes.append(Change(listener.count / self.rate, answer))
        return changes

    def _new_answer(self) -> Identification | None:
        """Takes a look, and gives the answer if that has changed it."""
        contents = self._contents()
        if (look := self._listener.look(contents.system if contents else None)) is None:
            return None
        heard = self._heard(contents, look)
        if self._follower.changed_by(heard, starts_turn=look.starts_turn, ends_turn=look.ends_turn):
            return self.answer
        return None

    def _heard(self, contents: Contents | None, look: Look) -> Identification:
        if contents is None:
            return decisions.unscored(look.quality)
        try:
            return self._follower.identified(decisions.score_voice(contents, look.clip))
        except AudioError:  # The system may need more speech than the detector does.
            return decisions.unscored(look.quality, [NOT_SCORED])

    def _checked(self, samples: ArrayLike) -> NDArray[Any]:
        """[sample, channel] unscaled, since one short chunk does not show a wide integer's bits."""
        chunk = AudioArray.checked(samples)
        if not chunk.size:
            return chunk[:0]
        if not np.abs(chunk).max() <= MAX_MAGNITUDE:
            raise AudioError("The chunk has NaN, infinite or absurdly large samples.")
        if chunk.shape[1] > MAX_CHANNELS:
            raise AudioError(f"A chunk is [sample, channel], not shaped {list(chunk.shape)}.")
        if (held := self._listener.held) and _form(chunk) != _form(held[0]):
            raise AudioError(
                f"The stream began with {_form(held[0])}, but this chunk has {_form(chunk)}. "
                "Start another stream."
            )
        return chunk


def _form(chunk: NDArray[Any]) -> str:
    kind = "floats" if chunk.dtype.kind == "f" else chunk.dtype.name
    return f"{chunk.shape[1]}-channel {kind}"
