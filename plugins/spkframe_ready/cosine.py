"""A cosine with within-speaker whitening, and a penalty for speech unlike the background's."""

from collections.abc import Sequence
from dataclasses import dataclass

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

_TINY = 1e-12
_BETWEEN_SHARE = 0.2
"""What sets whole groups of speakers apart, such as sex and age, is discounted a little too."""
_WITHIN_SHRINKAGE, _TOTAL_SHRINKAGE = 3.0, 0.1
"""Of the mean variance. A trained network leaves little to whiten, so the first is large."""
_USUAL_EXCESS = 0.1
"""New speakers of the background's own kind lie about this much further out than it does."""


@dataclass(frozen=True)
class CautiousCosine(Scorer):
    """The cosine of centred and gently whitened embeddings, less a penalty for unfamiliar speech.

    Two recordings that share a language or a channel that the background lacks look alike for that
    reason alone. So the score falls by `caution` times the mean novelty of the two sides. Novelty
    is the log of an embedding's squared Mahalanobis distance from the background, above what is
    usual there, and is never negative. Swapping the two sides does not change the score.
    """

    name = "cautious_cosine"
    ready_made_only = True
    needs = ("direction",)

    caution: float = option(0.2, "The cosine lost for each unit of novelty", minimum=0, refit=False)

    def learns_from(self) -> set[Source]:
        return {"background"}

    def fit(self, training: Training) -> Arrays:
        examples = list(training.background)
        speakers = [example.speaker for example in examples for _ in example.frames.values]
        return learn(np.concatenate([example.frames.values for example in examples]), speakers)

    def against(self, model: Model, speakers: Sequence[Arrays]) -> Compare:
        directions, novelties = self.project(np.stack([speaker["vector"] for speaker in speakers]))

        def blocks(test: Frames) -> Blocks:
            direction, novelty = self.project(test.values.mean(axis=0))
            scores = directions @ direction - self.caution * (novelties + novelty) / 2
            return Blocks.whole(scores, model.bands(test.channels), test.times)

        return lambda tests: [blocks(test) for test in tests]

    def project(self, vectors: Floats) -> tuple[Floats, Floats]:
        """The direction [..., dimension] and the novelty [...] of embeddings of any length."""
        directions = unit((unit(vectors) - self.state["mean"]) @ self.state["basis"])
        distances = np.square(directions @ self.state["spread"]).sum(axis=-1)
        return directions, np.log(np.maximum(distances, 1))


def learn(vectors: Floats, speakers: Sequence[str]) -> Arrays:
    """The state of a `CautiousCosine`, from embeddings [row, dimension] and whose each is."""
    names, labels = np.unique(speakers, return_inverse=True)
    if not 2 <= len(names) < len(vectors):
        raise SpkframeError(
            "cautious_cosine needs at least two background speakers, and several embeddings of one "
            "of them. Give more background speech."
        )
    normalized = unit(vectors.astype(np.float64))
    mean = normalized.mean(axis=0)
    centred = normalized - mean
    means = np.zeros((len(names), len(mean)))
    np.add.at(means, labels, centred / np.bincount(labels)[labels, None])
    nuisance = np.cov((centred - means[labels]).T) + _BETWEEN_SHARE * np.cov(means.T)
    basis = _whitening(nuisance, _WITHIN_SHRINKAGE)
    directions = unit(centred @ basis)
    spread = _whitening(np.cov(directions.T), _TOTAL_SHRINKAGE)
    usual = np.log(np.square(directions @ spread).sum(axis=1) + _TINY).mean() + _USUAL_EXCESS
    arrays = {"mean": mean, "basis": basis, "spread": spread * np.exp(-usual / 2)}
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def _whitening(covariance: Floats, shrinkage: float) -> Floats:
    variances, directions = np.linalg.eigh(covariance)
    whitening: Floats = directions / np.sqrt(variances + shrinkage * variances.mean() + _TINY)
    return whitening
