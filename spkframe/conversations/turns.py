"""Turns that were found before, in an archive or a file: who talks, renaming, and saving."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import h5py

import spkframe
from spkframe._utils.errors import SpkframeError, suggest
from spkframe._utils.text import visible
from spkframe.conversations.clips import save_clips
from spkframe.conversations.diarization import PAGES, Diarization, save
from spkframe.conversations.turn_files import recording_names
from spkframe.conversations.turn_reading import read_turns
from spkframe.lists import composed, local_labels


class Turns:
    """The turns of an archive, or of an RTTM, CSV or JSON file. It yields each `Diarization`.

    `recording` keeps only the one with that path or name. No audio is read, except for web pages
    and clips.
    """

    def __init__(
        self, path: str | os.PathLike[str], recording: str | os.PathLike[str] | None = None
    ) -> None:
        self.path = Path(path).expanduser()
        is_archive = self.path.suffix.lower() == ".h5" or h5py.is_hdf5(self.path)
        self.archive = spkframe.Archive(self.path) if is_archive else None
        if self.archive is None:
            self._diarizations = read_turns(self.path)
        else:
            self._diarizations = self.archive.diarizations()
        self._count_in_source = len(self._diarizations)
        if recording is not None:
            self._diarizations = [self.of(recording)]

    def __iter__(self) -> Iterator[Diarization]:
        return iter(self._diarizations)

    def __len__(self) -> int:
        return len(self._diarizations)

    def __repr__(self) -> str:
        return f"Turns({str(self.path)!r})"

    def of(self, recording: str | os.PathLike[str]) -> Diarization:
        """The recording with this path, or else with this name, with or without its suffix."""
        given = Path(recording).expanduser().resolve()
        name = composed(os.fspath(recording))
        paths = self._audio_paths()
        matches = [at for at, path in enumerate(paths) if path.resolve() == given]
        if not matches:
            spellings = [(composed(path.name), composed(path.stem)) for path in paths]
            matches = [at for at, spelt in enumerate(spellings) if name in spelt]
        if not matches:
            remedy = suggest(name, [path.name for path in paths])
            raise SpkframeError(f"it has no recording '{name}'. {remedy}", self.path)
        first, *others = (self._diarizations[at] for at in matches)
        if others:
            cause = f"'{name}' could be {first.recording} or {others[0].recording}."
            raise SpkframeError(f"{cause} Give its path with --recording.", self.path)
        return first

    @property
    def speakers(self) -> dict[str, float]:
        """Each person's talking time in seconds, over all the recordings, with the most first."""
        totals: dict[str, float] = defaultdict(float)
        for diarization in self._by_person():
            for name, seconds in diarization.speakers.items():
                totals[name] = round(totals[name] + seconds, 2)
        return {name: totals[name] for name in sorted(totals, key=lambda name: -totals[name])}

    @property
    def recording_counts(self) -> dict[str, int]:
        """How many recordings each person speaks in."""
        return Counter(name for diarization in self._by_person() for name in diarization.speakers)

    def as_dicts(self) -> list[dict[str, object]]:
        return [
            {"file": str(diarization.recording), **row}
            for diarization in self
            for row in diarization.as_dicts()
        ]

    def rename(self, old: str, new: str) -> bool:
        """Name a person. Gives whether that merged people, as when someone is called `new`.

        An archive is changed at once, in all its recordings. A file of turns is not: `save` them.
        """
        old, new = composed(old).strip(), composed(new).strip()
        if not new or visible(new) != new:
            raise SpkframeError(f"A speaker's name must be one line of text, not {new!r}.")
        if self.archive is not None:
            return self._rename_in_archive(self.archive, old, new)
        renamings = [
            {label: new for label, person in people.items() if old in (label, person)}
            for people in self._people()
        ]
        if not any(renamings):
            remedy = suggest(old, self.speakers)
            raise SpkframeError(f"nobody is called '{old}'. {remedy}", self.path)
        count_before = len(self.speakers)
        self._diarizations = list(map(_renamed, self, renamings))
        return len(self.speakers) < count_before

    def _rename_in_archive(self, archive: "spkframe.Archive", old: str, new: str) -> bool:
        names = {turn.speaker for diarization in archive.diarizations() for turn in diarization}
        archive.rename(old, new)
        kept = {diarization.recording for diarization in self}
        self._diarizations = [
            renamed for renamed in archive.diarizations() if renamed.recording in kept
        ]
        return new != old and new in names

    def save(self, path: str | Path, *, overwrite: bool = False) -> list[Path]:
        """As `Diarization.save`. A format that holds one recording gets a file for each."""
        if (
            len(self) < self._count_in_source
            and Path(path).expanduser().resolve() == self.path.resolve()
        ):
            raise SpkframeError("it would lose its other recordings. Choose another name.", path)
        if Path(path).suffix.lower() in PAGES:
            self._check_audio()
        return save(self._diarizations, path, overwrite=overwrite)

    def save_clips(self, folder: str | Path) -> list[Path]:
        """Cut out what each person says alone, as `folder/person/recording/start-end.wav`."""
        self._check_audio()
        return save_clips(self._by_person(), Path(folder).expanduser())

    def _audio_paths(self) -> list[Path]:
        return [Path(str(diarization.recording)) for diarization in self]

    def _check_audio(self) -> None:
        for path in self._audio_paths():
            if not path.exists():
                remedy = "index it where it is now" if self.archive else "correct the path"
                cause = f"its audio is not at {path}. Put it there, or {remedy}."
                raise SpkframeError(cause, self.path)

    def _people(self) -> Iterator[dict[str, str]]:
        """For each recording, the person that each label stands for. In a file, a diarizer's label
        such as `speaker 1` is someone else in each recording.
        """
        labels = [dict.fromkeys(turn.speaker for turn in diarization) for diarization in self]
        uses = Counter(chain.from_iterable(labels))
        local = local_labels(set(uses)) if self.archive is None else set()
        reused = {label for label in local if uses[label] > 1}
        for used, name in zip(labels, recording_names(self._audio_paths()), strict=True):
            yield {label: f"{label} of {name}" if label in reused else label for label in used}

    def _by_person(self) -> list[Diarization]:
        return list(map(_renamed, self, self._people()))


def _renamed(diarization: Diarization, names: dict[str, str]) -> Diarization:
    turns = [replace(turn, speaker=names.get(turn.speaker, turn.speaker)) for turn in diarization]
    return replace(diarization, turns=turns)
