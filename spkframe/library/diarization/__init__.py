"""Who speaks when in a recording, and which clips are of one voice."""

from spkframe.library.diarization.diarizing import diarize
from spkframe.library.diarization.grouping import Member, group
from spkframe.library.diarization.result import Diarization

__all__ = ["Diarization", "Member", "diarize", "group"]
