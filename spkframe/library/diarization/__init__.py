"""Who speaks when in a recording."""

from spkframe.library.diarization.diarizing import diarize
from spkframe.library.diarization.result import Diarization

__all__ = ["Diarization", "diarize"]
