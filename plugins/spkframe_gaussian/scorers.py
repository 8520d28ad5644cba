"""The mean log-likelihood of a test's frames, and measures between two Gaussians."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spkframe.plugin import (
    Arrays,
    Blocks,
    Compare,
    Floats,
    Frames,
    Model,
    Scorer,
    TuningFrames,
    option,
)
from spkframe_gaussian.divergence import Gaussians, PackedGaussians, SubsetMeasures, similarities
from spkframe_gaussian.models import Mgm, summarize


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
            ends = np.cumsum([len(test) for test in tests])
            parts = np.split(scores, ends[:-1], axis=1)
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


def _gaussians(excerpts: Sequence[Frames]) -> Gaussians:
    return Gaussians.of([summarize(frames.values) for frames in excerpts])


@dataclass(frozen=True)
class GaussianMeasure(Scorer):
    needs = ("gaussian",)
    symmetric: ClassVar[bool]

    def against(self, model: Model, speakers: Sequence[Arrays]) -> Compare:
        gaussians = Gaussians.of(speakers)
        centre = gaussians.means.mean(axis=0)
        models = PackedGaussians.of(gaussians, centre)

        def compare(tests: Sequence[Frames]) -> list[Blocks]:
            packed_tests = PackedGaussians.of(_gaussians(tests), centre)
            scores = similarities(models, packed_tests, self.symmetric)
            return [
                Blocks.whole(column, model.bands(test.channels), test.times)
                for column, test in zip(scores.T, tests, strict=True)
            ]

        return compare

    def subset_scores(self, model: Model, tuning: TuningFrames) -> SubsetMeasures | None:
        """The shortcut for searches over channels, wherever it equals enrolling afresh.

        That is where a subset's Gaussian is a sub-block of the whole one: for a plain MGM, with
        more frames than channels.
        """
        excerpts = (*tuning.enrolments, *tuning.tests)
        too_short = any(len(frames) <= len(frames.channels) for frames in excerpts)
        if type(model) is not Mgm or too_short:
            return None
        models, tests = _gaussians(tuning.enrolments), _gaussians(tuning.tests)
        return SubsetMeasures(models, tests, self.symmetric)


@dataclass(frozen=True)
class Asymmetric(GaussianMeasure):
    """Minus the Gaussian likelihood measure between an MGM and the test (Besacier et al., 2.1).

    With covariances X of the model and Y of the test, the difference d of their means, and p
    channels, `mu(X, Y) = (tr(Y X^-1) - log(det Y / det X) + d' X^-1 d) / p - 1`. That is 2/p times
    the Kullback-Leibler divergence of Y from X. It ranks models as `likelihood` does.
    """

    name = "asymmetric"
    symmetric = False


@dataclass(frozen=True)
class Symmetric(GaussianMeasure):
    """Minus the symmetric measure between an MGM and the test (Besacier et al., equation 5).

    With M frames in the model and N in the test, it is `(M mu(X, Y) + N mu(Y, X)) / (M + N)`, for
    the `mu` of `asymmetric`. The paper finds it the better of the two when speech is short.
    """

    name = "symmetric"
    symmetric = True
