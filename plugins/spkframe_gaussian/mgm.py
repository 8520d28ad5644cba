"""The monogaussian model of Besacier et al."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spkframe.numerics import Mixture, MixtureScorer, ridge
from spkframe.plugin import Arrays, AudioError, Floats, Frames, Model, Rng

_RIDGE = 1e-6
_RIDGE_WITH_FEW_FRAMES = 0.1


def summarize(values: Floats) -> Arrays:
    """The frame count, mean and regularised covariance of `values` [frame, channel]."""
    count, channels = values.shape
    mean = values.mean(axis=0, dtype=np.float64)
    centred = values - mean
    covariance = centred.T @ centred / count
    share = _RIDGE if count > channels else _RIDGE_WITH_FEW_FRAMES
    covariance.flat[:: channels + 1] += ridge(covariance.diagonal(), share)
    return {"count": np.array(count), "mean": mean, "covariance": covariance}


@dataclass(frozen=True)
class Mgm(Model):
    """One Gaussian with a full covariance for each speaker (Besacier et al., 2.1).

    Its usual scorer is `symmetric`; pruning in time needs `likelihood`. So that no covariance is
    singular, a millionth of each variance (at least 1e-6) is added to the diagonal, or a tenth
    where there are no more frames than channels. The measures treat a test's covariance alike.
    """

    name = "mgm"

    def gives(self) -> set[str]:
        return {"frame_scores", "gaussian"}

    def default_scorer(self) -> str:
        return "symmetric"

    def enroll(self, frames: Frames, rng: Rng) -> Arrays:
        if len(frames) < 2:
            raise AudioError(
                f"mgm needs at least 2 frames, but has {len(frames)}. Give more speech."
            )
        return summarize(frames.values)

    def log_likelihoods(self, speakers: Sequence[Arrays]) -> Callable[[Floats], Floats]:
        return MixtureScorer(
            [Mixture(np.ones(1), each["mean"][None], each["covariance"][None]) for each in speakers]
        )
