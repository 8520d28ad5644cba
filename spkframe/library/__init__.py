"""A library of enrolled voices in one file: enrol, identify, verify and explain."""

from spkframe.library.explanation import Explanation
from spkframe.library.library import Library, Sound
from spkframe.library.results import Enrolment, Identification, Speaker, Verification

__all__ = [
    "Enrolment",
    "Explanation",
    "Identification",
    "Library",
    "Sound",
    "Speaker",
    "Verification",
]
