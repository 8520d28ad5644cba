"""Scorers of embeddings: the cosine, the cosine with a built-in cohort, and PLDA."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spkframe.numerics import unit
from spkframe.plugin import (
    Arrays,
    Blocks,
    Compare,
    Floats,
    Frames,
    Model,
    Scorer,
    Source,
    SpkframeError,
    Training,
    option,
)
from spkframe_embedding.scatter import SpeakerMeans, diagonalize, within_covariance

_SMALLEST_LENGTH = 1e-20
_SMALLEST_SCALE = 1e-6


@dataclass(frozen=True)
class Cosine(Scorer):
    """The cosine between a speaker's vector and the mean of the test's embeddings.

    Each embedding of the test is a block, with its own share of that cosine: the blocks' mean is
    the cosine itself.
    """

    name = "cosine"
    needs = ("direction",)

    def against(self, model: Model, speakers: Sequence[Arrays]) -> Compare:
        directions = unit(np.stack([speaker["vector"] for speaker in speakers]))

        def blocks(test: Frames) -> Blocks:
            length = max(float(np.linalg.norm(test.values.mean(axis=0))), _SMALLEST_LENGTH)
            scores = directions @ test.values.T / length
            return Blocks(scores[:, None, :], model.bands(test.channels), test.times)

        return lambda tests: [blocks(test) for test in tests]


@dataclass(frozen=True)
class CohortCosine(Scorer):
    """The cosine with adaptive S-norm built in, for a system that must be small.

    It gives `((s - a) / b + (s - c) / d) / 2`, where a and b are the mean and the deviation of the
    `top` cosines between the model and the background speakers' centroids, and c and d are the
    same for the test. That is near `cosine` followed by `as_norm`, but it keeps only those
    centroids, at 8 bits a value, and no background speech.
    """

    name = "cohort_cosine"
    needs = ("direction",)

    top: int = option(60, "How many of the nearest background speakers", minimum=2, refit=False)

    def learns_from(self) -> set[Source]:
        return {"background"}

    def fit(self, training: Training) -> Arrays:
        means = SpeakerMeans.of(training.background).means
        if len(means) < 2:
            raise SpkframeError("cohort_cosine needs at least two background speakers.")
        largest = np.maximum(np.abs(means).max(axis=1, keepdims=True), _SMALLEST_SCALE)
        return {"centroids": np.round(127 * means / largest).astype(np.int8)}

    @cached_property
    def _cohort(self) -> Floats:
        return unit(self.state["centroids"].astype(np.float32))

    def against(self, model: Model, speakers: Sequence[Arrays]) -> Compare:
        directions = unit(np.stack([speaker["vector"] for speaker in speakers]))
        model_mean, model_deviation = self._cohort_statistics(directions)

        def compare(tests: Sequence[Frames]) -> list[Blocks]:
            vectors = unit(np.stack([test.values.mean(axis=0) for test in tests]))
            test_mean, test_deviation = self._cohort_statistics(vectors)
            cosines = vectors @ directions.T  # [test, model]
            by_test = (cosines - test_mean) / test_deviation
            scores = (by_test + (cosines - model_mean.T) / model_deviation.T) / 2
            return [
                Blocks.whole(row, model.bands(test.channels), test.times)
                for row, test in zip(scores, tests, strict=True)
            ]

        return compare

    def _cohort_statistics(self, vectors: Floats) -> tuple[Floats, Floats]:
        """[vector, 1] the mean and the deviation of each one's highest cosines with the cohort."""
        top = np.sort(vectors @ self._cohort.T, axis=1)[:, -self.top :]
        return top.mean(axis=1)[:, None], np.maximum(top.std(axis=1), _SMALLEST_SCALE)[:, None]


@dataclass(frozen=True)
class Plda(Scorer):
    """The log-likelihood ratio that two embeddings are of one speaker (two-covariance PLDA).

    An embedding is `mean + y + e`, with a Gaussian y for the speaker and a Gaussian e for the
    rest. Both covariances are trained by EM on the background speakers. The enrolment's mean and
    the test's mean each count as one embedding, since chunks of one session are not independent.
    It takes at most 2,048 dimensions.
    """

    name = "plda"
    needs = ("centroid",)

    iterations: int = option(10, "Rounds of EM", minimum=0, maximum=1000)
    shrinkage: float = option(0.05, "The share of the mean variance added to each", minimum=0)

    def learns_from(self) -> set[Source]:
        return {"background"}

    def fit(self, training: Training) -> Arrays:
        speakers = SpeakerMeans.of(training.background)
        observed = within_covariance(training.background, speakers, self.shrinkage, self.name)
        counts = speakers.counts[:, None]
        offsets = speakers.means - speakers.mean
        variances, basis = diagonalize(observed, offsets.T @ offsets / len(offsets))
        for _ in range(self.iterations):
            # In this basis each speaker's y has a diagonal posterior.
            means = offsets @ basis
            posterior_variances = variances / (1 + counts * variances)
            posterior_means = counts * posterior_variances * means
            residuals = means - posterior_means
            between = posterior_means.T @ posterior_means + np.diag(posterior_variances.sum(axis=0))
            between /= len(counts)
            extra = residuals.T @ (counts * residuals)
            extra += np.diag((counts * posterior_variances).sum(axis=0))
            inverse = np.linalg.inv(basis)
            within = observed + inverse.T @ extra @ inverse / counts.sum()
            variances, basis = diagonalize(within, inverse.T @ between @ inverse)
        return {"mean": speakers.mean, "basis": basis, "variances": variances}

    def against(self, model: Model, speakers: Sequence[Arrays]) -> Compare:
        mean, basis, between = (self.state[name] for name in ("mean", "basis", "variances"))
        enrolled = (np.stack([speaker["vector"] for speaker in speakers]) - mean) @ basis
        # Given the enrolment, a test of that speaker is normal about `expected`, with variance
        # `same`. Anyone else's is normal about 0, with variance `other`.
        other = 1 + between
        same = 1 + between / other
        expected = enrolled * between / other
        offsets = 0.5 * (np.log(other / same) - expected**2 / same).sum(axis=1)

        def blocks(test: Frames) -> Blocks:
            point = (test.values.mean(axis=0) - mean) @ basis
            scores = offsets + expected @ (point / same) + 0.5 * point**2 @ (1 / other - 1 / same)
            return Blocks.whole(scores, model.bands(test.channels), test.times)

        return lambda tests: [blocks(test) for test in tests]
