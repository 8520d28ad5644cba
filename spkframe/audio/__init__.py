"""Recordings from files and arrays, as mono samples at any rate."""

from spkframe.audio.reader import Header, Reader, is_audio
from spkframe.audio.sources import MAX_HOURS, AudioArray, AudioFile

__all__ = ["MAX_HOURS", "AudioArray", "AudioFile", "Header", "Reader", "is_audio"]
