"""Pruning for embeddings, where another voice spoils a part of the test."""

import math
from dataclasses import dataclass

import numpy as np

from spkframe.numerics import unit
from spkframe.plugin import Blocks, BlockSelector, Bools, Floats, option

_USUAL_WINDOWS = 5
"""Those of a 3 s test, if they last 1 s and overlap by half."""


@dataclass(frozen=True)
class BestPart(BlockSelector):
    """Pools each model's best windows, if the worst ones sound like somebody else.

    This is Besacier et al.'s time pruning for a network. A network hears one voice best in one
    piece, so a test is scored whole unless there is a reason not to. A model's *part* is its
    windows that score `within` so much of its best, and the *rest* is those as near to its worst.
    The part's score, with the `allowance`, takes the place of the whole test's only if it is
    higher, and if the cosine between part and rest is below `alike`.

    The defaults are for CAM++'s cosines, with `onnx.window_frames = 100`.
    """

    name = "best_part"

    within: float = option(0.14, "How far below a model's best window the others may be", minimum=0)
    least_share: float = option(0.2, "Of the windows, in a part", minimum=0, maximum=1)
    least_score: float = option(0.3, "A model whose best window scores less takes the test whole")
    alike: float = option(
        0.4, "From this cosine, part and rest are one voice", minimum=-1, maximum=1
    )
    allowance: float = option(0.05, "Added to a part's score, since short windows score lower")
    length_penalty: float = option(
        0.015, "Taken off that for each doubling of the windows beyond 5", minimum=0
    )

    def pools(self) -> bool:
        return True

    def keep(self, blocks: Blocks) -> Bools:
        return self._choice(blocks)[0]

    def reduce(self, blocks: Blocks) -> Floats:
        return self._choice(blocks)[1]

    def _choice(self, blocks: Blocks) -> tuple[Bools, Floats]:
        """[model, band, window] what each model keeps, and [model] its score."""
        scores = blocks.values.mean(axis=1)  # [model, window]
        windows = scores.shape[1]
        kept = np.ones(blocks.values.shape, bool)
        whole_scores = blocks.pooled(np.ones(windows, bool))

        rows = np.flatnonzero(scores.max(axis=1) >= self.least_score)
        part = self._near_best(scores[rows])
        rest = self._near_best(-scores[rows]) & ~part
        cosines = np.vecdot(unit(part @ blocks.embeddings), unit(rest @ blocks.embeddings))
        has_other_voice = rest.any(axis=1) & (cosines < self.alike)
        kept[rows[has_other_voice]] = part[has_other_voice, None]

        # With more windows to choose from, a stranger's best ones score higher too.
        doublings = math.log2(max(1, windows / _USUAL_WINDOWS))
        part_scores = blocks.pooled_scores(kept) + self.allowance - self.length_penalty * doublings
        is_part = ~kept.all(axis=(1, 2)) & (part_scores > whole_scores)
        kept[~is_part] = True
        return kept, np.where(is_part, part_scores, whole_scores)

    def _near_best(self, scores: Floats) -> Bools:
        """[model, window] those `within` reach of each model's best, or else its best share."""
        ascending = np.sort(scores, axis=1)
        count = max(1, round(self.least_share * scores.shape[1]))
        lowest = np.minimum(ascending[:, -1] - self.within, ascending[:, -count])
        near: Bools = scores >= lowest[:, None]
        return near
