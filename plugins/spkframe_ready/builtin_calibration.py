"""How the built-in system turns its scores into log-likelihood ratios, and when it names anyone.

Its embeddings reflect the recording as well as the voice, so strangers who share a microphone, a
line or a noise score like one person. Both steps take off what the recordings may have in common.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from spkframe.plugin import (
    Cohort,
    Floats,
    OptionError,
    Quality,
    ScoreNormalizer,
    Scores,
    option,
)

QUIET_DB, NOISY_DB = 23.0, 8.0
"""Noise starts to count below the first signal-to-noise ratio, and counts fully at the second."""
HEAVY_CLIPPING = 0.1
WIDE_HZ = 6000
USUAL_SECONDS, LONG_SECONDS = 3.0, 30.0
"""Of speech. Between these, a speaker's and a stranger's scores both grow with the length."""
SIZES = (1, 3, 20)
"""The numbers of enrolled speakers for which a threshold is given."""
FEW_SPEAKERS = 5
LEAST_KEPT = 0.05
"""Of a ratio, whatever the penalties, so that speakers keep their order."""
NOTABLE = 1.0
"""A doubt is mentioned if it can take this much off a ratio."""

Measures = Mapping[str, Floats]


@dataclass(frozen=True)
class BuiltinCohort(ScoreNormalizer):
    """Lowers a score where the other enrolled speakers score high on the test too.

    It gives `score - (N - 1) / (N + 3) * weight * (the others' mean - usual)` for N speakers, and
    takes off up to the same share of `penalty` as that mean crosses `alike`. A lone speaker's score
    stays as it is, so what follows holds with or without this step.
    """

    name = "builtin_cohort"

    weight: float = option(1.0, "Above 1, as alike recordings also spread scores", minimum=0)
    usual: float = option(0.0, "The others' mean score at which nothing changes")
    penalty: float = option(0.0, "For a crowd of alike voices, whose best is often high", minimum=0)
    alike: tuple[float, ...] = option((0.0, 1.0), "The others' mean at no penalty and at all of it")

    def check(self) -> None:
        if len(self.alike) != 2 or self.alike[0] >= self.alike[1]:
            raise OptionError("alike needs two values, the lower one first", "alike")

    def cohorts(self) -> set[Cohort]:
        return {Cohort.ENROLLED_MODELS}

    def apply(self, scores: Scores) -> Floats:
        values, count = scores.values, len(scores.values)
        others = (values.sum(axis=0) - values) / max(count - 1, 1)
        excess = self.weight * (others - self.usual) + self.penalty * _ramp(others, *self.alike)
        lowered: Floats = values - (count - 1) / (count + 3) * excess
        return lowered


@dataclass(frozen=True)
class BuiltinCalibration(ScoreNormalizer):
    """Gives `scale * score + offset`, drawn towards 0 where the recordings may mislead.

    A ratio above 0 loses a penalty for each damage that both sides share, as far as the cleaner
    side has it. A side that was not measured is taken to have all that the other has. A ratio below
    0 is divided by `1 + leniency * (the worst damage + 1 / seconds of each side)`, since damaged or
    short speech often scores low against its own speaker.
    """

    name = "builtin_calibration"
    calibrates = True

    scale: float = option(1.0, "Of the score", minimum=0.001)
    offset: float = option(0.0, "The ratio at a score of 0")
    length: float = option(0.0, "Taken off for 30 s on both sides rather than 3 s", minimum=0)
    noise: float = option(0.0, "The penalty for noise or music", minimum=0)
    clipping: float = option(0.0, "The penalty for clipping", minimum=0)
    telephone: float = option(0.0, "The penalty for a narrow band", minimum=0)
    leniency: float = option(0.0, "How little weak speech counts against a speaker", minimum=0)
    thresholds: tuple[float, ...] = option((2.5, 3.0, 3.5), "With 1, 3 and 20 speakers enrolled")
    measured: bool = option(True, "Whether the enrolments' noise and clipping were measured")

    def check(self) -> None:
        if len(self.thresholds) != len(SIZES):
            raise OptionError(
                "thresholds needs three values: for 1, 3 and 20 speakers", "thresholds"
            )

    def apply(self, scores: Scores) -> Floats:
        enrolled = {
            name: each[scores.model]
            for name, each in scores.model_quality.items()
            if self.measured or name not in ("snr", "clipping")
        }
        tested = {name: each[scores.test] for name, each in scores.test_quality.items()}
        models, tests = _damage(enrolled), _damage(tested)
        seconds = [side.get("seconds", np.array(USUAL_SECONDS)) for side in (enrolled, tested)]
        long = _ramp(np.log(np.fmin(*seconds)), math.log(USUAL_SECONDS), math.log(LONG_SECONDS))
        ratios = self.scale * scores.values + self.offset - self.length * np.nan_to_num(long)

        penalty = sum(getattr(self, c) * np.nan_to_num(np.fmin(models[c], tests[c])) for c in tests)
        worst = reduce(np.fmax, [*models.values(), *tests.values()], np.array(0))
        weakness = worst + sum(np.nan_to_num(1 / each) for each in seconds)
        cautious: Floats = np.where(
            ratios > 0,
            np.maximum(ratios - penalty, LEAST_KEPT * ratios),
            ratios / (1 + self.leniency * weakness),
        )
        return cautious

    def threshold(self, speakers: int) -> float:
        # Past the last size, Bayes' rule: each further speaker is one more chance to be mistaken.
        beyond = math.log(max(1, speakers / SIZES[-1]))
        return float(np.interp(math.log(max(1, speakers)), np.log(SIZES), self.thresholds)) + beyond

    def doubts(self, speakers: int, quality: Quality) -> list[str]:
        reasons = {
            "noise": "noise or music can make strangers sound alike",
            "clipping": "clipping can make strangers sound alike",
            "telephone": "a telephone line can make strangers sound alike",
        }
        found = _damage({name: np.asarray(value) for name, value in quality.items()})
        doubts = [text for c, text in reasons.items() if getattr(self, c) * found[c] >= NOTABLE]
        return doubts + ["too few speakers to show how strangers score"] * (speakers < FEW_SPEAKERS)


def _damage(measures: Measures) -> dict[str, Floats]:
    """From 0 to 1, how much one side has of each; NaN where that was not measured."""
    snr, clipping, bandwidth = (
        measures.get(name, np.array(np.nan)) for name in ("snr", "clipping", "bandwidth")
    )
    return {
        "noise": _ramp(snr, QUIET_DB, NOISY_DB),
        "clipping": np.sqrt(_ramp(clipping, 0, HEAVY_CLIPPING)),
        "telephone": _ramp(bandwidth, WIDE_HZ, WIDE_HZ - 1),
    }


def _ramp(values: Floats, start: float, end: float) -> Floats:
    shares: Floats = np.clip((values - start) / (end - start), 0, 1)
    return shares
