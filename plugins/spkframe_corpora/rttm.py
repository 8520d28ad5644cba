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
from spkframe_corpora.manifests import Row, channel_cell, row_of, utterances_of, with_local_speakers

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
        finder = _AudioFinder()
        found: list[tuple[Path, str, Path, list[Turn]]] = []
        for listing in _listings(given) if given.is_dir() else [given]:
            try:
                recordings = read_rttm_recordings(regular_file(listing))
                for name, each in recordings.items():
                    file = finder.find(listing, name, each.audio, is_only=len(recordings) == 1)
                    found.append((listing, name, file, each.turns))
            except SpkframeError as error:
                problems.append(str(error))
        files = Counter(name for name, _ in {(name, file.resolve()) for _, name, file, _ in found})
        listed: dict[tuple[Path, int | None], Path] = {}
        rows, audio = [], []
        whole: dict[Path, Conversation] = {}
        regions = _regions(given, problems)
        for listing, name, file, written in found:
            turns = with_call_side(written, file)
            for channel in {turn.channel for turn in turns}:
                if (other := listed.setdefault((file.resolve(), channel), listing)) != listing:
                    problems.append(f"{listing}: '{name}' is in {other} too. Give one of the two.")
            unique = name if files[name] == 1 else relpath(file, listing.parent)
            # Each side of a call may have a file of its own.
            if earlier := whole.get(file.resolve()):
                whole[file.resolve()] = replace(earlier, turns=_as_sides([*earlier.turns, *turns]))
            else:
                own = next((regions[n] for n in (name, file.stem, file.name) if n in regions), ())
                whole[file.resolve()] = Conversation(unique, AudioFile(file), (*written,), (*own,))
            for row in turn_rows(unique, turns):
                rows.append((f"'{name}'", row))
                audio.append(file)
        utterances = utterances_of(given, list(with_local_speakers(rows)), audio, problems)
        if not problems:
            _note_unused(given, whole, has_regions=bool(regions))
        return Corpus(
            corpus_name(location),
            tuple(utterances),
            problems=tuple(problems),
            conversations=tuple(whole.values()),
        )

    def read_turns(self, path: Path) -> dict[Path, list[Turn]]:
        finder, recordings = _AudioFinder(), read_rttm_recordings(path)
        found: dict[Path, list[Turn]] = {}
        for name, each in recordings.items():
            try:
                file = finder.find(path, name, each.audio, is_only=len(recordings) == 1)
            except _NoAudioError:
                file = path.parent / (each.audio if each.audio and is_audio(each.audio) else name)
            found[file] = [*_as_sides(found[file] + each.turns)] if file in found else each.turns
        return found


class _NoAudioError(SpkframeError):
    pass


def _as_sides(turns: Sequence[Turn]) -> tuple[Turn, ...]:
    """Beside turns on another channel, channel 1 is the first side."""
    return tuple(replace(turn, channel=turn.channel or 0) for turn in turns)


def _regions(given: Path, problems: list[str]) -> dict[str, list[Turn]]:
    """By recording, from a folder's UEM files or from the one that is named after an RTTM file."""
    if given.is_dir():
        paths = [p for p in _files(given, RTTM_FOLDERS + UEM_FOLDERS) if p.suffix.lower() == ".uem"]
    else:
        paths = list(filter(Path.is_file, [given.with_suffix(".uem")]))
    regions: dict[str, list[Turn]] = defaultdict(list)
    for path in paths:
        try:
            for name, own in read_uem(regular_file(path)).items():
                regions[name] += own
        except SpkframeError as error:
            problems.append(str(error))
    return regions


def _note_unused(given: Path, whole: dict[Path, Conversation], *, has_regions: bool) -> None:
    if has_regions and not any(each.regions for each in whole.values()):
        note_left_out(f"{given}: its UEM files, since they name none of its recordings.")
    audio = filter(is_audio, _files(given, AUDIO_FOLDERS)) if given.is_dir() else ()
    if unused := [path for path in audio if path.resolve() not in whole]:
        more = f" and {len(unused) - 1:,} more" * (len(unused) > 1)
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
    (own, both), (_, other) = np.cov(first, second)
    is_side = own > MIN_POWER_RATIO * other and both**2 < MAX_CORRELATION**2 * own * other
    return [replace(turn, channel=0) for turn in turns] if is_side else turns


def _listings(folder: Path) -> list[Path]:
    return [path for path in _files(folder, RTTM_FOLDERS) if path.suffix.lower() == ".rttm"]


def _files(folder: Path, below: Sequence[str]) -> list[Path]:
    """What is in the folder, and in its sub-folders of these names."""
    inner = [each.name for each in children(folder) if each.is_dir() and each.name.lower() in below]
    folders = [folder, *(folder / name for name in inner)]
    return [each / entry.name for each in folders for entry in children(each)]


class _AudioFinder:
    """Finds a recording's file, and lists each folder only once."""

    def __init__(self) -> None:
        self.stems: dict[Path, dict[str, list[Path]]] = {}

    def find(self, listing: Path, name: str, audio: str | None, *, is_only: bool) -> Path:
        own = listing.parent
        if audio and isfile(own / audio):  # noqa: PTH113
            return own / audio
        roots = [own, own.absolute().parent] if own.absolute().name in RTTM_FOLDERS else [own]
        folders = [root / below for root in roots for below in ("", *AUDIO_FOLDERS)]
        # An RTTM of one recording is often named after it, whatever its lines call it.
        stems = [name, listing.stem][: 1 + is_only]
        if audio and is_audio(audio):  # It has moved, and a file of another name is not it.
            stems = [Path(audio).name, Path(audio).stem] if Path(audio).stem == name else []
        for path in (each / stem for stem in stems for each in folders):
            if isfile(path) and path != listing and path.suffix:  # noqa: PTH113
                return path
            if len(found := self._by_stem(path.parent).get(composed(path.name), [])) > 1:
                raise SpkframeError(
                    f"{listing}: '{name}' could be {found[0]} or {found[1]}. Write its suffix."
                )
            if found:
                return found[0]
        if audio and is_audio(audio):
            raise _NoAudioError(
                f"{listing}: its audio is no longer at {own / audio}. Put it there, or correct "
                "each line's sixth field."
            )
        raise _NoAudioError(
            f"{listing}: no audio is named '{name}' beside it, or in audio/ or wav/. Put it there, "
            "or write its path from this folder in each line's sixth field."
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
        for each in _without_overlaps([turn for turn in turns if turn.channel == channel]):
            first, last = max(each.start, start), min(each.end, end)
            if last - first >= MIN_TURN_SECONDS:
                cells = {
                    "start": first,
                    "end": last,
                    "channel": channel_cell(channel),
                    "session": path,
                }
                yield row_of(cells.items()) | {"path": path, "speaker": each.speaker}


def _without_overlaps(turns: Sequence[Turn]) -> Iterator[Turn]:
    changes: dict[float, Counter[str]] = defaultdict(Counter)
    for turn in turns:
        changes[turn.start][turn.speaker] += 1
        changes[turn.end][turn.speaker] -= 1
    speaking: Counter[str] = Counter()
    for start, end in pairwise(sorted(changes)):
        speaking += changes[start]
        if len(speaking) == 1:
            yield Turn(start, end, next(iter(speaking)))
