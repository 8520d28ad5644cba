"""The step that `spkframe calibrate` puts around a calibration, and what it learns from."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from spkframe.data.arrays import Bools
from spkframe.data.scores import Scores
from spkframe.plugin.steps import ScoreNormalizer


@dataclass(frozen=True, eq=False)
class LibraryTrials:
    """Tests against one set of enrolled speakers. A trial in neither mask must not be used."""

    scores: Scores
    """[model, test] as they reach the step that learns, or the normalizers that it replaces."""
    targets: Bools
    strangers: Bools
    """[model, test] the trials whose test is of the model's speaker, or of nobody enrolled."""


@dataclass(frozen=True)
class Recalibration(ScoreNormalizer):
    """Adapts a calibration to a user's own people, and takes its place in the system.

    It also takes the place of the normalizers before that, from the first that compares enrolled
    speakers.

    Required: `fitted`, `original` and `apply`.
    Optional: `threshold` and `threshold_for`, to decide by what the trials showed.
    """

    calibrates = True

    @classmethod
    @abstractmethod
    def fitted(
        cls, original: Sequence[ScoreNormalizer], trials: Sequence[LibraryTrials], people: int
    ) -> Self:
        """`trials` are in libraries of several sizes, which are made up from so many `people`."""

    @abstractmethod
    def original(self) -> tuple[ScoreNormalizer, ...]:
        """The normalizers that it took the place of. The last one calibrates."""
