"""From scores to log-likelihood ratios, by weights that are given or learned.

An embedding reflects the recording as well as the voice. So one speaker scores lower across
different recording conditions, and strangers score higher when they share a microphone, a line or
a noise. These steps allow for both.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from spkframe.numerics import fit_logistic
from spkframe.plugin import (
    Arrays,
    Cohort,
    Floats,
    OptionError,
    Quality,
    ScoreNormalizer,
    Scores,
    Source,
    SpkframeError,
    Training,
    option,
)

LIBRARY_SIZES = (1, 3, 20)
"""The numbers of enrolled speakers for which `thresholds` are given, and weights are learned."""
_TARGET_PRIOR = 0.1
"""In learning, which so attends most to the scores near the thresholds."""
_RIDGE = 1e-7
"""It only keeps the weights finite where a few tuning trials have no error."""
_LEAST_GAIN = 1.0
"""Of the scores. With less, a few tuning trials could tie them or reverse their order."""

# The ranges over which each quality measure counts. The shipped weights were fitted with them.
_AMPLE_SECONDS = 10.0
_MISMATCH_SNR_DB, _MISMATCH_MOST_CLIPPED = (25.0, 5.0), 0.2
_SHARED_SNR_DB, _SHARED_MOST_CLIPPED = (23.0, 8.0), 0.1
_WIDE_HZ = 6000
_USUAL_SECONDS, _LONG_SECONDS = 3.0, 30.0

_RARE = 0.01
"""Below this false-accept rate, a few pairs of very similar voices make most of the errors."""
_NAMED_AT_THRESHOLDS = 0.04
"""The most strangers that `thresholds` are fitted to name."""

_LEAST_SHARE_KEPT = 0.05
"""Of a positive ratio, whatever the penalties, so that speakers keep their order."""
_NOTABLE_PENALTY = 1.0
"""A degradation is reported as a doubt if it can take this much off a ratio."""
_DEGRADATIONS = {
    "shared_noise": "noise or music",
    "shared_clipping": "clipping",
    "shared_telephone": "a telephone line",
}
"""By the option that holds the penalty for each."""

Measures: TypeAlias = Mapping[str, Floats]
"""The quality measures of the enrolments or of the tests, which broadcast to the scores' shape."""


@dataclass(frozen=True)
class EnrolledNorm(ScoreNormalizer):
    """Lowers a score by as much as the test also resembles the other enrolled speakers.

    They share the user's microphones and language, so they show what a stranger would score. To a
    score s it adds `(offset + gain * s + others * m) * n / (n + half_weight_at)`, where m is the
    test's mean score against the n other speakers. As m crosses `penalty_range`, up to `penalty` is
    taken off the first factor. A lone speaker's score stays as it is, so one calibration serves
    with and without this step. If a selector has pooled a part of the test for one speaker, m is
    taken on that part.
    """

    name = "enrolled_norm"
    ready_made_only = True
    former_names = ("builtin_cohort",)

    offset: float = option(0.0, "What is added")
    gain: float = option(0.0, "The weight of the score itself")
    others: float = option(-1.0, "The weight of the other speakers' mean score")
    half_weight_at: int = option(2, "How many other speakers give half of the effect", minimum=1)
    penalty: float = option(0.0, "For many similar voices, whose best is often high", minimum=0)
    penalty_range: tuple[float, ...] = option((0.0, 1.0), "m at no penalty, and at all of it")
    learn: bool = option(
        False, "Learn the first three from the tuning speakers; changes to them are added"
    )

    def learns_from(self) -> set[Source]:
        return {"tuning"} if self.learn else set()

    def fit(self, training: Training) -> Arrays:
        """Its terms are weighed beside a calibration's, and put back in the scores' own unit."""

        def all_terms(scores: Scores) -> dict[str, Floats]:
            own = {f"own {name}": term for name, term in self.terms(scores).items()}
            return QualityCalibration().terms(scores) | own

        weights = _regression(training, all_terms)
        names = ("offset", "gain", "others")
        own = {name: weights[f"own {name}"] / weights["gain"] for name in names}
        return _corrections(self, own)

    def check(self) -> None:
        if len(self.penalty_range) != 2 or self.penalty_range[0] >= self.penalty_range[1]:
            raise OptionError("penalty_range needs two values, the lower first", "penalty_range")

    @classmethod
    def migrate(cls, options: dict[str, Any]) -> dict[str, Any]:
        """Version 0.2.0's `builtin_cohort` subtracted `weight * (m - usual)`."""
        if "weight" not in options:
            return options
        options = _renamed(options, alike="penalty_range")
        weight, usual = options.pop("weight"), options.pop("usual")
        return options | {"offset": weight * usual, "others": -weight, "half_weight_at": 4}

    def cohorts(self) -> set[Cohort]:
        return {Cohort.ENROLLED_MODELS}

    def apply(self, scores: Scores) -> Floats:
        others, share = self._other_speakers(scores)
        penalty = share * self.penalty * _ramp(others, *self.penalty_range)
        return scores.values + _weighted_sum(self, self.terms(scores)) - penalty

    def terms(self, scores: Scores) -> dict[str, Floats]:
        """What each linear option multiplies, for a regression. They are shaped like the scores."""
        others, share = self._other_speakers(scores)
        terms = {"offset": np.ones_like(scores.values), "gain": scores.values, "others": others}
        return {name: share * term for name, term in terms.items()}

    def _other_speakers(self, scores: Scores) -> tuple[Floats, float]:
        """[model, test] their mean score, and the share of the effect that their number gives."""
        count = len(scores.values) - 1
        return scores.mean_of_others(), count / (count + self.half_weight_at)


