"""RTTM files beside their audio: each turn is an utterance."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from os.path import isdir, isfile
from pathlib import Path

from spkframe.audio import is_audio
from spkframe.lists import Turn, composed, is_rttm, read_rttm
from spkframe.plugin import Corpus, CorpusFormat, SpkframeError
from spkframe_corpora.files import child, children, corpus_name
from spkframe_corpora.rows import Row, Rows, row_of, side, utterances_of

AUDIO_FOLDERS = ("audio", "audios", "wav", "wavs", "flac")
RTTM_FOLDERS = ("rttm", "rttms")
SHORTEST_SECONDS = 0.1


class Rttm(CorpusFormat):
    """An RTTM file beside its audio, or a folder of them. Each turn is an utterance."""

    name = "rttm"
    priority = 57

    def recognises(self, location: str) -> bool:
        path = Path(location)
        if not path.is_dir():
            return path.is_file() and not is_audio(path) and is_rttm(path)
        # A stray RTTM does not change what a folder of speakers, or a Kaldi directory, is.
        entries = children(path)
        folders = {entry.name.lower() for entry in entries if entry.is_dir()}
        has_audio = any(is_audio(entry.name) for entry in entries)
        is_plain = has_audio or folders <= {*AUDIO_FOLDERS, *RTTM_FOLDERS}
        return is_plain and not child(path, "wav.scp") and bool(_listings(path))

    def load(self, location: str) -> Corpus:
        given = Path(location)
        problems: list[str] = []
        finder, rows = _Finder(), []
        files: dict[str, tuple[Path, Path]] = {}
        for listing in _listings(given) if given.is_dir() else [given]:
            try:
                recordings = read_rttm(listing)
                for name, turns in recordings.items():
                    file = finder.find(listing, name, is_only=len(recordings) == 1)
                    if files.setdefault(name, (file, listing)) != (file, listing):
                        raise SpkframeError(
                            f"{listing}: '{name}' is in {files[name][1]} too. Give one of the two."
                        )
                    rows += [(f"'{name}'", row) for row in turn_rows(name, turns)]
            except SpkframeError as error:
                problems.append(str(error))
        rows = list(with_local_speakers(rows))
        audio = [files[row["path"]][0] for _, row in rows]
        utterances = utterances_of(given, rows, audio, problems)
        return Corpus(corpus_name(location), tuple(utterances), problems=tuple(problems))


def _listings(folder: Path) -> list[Path]:
    folders = [each for each in (folder, child(folder, *RTTM_FOLDERS)) if each and each.is_dir()]
    paths = (each / entry.name for each in folders for entry in children(each))
    return [path for path in paths if path.suffix.lower() == ".rttm"]


class _Finder:
    """Finds a recording's file, and lists each folder only once."""

    def __init__(self) -> None:
        self.stems: dict[Path, dict[str, list[Path]]] = {}

    def find(self, listing: Path, name: str, *, is_only: bool) -> Path:
        own = listing.parent
        roots = [own, own.absolute().parent] if own.absolute().name in RTTM_FOLDERS else [own]
        folders = [root / below for root in roots for below in ("", *AUDIO_FOLDERS)]
        # An RTTM of one recording is often named after it, whatever its lines call it.
        for path in (
            each / stem for stem in [name, listing.stem][: 1 + is_only] for each in folders
        ):
            if isfile(path) and path != listing and path.suffix:  # noqa: PTH113
                return path
            if len(found := self._by_stem(path.parent).get(composed(path.name), [])) > 1:
                raise SpkframeError(
                    f"{listing}: '{name}' could be {found[0]} or {found[1]}. Write its suffix."
                )
            if found:
                return found[0]
        raise SpkframeError(
            f"{listing}: no audio is named '{name}' beside it, or in audio/ or wav/. Put it there, "
            "or write its path from this folder in each line's second field."
        )

    def _by_stem(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self.stems:
            self.stems[folder] = defaultdict(list)
            for entry in children(folder) if isdir(folder) else ():  # noqa: PTH112
                if is_audio(path := folder / entry.name):
                    self.stems[folder][composed(path.stem)].append(path)
        return self.stems[folder]


def turn_rows(
    path: str, turns: Sequence[Turn], start: float = 0.0, end: float = math.inf
) -> Iterator[Row]:
    """The stretches between those times in which one person alone speaks on a channel."""
    for channel in dict.fromkeys(turn.channel for turn in turns):
        for each in _alone([turn for turn in turns if turn.channel == channel]):
            first, last = max(each.start, start), min(each.end, end)
            if last - first >= SHORTEST_SECONDS:
                cells = {"start": first, "end": last, "channel": side(channel), "session": path}
                yield row_of(cells.items()) | {"path": path, "speaker": each.speaker}


def _alone(turns: Sequence[Turn]) -> Iterator[Turn]:
    changes: dict[float, Counter[str]] = defaultdict(Counter)
    for turn in turns:
        changes[turn.start][turn.speaker] += 1
        changes[turn.end][turn.speaker] -= 1
    speaking: Counter[str] = Counter()
    for start, end in pairwise(sorted(changes)):
        speaking += changes[start]
        if len(speaking) == 1:
            yield Turn(start, end, next(iter(speaking)))


def with_local_speakers(placed: Rows) -> Rows:
    """A diarizer's `speaker 1` is someone else in each recording, and is renamed to show it."""
    placed = list(placed)
    timed = [row for _, row in placed if {"path", "speaker", "start"} <= row.keys()]
    # VoxConverse counts from spk00.
    counts_from_zero = any(row["speaker"] == "spk00" for row in timed)
    numbered = r"speaker \d+|speaker_\d|SPEAKER_\d\d" + r"|spk\d\d" * counts_from_zero
    local = [row for row in timed if re.fullmatch(numbered, row["speaker"])]
    if len({row["path"] for row in local}) > 1:
        for row in local:
            row["speaker"] += f" of {row['path']}"
    return placed
