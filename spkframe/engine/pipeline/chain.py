"""A frontend chain, applied to one excerpt."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.hashing import digest, rng_for
from spkframe.data.arrays import Floats, Rng
from spkframe.data.corpus import Span
from spkframe.data.frames import Audio, Frames, Quality, in_sequence, pooled_quality
from spkframe.engine.execution.keys import package_key, readers_key, step_key
from spkframe.engine.pipeline.takes import Take
from spkframe.plugin.steps import Analyzer, AudioFilter, FrameStep, FrontStep, SpeechDetector, Use

SEED_LEVELS = 32


@dataclass(frozen=True, eq=False)
class Chain:
    steps: tuple[FrontStep, ...]
    rate: int
    seed: int
    copy: int = 0
    """Which augmented copy of the speech it makes; 0 is the original."""

    @classmethod
    def of(cls, steps: Sequence[FrontStep], use: Use, rate: int, seed: int) -> Self:
        """Those of `steps` that apply to this use of speech. Only tests get windows."""
        chain = cls(tuple(step for step in steps if use in step.apply_to), rate, seed)
        return chain if use in ("test", "tuning_test") else chain.without_windows()

    def without_windows(self) -> Self:
        """The chain itself if it gives none, so that a clip need not run it again."""
        steps = tuple(step.without_windows() for step in self.steps)
        return self if all(map(operator.is_, steps, self.steps)) else replace(self, steps=steps)

    @cached_property
    def keys(self) -> list[str]:
        """`keys[n]` covers the first `n` steps."""
        keys = [digest(package_key("spkframe"), readers_key(), self.rate, self.seed, self.copy)]
        for step in self.steps:
            keys.append(digest(keys[-1], step_key(step)))
        return keys

    @cached_property
    def analyzed(self) -> int:
        """The number of steps up to and including the analyzer. Past the end if there is none."""
        analyzers = (i + 1 for i, step in enumerate(self.steps) if isinstance(step, Analyzer))
        return next(analyzers, len(self.steps) + 1)

    def first(self, count: int) -> "Chain":
        chain = replace(self, steps=self.steps[:count])
        if "keys" in vars(self):  # They are slow to make, and those of a prefix are known.
            vars(chain)["keys"] = self.keys[: count + 1]
        return chain

    @property
    def analyzer(self) -> Analyzer:
        step = self.steps[self.analyzed - 1]
        assert isinstance(step, Analyzer)
        return step

    def per_take_steps(self, start: int = 0) -> int:
        """How many steps come before the first, from `start` on, that needs a whole excerpt."""
        for index, step in enumerate(self.steps[start:], start):
            if isinstance(step, FrameStep) and not step.per_take:
                return index
        return len(self.steps)

    def from_spans(self, spans: Sequence[Span], takes: Iterable[Take]) -> Frames:
        """From the spans' `takes`, or from the frames that their recordings hold."""
        analyzer = self.steps[self.analyzed - 1]
        held = [span.recording.frames() for span in spans]
        stored = [frames for frames in held if frames is not None]
        if isinstance(analyzer, Analyzer) and analyzer.stored != bool(stored):
            wanted, given = ("embeddings", "audio") if analyzer.stored else ("audio", "embeddings")
            raise SpkframeError(
                f"'{analyzer.name}' needs a corpus of {wanted}, and this one holds {given}."
            )
        if not stored:
            return self.from_takes(takes)
        return self.from_frames(in_sequence(stored), self.analyzed)

    def from_takes(self, takes: Iterable[Take]) -> Frames:
        """Raises `AudioError` if no take gives frames.

        Each take goes as far as it can alone, so that only one's audio is held at a time.
        """
        causes: list[str] = []
        parts, qualities = [], []
        first_pooled = self.per_take_steps()
        for take in takes:
            try:
                audio = self._filtered_once(take)
            except AudioError as error:
                causes.append(error.cause)
                continue
            qualities.append(audio.quality)
            parts += self._apply(
                [take.frames(self.analyzer, audio)], self.analyzed, first_pooled, causes
            )
        parts = self._apply(parts, first_pooled, len(self.steps), causes)
        return _joined(parts, pooled_quality(qualities), causes)

    def from_frames(self, frames: Frames, done: int) -> Frames:
        """Continue from the output of the first `done` steps."""
        causes: list[str] = []
        parts, first_pooled = [], self.per_take_steps(done)
        for take in frames.by_take() if first_pooled > done else [frames]:
            parts += self._apply([take], done, first_pooled, causes)
        return _joined(
            self._apply(parts, first_pooled, len(self.steps), causes), frames.quality, causes
        )

    def _filtered_once(self, take: Take) -> Audio:
        if take.filtered is None:
            return self.filtered(take)
        if (key := self.keys[self.analyzed - 1]) not in take.filtered:
            take.filtered[key] = self.filtered(take)
        return take.filtered[key]

    def filtered(self, take: Take) -> Audio:
        """The take's audio as it reaches the analyzer. Speech that is already marked stays so."""
        audio, filters = take.audio, self.steps[: self.analyzed - 1]
        levels = _levels(audio) if filters else np.empty(0)
        for index, step in enumerate(filters):
            assert isinstance(step, AudioFilter)
            if isinstance(step, SpeechDetector) and take.audio.speech is not None:
                continue
            if isinstance(step, SpeechDetector) and index == 0:
                output = take.with_speech(step)
            else:
                given = replace(audio, other_voice=take.audio.other_voice)
                output = step.apply(given, self._rng(index, levels))
            measures = {name: float(value) for name, value in output.quality.items()}
            speech = audio.speech if output.speech is None else output.speech
            audio = replace(output, speech=speech, quality={**audio.quality, **measures})
        return audio

    def _rng(self, index: int, levels: Floats) -> Rng:
        """Seeded by the sound's first `levels` [dB], rounded so that any processor agrees.

        A file, an array and a part of a longer enrolment then meet the same noise. Options are
        left out, so that systems and sweep points do too.
        """
        name = self.steps[index].name
        earlier = sum(step.name == name for step in self.steps[:index])
        sound = np.round(levels[:SEED_LEVELS]).tolist()
        return rng_for(self.seed, self.copy, name, earlier, len(levels), sound)

    def _apply(self, parts: list[Frames], start: int, stop: int, causes: list[str]) -> list[Frames]:
        """The parts after the steps `start` to `stop`. `causes` gains why any were dropped."""
        parts = [part for part in parts if len(part)]
        for index in range(start, stop):
            step = self.steps[index]
            assert isinstance(step, FrameStep)
            if step.per_take:
                inputs = [take for part in parts for take in part.by_take()]
            else:
                inputs = [Frames.join(parts)] if parts else []
            parts = []
            for frames in inputs:
                output = step.apply(frames, self._rng(index, frames.energy))
                if len(output) == 0:
                    causes.append(f"no frames are left after '{step.name}'")
                    continue
                if step.per_take and output.takes[0] != frames.takes[0]:
                    output = replace(output, takes=np.full(len(output), frames.takes[0], np.int32))
                parts.append(output)
        return parts


def _levels(audio: Audio) -> Floats:
    """[stretch] dB, of equal stretches of the audio."""
    size = len(audio.samples) // SEED_LEVELS
    stretches = audio.samples[: size * SEED_LEVELS].reshape(SEED_LEVELS, size)
    levels: Floats = 10 * np.log10(np.einsum("ij,ij->i", stretches, stretches) + 1e-20)
    return levels


def _joined(parts: Sequence[Frames], quality: Quality, causes: Sequence[str]) -> Frames:
    if not parts:
        raise AudioError(causes[-1] if causes else "too short to judge")
    frames = Frames.join(parts)
    if not np.isfinite(frames.values).all():
        raise AudioError("the frontend gave values that are not finite")
    return replace(frames, quality=quality)
