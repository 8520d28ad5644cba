"""Trials: which model meets which test, and the right answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from spkframe.data.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Trials:
    """`model` and `test` broadcast to the shape of `target`, which is the shape of the scores.

    A full matrix has [model, 1], [1, test] and [model, test]. Chosen pairs are all [trial].
    """

    models: tuple[str, ...]
    tests: tuple[str, ...]
    model_speakers: tuple[str, ...]
    test_speakers: tuple[str, ...]
    model: Ints
    test: Ints
    target: Bools
    sexes: Mapping[str, str] = field(default_factory=dict)
    """`f` or `m` by speaker, where it is known."""

    @classmethod
    def every_pair(
        cls,
        models: Sequence[str],
        tests: Sequence[str],
        model_speakers: Sequence[str],
        test_speakers: Sequence[str],
    ) -> Self:
        numbers = np.unique([*model_speakers, *test_speakers], return_inverse=True)[1]
        return cls(
            tuple(models),
            tuple(tests),
            tuple(model_speakers),
            tuple(test_speakers),
            np.arange(len(models))[:, None],
            np.arange(len(tests))[None, :],
            numbers[: len(models), None] == numbers[None, len(models) :],
        )

    @property
    def is_matrix(self) -> bool:
        return self.target.ndim == 2
