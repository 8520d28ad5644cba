"""Who is speaking now: a library looks again and again at the last few seconds of a stream."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.audio import AudioArray
from spkframe.audio.sampled import MAX_CHANNELS, MAX_MAGNITUDE
from spkframe.data.options import Configurable, option
from spkframe.library import decisions
from spkframe.library.contents import Contents
from spkframe.library.decisions import ScoredVoice
from spkframe.library.inputs import clip_of
from spkframe.library.results import Identification
from spkframe.library.thresholds import Strictness


@dataclass(frozen=True)
class LiveOptions(Configurable):
    """How a stream turns repeated looks into answers. benchmarks/live.py measures them."""

    name = "live"

    window: float = option(3.0, "Seconds of audio in each look", minimum=0.5, maximum=60)
    hop: float = option(0.5, "Seconds between looks", minimum=0.05, maximum=60)
    least_speech: float = option(0.8, "Seconds of speech that a look needs", minimum=0)
    margin: float = option(2.5, "Added to a calibrated library's default threshold", minimum=0)
    chances: float = option(10.0, "`false_accept` is divided by this for each look", minimum=1)
    hold: float = option(0.0, "A name stays while its score is above this")
    patience: int = option(3, "Looks in a row without a name, before `unknown`", minimum=1)

    def check(self) -> None:
        if max(self.hop, self.least_speech) > self.window:
            raise SpkframeError("A stream's hop and least_speech cannot exceed its window.")


class Change(NamedTuple):
    time: float
    """Seconds into the stream at which the answer was reached."""
    answer: Identification


class Follower:
    """Decides from one look after another when the answer changes."""

    def __init__(self, asked: Strictness, options: LiveOptions) -> None:
        if asked.false_accept:
            asked = replace(asked, false_accept=asked.false_accept / options.chances)
        self.answer: Identification | None = None
        self._asked, self._options, self._misses = asked, options, 0

    def identified(self, voice: ScoredVoice) -> Identification:
        """One look's answer. Each is another chance for a stranger, so it is stricter than one."""
        asked = self._asked
        if asked == Strictness() and voice.contents.calibrated:
            own = voice.identified(asked).threshold
            asked = asked if own is None else Strictness(own + self._options.margin)
        return decisions.identification([voice], asked)

    def changed_by(self, look: Identification) -> bool:
        """Takes in one look, and says whether it is now the answer."""
        if look.seconds < self._options.least_speech:
            return False
        current = self.answer.speaker if self.answer else None
        holds = look.closest == current and look.score > self._options.hold
        self._misses = 0 if holds or look.speaker is not None else self._misses + 1
        if look.speaker is None and self._misses < self._options.patience:
            return False
        if self.answer and look.speaker == current:
            return False
        self.answer = look
        return True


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
        self._window, self._hop = (math.ceil(s * self.rate) for s in (options.window, options.hop))
        self._held: list[NDArray[Any]] = []
        self._count = 0

    @property
    def answer(self) -> Identification | None:
        """The latest. It stands through silence, and is None until somebody has spoken."""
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
        rest, found = self._checked(samples), []
        while len(rest):
            part, rest = np.split(rest, [self._hop - self._count % self._hop])
            self._held.append(part.copy())  # A sound card's driver reuses its buffer.
            self._count += len(part)
            if self._count % self._hop == 0:
                self._held = [np.concatenate(self._held)[-self._window :]]
                if (look := self._look(self._held[0])) and self._follower.changed_by(look):
                    found.append(Change(self._count / self.rate, look))
        return found

    def _look(self, samples: NDArray[Any]) -> Identification | None:
        contents, clip = self._contents(), clip_of(AudioArray(samples, self.rate))
        try:
            if contents is None:
                return decisions.nobody_enrolled(clip)
            return self._follower.identified(decisions.score_voice(contents, clip))
        except AudioError:  # Silence, noise, or too little speech.
            return None

    def _checked(self, samples: ArrayLike) -> NDArray[Any]:
        """[sample, channel] unscaled, since one short chunk does not show a wide integer's bits."""
        chunk = AudioArray.checked(samples)
        if not chunk.size:
            return chunk[:0]
        if not np.abs(chunk).max() <= MAX_MAGNITUDE:
            raise AudioError("The chunk has NaN, infinite or absurdly large samples.")
        if chunk.shape[1] > MAX_CHANNELS:
            raise AudioError(f"A chunk is [sample, channel], not shaped {list(chunk.shape)}.")
        if self._held and _form(chunk) != _form(self._held[0]):
            raise AudioError(
                f"The stream began with {_form(self._held[0])}, but this chunk has {_form(chunk)}. "
                "Start another stream."
            )
        return chunk


def _form(chunk: NDArray[Any]) -> str:
    kind = "floats" if chunk.dtype.kind == "f" else chunk.dtype.name
    return f"{chunk.shape[1]}-channel {kind}"
