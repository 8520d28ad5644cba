"""Models that keep one vector for each speaker."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkframe.numerics import unit
from spkframe.plugin import Arrays, Floats, Frames, Model, Rng, option

_MOST_PIECES = 4096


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

    Each enrolment is cut into `pieces`, whose means at length 1 are the rows of X, and Y marks
    whose each row is. The models are the rows of `Y' (X X' + regularization * I)^-1 X`: ridge
    regression of each speaker against the rest. What all of a user's recordings have in common,
    such as a room or a language, then counts for little, as does what varies between one speaker's
    pieces. Speakers get fewer pieces where there would be more than 4,096 in all.

    Scores depend on who else is enrolled, and every model is taken to be another speaker: use
    `centroid` for trial lists that give one speaker several models.
    """

    name = "contrast"

    pieces: int = option(1, "The most pieces of one enrolment", minimum=1)
    regularization: float = option(0.5, "Larger values stay nearer the centroid", minimum=1e-3)

    def gives(self) -> set[str]:
        return {"direction"}

    def notes(self) -> list[str]:
        return [
            "Models are trained against the other enrolled speakers. That flatters "
            "verification, except against never-enrolled impostors."
        ]

    def is_joint(self) -> bool:
        return True

    def refine(
        self, speakers: Sequence[Arrays], frames: Sequence[Frames], rng: Rng
    ) -> Sequence[Arrays]:
        most = min(self.pieces, max(1, _MOST_PIECES // len(frames)))
        groups = [_piece_sums(enrolment.values, most) for enrolment in frames]
        rows = unit(np.concatenate(groups))
        sizes = np.array([len(group) for group in groups])
        # (X X' + r I)^-1 X = X (X' X + r I)^-1, so only the smaller product is needed.
        if len(rows) > rows.shape[1]:
            sums = np.add.reduceat(rows, np.cumsum(sizes) - sizes)
            vectors = self._solve(rows.T @ rows, sums.T).T
        else:
            labels = np.repeat(np.eye(len(sizes)), sizes, axis=0)
            vectors = self._solve(rows @ rows.T, labels).T @ rows
        return [{"vector": vector} for vector in vectors]

    def _solve(self, products: Floats, targets: Floats) -> Floats:
        damped = products.astype(np.float64)
        damped[np.diag_indices_from(damped)] += self.regularization
        return np.linalg.solve(damped, targets).astype(np.float32)


def _piece_sums(values: Floats, most: int) -> Floats:
    """[piece, dimension] of at most so many runs of rows."""
    if len(values) <= most:
        return values
    return np.stack([piece.sum(axis=0) for piece in np.array_split(values, most)])
