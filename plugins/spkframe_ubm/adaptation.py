"""The GMM-UBM: each speaker is the background model with its means adapted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spkframe.numerics import Mixture, expand, natural_parameters
from spkframe.plugin import Arrays, Channels, Facts, Floats, Frames, Model, Rng, option
from spkframe_ubm.universal import UniversalStep, centred_statistics

_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class GmmUbm(UniversalStep, Model):
    """A background mixture whose means are adapted to each speaker (MAP).

    A mean moves by `sum(p * (x - mean)) / (sum(p) + relevance)`, where p is the component's
    posterior for frame x. A frame's score is the log-likelihood ratio of the speaker's mixture to
    the background's, both summed over the `top` components that fit it best in the background.
    The background model gets at most one component for every 20 frames.
    """

    name = "gmm_ubm"

    relevance: float = option(
        16.0, "Frames at which a mean moves half way", minimum=1e-3, refit=False
    )
    top: int = option(5, "Components scored for each frame (top-C)", minimum=1, refit=False)

    def facts(self, channels: Channels | None) -> Facts:
        return {"gaussians": len(self.ubm)}

    def default_scorer(self) -> str:
        return "likelihood"

    def enroll(self, frames: Frames, rng: Rng) -> Arrays:
        counts, sums = centred_statistics(self.ubm, [frames.values])
        return {"shifts": (sums[0] / (counts[0, :, None] + self.relevance)).astype(np.float32)}

    def log_likelihoods(self, speakers: Sequence[Arrays]) -> Callable[[Floats], Floats]:
        return _TopComponents(self.ubm, [speaker["shifts"] for speaker in speakers], self.top)


class _TopComponents:
    """[frame, channel] to [model, frame] log-likelihood ratios.

    With z = (x - mean) / deviation, shifting a mean by s deviations adds `s.z - s.s / 2` to the
    component's log-density. So all models cost one product for each component.
    """

    def __init__(self, ubm: Mixture, shifts: Sequence[Floats], top: int) -> None:
        self._centre, self._top = ubm.centre, min(top, len(ubm))
        natural = natural_parameters(ubm, self._centre)
        self._rows = natural.rows.astype(natural.dtype)
        self._means = ubm.means.astype(np.float32)
        self._scales = (ubm.covariances**-0.5).astype(np.float32)
        self._shifts = np.stack(shifts, axis=2)  # [component, channel, model]
        self._offsets = -0.5 * np.square(self._shifts).sum(axis=1)

    def __call__(self, values: Floats) -> Floats:
        components, channels, models = self._shifts.shape
        step = max(256, _BLOCK_VALUES // max(components, self._top * max(models, channels)))
        scores = np.empty((models, len(values)), np.float32)
        for start in range(0, len(values), step):
            scores[:, start : start + step] = self._score(values[start : start + step]).T
        return scores

    def _score(self, values: Floats) -> Floats:
        """[frame, model]."""
        logs = expand(values, self._centre, False, self._rows.dtype.type).T @ self._rows.T
        best = np.argpartition(logs, -self._top, axis=1)[:, -self._top :]
        background = np.take_along_axis(logs, best, axis=1).T
        log_posteriors = (background - _log_sum_exp(background)).astype(np.float32)

        order = np.argsort(best.T, axis=None)
        chosen = best.T.ravel()[order]
        standard = (values[order % len(values)] - self._means[chosen]) * self._scales[chosen]
        gains = np.empty((len(order), self._shifts.shape[2]), np.float32)
        bounds = np.searchsorted(chosen, np.arange(len(self._shifts) + 1)).tolist()
        for component, (first, last) in enumerate(pairwise(bounds)):
            if first < last:
                gain = standard[first:last] @ self._shifts[component]
                gains[order[first:last]] = gain + self._offsets[component]
        return _log_sum_exp(gains.reshape(self._top, len(values), -1) + log_posteriors[:, :, None])


def _log_sum_exp(logs: Floats) -> Floats:
    """Over the first axis."""
    peak = logs.max(axis=0)
    total: Floats = peak + np.log(np.exp(logs - peak).sum(axis=0))
    return total
