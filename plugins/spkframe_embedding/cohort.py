"""The cosine, standardised by background speakers whom the scorer carries with it."""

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
from spkframe_embedding.scatter import Speakers

_SMALLEST = 1e-6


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
        means = Speakers.of(training.background).means
        if len(means) < 2:
            raise SpkframeError("cohort_cosine needs at least two background speakers.")
        largest = np.maximum(np.abs(means).max(axis=1, keepdims=True), _SMALLEST)
        return {"centroids": np.round(127 * means / largest).astype(np.int8)}

    @cached_property
    def _cohort(self) -> Floats:
        return unit(self.state["centroids"].astype(np.float32))

    def against(self, model: Model, speakers: Sequence[Arrays]) -> Compare:
        directions = unit(np.stack([speaker["vector"] for speaker in speakers]))
        model_mean, model_deviation = self._nearest(directions)

        def compare(tests: Sequence[Frames]) -> list[Blocks]:
            vectors = unit(np.stack([test.values.mean(axis=0) for test in tests]))
            cosines, (mean, deviation) = vectors @ directions.T, self._nearest(vectors)
            scores = (
                (cosines - mean) / deviation + (cosines - model_mean.T) / model_deviation.T
            ) / 2
            return [
                Blocks(
                    row[:, None, None],
                    model.bands(test.channels),
                    np.array([[test.times[0, 0], test.times[-1, 1]]]),
                )
                for row, test in zip(scores, tests, strict=True)
            ]

        return compare

    def _nearest(self, vectors: Floats) -> tuple[Floats, Floats]:
        """[vector, 1] the mean and the deviation of each one's highest cosines with the cohort."""
        top = np.sort(vectors @ self._cohort.T, axis=1)[:, -self.top :]
        return top.mean(axis=1)[:, None], np.maximum(top.std(axis=1), _SMALLEST)[:, None]
