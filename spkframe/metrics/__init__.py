"""Error rates from scores. docs/reference/metrics.md states each definition.

`scores` and `target` have one shape, and a higher score favours a target. A score of -inf is a
trial that could not be scored, and is an error whichever kind of trial it is. Rates are fractions.
"""

from spkframe.data.trials import Costs
from spkframe.metrics.bootstrap import Measurement, measure
from spkframe.metrics.detection import (
    Curve,
    actual_dcf,
    cllr,
    cross_entropy,
    det_curve,
    eer,
    fa_at_miss,
    min_cllr,
    min_cross_entropy,
    min_dcf,
)
from spkframe.metrics.diarization import DiarizationError, diarization_error
from spkframe.metrics.estimate import Estimate, Interval
from spkframe.metrics.identification import identification_error, identification_errors

__all__ = [
    "Costs",
    "Curve",
    "DiarizationError",
    "Estimate",
    "Interval",
    "Measurement",
    "actual_dcf",
    "cllr",
    "cross_entropy",
    "det_curve",
    "diarization_error",
    "eer",
    "fa_at_miss",
    "identification_error",
    "identification_errors",
    "measure",
    "min_cllr",
    "min_cross_entropy",
    "min_dcf",
]