@dataclass(frozen=True)
class QualityCalibration(ScoreNormalizer):
    """Turns scores into log-likelihood ratios, allowing for what `vad` measured of both sides.

    The ratio starts as a weighted sum, with the weights from `offset` to `length`. Little speech
    lowers one person's scores, and so does noise or clipping that only one side has. Long speech
    raises a stranger's scores too. A missing measure earns no allowance.

    A ratio above 0 then loses a penalty for each degradation that both sides share, as far as the
    cleaner side has it, since that makes strangers alike. A side that was not measured is taken to
    have all that the other has. A ratio below 0 is divided by
    `1 + leniency * (the worst degradation + 1 / seconds of each side)`, since degraded or short
    speech often scores low against its own speaker. Swapping the sides changes nothing.
    """

    name = "quality_calibration"
    ready_made_only = True
    former_names = ("builtin_calibration",)
    calibrates = True

    offset: float = option(0.0, "What is added")
    gain: float = option(1.0, "The weight of the score", minimum=0)
    brevity: float = option(0.0, "That of 1 / sqrt(0.5 + the shorter side's seconds, up to 10)")
    noise: float = option(0.0, "That of the sides' gap in noise: 1 between 25 dB and 5 dB of SNR")
    clipping: float = option(0.0, "That of their gap in the square root of the share clipped")
    band: float = option(0.0, "Added where one side has a narrow band, and the other has not")
    part: float = option(0.0, "Added where a selector has kept only a part of the test")
    length: float = option(0.0, "Taken off for 30 s on both sides rather than 3 s", minimum=0)
    shared_noise: float = option(0.0, "The penalty for noise or music on both sides", minimum=0)
    shared_clipping: float = option(0.0, "The penalty for clipping on both sides", minimum=0)
    shared_telephone: float = option(0.0, "The penalty for a narrow band on both sides", minimum=0)
    leniency: float = option(0.0, "How little weak speech counts against a speaker", minimum=0)
    enrolments_measured: bool = option(True, "False ignores the enrolments' SNR and clipping")
    margin: float = option(0.2, "A speaker among N is named above log(N + 2) plus this")
    thresholds: tuple[float, ...] = option((), "In place of that rule: for 1, 3 and 20 speakers")
    rare_margin: float = option(
        1.0, "Added for each tenfold of false-accept rate below 1%", minimum=0
    )
    few_speakers: int = option(0, "With fewer enrolled, answers carry a doubt", minimum=0)
    learn: bool = option(
        False, "Learn those up to `part` from the tuning speakers; changes are added"
    )

    def learns_from(self) -> set[Source]:
        return {"tuning"} if self.learn else set()

    def fit(self, training: Training) -> Arrays:
        return _corrections(self, _regression(training, self.terms))

    def check(self) -> None:
        if len(self.thresholds) not in (0, len(LIBRARY_SIZES)):
            raise OptionError(
                "thresholds needs three values: for 1, 3 and 20 speakers", "thresholds"
            )
        if self.thresholds and self.margin != QualityCalibration.margin:
            raise OptionError("margin has no effect where thresholds are given", "margin")

    @classmethod
    def migrate(cls, options: dict[str, Any]) -> dict[str, Any]:
        """Version 0.2.0's `builtin_calibration` had other names for the same things."""
        if "scale" not in options:
            return options
        penalties = {name: f"shared_{name}" for name in ("noise", "clipping", "telephone")}
        options = _renamed(options, scale="gain", measured="enrolments_measured", **penalties)
        return options | {"few_speakers": 5}

    def apply(self, scores: Scores) -> Floats:
        sides = self._sides(scores)
        durations = [side.get("seconds", np.array(_USUAL_SECONDS)) for side in sides]
        length = _ramp(np.log(np.fmin(*durations)), *np.log([_USUAL_SECONDS, _LONG_SECONDS]))
        ratios = _weighted_sum(self, self.terms(scores)) - self.length * np.nan_to_num(length)

        enrolled, tested = map(_degradations, sides)
        shared = {name: np.nan_to_num(np.fmin(enrolled[name], tested[name])) for name in tested}
        worst = reduce(np.fmax, [*enrolled.values(), *tested.values()], np.array(0))
        weakness = worst + sum(np.nan_to_num(1 / seconds) for seconds in durations)
        cautious: Floats = np.where(
            ratios > 0,
            np.maximum(ratios - _weighted_sum(self, shared), _LEAST_SHARE_KEPT * ratios),
            ratios / (1 + self.leniency * weakness),
        )
        return cautious

    def terms(self, scores: Scores) -> dict[str, Floats]:
        """What the options from `offset` to `part` multiply, for a regression."""
        enrolled, tested = map(_mismatch_measures, self._sides(scores))
        return {
            "offset": np.ones_like(scores.values),
            "gain": scores.values,
            "brevity": np.maximum(enrolled["brevity"], tested["brevity"]),
            "noise": np.abs(enrolled["noise"] - tested["noise"]),
            "clipping": np.abs(enrolled["clipping"] - tested["clipping"]),
            "band": np.nan_to_num(np.abs(enrolled["narrow"] - tested["narrow"])),
            "part": np.zeros(1) if scores.is_on_part is None else scores.is_on_part.astype(float),
        }

    def threshold(self, speakers: int) -> float:
        if not self.thresholds:
            return math.log(speakers + 2) + self.margin
        given = np.interp(math.log(max(1, speakers)), np.log(LIBRARY_SIZES), self.thresholds)
        # Past the last size, Bayes' rule: each further speaker is one more chance to be mistaken.
        return float(given) + math.log(max(1, speakers / LIBRARY_SIZES[-1]))

    def threshold_for(self, false_accept: float, speakers: int) -> float:
        tenfolds_below_rare = max(0, math.log10(_RARE / false_accept))
        threshold = super().threshold_for(false_accept, speakers)
        threshold += self.rare_margin * tenfolds_below_rare
        if self.thresholds:  # They were measured, so a looser rate than theirs is never stricter.
            by_rule = super().threshold_for(_NAMED_AT_THRESHOLDS, speakers)
            excess = max(0, by_rule - self.threshold(speakers))
            threshold -= excess * float(_ramp(np.array(false_accept), _RARE, _NAMED_AT_THRESHOLDS))
        # By Markov's inequality, no true ratio needs more.
        return min(threshold, math.log(speakers / false_accept))

    def doubts(self, speakers: int, quality: Quality) -> list[str]:
        degrees = _degradations({name: np.asarray(value) for name, value in quality.items()})
        doubts = [
            f"{words} can make strangers sound alike"
            for name, words in _DEGRADATIONS.items()
            if getattr(self, name) * degrees[name] >= _NOTABLE_PENALTY
        ]
        if speakers < self.few_speakers:
            doubts.append("too few speakers to show how strangers score")
        return doubts

    def _sides(self, scores: Scores) -> tuple[Measures, Measures]:
        enrolled = {
            name: values[scores.model]
            for name, values in scores.model_quality.items()
            if self.enrolments_measured or name not in ("snr", "clipping")
        }
        return enrolled, {name: values[scores.test] for name, values in scores.test_quality.items()}


