"""Normalizers of whole-utterance scores."""

from spkframe.plugin import ScoreNormalizer, hookimpl
from spkframe_normalization.background import AllOthers, FixedCohort, TopBottomN, TopN
from spkframe_normalization.calibration import Calibrate, Weigh
from spkframe_normalization.population import PopulationCalibration
from spkframe_normalization.standard import AsNorm, SNorm, TNorm, ZNorm


@hookimpl
def register_normalizers() -> list[type[ScoreNormalizer]]:
    return [
        AllOthers,
        FixedCohort,
        TopN,
        TopBottomN,
        ZNorm,
        TNorm,
        SNorm,
        AsNorm,
        Weigh,
        Calibrate,
        PopulationCalibration,
    ]
