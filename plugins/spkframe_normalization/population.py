"""Adapts a calibration, and the thresholds that go with it, to a user's own people."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spkframe.numerics import fit_logistic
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
        if not self.sizes or not len(self.sizes) == len(self.centres) == len(self.spreads):
            raise OptionError("sizes, centres and spreads need as many values each", "sizes")

    @classmethod
    def fitted(
        cls, original: Sequence[ScoreNormalizer], trials: Sequence[LibraryTrials], people: int
    ) -> Self:
        # A stored system keeps only its outer steps' state.
        state = {
            f"{index}.{name}": array
            for index, step in enumerate(original)
            for name, array in step.state.items()
        }
        shipped = tuple(replace(step, state={}) for step in original)
        start = cls(shipped=shipped, people=people, state=state)
        target_terms, stranger_terms = defaultdict(list), defaultdict(list)
        for library in trials:
            terms = start._terms(library.scores)
            size = len(library.scores.values)
            if library.targets.any():
                target_terms[size].append(terms[:, library.targets])
            if library.strangers.any():
                stranger_terms[size].append(terms[:, library.strangers])
        targets, strangers = _joined(target_terms), _joined(stranger_terms)
        weights = _adapted_weights(list(targets.values()), list(strangers.values()), people)
        spreads, centres = np.transpose([_tail(weights @ terms) for terms in strangers.values()])
        options = dict(zip(_WEIGHTS, weights.tolist(), strict=True))
        options |= {"centres": tuple(centres.tolist()), "spreads": tuple(spreads.tolist())}
        return replace(start, sizes=tuple(strangers), **options)

    def original(self) -> tuple[ScoreNormalizer, ...]:
        states: dict[int, dict[str, Floats]] = defaultdict(dict)
        for key, array in self.state.items():
            index, _, name = key.partition(".")
            states[int(index)][name] = array
        return tuple(replace(step, state=states[i]) for i, step in enumerate(self.shipped))

    def cohorts(self) -> set[Cohort]:
        first_needs = self.shipped[0].cohorts() if self.shipped else set()
        return first_needs | {Cohort.ENROLLED_MODELS}

    def apply(self, scores: Scores) -> Floats:
        return np.tensordot([getattr(self, name) for name in _WEIGHTS], self._terms(scores), 1)

    def threshold(self, speakers: int) -> float:
        rate = min(self.false_accept, _MOST_PER_SPEAKER * max(1, speakers))
        # Evidence against a speaker never names them, however seldom a stranger gets as far.
        return max(0.0, self.threshold_for(rate, speakers))

    def threshold_for(self, false_accept: float, speakers: int) -> float:
        from scipy.special import stdtrit

        speakers = max(1, speakers)
        rate_per_speaker = -math.expm1(math.log1p(-false_accept) / speakers)
        deviations = -stdtrit(_FREEDOM_PER_PERSON * self.people, rate_per_speaker)
        by_size = np.add(self.centres, deviations * np.array(self.spreads))
        measured = float(np.interp(math.log(speakers), np.log(self.sizes), by_size))
        usual = -math.log(rate_per_speaker) - _BELOW_BOUND
        return usual + (measured - usual) * self.people / (self.people + _HALF_WEIGHT_PEOPLE)

    def doubts(self, speakers: int, quality: Quality) -> list[str]:
        return self.shipped[-1].doubts(speakers, quality) if self.shipped else []

    def _terms(self, scores: Scores) -> Floats:
        """[weight, model, test] what each of the weights multiplies."""
        shipped = scores
        for step in self.original():
            enrolled = {Cohort.ENROLLED_MODELS: CohortScores(shipped.values, scores.model_speakers)}
            ratios = step.apply(replace(shipped, cohorts=shipped.cohorts | enrolled))
            shipped = scores.with_values(ratios)
        values = scores.values.astype(float)
        few = 2 / (len(values) + 1)
        others = -scores.mean_of_others() * (1 - few)
        return np.array(np.broadcast_arrays(shipped.values, values, others, 1, few), float)


def _joined(terms_by_size: Mapping[int, list[Floats]]) -> dict[int, Floats]:
    """One array [weight, trial] for each size of library, from the smallest up."""
    return {size: np.hstack(terms_by_size[size]) for size in sorted(terms_by_size)}


def _adapted_weights(targets: list[Floats], strangers: list[Floats], people: int) -> Floats:
    """[weight] from the terms [weight, trial] of each size of library."""
    terms = np.hstack([*targets, *strangers])
    target_shares = _even_shares(targets)
    shares = np.concatenate([target_shares, _even_shares(strangers)])
    is_target = np.arange(len(shares)) < len(target_shares)

    # The prior must not depend on the scores' origin or unit, so the terms of `score` and `others`
    # are standardised. That is linear in the terms, and the same matrix takes the weights back.
    gain, score, others, offset, few = range(len(_WEIGHTS))
    mean = terms[score] @ shares
    strangers_mean = terms[score, ~is_target].mean()
    standardize = np.eye(len(_WEIGHTS))
    standardize[score, offset] = -mean
    standardize[others, [offset, few]] = strangers_mean, -strangers_mean
    standardize[[score, others]] /= math.sqrt((terms[score] - mean) ** 2 @ shares) or 1.0

    shares *= _TRIALS_PER_PERSON * people * np.where(is_target, 1, 1 / _TARGET_PRIOR - 1)
    weights = fit_logistic(
        standardize @ terms,
        is_target,
        shares,
        precisions=_PRIOR_DEVIATIONS**-2,
        centre=np.eye(len(_WEIGHTS))[gain],  # The shipped ratio alone.
        least=np.array([_LEAST_GAIN, 0, 0, -np.inf, -np.inf]),
        known_odds=math.log(_TARGET_PRIOR / (1 - _TARGET_PRIOR)),
    )
    return weights @ standardize


def _even_shares(sizes: list[Floats]) -> Floats:
    """[trial] shares that add up to a half, and to the same for each size's [weight, trial]."""
    counts = np.array([terms.shape[1] for terms in sizes])
    return np.repeat(0.5 / len(sizes) / counts, counts)


def _tail(ratios: Floats) -> Floats:
    """(spread, centre) of the Gaussian whose upper quantiles are nearest to those of `ratios`."""
    from scipy.special import ndtri

    spread, centre = np.polyfit(-ndtri(_TAIL), np.quantile(ratios, 1 - _TAIL), 1)
    return np.array([max(spread, 0), centre])
