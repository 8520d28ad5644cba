"""From scores to log-likelihood ratios, by weights that were fitted beforehand.

Each step is a weighted sum of its `terms`, so logistic regression on those gives the weights.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from spkframe.plugin import Cohort, Floats, Ints, ScoreNormalizer, Scores, option

_HALF_TRUSTED = 2
"""So many other speakers get half of the weight that a great many would."""
_AMPLE_SECONDS, _CLEAN_DB, _NOISY_DB, _MOST_CLIPPED = 10.0, 25.0, 5.0, 0.2
"""Beyond these, a measure changes nothing more."""


@dataclass(frozen=True)
class EnrolledNorm(ScoreNormalizer):
    """Lowers a score by as much as the test also resembles the other enrolled speakers.

    They share the user's microphones and language, so they show what a stranger would score. To a
    score s it adds `(offset + gain * s + others * m) * (N - 1) / (N + 1)`, where m is the mean of
    the test's other scores and N speakers are enrolled. A lone speaker's score stays as it is, so
    one calibration serves with and without this step.
    """

    name = "enrolled_norm"

    offset: float = option(0.0, "What is added")
    gain: float = option(0.0, "The weight of the score itself")
    others: float = option(-1.0, "The weight of the other speakers' mean score")

    def cohorts(self) -> set[Cohort]:
        return {Cohort.ENROLLED_MODELS}

    def apply(self, scores: Scores) -> Floats:
        return scores.values + _weighted(self, self.terms(scores))

    @staticmethod
    def terms(scores: Scores) -> dict[str, Floats]:
        """What each option multiplies, shaped like the scores."""
        values, impostors = scores.values, len(scores.values) - 1
        others = (values.sum(axis=0, dtype=np.float64) - values) / max(impostors, 1)
        terms = {"offset": np.ones_like(values), "gain": values, "others": others}
        return {
            name: term * (impostors / (impostors + _HALF_TRUSTED)) for name, term in terms.items()
        }


@dataclass(frozen=True)
class QualityCalibration(ScoreNormalizer):
    """Turns scores into log-likelihood ratios, allowing for what `vad` measured of both sides.

    Little speech lowers one person's scores, and so does noise or clipping that only one side has.
    Damage that both sides share earns no allowance, as it makes strangers alike too. A measure
    that is missing counts as that of long, clean speech. Swapping the sides changes nothing.
    """

    name = "quality_calibration"
    calibrates = True

    offset: float = option(0.0, "What is added")
    gain: float = option(1.0, "The weight of the score", minimum=0)
    brevity: float = option(0.0, "That of 1 / sqrt(0.5 + the shorter side's seconds, up to 10)")
    noise: float = option(0.0, "That of the sides' gap in noise: 1 between 25 dB and 5 dB of SNR")
    clipping: float = option(0.0, "That of their gap in the square root of the share clipped")
    margin: float = option(0.2, "A speaker among N is named above log(N + 2) plus this")

    def apply(self, scores: Scores) -> Floats:
        return _weighted(self, self.terms(scores))

    def threshold(self, speakers: int) -> float:
        return math.log(speakers + 2) + self.margin

    @staticmethod
    def terms(scores: Scores) -> dict[str, Floats]:
        """What each option multiplies. They broadcast to the shape of the scores."""
        model = _flaws(scores.model_quality, scores.model)
        test = _flaws(scores.test_quality, scores.test)
        return {
            "offset": np.ones_like(scores.values),
            "gain": scores.values,
            "brevity": np.maximum(model["brevity"], test["brevity"]),
            **{name: np.abs(model[name] - test[name]) for name in ("noise", "clipping")},
        }


def _flaws(quality: Mapping[str, Floats], rows: Ints) -> dict[str, Floats]:
    def measure(name: str, best: float, worst: float) -> Floats:
        values = quality[name][rows] if name in quality else np.full(rows.shape, best)
        return np.clip(np.nan_to_num(values, nan=best), min(best, worst), max(best, worst))

    return {
        "brevity": (measure("seconds", _AMPLE_SECONDS, 0) + 0.5) ** -0.5,
        "noise": (_CLEAN_DB - measure("snr", _CLEAN_DB, _NOISY_DB)) / (_CLEAN_DB - _NOISY_DB),
        "clipping": np.sqrt(measure("clipping", 0, _MOST_CLIPPED)),
    }


def _weighted(step: ScoreNormalizer, terms: Mapping[str, Floats]) -> Floats:
    return np.asarray(sum(getattr(step, name) * term for name, term in terms.items()))
