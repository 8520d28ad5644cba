"""A speaker as one vector, and the cosine between that and a test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkframe.plugin import (
    Arrays,
    Blocks,
    Channels,
    Compare,
    Facts,
    Frames,
    Model,
    Rng,
    Scorer,
    option,
)
from spkframe_embedding.transforms import unit

_SHORTEST = 1e-20


@dataclass(frozen=True)
class Centroid(Model):
    """The mean of a speaker's embeddings."""

    name = "centroid"
    needs = ("embedding",)

    def gives(self) -> set[str]:
        return {"direction", "centroid"}

    def default_scorer(self) -> str:
        return "cosine"

    def enroll(self, frames: Frames, rng: Rng) -> Arrays:
        return {"vector": frames.values.mean(axis=0, dtype=np.float64).astype(np.float32)}


@dataclass(frozen=True)
class Contrast(Centroid):
    """Each speaker's centroid, less what it shares with the other enrolled speakers'.

    With the centroids at length 1 as the rows of M, the models are the rows of
    `(M M' + regularization * I)^-1 M`: ridge regression of each speaker against the rest. What all
    of a user's recordings have in common, such as a room or a language, then counts for little.

    Scores depend on who else is enrolled, and every model is taken to be another speaker: use
    `centroid` for trial lists that give one speaker several models.
    """

    name = "contrast"

    regularization: float = option(0.5, "Larger values stay nearer the centroid", minimum=1e-3)

    def gives(self) -> set[str]:
        return {"direction"}

    def facts(self, channels: Channels | None) -> Facts:
        return {
            "note": "Models are trained against the other enrolled speakers. That flatters "
            "verification, except against never-enrolled impostors."
        }

    def is_joint(self) -> bool:
        return True

    def refine(
        self, speakers: Sequence[Arrays], frames: Sequence[Frames], rng: Rng
    ) -> Sequence[Arrays]:
        centroids = unit(np.stack([each["vector"] for each in speakers], dtype=np.float64))
        # (M M' + r I)^-1 M = M (M' M + r I)^-1, so only the smaller product is needed.
        tall = len(centroids) > centroids.shape[1]
        wide = centroids.T if tall else centroids
        solved = np.linalg.solve(wide @ wide.T + self.regularization * np.eye(len(wide)), wide)
        return [{"vector": row.astype(np.float32)} for row in (solved.T if tall else solved)]


@dataclass(frozen=True)
class Cosine(Scorer):
    """The cosine between a speaker's vector and the mean of the test's embeddings.

    Each embedding of the test is a block, with its own share of that cosine: the blocks' mean is
    the cosine itself.
    """

    name = "cosine"
    needs = ("direction",)

    def against(self, model: Model, speakers: Sequence[Arrays]) -> Compare:
        directions = unit(np.stack([speaker["vector"] for speaker in speakers]))

        def blocks(test: Frames) -> Blocks:
            length = max(float(np.linalg.norm(test.values.mean(axis=0))), _SHORTEST)
            scores = directions @ test.values.T / length
            return Blocks(scores[:, None, :], model.bands(test.channels), test.times)

        return lambda tests: [blocks(test) for test in tests]
