"""Recordings from files and arrays, as mono samples at any rate."""

from spkframe.audio.sampled import MAX_HOURS
from spkframe.audio.sources import AudioArray, AudioBytes, AudioFile, is_audio
from spkframe.audio.walking import Listing, children, walk
from spkframe.plugin.inputs import Header, OtherFormat, Reader

__all__ = [
    "MAX_HOURS",
    "AudioArray",
    "AudioBytes",
    "AudioFile",
    "Header",
    "Listing",
    "OtherFormat",
    "Reader",
    "children",
    "is_audio",
    "walk",
]
