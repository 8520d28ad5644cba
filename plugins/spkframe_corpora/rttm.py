"""RTTM files beside their audio: each turn is an utterance, and each recording a conversation."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from os.path import isdir, isfile, relpath
from pathlib import Path

import numpy as np

from spkframe.audio import AudioFile, children, is_audio
from spkframe.lists import Turn, composed, is_rttm, read_rttm_recordings, read_uem
from spkframe.plugin import AudioError, Conversation, Corpus, CorpusFormat, SpkframeError
from spkframe_corpora.files import child, corpus_name, note_left_out, regular_file
from spkframe_corpora.rows import Row, row_of
from spkframe_corpora.utterances import channel_cell, utterances_of, with_local_speakers

AUDIO_FOLDERS = ("audio", "audios", "wav", "wavs", "flac")
RTTM_FOLDERS = ("rttm", "rttms")
UEM_FOLDERS = ("uem", "uems")
MIN_TURN_SECONDS = 0.1
COMPARED_SECONDS, COMPARED_RATE = 30, 8000
MAX_CORRELATION, MIN_POWER_RATIO = 0.3, 0.1
"""Between the two sides of a call: of their samples, and of the first's power to the second's."""


class Rttm(CorpusFormat):
    """An RTTM file beside its audio, or a folder of them. Each turn is an utterance."""

    name = "rttm"
    priority = 57
    has_conversations = True

    def recognises(self, location: str) -> bool:
        path = Path(location)
        if not path.is_dir():
            return path.is_file() and not is_audio(path) and is_rttm(path)
        # A stray RTTM does not change what a folder of speakers, or a Kaldi directory, is.
        entries = children(path)
        folders = {entry.name.lower() for entry in entries if entry.is_dir()}
        has_audio = any(is_audio(entry.name) for entry in entries)
        is_flat = has_audio or folders <= {*AUDIO_FOLDERS, *RTTM_FOLDERS, *UEM_FOLDERS}
        return is_flat and not child(path, "wav.scp") and bool(_listings(path))

    def load(self, location: str) -> Corpus:
        given = Path(location)
        problems: list[str] = []
        recordings = list(_recordings(given, problems))
        distinct = {(name, file.resolve()) for _, name, file, _ in recordings}
        files_called = Counter(name for name, _ in distinct)
        regions = _regions(given, problems)
        listing_of_side: dict[tuple[Path, int | None], Path] = {}
        conversations: dict[Path, Conversation] = {}
        rows: list[tuple[str, Row]] = []
        audio: list[Path] = []
        for listing, name, file, written in recordings:
            real_file = file.resolve()
            turns = with_call_side(written, file)
            for channel in {turn.channel for turn in turns}:
                other = listing_of_side.setdefault((real_file, channel), listing)
                if other != listing:
                    problems.append(f"{listing}: '{name}' is in {other} too. Give one of the two.")
            unique = name if files_called[name] == 1 else relpath(file, listing.parent)
            # Each side of a call may have an RTTM file of its own.
            if earlier := conversations.get(real_file):
                both_sides = tuple(_as_sides([*earlier.turns, *turns]))
                conversations[real_file] = replace(earlier, turns=both_sides)
            else:
                scored = regions.get(name) or regions.get(file.stem) or regions.get(file.name, [])
                conversations[real_file] = Conversation(
                    unique, AudioFile(file), tuple(written), regions=tuple(scored)
                )
            new_rows = [(f"'{name}'", row) for row in utterance_rows(unique, turns)]
            rows += new_rows
            audio += [file for _ in new_rows]
        utterances = utterances_of(given, list(with_local_speakers(rows)), audio, problems)
        if not problems:
            _note_unused(given, conversations, has_regions=bool(regions))
        return Corpus(
            corpus_name(location),
            tuple(utterances),
            problems=tuple(problems),
            conversations=tuple(conversations.values()),
        )

    def read_turns(self, path: Path) -> dict[Path, list[Turn]]:
        finder = _AudioFinder()
        recordings = read_rttm_recordings(path)
        by_file: dict[Path, list[Turn]] = {}
        for name, recording in recordings.items():
            audio, turns = recording.audio, recording.turns
            try:
                file = finder.find(path, name, audio, is_only=len(recordings) == 1)
            except _NoAudioError:
                file = path.parent / (audio if audio and is_audio(audio) else name)
            by_file[file] = _as_sides(by_file[file] + turns) if file in by_file else turns
        return by_file


def _recordings(given: Path, problems: list[str]) -> Iterator[tuple[Path, str, Path, list[Turn]]]:
    """For each recording of an RTTM file or a folder: the RTTM, its name, its audio, its turns."""
    finder = _AudioFinder()
    for listing in _listings(given) if given.is_dir() else [given]:
        try:
            recordings = read_rttm_recordings(regular_file(listing))
            for name, recording in recordings.items():
                file = finder.find(listing, name, recording.audio, is_only=len(recordings) == 1)
                yield listing, name, file, recording.turns
        except SpkframeError as error:
            problems.append(str(error))


class _NoAudioError(SpkframeError):
    pass


def _as_sides(turns: Sequence[Turn]) -> list[Turn]:
    """Beside turns on another channel, channel 1 is the first side."""
    return [replace(turn, channel=turn.channel or 0) for turn in turns]


def _regions(given: Path, problems: list[str]) -> dict[str, list[Turn]]:
    """By recording, from a folder's UEM files or from the one that is named after an RTTM file."""
    if given.is_dir():
        paths = _listings(given, ".uem", RTTM_FOLDERS + UEM_FOLDERS)
    else:
        paths = list(filter(Path.is_file, [given.with_suffix(".uem")]))
    regions: dict[str, list[Turn]] = defaultdict(list)
    for path in paths:
        try:
            for name, scored in read_uem(regular_file(path)).items():
                regions[name] += scored
        except SpkframeError as error:
            problems.append(str(error))
    return regions


