"""Linear fusion and logistic calibration."""

from dataclasses import dataclass

import numpy as np

from spkframe.numerics import fit_logistic
from spkframe.plugin import (
    Arrays,
    Bools,
    Floats,
    OptionError,
    ScoreNormalizer,
    Scores,
    Source,
    SpkframeError,
    Training,
    option,
)

_SMALLEST_DEVIATION = 1e-12
_WEIGHT_DEVIATION = 5.0
"""Of the prior on a weight, in log-odds for each standard deviation of the scores."""
_LEAST_WEIGHT = 1e-3
"""In the same unit. A weight of exactly 0 would tie every score, and lose the ranking."""


@dataclass(frozen=True)
class Weigh(ScoreNormalizer):
    """Fuses systems by a weighted mean. It must be the first normalizer of a fused system.

    To learn the weights from the tuning speakers instead, use `calibrate` in its place.
    """

    name = "weigh"

    weights: tuple[float, ...] = option(
        (), "One for each fused system; by default equal", minimum=0
    )

    def check(self) -> None:
        if self.weights and not 0 < sum(self.weights) < np.inf:
            raise OptionError("weights must be finite, and not all 0", "weights")

    def apply(self, scores: Scores) -> Floats:
        inputs = _inputs(scores)
        if self.weights and len(self.weights) != len(inputs):
            raise SpkframeError(
                f"weigh has {len(self.weights)} weights but gets {len(inputs)} system(s). Make it "
                "the first normalizer, with one weight for each system in `fuse`."
            )
        return np.average(inputs, axis=0, weights=self.weights or None)


@dataclass(frozen=True)
class Calibrate(ScoreNormalizer):
    """Turns scores into log-likelihood ratios by logistic regression on the tuning trials.

    The result is `weight * score + offset`. As the first normalizer of a fused system it gives
    each part a weight of its own, which is linear fusion. No weight is negative, so it never
    reverses a system's order. A weak Gaussian prior on the weights keeps the ratios modest when
    the tuning trials are few and have no error.
    """

    name = "calibrate"
    calibrates = True

    prior: float = option(
        0.5, "The weight of the target trials in the fit", minimum=0.001, maximum=0.999
    )

    def learns_from(self) -> set[Source]:
        return {"tuning"}

    def fit(self, training: Training) -> Arrays:
        outcome = training.tuning_scores()
        if outcome.targets.all():
            raise SpkframeError("calibrate needs at least two tuning speakers. Give more.")
        inputs = _inputs(outcome.scores)
        return _calibration(inputs.reshape(len(inputs), -1), outcome.targets.ravel(), self.prior)

    def apply(self, scores: Scores) -> Floats:
        ratios: Floats = np.tensordot(self.state["weights"], _inputs(scores), 1)
        return ratios + float(self.state["offset"][0])


def _inputs(scores: Scores) -> Floats:
    """[system, *values.shape]."""
    return scores.values[None] if scores.parts is None else scores.parts


def _calibration(inputs: Floats, targets: Bools, prior: float) -> Arrays:
    """`weights` [system] and `offset` [1] for `inputs` [system, trial]."""
    target_count, impostor_count = int(targets.sum()), int((~targets).sum())
    # Standardised with both kinds of trial weighing the same, whatever their numbers.
    balanced = np.where(targets, 0.5 / target_count, 0.5 / impostor_count)
    means = inputs @ balanced
    centred = inputs - means[:, None]
    deviations = np.maximum(np.sqrt(centred**2 @ balanced), _SMALLEST_DEVIATION)
    # The shares add up to 1, so the Gaussian prior is scaled down to the share of one trial.
    trial_share = min(prior, 1 - prior) / min(target_count, impostor_count)
    fitted = fit_logistic(
        np.vstack([centred / deviations[:, None], np.ones(len(targets))]),
        targets,
        shares=2 * balanced * np.where(targets, prior, 1 - prior),
        precisions=np.append(np.full(len(inputs), trial_share / _WEIGHT_DEVIATION**2), 0),
        least=np.append(np.full(len(inputs), _LEAST_WEIGHT), -np.inf),
    )
    weights = fitted[:-1] / deviations
    offset = fitted[-1] - weights @ means - np.log(prior / (1 - prior))
    return {"weights": weights, "offset": np.array([offset])}
