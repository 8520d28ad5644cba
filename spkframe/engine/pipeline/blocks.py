"""From frames to one raw score per model. Block scores live only as long as their test."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Self

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.data.arrays import Arrays, Bools, Floats
from spkframe.data.frames import Frames
from spkframe.data.options import required
from spkframe.data.scores import Blocks
from spkframe.engine.execution.keys import step_key
from spkframe.plugin.steps import BlockNormalizer, BlockSelector, BlockStep, Compare, Model, Scorer

BATCH_BLOCKS = 1 << 20
"""Block scores that a batch of tests aims for: small enough to stay in the processor's cache."""
PIECE_BLOCKS = 1 << 24
"""A test with more block scores than this is scored in pieces, if its scorer allows."""
MIN_PIECE_FRAMES = 500
KEPT_CHOICES = 64
"""Of segments, whose pooled scores a selector and its stand-ins share."""


@dataclass(frozen=True, eq=False)
class BlockScorer:
    """Scores tests against fixed speakers once, and reduces the blocks in several ways."""

    model: Model
    scorer: Scorer
    speakers: Sequence[Arrays]
    reductions: Sequence[tuple[BlockStep, ...]]
    """Each is one pipeline's block steps, which reduce a test's blocks to a score per model."""
    prepared: Callable[[], Compare]
    """Prepares the speakers the first time that it is called."""

    def of_speakers(self, speakers: Sequence[Arrays]) -> Self:
        prepared = cache(partial(self.model.compare, self.scorer, speakers))
        return replace(self, speakers=speakers, prepared=prepared)

    def score_batch(self, tests: Sequence[Frames]) -> Sequence[Blocks]:
        """The scorer's own blocks. It never meets windows beside the speech that they repeat."""
        compare = self.prepared()
        return compare([test.without_windows() for test in tests])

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
                    scores[:, :, index] += self._reduce(piece, piece_blocks) * share
        for index in np.flatnonzero(~np.isfinite(scores).all(axis=(0, 1))).tolist():
            failures[index] = f"'{self.model.name}' gave a score that is not finite"
        scores[:, :, list(failures)] = np.nan
        return scores, failures

    def stages(self, test: Frames) -> Iterator[tuple[Frames, Blocks, Blocks]]:
        """Each piece of a test, its raw blocks, and those normalized for the first reduction."""
        for frames in self.pieces(test):
            (raw,) = self.score_batch([frames])
            if self.reductions[0]:
                raw = self._for_block_steps(frames, raw)
            yield frames, raw, _normalized(self.reductions[0], {(): raw})

    def pieces(self, test: Frames) -> list[Frames]:
        """The test whole or, if its block scores would be too large, in equal pieces."""
        if not self.scorer.per_frame or test.has_windows or len(test) <= MIN_PIECE_FRAMES:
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

    def _reduce(self, test: Frames, blocks: Blocks) -> Floats:
        """[reduction, model]. Reductions that start with the same normalizers share that work."""
        expected = (len(self.speakers), len(blocks.bands), len(blocks.times))
        if blocks.values.shape != expected:
            raise SpkframeError(
                f"'{self.model.name}' with '{self.scorer.name}' gave block scores of the shape "
                f"{blocks.values.shape}, not [model, band, segment] = {expected}."
            )
        known: dict[tuple[str, ...], Blocks] = {}
        if any(self.reductions):
            known[()] = self._for_block_steps(test, blocks)
        scores = np.empty((len(self.reductions), len(self.speakers)), np.float32)
        for row, steps in zip(scores, self.reductions, strict=True):
            normalized = _normalized(steps, known) if steps else blocks
            if steps and isinstance(steps[-1], BlockSelector):
                row[:] = steps[-1].reduce(normalized)
            else:
                row[:] = normalized.values.mean(axis=(1, 2))
        return scores

    def _for_block_steps(self, test: Frames, blocks: Blocks) -> Blocks:
        """The scorer's `blocks`, or else one for each window. Embeddings can then be pooled."""
        if test.channels.kind != "embedding":
            return blocks
        whole_scores: Floats = blocks.values.mean(axis=(1, 2))
        segments = test
        if test.has_windows:
            windows = test[test.is_window]
            segments = replace(windows, is_window=np.zeros(len(windows), bool))
            alone = self.score_batch([segments[row : row + 1] for row in range(len(segments))])
            values = np.stack([window.values.mean(axis=2) for window in alone], axis=2)
            blocks = Blocks(values, blocks.bands, segments.times)
        elif len(blocks.times) == 1:
            segments = test[:1].with_values(test.values.mean(axis=0, keepdims=True))
        elif len(blocks.times) != len(test):
            return blocks

        @lru_cache(maxsize=KEPT_CHOICES)
        def scores_on(choice: bytes) -> Floats:
            (together,) = self.score_batch([segments[np.frombuffer(choice, bool)]])
            scores: Floats = together.values.mean(axis=(1, 2))
            return scores

        def pooled(kept: Bools) -> Floats:
            return whole_scores if kept.all() else scores_on(kept.astype(bool).tobytes()).copy()

        return replace(blocks, embeddings=segments.values, pooled=pooled)


def _normalized(steps: Sequence[BlockStep], known: dict[tuple[str, ...], Blocks]) -> Blocks:
    """`known[()]` after the normalizers among `steps`. It gains each stage on the way."""
    done: tuple[str, ...] = ()
    for step in steps:
        if isinstance(step, BlockNormalizer):
            before, done = known[done], (*done, step_key(step))
            if done not in known:
                pooled = partial(_normalized_pool, step, before)
                known[done] = replace(
                    step.apply(before), embeddings=before.embeddings, pooled=pooled
                )
    return known[done]


def _normalized_pool(step: BlockNormalizer, blocks: Blocks, kept: Bools) -> Floats:
    """[model] pooled embeddings are one block, which the step rescales as it does any other."""
    band = np.array([[blocks.bands.min(), blocks.bands.max()]])
    pool = Blocks.whole(blocks.pooled(kept), band, blocks.times[kept])
    return step.apply(pool).values[:, 0, 0]


@dataclass(frozen=True)
class OthersOnKept(BlockSelector):
    """Stands in for a selector that pools, to give `Scores.others_on_kept` in the same pass."""

    name = "others_on_kept"

    selector: BlockSelector = required("The selector that pools")

    def keep(self, blocks: Blocks) -> Bools:
        return self.selector.keep(blocks)

    def reduce(self, blocks: Blocks) -> Floats:
        means = np.empty(len(blocks.values))
        for rows, pooled in blocks.pooled_choices(self.keep(blocks)):
            means[rows] = (pooled.sum(dtype=np.float64) - pooled[rows]) / max(len(means) - 1, 1)
        return means


@dataclass(frozen=True)
class IsOnPart(OthersOnKept):
    """Stands in for it to give `Scores.is_on_part`, as 1 or 0."""

    name = "is_on_part"

    def reduce(self, blocks: Blocks) -> Floats:
        return np.where(self.keep(blocks).all(axis=(1, 2)), 0.0, 1.0)
