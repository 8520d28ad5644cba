"""Adapts a calibration, and the thresholds that go with it, to a user's own people."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spkframe.plugin import (
    Cohort,
    Floats,
    LibraryTrials,
    OptionError,
    Quality,
    Recalibration,
    ScoreNormalizer,
    Scores,
    SpkframeError,
    option,
)

_PRIOR_DEVIATIONS = np.array([0.5, 2.0, 5.0, 3.0])
"""Of `gain`, of `score` in standard deviations of the scores, of `offset` and of `few`."""
_TRIALS_PER_PERSON = 8
"""One person's trials are far from independent, so together they count as so many."""
_LEAST_GAIN = 0.02
"""A gain of 0 could tie every score."""
_TAIL = np.geomspace(0.2, 0.005, 12)
"""The shares of strangers' trials at which a Gaussian is matched to their ratios."""
_FREEDOM_PER_PERSON = 2.0
"""The tail is Student's t, so that it is heavier when it was estimated from few people."""
_MOST_PER_SPEAKER = 0.01
"""By default, the share of strangers who may be taken for any one speaker, as in `verify`."""


@dataclass(frozen=True)
class PopulationCalibration(Recalibration):
    """Adapts a calibration to your own people. `spkframe calibrate` fits its options.

    The ratio is `gain * shipped ratio + score * s + offset + few * 2 / (N + 1)`, for a score s
    among N enrolled speakers. The weights come from logistic regression, with a Gaussian prior
    that is centred on the shipped ratio. Thresholds come from the upper tail of strangers' ratios.
    """

    name = "population_calibration"

    shipped: ScoreNormalizer | None = option(None, "The calibration; without one, s is the ratio")
    gain: float = option(1.0, "The weight of its ratio", minimum=0)
    score: float = option(0.0, "The weight of the score that it is given", minimum=0)
    offset: float = option(0.0, "What is added")
    few: float = option(0.0, "What is added besides, with one speaker enrolled")
    sizes: tuple[int, ...] = option((1,), "Numbers of enrolled speakers, rising", minimum=1)
    centres: tuple[float, ...] = option((-5.0,), "For each size, the centre of strangers' ratios")
    spreads: tuple[float, ...] = option((3.0,), "For each size, their spread", minimum=0)
    people: int = option(10, "How many people those were estimated from", minimum=1)
    false_accept: float = option(
        0.025, "The share of strangers to name by default", minimum=1e-9, maximum=0.5
    )

    def check(self) -> None:
        if not 0 < len(self.sizes) == len(self.centres) == len(self.spreads):
            raise OptionError("sizes, centres and spreads need as many values each", "sizes")

    @classmethod
    def fitted(
        cls, original: ScoreNormalizer, trials: Sequence[LibraryTrials], people: int
    ) -> Self:
        # A stored system keeps only its outer steps' state.
        start = cls(shipped=replace(original, state={}), people=people, state=original.state)
        targets, strangers = defaultdict(list), defaultdict(list)
        for each in trials:
            terms, size = start._terms(each.scores), len(each.scores.values)
            if each.targets.any():
                targets[size].append(terms[:, each.targets])
            if each.strangers.any():
                strangers[size].append(terms[:, each.strangers])
        same, other = ({n: np.hstack(by[n]) for n in sorted(by)} for by in (targets, strangers))
        weights = _adapted_weights([*same.values()], [*other.values()], people)
        spreads, centres = np.transpose([_tail(weights @ terms) for terms in other.values()])
        named = dict(zip(("gain", "score", "offset", "few"), weights.tolist(), strict=True))
        tails = {"centres": tuple(centres.tolist()), "spreads": tuple(spreads.tolist())}
        return replace(start, sizes=tuple(other), **named, **tails)

    def original(self) -> ScoreNormalizer:
        if self.shipped is None:
            raise SpkframeError(f"The step '{self.name}' was given no calibration in `shipped`.")
        return replace(self.shipped, state=self.state)

    def cohorts(self) -> set[Cohort]:
        return {Cohort.ENROLLED_MODELS, *(self.shipped.cohorts() if self.shipped else ())}

    def apply(self, scores: Scores) -> Floats:
        weights = [self.gain, self.score, self.offset, self.few]
        return np.tensordot(weights, self._terms(scores), 1)

    def threshold(self, speakers: int) -> float:
        rate = min(self.false_accept, _MOST_PER_SPEAKER * max(1, speakers))
        # Evidence against a speaker never names them, however seldom a stranger gets as far.
        return max(0.0, self.threshold_for(rate, speakers))

    def threshold_for(self, false_accept: float, speakers: int) -> float:
        from scipy.special import stdtrit

        speakers = max(1, speakers)
        each = -math.expm1(math.log1p(-false_accept) / speakers)
        deviations = -stdtrit(_FREEDOM_PER_PERSON * self.people, each)
        by_size = np.add(self.centres, deviations * np.array(self.spreads))
        return float(np.interp(math.log(speakers), np.log(self.sizes), by_size))

    def doubts(self, speakers: int, quality: Quality) -> list[str]:
        return self.shipped.doubts(speakers, quality) if self.shipped else []

    def _terms(self, scores: Scores) -> Floats:
        """[4, model, test] what `gain`, `score`, `offset` and `few` multiply."""
        ratios = self.original().apply(scores) if self.shipped else scores.values
        few = 2 / (len(scores.model_speakers) + 1)
        return np.array(np.broadcast_arrays(ratios, scores.values, 1, few), float)


def _adapted_weights(same: Sequence[Floats], other: Sequence[Floats], people: int) -> Floats:
    """[4] from the terms [4, trial] of each size of library. The sizes weigh the same."""
    from scipy.optimize import minimize
    from scipy.special import expit

    terms = np.hstack([*same, *other])
    shares = np.concatenate(
        [np.full(e.shape[1], 0.5 / len(kind) / e.shape[1]) for kind in (same, other) for e in kind]
    )
    is_target = np.arange(len(shares)) < sum(each.shape[1] for each in same)
    mean = terms[1] @ shares
    deviation = math.sqrt((terms[1] - mean) ** 2 @ shares) or 1.0
    terms[1] = (terms[1] - mean) / deviation
    prior, precisions = np.array([1.0, 0, 0, 0]), _PRIOR_DEVIATIONS**-2
    shares *= _TRIALS_PER_PERSON * people

    def loss(point: Floats) -> tuple[float, Floats]:
        odds, moved = point @ terms, point - prior
        value = shares @ (np.logaddexp(0, odds) - is_target * odds) + precisions @ moved**2 / 2
        return float(value), terms @ (shares * (expit(odds) - is_target)) + precisions * moved

    bounds = [(_LEAST_GAIN, np.inf), (0, np.inf), (-np.inf, np.inf), (-np.inf, np.inf)]
    gain, score, offset, few = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
    return np.array([gain, score / deviation, offset - score * mean / deviation, few])


def _tail(ratios: Floats) -> Floats:
    """(spread, centre) of the Gaussian whose upper quantiles are nearest to those of `ratios`."""
    from scipy.special import ndtri

    spread, centre = np.polyfit(-ndtri(_TAIL), np.quantile(ratios, 1 - _TAIL), 1)
    return np.array([max(spread, 0), centre])
