"""Normalizers of whole-utterance scores."""

from spkframe.plugin import ScoreNormalizer, hookimpl
from spkframe_normalization.background import AllOthers, FixedCohort, TopBottomN, TopN


@hookimpl
def register_normalizers() -> list[type[ScoreNormalizer]]:
    return [
        AllOthers,
        FixedCohort,
        TopN,
        TopBottomN,
    ]
