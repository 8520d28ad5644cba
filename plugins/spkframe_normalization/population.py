"""Adapts a calibration, and the thresholds that go with it, to a user's own people."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spkframe.plugin import (
    Cohort,
    CohortScores,
    Floats,
    LibraryTrials,
    OptionError,
    Quality,
    Recalibration,
    ScoreNormalizer,
    Scores,
    option,
)

_WEIGHTS = ("gain", "score", "others", "offset", "few")
_PRIOR_DEVIATIONS = np.array([0.5, 4.0, 2.0, 5.0, 3.0])
"""Of each weight. Those of `score` and `others` are per standard deviation of the scores."""
_TARGET_PRIOR = 0.1
"""Decisions are made where few strangers pass, so their trials weigh more in the fit."""
_TRIALS_PER_PERSON = 4
"""One person's trials are far from independent, so together they count as so many."""
_LEAST_GAIN = 0.02
"""A gain of 0 could tie every score."""
_TAIL = np.geomspace(0.2, 0.005, 12)
"""The shares of strangers' trials at which a Gaussian is matched to their ratios."""
_FREEDOM_PER_PERSON = 2.0
"""The tail is Student's t, so that it is heavier when it was estimated from few people."""
_BELOW_BOUND = 2.1
"""At most a share p of strangers' true ratios exceed -log p. On speech, p exceed this much less."""
_HALF_WEIGHT_PEOPLE = 50
"""With so many people, a threshold is halfway from that rule to their own tail."""
_MOST_PER_SPEAKER = 0.01
"""By default, the share of strangers who may be taken for any one speaker, as in `verify`."""


@dataclass(frozen=True)
class PopulationCalibration(Recalibration):
    """Adapts a calibration to your own people. `spkframe calibrate` fits its options.

    The ratio is `gain * shipped ratio + score * s - others * m * (1 - f) + offset + few * f`. Here
    s is the score, m is the test's mean score on the other speakers, and f is 2 / (N + 1) with N
    enrolled. The weights come from logistic regression, with a Gaussian prior that is centred on
    the shipped ratio. A threshold starts from a rule for calibrated ratios, and moves towards the
    upper tail of the strangers' own ratios as people are added.
    """

    name = "population_calibration"

    shipped: tuple[ScoreNormalizer, ...] = option((), "The steps that give the shipped ratio")
    gain: float = option(1.0, "The weight of that ratio", minimum=0)
    score: float = option(0.0, "The weight of the score", minimum=0)
    others: float = option(0.0, "The weight of the other speakers' mean score", minimum=0)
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
        cls, original: Sequence[ScoreNormalizer], trials: Sequence[LibraryTrials], people: int
    ) -> Self:
        # A stored system keeps only its outer steps' state.
        state = {f"{i}.{k}": v for i, step in enumerate(original) for k, v in step.state.items()}
        shipped = tuple(replace(step, state={}) for step in original)
        start = cls(shipped=shipped, people=people, state=state)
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
        named = dict(zip(_WEIGHTS, weights.tolist(), strict=True))
        named |= {"centres": tuple(centres.tolist()), "spreads": tuple(spreads.tolist())}
        return replace(start, sizes=tuple(other), **named)

    def original(self) -> tuple[ScoreNormalizer, ...]:
        states: dict[int, dict[str, Floats]] = defaultdict(dict)
        for key, array in self.state.items():
            index, _, name = key.partition(".")
            states[int(index)][name] = array
        return tuple(replace(step, state=states[i]) for i, step in enumerate(self.shipped))

    def cohorts(self) -> set[Cohort]:
        return {Cohort.ENROLLED_MODELS, *(self.shipped[0].cohorts() if self.shipped else ())}

    def apply(self, scores: Scores) -> Floats:
        return np.tensordot([getattr(self, name) for name in _WEIGHTS], self._terms(scores), 1)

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
        measured = float(np.interp(math.log(speakers), np.log(self.sizes), by_size))
        usual = -math.log(each) - _BELOW_BOUND
        return usual + (measured - usual) * self.people / (self.people + _HALF_WEIGHT_PEOPLE)

    def doubts(self, speakers: int, quality: Quality) -> list[str]:
        return self.shipped[-1].doubts(speakers, quality) if self.shipped else []

    def _terms(self, scores: Scores) -> Floats:
        """[weight, model, test] what each of the weights multiplies."""
        values, shipped = scores.values.astype(float), scores
        for step in self.original():
            enrolled = {Cohort.ENROLLED_MODELS: CohortScores(shipped.values, scores.model_speakers)}
            ratios = step.apply(replace(shipped, cohorts=shipped.cohorts | enrolled))
            shipped = replace(scores, values=ratios, cohorts={}, parts=None)
        few = 2 / (len(values) + 1)
        others = (values - values.sum(axis=0)) * few / 2
        return np.array(np.broadcast_arrays(shipped.values, values, others, 1, few), float)


def _adapted_weights(same: Sequence[Floats], other: Sequence[Floats], people: int) -> Floats:
    """[weight] from the terms [weight, trial] of each size of library. The sizes weigh the same."""
    from scipy.optimize import minimize
    from scipy.special import expit, logit

    terms = np.hstack([*same, *other])
    shares = np.concatenate(
        [np.full(e.shape[1], 0.5 / len(kind) / e.shape[1]) for kind in (same, other) for e in kind]
    )
    is_target = np.arange(len(shares)) < sum(each.shape[1] for each in same)
    mean, usual = terms[1] @ shares, terms[1, ~is_target].mean()
    # The prior must not depend on the scores' origin or unit.
    standard = np.eye(len(_WEIGHTS))
    standard[1, 3], standard[2, 3:] = -mean, (usual, -usual)
    standard[1:3] /= math.sqrt((terms[1] - mean) ** 2 @ shares) or 1.0
    terms = standard @ terms
    prior, precisions = np.eye(len(_WEIGHTS))[0], _PRIOR_DEVIATIONS**-2
    shares *= _TRIALS_PER_PERSON * people * np.where(is_target, 1, 1 / _TARGET_PRIOR - 1)

    def loss(point: Floats) -> tuple[float, Floats]:
        odds, moved = point @ terms + logit(_TARGET_PRIOR), point - prior
        value = shares @ (np.logaddexp(0, odds) - is_target * odds) + precisions @ moved**2 / 2
        return float(value), terms @ (shares * (expit(odds) - is_target)) + precisions * moved

    bounds = [(least, np.inf) for least in (_LEAST_GAIN, 0, 0, -np.inf, -np.inf)]
    weights: Floats = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x @ standard
    return weights


def _tail(ratios: Floats) -> Floats:
    """(spread, centre) of the Gaussian whose upper quantiles are nearest to those of `ratios`."""
    from scipy.special import ndtri

    spread, centre = np.polyfit(-ndtri(_TAIL), np.quantile(ratios, 1 - _TAIL), 1)
    return np.array([max(spread, 0), centre])
