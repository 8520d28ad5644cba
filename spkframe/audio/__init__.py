"""Recordings from files and arrays, as mono samples at any rate."""

from spkframe.audio.reader import Header, Reader, is_audio
from spkframe.audio.sampled import MAX_HOURS
from spkframe.audio.sources import AudioArray, AudioFile

__all__ = ["MAX_HOURS", "AudioArray", "AudioFile", "Header", "Reader", "is_audio"]
