"""A codebook for each speaker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spkframe.numerics import CodebookScorer, binary_split
from spkframe.plugin import Arrays, AudioError, Floats, Frames, Model, Rng, option


@dataclass(frozen=True)
class Vq(Model):
    """A binary-splitting codebook. A frame scores minus its distance to the nearest codeword.

    To reach a size that is no power of two, the last round splits only the cells with the most
    distortion. A speaker with fewer distinct frames than `codewords` gets one codeword for each.
    """

    name = "vq"

    codewords: int = option(40, "The size of each codebook", minimum=1, maximum=8192)
    iterations: int = option(10, "Rounds of k-means after each split", minimum=1, maximum=1000)
    squared: bool = option(False, "Score the squared L2 distance, not the distance itself")

    def default_scorer(self) -> str:
        return "likelihood"

    def enroll(self, frames: Frames, rng: Rng) -> Arrays:
        if not len(frames):
            raise AudioError(f"{self.name} has no frames of speech to learn from")
        return {"codebook": binary_split(frames.values, self.codewords, self.iterations)}

    def log_likelihoods(self, speakers: Sequence[Arrays]) -> Callable[[Floats], Floats]:
        squared_distances = CodebookScorer([speaker["codebook"] for speaker in speakers])

        def score(values: Floats) -> Floats:
            distances = squared_distances(values)
            if not self.squared:
                np.sqrt(distances, out=distances)
            return np.negative(distances, out=distances)

        return score
