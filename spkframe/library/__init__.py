"""Recognising people: a file of voices, and what can be asked of a recording."""

from spkframe.library.embedding import Embeddings, embed
from spkframe.library.explanation import Explanation
from spkframe.library.inputs import AudioInput
from spkframe.library.library import Library
from spkframe.library.recognizer import Recognizer, match
from spkframe.library.results import (
    EnrolledRecording,
    Enrolment,
    Identification,
    Match,
    Speaker,
    Verification,
    VoiceFound,
)

__all__ = [
    "AudioInput",
    "Embeddings",
    "EnrolledRecording",
    "Enrolment",
    "Explanation",
    "Identification",
    "Library",
    "Match",
    "Recognizer",
    "Speaker",
    "Verification",
    "VoiceFound",
    "embed",
    "match",
]
