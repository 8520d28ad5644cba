"""Audio that is still arriving, and the decisions that a `LiveRule` makes about it."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from spkframe._utils.errors import AudioError
from spkframe.audio import AudioArray
from spkframe.data.decision import Decision, Strictness
from spkframe.data.frames import Audio, Quality
from spkframe.engine.pipeline.clip import Clip
from spkframe.plugin.people import LiveRule, Window
from spkframe.voices.hearing import clip_of, speech_takes
from spkframe.voices.judging import NOT_SCORED, judge, unjudged
from spkframe.voices.people import People


class LiveFeed:
    """The `LiveAudio` that a rule sees. It keeps a few seconds, in memory only.

    Looks fall at fixed times in the audio, so the size of the chunks changes no answer.
    """

    def __init__(
        self,
        current: Callable[[], People | None],
        rate: int,
        strictness: Strictness,
        rule: LiveRule,
    ) -> None:
        """`current` gives whoever is enrolled at the moment, and is asked again for each look."""
        self.held: list[NDArray[Any]] = []
        self.rate = AudioArray(np.zeros(1), rate).info.rate  # This refuses an impossible one.
        self._current = current
        self._people: People | None = None
        self._follow = rule.follower(strictness)
        self._hop = math.ceil(rule.hop * self.rate)
        self._samples_so_far = 0
        self._starts: WeakKeyDictionary[Clip, float] = WeakKeyDictionary()
        """The second of the stream at which each window starts."""

    def add(self, samples: NDArray[Any]) -> list[tuple[float, Decision]]:
        """Each change of the answer that these samples bring, with its second of the stream."""
        changes = []
        while len(samples):
            until_look = self._hop - self._samples_so_far % self._hop
            part, samples = samples[:until_look], samples[until_look:]
            self.held.append(part.copy())  # A sound card's driver reuses its buffer.
            self._samples_so_far += len(part)
            if len(part) == until_look:
                self._people = self._current()
                if decision := self._follow(self):
                    changes.append((self.seconds, decision))
        return changes

    @property
    def seconds(self) -> float:
        return self._samples_so_far / self.rate

    def keep_last(self, seconds: float) -> Clip:
        self.held = [np.concatenate(self.held)[-math.ceil(seconds * self.rate) :]]
        window = clip_of(AudioArray(self.held[0], self.rate))
        self._starts[window] = self.seconds - window.seconds
        return window

    def speech(self, window: Window) -> Audio | None:
        assert isinstance(window, Clip)
        try:
            takes = speech_takes(window, self._people.system.detector if self._people else None)
        except AudioError:  # Silence, noise, or too little speech.
            return None
        return takes[0].audio

    def judge(self, window: Window, quality: Quality, strictness: Strictness) -> Decision:
        assert isinstance(window, Clip)
        if self._people is None:
            return unjudged(quality)
        try:
            decision = judge(self._people, window, strictness)
        except AudioError:  # The system may need more speech than the detector does.
            return unjudged(quality, NOT_SCORED)
        parts = {row: part + self._starts[window] for row, part in decision.parts.items()}
        return replace(decision, parts=parts)
