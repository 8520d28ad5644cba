"""Finds copies of a recording by their sound, after trimming, resampling or lossy coding."""

from spkframe.plugin import CopyDetector, hookimpl
from spkframe_copies.matching import BandFingerprints


@hookimpl
def register_copy_detectors() -> list[type[CopyDetector]]:
    return [BandFingerprints]
