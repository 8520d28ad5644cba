"""Trials: which model meets which test, the right answers, and what a wrong answer costs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Self

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Bools, Ints
from spkframe.data.options import Configurable, option

MAX_GROUPS = 100
"""A column with more values, such as a transcript, is not kept with the trials."""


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
    model_columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    test_columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By the title of a corpus's column, each model's and each test's value, which may be empty."""
    test_seconds: tuple[float, ...] = ()
    """Empty if they are not known, and 0 for a test whose length is not."""
    key_columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    key_row: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    """By title, the values of a trial list's columns that differ among the trials of a test.
    `key_row` is shaped like `target`, and says which of them each trial has."""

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


@dataclass(frozen=True)
class Costs(Configurable):
    """The detection cost function: a recipe's `[costs]` table."""

    miss: float = option(10.0, "Cost of a miss", minimum=1e-9, maximum=1e9)
    false_alarm: float = option(1.0, "Cost of a false alarm", minimum=1e-9, maximum=1e9)
    p_target: float = option(0.01, "Prior of a target trial", minimum=1e-9, maximum=1 - 1e-9)
    second_p_target: float | None = option(
        None, "With a second prior, the cost is the mean of the two", minimum=1e-9, maximum=1 - 1e-9
    )

    @staticmethod
    def named(name: str) -> "Costs":
        """One of `NAMED_COSTS`. `NIST 2010`, `nist-2010` and `SRE10` all mean `nist2010`."""
        key = re.sub(r"[\W_]", "", name).lower()
        for known, costs in NAMED_COSTS.items():
            if key in (known, f"sre{known[-2:]}", f"nistsre{known[-2:]}", f"sre{known[-4:]}"):
                return costs
        raise SpkframeError(
            f"no detection costs are named '{name}'. Choose from: {', '.join(NAMED_COSTS)}."
        )

    @property
    def name(self) -> str:  # type: ignore[override]
        """For a table: the evaluation that uses these figures, or else the figures."""
        return _TITLES.get(self, self.figures)

    @property
    def figures(self) -> str:
        priors = " and ".join(f"{point.p_target:g}" for point in self.operating_points)
        return f"Cmiss {self.miss:g}, Cfa {self.false_alarm:g}, Ptarget {priors}"

    @property
    def operating_points(self) -> tuple["Costs", ...]:
        """These costs at each of their priors alone."""
        priors = filter(None, (self.p_target, self.second_p_target))
        return tuple(
            Costs(miss=self.miss, false_alarm=self.false_alarm, p_target=prior) for prior in priors
        )

    def as_dict(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not None}


NAMED_COSTS = {
    "nist1996": Costs(),
    "nist2008": Costs(),
    "nist2010": Costs(miss=1.0, p_target=0.001),
    "nist2016": Costs(miss=1.0, p_target=0.01, second_p_target=0.005),
    "voxsrc": Costs(miss=1.0, p_target=0.05),
}
_TITLES = {
    NAMED_COSTS["nist2008"]: "NIST 1996-2008",
    NAMED_COSTS["nist2010"]: "NIST 2010",
    NAMED_COSTS["nist2016"]: "NIST 2016",
    NAMED_COSTS["voxsrc"]: "VoxSRC",
}
