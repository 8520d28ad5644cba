"""The conformance suite for steps. In a plugin's tests: `check_step(MyStep())`."""

from spkframe.testing.rig import ConformanceError
from spkframe.testing.suite import check_step

__all__ = ["ConformanceError", "check_step"]
