"""Audio that is still arriving, and the decisions that a `LiveRule` makes about it."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkframe._utils.errors import AudioError
from spkframe.audio import AudioArray
from spkframe.data.arrays import Floats
from spkframe.data.decision import Decision, Strictness
from spkframe.data.frames import Audio, Quality
from spkframe.data.intervals import overlapped
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.diarization.stretches import SEGMENTER_RATE
from spkframe.plugin.people import LiveRule, Window
from spkframe.voices.hearing import clip_of, hear, speech_takes
from spkframe.voices.judging import NOT_SCORED, judge, unjudged
from spkframe.voices.people import People


@dataclass(frozen=True, eq=False)
class LiveWindow:
    """A `Window`. Its samples are joined only if it is listened to."""

    blocks: Sequence[NDArray[Any]]
    rate: int
    start: float
    end: float
    """Seconds into the stream."""

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @cached_property
    def clip(self) -> Clip:
        if not self.blocks:
            raise AudioError("no audio is kept of that time")
        return clip_of(AudioArray(np.concatenate(self.blocks), self.rate))


class LiveFeed:
    """The `LiveAudio` that a rule sees. It keeps what the rule asks for, in memory only.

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
        self.rate = AudioArray(np.zeros(1), rate).info.rate  # This refuses an impossible one.
        self.has_ended = False
        self.latest: Decision | None = None
        """The rule's last decision, whether or not that was a change."""
        self._current = current
        self._people: People | None = None
        self._follow = rule.follower(strictness)
        self._hop = math.ceil(rule.hop * self.rate)
        self._blocks: list[NDArray[Any]] = []
        """What is kept, with a block for each look."""
        self._since_look: list[NDArray[Any]] = []
        self._first_kept = self._samples_so_far = 0

    def add(self, samples: NDArray[Any]) -> list[tuple[float, Decision]]:
        """Each change of the answer that these samples bring, with its second of the stream."""
        changes: list[tuple[float, Decision]] = []
        while len(samples):
            until_look = self._hop - self._samples_so_far % self._hop
            part, samples = samples[:until_look], samples[until_look:]
            self._since_look.append(part.copy())  # A sound card's driver reuses its buffer.
            self._samples_so_far += len(part)
            if len(part) == until_look:
                changes += self._look()
        return changes

    def end(self) -> list[tuple[float, Decision]]:
        """The last changes, once it is known that no more audio will come."""
        self.has_ended = True
        return list(self._look()) if self._samples_so_far else []

    @property
    def seconds(self) -> float:
        return self._samples_so_far / self.rate

    @property
    def kept_seconds(self) -> float:
        return (self._samples_so_far - self._first_kept) / self.rate

    def keep_last(self, seconds: float) -> LiveWindow:
        first = max(self._first_kept, self._samples_so_far - math.ceil(seconds * self.rate))
        window = self._window(first, self._samples_so_far)
        self._blocks, self._first_kept = list(window.blocks), first
        return window

    def between(self, start: float, end: float) -> LiveWindow:
        times = np.clip(
            [start * self.rate, end * self.rate], self._first_kept, self._samples_so_far
        )
        return self._window(round(times[0]), round(times.max()))

    def speech(self, window: Window) -> Audio | None:
        assert isinstance(window, LiveWindow)
        try:
            takes = speech_takes(
                window.clip, self._people.system.detector if self._people else None
            )
        except AudioError:  # Silence, noise, or too little speech.
            return None
        return takes[0].audio

    def overlap(self, window: Window) -> Floats:
        assert isinstance(window, LiveWindow)
        times: Floats = np.empty((0, 2))
        if self._people is not None:
            with suppress(AudioError), local_workers(1):
                audio = window.clip.takes(SEGMENTER_RATE)[0].audio
                audio = replace(audio, speech=np.array([[0, audio.seconds]]))
                times = self._people.system.splitter.segmenter.segment(audio).times
        return overlapped(times + window.start)

    def judge(self, window: Window, quality: Quality, strictness: Strictness) -> Decision:
        assert isinstance(window, LiveWindow)
        try:
            people = self._people
            decision = judge(people, window.clip, strictness) if people else unjudged(quality)
        except AudioError:  # The system may need more speech than the detector does.
            decision = unjudged(quality, NOT_SCORED)
        parts = {row: part + window.start for row, part in decision.parts.items()}
        return replace(decision, parts=parts, start=window.start, end=window.end)

    def compare(self, earlier: Window, later: Window) -> float | None:
        assert isinstance(earlier, LiveWindow)
        assert isinstance(later, LiveWindow)
        if self._people is None or not self._people.system.is_calibrated:
            return None
        system, in_use = self._people.system, self._people.pipelines_in_use
        try:
            with local_workers(1):
                # As tests, so that the features are those which `judge` has made.
                model, test = (
                    system.joined_as_test([hear(system, window.clip, "test", in_use)])
                    for window in (earlier, later)
                )
                return float(system.compare_directly([[model]], [test]).complete()[0, 0])
        except AudioError:
            return None

    def _look(self) -> Iterator[tuple[float, Decision]]:
        if self._since_look:
            self._blocks.append(np.concatenate(self._since_look))
            self._since_look = []
        self._people = self._current()
        while decision := self._follow(self):
            is_change = self.latest is None or _gist(decision) != _gist(self.latest)
            self.latest = decision
            if is_change:
                yield self.seconds, decision
            if not (is_change and decision.final):  # After a turn's end, another may have begun.
                break

    def _window(self, first: int, last: int) -> LiveWindow:
        """Between these samples of the stream, which are kept."""
        blocks, offset = [], self._first_kept
        for block in self._blocks:
            if max(first, offset) < min(last, offset + len(block)):
                blocks.append(block[max(0, first - offset) : last - offset])
            offset += len(block)
        return LiveWindow(blocks, self.rate, first / self.rate, last / self.rate)


def _gist(decision: Decision) -> tuple[str | None, float, bool]:
    """What makes a decision a change, where it differs from the one before."""
    return decision.speaker, decision.start, decision.final
