"""Recordings from files and arrays, as mono samples at any rate."""

from spkframe.audio.reader import is_audio
from spkframe.audio.sampled import MAX_HOURS
from spkframe.audio.sources import AudioArray, AudioFile
from spkframe.audio.walking import Listing, children, walk
from spkframe.plugin.reader import Header, OtherFormat, Reader

__all__ = [
    "MAX_HOURS",
    "AudioArray",
    "AudioFile",
    "Header",
    "Listing",
    "OtherFormat",
    "Reader",
    "children",
    "is_audio",
    "walk",
]
