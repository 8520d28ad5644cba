"""How the built-in system turns its scores into log-likelihood ratios."""

from dataclasses import dataclass

import numpy as np

from spkframe.plugin import Cohort, Floats, ScoreNormalizer, Scores, option


@dataclass(frozen=True)
class BuiltinCalibration(ScoreNormalizer):
    """A weighted sum of the score, the seconds of speech and the other speakers' scores."""

    name = "builtin_calibration"
    calibrates = True

    weights: tuple[float, ...] = option((0, 1, 0, 0, 0, 0, 0), "Of each term")

    def cohorts(self) -> set[Cohort]:
        return {Cohort.ENROLLED_MODELS}

    def apply(self, scores: Scores) -> Floats:
        values, count = scores.values, len(scores.values)
        others = (values.sum(axis=0) - values) / max(count - 1, 1)
        shown = (count - 1) / (count + 1)
        enrolled = scores.model_quality["seconds"][scores.model]
        tested = scores.test_quality["seconds"][scores.test]
        terms: list[float | Floats] = [
            1,
            values,
            (enrolled + 1) ** -0.5,
            (tested + 1) ** -0.5,
            shown,
            shown * others,
        ]
        total = np.zeros_like(values)
        for weight, term in zip(self.weights, terms, strict=False):
            total += weight * term
        return total
