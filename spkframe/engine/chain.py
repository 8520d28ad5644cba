"""A frontend chain, applied to one excerpt."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe._utils.hashing import digest, rng_for
from spkframe.data.arrays import Rng
from spkframe.data.frames import Frames
from spkframe.engine.keys import step_key
from spkframe.engine.sources import package_key, readers_key
from spkframe.engine.takes import Take
from spkframe.plugin.steps import Analyzer, AudioFilter, FrameStep, FrontStep


@dataclass(frozen=True, eq=False)
class Chain:
    steps: tuple[FrontStep, ...]
    rate: int
    seed: int
    copy: int = 0
    """Which augmented copy of the speech it makes; 0 is the original."""

    @cached_property
    def keys(self) -> list[str]:
        """`keys[n]` covers the first `n` steps."""
        keys = [digest(package_key("spkframe"), readers_key(), self.rate, self.seed, self.copy)]
        for step in self.steps:
            keys.append(digest(keys[-1], step_key(step)))
        return keys

    @cached_property
    def analyzed(self) -> int:
        """How many steps it takes to get frames; one more than there are if that never happens."""
        analyzers = (i + 1 for i, step in enumerate(self.steps) if isinstance(step, Analyzer))
        return next(analyzers, len(self.steps) + 1)

    def first(self, count: int) -> "Chain":
        chain = replace(self, steps=self.steps[:count])
        vars(chain)["keys"] = self.keys[: count + 1]
        return chain

    def from_takes(self, takes: Iterable[Take], identity: str) -> Frames:
        """`identity` names the audio, and with the seed fixes each step's random numbers."""
        parts = (self._analyze(take, identity) for take in takes)
        return self._through(parts, self.analyzed, identity)

    def from_frames(self, frames: Frames, done: int, identity: str) -> Frames:
        """Continue from the output of the first `done` steps."""
        return self._through([frames], done, identity)

    def _rng(self, index: int, identity: str, take: int) -> Rng:
        # Options are left out, so that systems and sweep points meet the same noise.
        name = self.steps[index].name
        earlier = sum(step.name == name for step in self.steps[:index])
        return rng_for(self.seed, self.copy, name, earlier, identity, take)

    def _analyze(self, take: Take, identity: str) -> Frames:
        audio = take.audio
        for index, step in enumerate(self.steps):
            if isinstance(step, Analyzer):
                return take.frames(step, audio)
            assert isinstance(step, AudioFilter)
            audio = step.apply(audio, self._rng(index, identity, take.index))
        raise AssertionError("a checked frontend has an analyzer")

    def _through(self, parts: Iterable[Frames], done: int, identity: str) -> Frames:
        """Takes stream through the steps one by one, until a step needs them all."""
        lost_at: list[str] = []
        for index in range(done, len(self.steps)):
            parts = self._step(index, parts, identity, lost_at)
        kept = [part for part in parts if len(part)]
        if not kept:
            cause = f"no frames are left after '{lost_at[-1]}'" if lost_at else "too short to judge"
            raise AudioError(cause)
        frames = Frames.join(kept)
        if not np.isfinite(frames.values).all():
            raise AudioError("the frontend gave values that are not finite")
        return frames

    def _step(
        self, index: int, parts: Iterable[Frames], identity: str, lost_at: list[str]
    ) -> Iterator[Frames]:
        step = self.steps[index]
        assert isinstance(step, FrameStep)
        parts = (part for part in parts if len(part))
        inputs: Iterable[Frames] = (
            (take for part in parts for take in part.by_take())
            if step.per_take
            else _joined(list(parts))
        )
        for frames in inputs:
            take = int(frames.takes[0])
            output = step.apply(frames, self._rng(index, identity, take))
            if len(output) == 0:
                lost_at.append(step.name)
            elif step.per_take and output.takes[0] != take:
                output = replace(output, takes=np.full(len(output), take, np.int32))
            yield output


def _joined(parts: Sequence[Frames]) -> list[Frames]:
    return [Frames.join(parts)] if parts else []
