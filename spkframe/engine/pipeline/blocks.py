"""From frames to one raw score per model. Block scores live only as long as their test."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.data.arrays import Arrays, Floats
from spkframe.data.frames import Frames
from spkframe.data.scores import Blocks
from spkframe.engine.execution.keys import step_key
from spkframe.plugin.steps import BlockNormalizer, BlockSelector, BlockStep, Compare, Model, Scorer

BATCH_BLOCKS = 1 << 20
"""Block scores that a batch of tests aims for: small enough to stay in the processor's cache."""
PIECE_BLOCKS = 1 << 24
"""A test with more block scores than this is scored in pieces, if its scorer allows."""
MIN_PIECE_FRAMES = 500


@dataclass(frozen=True, eq=False)
class BlockScorer:
    """Scores tests against fixed speakers once, and reduces the blocks in several ways."""

    model: Model
    scorer: Scorer
    speakers: Sequence[Arrays]
    reductions: Sequence[tuple[BlockStep, ...]]
    """Each is one pipeline's block steps, which reduce a test's blocks to a score per model."""

    @cached_property
    def score_batch(self) -> Compare:
        return self.model.compare(self.scorer, self.speakers)

    def __call__(self, tests: Sequence[Frames]) -> tuple[Floats, dict[int, str]]:
        """[reduction, model, test] with NaN for tests that failed, and their causes by index."""
        scores = np.zeros((len(self.reductions), len(self.speakers), len(tests)), np.float32)
        failures: dict[int, str] = {}
        for batch in self._batches(tests):
            try:
                scored = [(batch, self.score_batch([frames for _, frames in batch]))]
            except AudioError:
                scored = list(self._one_by_one(batch, failures))
            for members, blocks in scored:
                for (index, piece), piece_blocks in zip(members, blocks, strict=True):
                    share = len(piece) / len(tests[index])
                    scores[:, :, index] += self._reduce(piece_blocks) * share
        for index in np.flatnonzero(~np.isfinite(scores).all(axis=(0, 1))).tolist():
            failures[index] = f"'{self.model.name}' gave a score that is not finite"
        scores[:, :, list(failures)] = np.nan
        return scores, failures

    def stages(self, test: Frames) -> Iterator[tuple[Frames, Blocks, Blocks]]:
        """Each piece of a test, its raw blocks, and those normalized for the first reduction."""
        for frames in self.pieces(test):
            (raw,) = self.score_batch([frames])
            yield frames, raw, _normalized(self.reductions[0], {(): raw})

    def pieces(self, test: Frames) -> list[Frames]:
        """The test whole or, if its block scores would be too large, in equal pieces."""
        if not self.scorer.per_frame or len(test) <= MIN_PIECE_FRAMES:
            return [test]
        longest = max(PIECE_BLOCKS // self._blocks_per_frame(test), MIN_PIECE_FRAMES)
        size = math.ceil(len(test) / math.ceil(len(test) / longest))
        return [test[start : start + size] for start in range(0, len(test), size)]

    def _blocks_per_frame(self, test: Frames) -> int:
        return len(self.speakers) * len(self.model.bands(test.channels))

    def _batches(self, tests: Sequence[Frames]) -> Iterator[list[tuple[int, Frames]]]:
        batch: list[tuple[int, Frames]] = []
        room = BATCH_BLOCKS // self._blocks_per_frame(tests[0]) if tests else 0
        used = 0
        for index, test in enumerate(tests):
            for piece in self.pieces(test):
                cost = len(piece) if self.scorer.per_frame else 1
                if batch and used + cost > room:
                    yield batch
                    batch, used = [], 0
                batch.append((index, piece))
                used += cost
        if batch:
            yield batch

    def _one_by_one(
        self, batch: list[tuple[int, Frames]], failures: dict[int, str]
    ) -> Iterator[tuple[list[tuple[int, Frames]], Sequence[Blocks]]]:
        """Find which tests of a batch the scorer refuses."""
        for index, frames in batch:
            try:
                yield [(index, frames)], self.score_batch([frames])
            except AudioError as error:
                failures[index] = str(error)

    def _reduce(self, blocks: Blocks) -> Floats:
        """[reduction, model]. Reductions that start with the same normalizers share that work."""
        expected = (len(self.speakers), len(blocks.bands), len(blocks.times))
        if blocks.values.shape != expected:
            raise SpkframeError(
                f"'{self.model.name}' with '{self.scorer.name}' gave block scores of the shape "
                f"{blocks.values.shape}, not [model, band, segment] = {expected}."
            )
        known: dict[tuple[str, ...], Blocks] = {(): blocks}
        scores = np.empty((len(self.reductions), len(self.speakers)), np.float32)
        for row, steps in zip(scores, self.reductions, strict=True):
            normalized = _normalized(steps, known)
            if steps and isinstance(steps[-1], BlockSelector):
                row[:] = steps[-1].reduce(normalized)
            else:
                row[:] = normalized.values.mean(axis=(1, 2))
        return scores


def _normalized(steps: Sequence[BlockStep], known: dict[tuple[str, ...], Blocks]) -> Blocks:
    """`known[()]` after the normalizers among `steps`. It gains each stage on the way."""
    done: tuple[str, ...] = ()
    for step in steps:
        if isinstance(step, BlockNormalizer):
            before, done = done, (*done, step_key(step))
            if done not in known:
                known[done] = step.apply(known[before])
    return known[done]
