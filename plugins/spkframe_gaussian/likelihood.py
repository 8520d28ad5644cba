"""The scorer of every model that scores frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkframe.plugin import Arrays, Blocks, Compare, Floats, Frames, Model, Scorer, option


@dataclass(frozen=True)
class Likelihood(Scorer):
    """The mean log-likelihood of the test's frames; for a codebook, minus the mean distance.

    Block steps see one score for each segment of `segment_frames` frames. Frames left over after
    the last whole segment join it.
    """

    name = "likelihood"
    needs = ("frame_scores",)
    per_frame = True
    default = True

    segment_frames: int = option(1, "Frames in a block, as pruning sees them", minimum=1)

    def against(self, model: Model, speakers: Sequence[Arrays]) -> Compare:
        score = model.log_likelihoods(speakers)

        def compare(tests: Sequence[Frames]) -> list[Blocks]:
            if not tests:
                return []
            scores = score(np.concatenate([test.values for test in tests]))
            parts = np.split(
                scores, np.cumsum([len(test) for test in tests[:-1]], dtype=int), axis=1
            )
            return [
                self._blocks(part, model.bands(test.channels), test.times)
                for part, test in zip(parts, tests, strict=True)
            ]

        return compare

    def _blocks(self, scores: Floats, bands: Floats, times: Floats) -> Blocks:
        scores = scores.astype(np.float32, copy=False)
        if self.segment_frames > 1 and len(times):
            starts = np.arange(max(1, len(times) // self.segment_frames)) * self.segment_frames
            lengths = np.diff(starts, append=len(times))
            scores = np.add.reduceat(scores, starts, axis=1) / lengths.astype(np.float32)
            times = np.column_stack([times[starts, 0], times[starts + lengths - 1, 1]])
        return Blocks(scores[:, None, :], bands, times)
