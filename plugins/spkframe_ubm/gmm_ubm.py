"""The universal background model (UBM), and speaker models that adapt its means."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import pairwise
from operator import add

import numpy as np

from spkframe.numerics import (
    Mixture,
    Statistics,
    expand,
    fit_mixture,
    maximize,
    posteriors,
    statistics,
)
from spkframe.plugin import (
    Arrays,
    Channels,
    Example,
    Facts,
    Floats,
    Frames,
    Ints,
    Model,
    Rng,
    Source,
    Step,
    Training,
    option,
)

_SAMPLED_PER_COMPONENT = 400
_FEWEST_PER_COMPONENT = 20
_SAMPLE_ITERATIONS = 10
_PART_FRAMES = 4096

_BLOCK_VALUES = 1 << 21


@dataclass(frozen=True)
class UbmStep(Step):
    """A step whose state includes a diagonal mixture trained on the background speech.

    EM starts on an even sample of the frames and ends on all of them, batch by batch.
    """

    components: int = option(256, "Gaussians in the background model", minimum=1, maximum=4096)
    passes: int = option(2, "Rounds of EM over all the background speech", minimum=0, maximum=100)

    def learns_from(self) -> set[Source]:
        return {"background"}

    def fit(self, training: Training) -> Arrays:
        background = training.background
        frames = sum(background.map(_count))
        size = max(1, min(self.components, frames // _FEWEST_PER_COMPONENT))
        stride = max(1, frames // (size * _SAMPLED_PER_COMPONENT))
        sample = np.concatenate(list(background.map(partial(_sample, stride))))
        ubm = fit_mixture(sample, size, training.rng, iterations=0)
        parts = np.array_split(sample, max(1, len(sample) // _PART_FRAMES))
        for _ in range(_SAMPLE_ITERATIONS):
            ubm = maximize(reduce(add, training.map(partial(statistics, ubm), parts)))
        for _ in range(self.passes):
            ubm = maximize(reduce(add, background.map(partial(_statistics, ubm))))
        return ubm.arrays()

    @cached_property
    def ubm(self) -> Mixture:
        return Mixture.from_arrays(self.state)


def centred_statistics(ubm: Mixture, chunks: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Each chunk's soft counts n [chunk, component], and F [chunk, component, channel].

    F is the posterior-weighted sum of (x - mean) / deviation.
    """
    counts = np.empty((len(chunks), len(ubm)))
    sums = np.empty((len(chunks), *ubm.means.shape))
    for index, chunk in enumerate(chunks):
        shares = posteriors(ubm, chunk)
        counts[index], sums[index] = shares.sum(axis=1), shares @ (chunk - ubm.centre)
    sums -= counts[:, :, None] * (ubm.means - ubm.centre)
    return counts, sums / np.sqrt(ubm.covariances)


def _count(batch: Sequence[Example]) -> int:
    return sum(len(example.frames) for example in batch)


def _sample(stride: int, batch: Sequence[Example]) -> Floats:
    return np.concatenate([example.frames.values for example in batch])[::stride].copy()


def _statistics(ubm: Mixture, batch: Sequence[Example]) -> Statistics:
    return statistics(ubm, np.concatenate([example.frames.values for example in batch]))


@dataclass(frozen=True)
class GmmUbm(UbmStep, Model):
    """A background mixture whose means are adapted to each speaker (MAP).

    A mean moves by `sum(p * (x - mean)) / (sum(p) + relevance)`, where p is the component's
    posterior for frame x. A frame's score is the log-likelihood ratio of the speaker's mixture to
    the background's, both summed over the `top` components that fit it best in the background.
    The background model gets at most one component for every 20 frames.

    The speaker's mixture keeps a share b of the background's, so a ratio r becomes
    `(1 - b) * r + b`. Adapted means also learn the enrolment's room and microphone. In another
    session some frames then score far below zero, and with b = 0, which is the textbook method,
    they outweigh the rest. The default was chosen on libri-cross and speechocean762.
    """

    name = "gmm_ubm"

    relevance: float = option(
        8.0, "Frames at which a mean moves half way", minimum=1e-3, refit=False
    )
    top: int = option(5, "Components scored for each frame (top-C)", minimum=1, refit=False)
    background_share: float = option(
        0.75, "The background's weight in each speaker's mixture", minimum=0, maximum=0.99
    )

    def fit(self, training: Training) -> Arrays:
        # Later steps are calibrated to this share, so a stored system keeps its own, or none.
        return {**super().fit(training), "background_share": np.array(self.background_share)}

    def facts(self, channels: Channels | None) -> Facts:
        return {"gaussians": len(self.ubm)}

    def default_scorer(self) -> str:
        return "likelihood"

    def enroll(self, frames: Frames, rng: Rng) -> Arrays:
        counts, sums = centred_statistics(self.ubm, [frames.values])
        return {"shifts": (sums[0] / (counts[0, :, None] + self.relevance)).astype(np.float32)}

    def log_likelihoods(self, speakers: Sequence[Arrays]) -> Callable[[Floats], Floats]:
        shifts = [speaker["shifts"] for speaker in speakers]
        share = float(self.state.get("background_share", 0))
        return _TopComponents(self.ubm, shifts, self.top, share)


