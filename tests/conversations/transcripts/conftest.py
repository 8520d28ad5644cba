import json

import pytest

from made_up_transcripts import TURNS
from spkframe import Diarization, read_transcript
from spkframe.audio import AudioFile
from spkframe.lists import Turn


@pytest.fixture
def name(tmp_path):
    """Reads text, bytes or JSON, and names it from turns whose audio is gone."""

    def named(content, turns=TURNS, seconds=None):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / "in").write_bytes(content if isinstance(content, bytes) else content.encode())
        turns = [Turn(*each) for each in turns]
        found = Diarization(AudioFile(tmp_path / "talk.wav"), turns, known_seconds=seconds)
        return read_transcript(tmp_path / "in").with_speakers(found)

    return named


@pytest.fixture
def saved(tmp_path):
    def text(transcript, suffix):
        transcript.save(tmp_path / f"out{suffix}")
        return (tmp_path / f"out{suffix}").read_text(encoding="utf-8")

    return text
