"""Which model meets which test, for `spkframe.metrics.measure`."""

from spkframe.data.trials import Trials

__all__ = ["Trials"]
