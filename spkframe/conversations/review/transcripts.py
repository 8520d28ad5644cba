"""The transcripts that `review` was given. Each is read again when its file changes."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from spkframe._utils.files import file_state
from spkframe.conversations.diarization import Diarization
from spkframe.conversations.transcripts.pairing import paired
from spkframe.conversations.transcripts.transcript import Transcript, read_transcript


class Saved(NamedTuple):
    """A file as it is now. What is made from it can be remembered under this."""

    path: Path
    state: object

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(path, file_state(path))


def transcript_files(given: Path | None, recordings: Mapping[str, Path]) -> dict[str, Saved]:
    """By the key of their recording."""
    if given is None or not recordings:
        return {}
    files = paired(given, recordings.values())
    return {key: Saved.of(files[path]) for key, path in recordings.items() if path in files}


def named_transcript(file: Saved, diarization: Diarization) -> Transcript:
    """If the audio has changed, so may the transcript's times, and withheld words would show."""
    diarization.check_audio(may_be_missing=True)
    return transcript_in(file).with_speakers(diarization)


@lru_cache(maxsize=8)
def transcript_in(file: Saved) -> Transcript:
    return read_transcript(file.path)