class _TopComponents:
    """[frame, channel] to [model, frame] log-likelihood ratios.

    With z = (x - mean) / deviation, shifting a mean by s deviations adds `s.z - s.s / 2` to the
    component's log-density. So all models cost one product for each component.
    """

    def __init__(
        self, ubm: Mixture, shifts: Sequence[Floats], top: int, background_share: float
    ) -> None:
        self._centre = ubm.centre
        self._top = min(top, len(ubm))
        self._share = background_share
        self._rows = ubm.natural.rows.astype(ubm.natural.dtype)
        # Each gain is linear in the first terms of the frame's expansion: 1, and x - centre.
        stacked = np.stack(shifts, axis=2)  # [component, channel, model]
        scales = ubm.covariances**-0.5
        means = ((ubm.means - self._centre) * scales).astype(np.float32)
        offsets = -(stacked * (means[:, :, None] + stacked / 2)).sum(axis=1, keepdims=True)
        stacked *= scales[:, :, None]
        self._gains = np.concatenate([offsets, stacked], axis=1)

    def __call__(self, values: Floats) -> Floats:
        components, terms, models = self._gains.shape
        step = max(256, _BLOCK_VALUES // max(components, self._top * max(models, terms)))
        scores = np.empty((models, len(values)), np.float32)
        for start in range(0, len(values), step):
            scores[:, start : start + step] = self._score(values[start : start + step]).T
        return scores

    def _score(self, values: Floats) -> Floats:
        """[frame, model]."""
        components, width, models = self._gains.shape
        terms = expand(values, self._centre, False, self._rows.dtype.type).T
        best, logs = _highest(terms @ self._rows.T, self._top)

        # The (rank, frame) pairs are sorted by component, so that each needs only one product.
        order = np.argsort(best.astype(np.uint16), axis=None, kind="stable")
        linear = np.ascontiguousarray(terms[:, :width], np.float32).take(order % len(values), 0)
        bounds = np.searchsorted(best.take(order), np.arange(components + 1)).tolist()
        grouped = np.empty((len(order), models), np.float32)
        for gains, (first, last) in zip(self._gains, pairwise(bounds), strict=True):
            if first < last:
                np.dot(linear[first:last], gains, out=grouped[first:last])
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        ratios = grouped.take(places, 0).reshape(self._top, len(values), models)
        log_posteriors = logs - _log_sum_exp(logs.copy())
        ratios += (log_posteriors + np.log1p(-self._share)).astype(np.float32)[:, :, None]
        return _log_sum_exp(ratios, plus=self._share)


def _highest(logs: Floats, count: int) -> tuple[Ints, Floats]:
    """The columns and the values [count, frame] of each row's highest. It overwrites `logs`."""
    rows = np.arange(len(logs))
    columns = np.empty((count, len(logs)), int)
    values = np.empty((count, len(logs)), logs.dtype)
    for rank in range(count):  # For a few, this is several times as fast as a partition.
        columns[rank] = best = logs.argmax(axis=1)
        values[rank] = logs[rows, best]
        logs[rows, best] = -np.inf
    return columns, values


def _log_sum_exp(logs: Floats, plus: float = 0) -> Floats:
    """log(sum(exp(logs)) + plus) over the first axis. It overwrites `logs`."""
    peak = logs.max(axis=0, initial=math.log(plus) if plus else -np.inf)
    logs -= peak
    sums = np.exp(logs, out=logs).sum(axis=0)
    if plus:
        sums += np.exp(math.log(plus) - peak)
    total: Floats = peak + np.log(sums)
    return total
