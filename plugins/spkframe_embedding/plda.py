"""Probabilistic linear discriminant analysis, in its two-covariance form."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkframe.plugin import Arrays, Blocks, Compare, Frames, Model, Scorer, Source, Training, option
from spkframe_embedding.scatter import Speakers, diagonalize, within_covariance


@dataclass(frozen=True)
class Plda(Scorer):
    """The log-likelihood ratio that two embeddings are of one speaker (two-covariance PLDA).

    An embedding is `mean + y + e`, with a Gaussian y for the speaker and a Gaussian e for the
    rest. Both covariances are trained by EM on the background speakers. The enrolment's mean and
    the test's mean each count as one embedding, since chunks of one session are not independent.
    It takes at most 2,048 dimensions.
    """

    name = "plda"
    needs = ("centroid",)

    iterations: int = option(10, "Rounds of EM", minimum=0, maximum=1000)
    shrinkage: float = option(0.05, "The share of the mean variance added to each", minimum=0)

    def learns_from(self) -> set[Source]:
        return {"background"}

    def fit(self, training: Training) -> Arrays:
        speakers = Speakers.of(training.background)
        observed = within_covariance(training.background, speakers, self.shrinkage, self.name)
        counts, offsets = speakers.counts[:, None], speakers.means - speakers.mean
        variances, basis = diagonalize(observed, offsets.T @ offsets / len(offsets))
        for _ in range(self.iterations):
            # In this basis each speaker's y has a diagonal posterior.
            means, back = offsets @ basis, np.linalg.inv(basis)
            doubts = variances / (1 + counts * variances)
            voices = counts * doubts * means
            misses = means - voices
            between = (voices.T @ voices + np.diag(doubts.sum(axis=0))) / len(counts)
            extra = misses.T @ (counts * misses) + np.diag((counts * doubts).sum(axis=0))
            within = observed + back.T @ extra @ back / counts.sum()
            variances, basis = diagonalize(within, back.T @ between @ back)
        return {"mean": speakers.mean, "basis": basis, "variances": variances}

    def against(self, model: Model, speakers: Sequence[Arrays]) -> Compare:
        mean, basis, between = (self.state[name] for name in ("mean", "basis", "variances"))
        enrolled = (np.stack([speaker["vector"] for speaker in speakers]) - mean) @ basis
        # Given the enrolment, a test of that speaker is normal about `expected`, with variance
        # `same`. Anyone else's is normal about 0, with variance `other`.
        other = 1 + between
        expected, same = enrolled * between / other, 1 + between / other
        offsets = 0.5 * (np.log(other / same) - expected**2 / same).sum(axis=1)

        def blocks(test: Frames) -> Blocks:
            point = (test.values.mean(axis=0) - mean) @ basis
            scores = offsets + expected @ (point / same) + 0.5 * point**2 @ (1 / other - 1 / same)
            times = np.array([[test.times[0, 0], test.times[-1, 1]]])
            return Blocks(
                scores.astype(np.float32)[:, None, None], model.bands(test.channels), times
            )

        return lambda tests: [blocks(test) for test in tests]
