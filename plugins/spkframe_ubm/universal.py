"""The universal background model (UBM) that the steps of this package start from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import add

import numpy as np

from spkframe.numerics import Mixture, Statistics, fit_mixture, maximize, posteriors, statistics
from spkframe.plugin import Arrays, Example, Floats, Source, Step, Training, option

_SAMPLED_PER_COMPONENT = 400
_FEWEST_PER_COMPONENT = 20
_SAMPLE_ITERATIONS = 10
_PART_FRAMES = 4096


@dataclass(frozen=True)
class UniversalStep(Step):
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
