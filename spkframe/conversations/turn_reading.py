"""Reads a file of turns, through the corpus formats that have them."""

import os
from collections import defaultdict
from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe._utils.file_kinds import refuse_other_kind
from spkframe.audio import AudioFile, is_audio
from spkframe.conversations.diarization import Diarization
from spkframe.data.recording import Turn
from spkframe.plugin.inputs import CorpusFormat
from spkframe.plugin.registry import registry


def read_turns(path: str | os.PathLike[str]) -> list[Diarization]:
    """Each recording of an RTTM, CSV or JSON file, with its labels as written and turns in order.

    The audio need not be there.
    """
    path = Path(path).expanduser()
    refuse_other_kind(path, "file of turns")
    if not path.is_file():
        cause = "this is not a file" if path.exists() else "no such file"
        raise SpkframeError(f"{cause}. Give an archive, or an RTTM, CSV or JSON file.", path)
    if is_audio(path):
        raise SpkframeError("this is audio. `spkframe diarize` finds its turns.", path)
    # Two spellings of a path are one recording, which keeps the first of them.
    spellings: dict[Path, Path] = {}
    by_file: dict[Path, list[Turn]] = defaultdict(list)
    for file, turns in _listed(path).items():
        if lasting := [turn for turn in turns if turn.end > turn.start]:
            first_spelling = spellings.setdefault(file.resolve(), file)
            by_file[first_spelling] += lasting
    if not by_file:
        raise SpkframeError("it holds no turns.", path)
    return [
        Diarization(AudioFile(_shortest(file)), sorted(turns, key=lambda turn: turn.start))
        for file, turns in by_file.items()
    ]


def _listed(path: Path) -> dict[Path, list[Turn]]:
    formats = sorted(registry().subclasses(CorpusFormat).values(), key=lambda cls: -cls.priority)
    for cls in formats:
        if cls.read_turns is not CorpusFormat.read_turns and cls().recognises(str(path)):
            return cls().read_turns(path)
    raise SpkframeError(
        "not a file of turns. Give an archive, an RTTM file, or a CSV or JSON file with 'file', "
        "'start', 'end' and 'speaker'.",
        path,
    )


def _shortest(file: Path) -> Path:
    """Without `folder/..`, unless a symbolic link makes that another place."""
    short = Path(os.path.normpath(file))
    return short if short.resolve() == file.resolve() else file