def _note_unused(
    given: Path, conversations: dict[Path, Conversation], *, has_regions: bool
) -> None:
    if has_regions and not any(talk.regions for talk in conversations.values()):
        note_left_out(f"{given}: its UEM files, since they name none of its recordings.")
    audio = filter(is_audio, _files(given, AUDIO_FOLDERS)) if given.is_dir() else ()
    if unused := [path for path in audio if path.resolve() not in conversations]:
        more = f" and {len(unused) - 1:,} more" if len(unused) > 1 else ""
        note_left_out(f"{unused[0]}{more}, since no RTTM file has turns there.")


def with_call_side(turns: list[Turn], file: Path) -> list[Turn]:
    """Channel 1 may mean all the audio, or the first side of a call. It means the side if one
    person alone is listed, and is heard there while the second channel holds other sound.
    """
    if len({turn.speaker for turn in turns}) > 1 or turns[0].channel is not None:
        return turns
    longest = max(turns, key=lambda turn: turn.end - turn.start)
    try:
        info = AudioFile(file).info
        end = min(longest.end, longest.start + COMPARED_SECONDS, info.seconds)
        if info.channels != 2 or end - longest.start < MIN_TURN_SECONDS:
            return turns
        first, second = (
            next(AudioFile(file, channel).read([(longest.start, end)], COMPARED_RATE))
            for channel in (0, 1)
        )
    except AudioError:  # It is named when it is read.
        return turns
    (first_power, covariance), (_, second_power) = np.cov(first, second)
    is_heard = first_power > MIN_POWER_RATIO * second_power
    is_unrelated = covariance**2 < MAX_CORRELATION**2 * first_power * second_power
    return [replace(turn, channel=0) for turn in turns] if is_heard and is_unrelated else turns


def _listings(
    folder: Path, suffix: str = ".rttm", below: Sequence[str] = RTTM_FOLDERS
) -> list[Path]:
    return [path for path in _files(folder, below) if path.suffix.lower() == suffix]


def _files(folder: Path, below: Sequence[str]) -> list[Path]:
    """What is in the folder, and in its sub-folders of these names."""
    paths = [folder / entry.name for entry in children(folder)]
    inner = [path for path in paths if path.name.lower() in below and path.is_dir()]
    return paths + [path / entry.name for path in inner for entry in children(path)]


class _AudioFinder:
    """Finds a recording's file, and lists each folder only once."""

    def __init__(self) -> None:
        self.stems: dict[Path, dict[str, list[Path]]] = {}

    def find(self, listing: Path, name: str, audio: str | None, *, is_only: bool) -> Path:
        """`audio` is the path that the RTTM gives, and `is_only` says that it has no other."""
        home = listing.parent
        if audio and isfile(home / audio):  # noqa: PTH113
            return home / audio
        roots = [home, home.absolute().parent] if home.absolute().name in RTTM_FOLDERS else [home]
        folders = [root / below for root in roots for below in ("", *AUDIO_FOLDERS)]
        if audio and is_audio(audio):  # It has moved, and a file of another name is not it.
            stems = [Path(audio).name, name] if Path(audio).stem == name else []
            missing = (
                f"its audio is no longer at {home / audio}. Put it there, or correct each line's "
                "sixth field."
            )
        else:
            # An RTTM of one recording is often named after it, whatever its lines call it.
            stems = [name, listing.stem] if is_only else [name]
            missing = (
                f"no audio is named '{name}' beside it, or in audio/ or wav/. Put it there, or "
                "write its path from this folder in each line's sixth field."
            )
        for path in (folder / stem for stem in stems for folder in folders):
            if isfile(path) and path != listing and path.suffix:  # noqa: PTH113
                return path
            files = self._by_stem(path.parent).get(composed(path.name), [])
            if len(files) > 1:
                raise SpkframeError(
                    f"{listing}: '{name}' could be {files[0]} or {files[1]}. Write its suffix."
                )
            if files:
                return files[0]
        raise _NoAudioError(f"{listing}: {missing}")

    def _by_stem(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self.stems:
            self.stems[folder] = defaultdict(list)
            entries = children(folder) if isdir(folder) else ()  # noqa: PTH112
            for path in filter(is_audio, (folder / entry.name for entry in entries)):
                self.stems[folder][composed(path.stem)].append(path)
        return self.stems[folder]


def utterance_rows(
    path: str, turns: Sequence[Turn], start: float = 0.0, end: float = math.inf
) -> Iterator[Row]:
    """One for each stretch between those times in which one person alone speaks on a channel."""
    for channel in dict.fromkeys(turn.channel for turn in turns):
        for alone in _without_overlaps([turn for turn in turns if turn.channel == channel]):
            first, last = max(alone.start, start), min(alone.end, end)
            if last - first >= MIN_TURN_SECONDS:
                cells = {"start": first, "end": last, "channel": channel_cell(channel)}
                row = row_of([*cells.items(), ("session", path)])
                yield row | {"path": path, "speaker": alone.speaker}


def _without_overlaps(turns: Sequence[Turn]) -> Iterator[Turn]:
    """Unlike a difference of intervals, it keeps apart one person's turns that touch."""
    changes: dict[float, Counter[str]] = defaultdict(Counter)
    for turn in turns:
        changes[turn.start][turn.speaker] += 1
        changes[turn.end][turn.speaker] -= 1
    speaking: Counter[str] = Counter()
    for start, end in pairwise(sorted(changes)):
        speaking += changes[start]
        if len(speaking) == 1:
            yield Turn(start, end, next(iter(speaking)))
