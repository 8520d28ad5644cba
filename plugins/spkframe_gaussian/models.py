"""A Gaussian mixture for each speaker, and the monogaussian model of Besacier et al."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from spkframe.numerics import Mixture, MixtureScorer, fit_mixture, ridge
from spkframe.plugin import Arrays, AudioError, Channels, Facts, Floats, Frames, Model, Rng, option

_FRAMES_PER_COMPONENT = 5

_RIDGE = 1e-6
_RIDGE_WITH_FEW_FRAMES = 0.1


@dataclass(frozen=True)
class Gmm(Model):
    """A Gaussian mixture, trained on the speaker's own frames by EM from k-means.

    Each covariance has `regularization` times the variance of all the speaker's frames (at least
    1e-6) added to its diagonal, so singular data is safe. A speaker gets at most one component for
    every 5 frames, and cannot be enrolled with fewer than 5.
    """

    name = "gmm"

    components: int = option(64, "Gaussians for each speaker", minimum=1, maximum=8192)
    covariance: Literal["diagonal", "full"] = option("diagonal", "The shape of each Gaussian")
    iterations: int = option(20, "Rounds of EM", minimum=0, maximum=1000)
    regularization: float = option(0.01, "The share of variance added", minimum=1e-6, maximum=10)

    def facts(self, channels: Channels | None) -> Facts:
        return {"gaussians": self.components}

    def default_scorer(self) -> str:
        return "likelihood"

    def enroll(self, frames: Frames, rng: Rng) -> Arrays:
        if len(frames) < _FRAMES_PER_COMPONENT:
            raise AudioError(
                f"gmm needs at least {_FRAMES_PER_COMPONENT} frames of speech, but has "
                f"{len(frames)}. Give more speech."
            )
        return fit_mixture(
            frames.values,
            min(self.components, len(frames) // _FRAMES_PER_COMPONENT),
            rng,
            full=self.covariance == "full",
            iterations=self.iterations,
            regularization=self.regularization,
        ).arrays()

    def log_likelihoods(self, speakers: Sequence[Arrays]) -> Callable[[Floats], Floats]:
        return MixtureScorer([Mixture.from_arrays(speaker) for speaker in speakers])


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
        return MixtureScorer([_as_mixture(speaker) for speaker in speakers])


def _as_mixture(summary: Arrays) -> Mixture:
    return Mixture(np.ones(1), summary["mean"][None], summary["covariance"][None])