def _mismatch_measures(side: Measures) -> dict[str, Floats]:
    """What lowers a speaker's own scores. A missing measure counts as long, clean speech."""
    seconds = np.fmin(_measure(side, "seconds"), _AMPLE_SECONDS)
    clipped = np.clip(np.nan_to_num(_measure(side, "clipping")), 0, _MISMATCH_MOST_CLIPPED)
    return {
        "brevity": (seconds + 0.5) ** -0.5,
        "noise": np.nan_to_num(_ramp(_measure(side, "snr"), *_MISMATCH_SNR_DB)),
        "clipping": np.sqrt(clipped),
        "narrow": _degradations(side)["shared_telephone"],
    }


def _degradations(side: Measures) -> dict[str, Floats]:
    """From 0 to 1, how much one side has of each; NaN where that was not measured."""
    return {
        "shared_noise": _ramp(_measure(side, "snr"), *_SHARED_SNR_DB),
        "shared_clipping": np.sqrt(_ramp(_measure(side, "clipping"), 0, _SHARED_MOST_CLIPPED)),
        "shared_telephone": _ramp(_measure(side, "bandwidth"), _WIDE_HZ, _WIDE_HZ - 1),
    }


def _measure(side: Measures, name: str) -> Floats:
    return side.get(name, np.array(np.nan))


