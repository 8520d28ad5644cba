"""Scorers that compare the Gaussian of a whole test with each speaker's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spkframe.plugin import Arrays, Blocks, Compare, Frames, Model, Scorer, TuningFrames
from spkframe_gaussian.divergence import Gaussians, Packed, Subsets, similarities
from spkframe_gaussian.mgm import Mgm, summarize


def _gaussians(excerpts: Sequence[Frames]) -> Gaussians:
    return Gaussians.of([summarize(frames.values) for frames in excerpts])


@dataclass(frozen=True)
class GaussianMeasure(Scorer):
    needs = ("gaussian",)
    symmetric: ClassVar[bool]

    def against(self, model: Model, speakers: Sequence[Arrays]) -> Compare:
        gaussians = Gaussians.of(speakers)
        centre = gaussians.means.mean(axis=0)
        models = Packed.of(gaussians, centre)

        def compare(tests: Sequence[Frames]) -> list[Blocks]:
            scores = similarities(models, Packed.of(_gaussians(tests), centre), self.symmetric)
            return [
                Blocks(
                    column.astype(np.float32)[:, None, None],
                    model.bands(test.channels),
                    np.array([[test.times[0, 0], test.times[-1, 1]]]),
                )
                for column, test in zip(scores.T, tests, strict=True)
            ]

        return compare

    def subset_scores(self, model: Model, tuning: TuningFrames) -> Subsets | None:
        """The shortcut for searches over channels, wherever it equals enrolling afresh.

        That is where a subset's Gaussian is a sub-block of the whole one: for a plain MGM, with
        more frames than channels.
        """
        excerpts = (*tuning.enrolments, *tuning.tests)
        if type(model) is not Mgm or any(len(each) <= len(each.channels) for each in excerpts):
            return None
        return Subsets(_gaussians(tuning.enrolments), _gaussians(tuning.tests), self.symmetric)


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
