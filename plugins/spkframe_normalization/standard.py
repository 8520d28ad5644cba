"""Z-, T- and S-norm: a score in standard deviations above those of background speakers."""

from dataclasses import dataclass

import numpy as np

from spkframe.plugin import Cohort, Floats, ScoreNormalizer, Scores, SpkframeError, option

_BLOCK_SCORES = 1 << 20
_SMALLEST_DEVIATION = 1e-6


@dataclass(frozen=True)
class Standardizer(ScoreNormalizer):
    """The mean, over its cohorts, of the standardised score. Enrolled speakers are in no cohort."""

    top: int | None = option(None, "Use only this many of the highest cohort scores", minimum=2)

    def apply(self, scores: Scores) -> Floats:
        sides = [self._standardize(scores, cohort) for cohort in self.cohorts()]
        mean: Floats = np.mean(sides, axis=0)
        return mean

    def _standardize(self, scores: Scores, kind: Cohort) -> Floats:
        cohort = scores.cohorts[kind]
        # `values` is [test or model, cohort member], and `index` is each trial's row in it.
        if kind is Cohort.BACKGROUND_MODELS:
            values, index = cohort.values.T, scores.test
        else:
            values, index = cohort.values, scores.model
        strangers = np.flatnonzero(~np.isin(cohort.speakers, scores.model_speakers))
        if len(strangers) < 2:
            raise SpkframeError(
                f"{self.name} needs at least two background speakers who are not enrolled. "
                f"Add some, or set {self.name}.enabled = false."
            )
        top = min(self.top or len(strangers), len(strangers))
        means, deviations = np.empty((2, len(values)))
        step = max(1, _BLOCK_SCORES // len(strangers))
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            best = np.partition(values[rows, strangers], -top, axis=1)[:, -top:].astype(np.float64)
            means[rows], deviations[rows] = best.mean(axis=1), best.std(axis=1)
        deviations = np.maximum(deviations, _SMALLEST_DEVIATION)
        return (scores.values - means[index]) / deviations[index]


@dataclass(frozen=True)
class ZNorm(Standardizer):
    """Z-norm: `(s - mean) / deviation` of this model's scores on the background's excerpts."""

    name = "z_norm"

    def cohorts(self) -> set[Cohort]:
        return {Cohort.BACKGROUND_AUDIO}


@dataclass(frozen=True)
class TNorm(Standardizer):
    """T-norm: `(s - mean) / deviation` of this test's scores on the background speakers' models."""

    name = "t_norm"

    def cohorts(self) -> set[Cohort]:
        return {Cohort.BACKGROUND_MODELS}


@dataclass(frozen=True)
class SNorm(Standardizer):
    """S-norm: the mean of Z-norm and T-norm."""

    name = "s_norm"

    def cohorts(self) -> set[Cohort]:
        return {Cohort.BACKGROUND_AUDIO, Cohort.BACKGROUND_MODELS}


@dataclass(frozen=True)
class AsNorm(SNorm):
    """Adaptive S-norm: S-norm in which each model and each test uses its own highest scores."""

    name = "as_norm"

    top: int | None = option(100, "Use only this many of the highest cohort scores", minimum=2)