def _ramp(values: Floats, start: float, end: float) -> Floats:
    """0 up to `start`, 1 from `end`, and linear between them."""
    return np.clip((values - start) / (end - start), 0, 1)


def _weighted_sum(step: ScoreNormalizer, terms: Mapping[str, Floats]) -> Floats:
    """Each term times the option of the same name, with whatever was learned for that."""
    weights = {name: getattr(step, name) + step.state.get(name, 0) for name in terms}
    return np.asarray(sum(weights[name] * term for name, term in terms.items()))


def _corrections(step: ScoreNormalizer, weights: Mapping[str, float]) -> Arrays:
    """What takes the step's defaults to these weights. A changed option moves its weight as far."""
    return {
        name: np.array([weight - getattr(type(step), name)]) for name, weight in weights.items()
    }


def _regression(
    training: Training, terms: Callable[[Scores], Mapping[str, Floats]]
) -> dict[str, float]:
    """The weights that make the terms' sum a log-likelihood ratio, in libraries of any size."""
    targets, strangers = [], []  # Each [term, trial].
    for library in training.tuning_libraries(LIBRARY_SIZES):
        named = terms(library.scores)
        table = np.stack(np.broadcast_arrays(*named.values()))
        targets.append(table[:, library.targets])
        strangers.append(table[:, library.strangers])
    counts = [sum(table.shape[1] for table in tables) for tables in (targets, strangers)]
    if not all(counts):
        raise SpkframeError(
            "A calibration needs at least two tuning speakers of one group. Give more."
        )
    weights = fit_logistic(
        np.hstack([*targets, *strangers]),
        np.repeat([True, False], counts),
        np.repeat(np.divide([_TARGET_PRIOR, 1 - _TARGET_PRIOR], counts), counts),
        precisions=_RIDGE,
        least=np.array([_LEAST_GAIN if name == "gain" else -np.inf for name in named]),
        known_odds=math.log(_TARGET_PRIOR / (1 - _TARGET_PRIOR)),
    )
    return dict(zip(named, weights.tolist(), strict=True))


def _renamed(options: Mapping[str, Any], **names: str) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in options.items()}
