"""The detection cost function, and the settings that the evaluations have given it."""

import re
from dataclasses import dataclass

from spkframe._utils.errors import SpkframeError
from spkframe.data.options import Configurable, option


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
        priors = " and ".join(f"{each.p_target:g}" for each in self.operating_points)
        return f"Cmiss {self.miss:g}, Cfa {self.false_alarm:g}, Ptarget {priors}"

    @property
    def operating_points(self) -> tuple["Costs", ...]:
        """These costs at each of their priors alone."""
        priors = filter(None, (self.p_target, self.second_p_target))
        return tuple(
            Costs(miss=self.miss, false_alarm=self.false_alarm, p_target=prior) for prior in priors
        )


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
