"""Turns that were found before, in an archive or a file: who talks, renaming, and saving."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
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
        self._results = (
            read_turns(self.path) if self.archive is None else self.archive.diarizations()
        )
        self._in_source = len(self._results)
        if recording is not None:
            self._results = [self.of(recording)]

    def __iter__(self) -> Iterator[Diarization]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return f"Turns({str(self.path)!r})"

    def of(self, recording: str | os.PathLike[str]) -> Diarization:
        """The recording with this path, or else with this name, with or without its suffix."""
        given, name = Path(recording).expanduser().resolve(), composed(os.fspath(recording))
        paths = [(Path(str(each.recording)), each) for each in self]
        found = [each for path, each in paths if path.resolve() == given] or [
            each for path, each in paths if name in (composed(path.name), composed(path.stem))
        ]
        if len(found) == 1:
            return found[0]
        if found:
            cause = f"'{name}' could be {found[0].recording} or {found[1].recording}."
            raise SpkframeError(f"{cause} Give its path with --recording.", self.path)
        names = [path.name for path, _ in paths]
        raise SpkframeError(f"it has no recording '{name}'. {suggest(name, names)}", self.path)

    @property
    def speakers(self) -> dict[str, float]:
        """Each person's talking time in seconds, over all the recordings, with the most first."""
        seconds: dict[str, float] = defaultdict(float)
        for result in self._by_person():
            for name, own in result.speakers.items():
                seconds[name] = round(seconds[name] + own, 2)
        return dict(sorted(seconds.items(), key=lambda item: -item[1]))

    @property
    def recording_counts(self) -> dict[str, int]:
        """How many recordings each person speaks in."""
        return Counter(name for result in self._by_person() for name in result.speakers)

    def as_dicts(self) -> list[dict[str, object]]:
        return [{"file": str(each.recording), **row} for each in self for row in each.as_dicts()]

    def rename(self, old: str, new: str) -> bool:
        """Name a person. Gives whether that merged people, as when someone is called `new`.

        An archive is changed at once, in all its recordings. A file of turns is not: `save` them.
        """
        old, new = composed(old).strip(), composed(new).strip()
        if not new or visible(new) != new:
            raise SpkframeError(f"A speaker's name must be one line of text, not {new!r}.")
        if self.archive is not None:
            names = {turn.speaker for each in self.archive.diarizations() for turn in each}
            self.archive.rename(old, new)
            kept = {each.recording for each in self}
            self._results = [each for each in self.archive.diarizations() if each.recording in kept]
            return new != old and new in names
        people, before = self._people(), len(self.speakers)
        if not any(old in pair for own in people for pair in own.items()):
            raise SpkframeError(
                f"nobody is called '{old}'. {suggest(old, self.speakers)}", self.path
            )
        self._results = [
            _renamed(result, {label: new for label, name in own.items() if old in (label, name)})
            for result, own in zip(self, people, strict=True)
        ]
        return len(self.speakers) < before

    def save(self, path: str | Path, *, overwrite: bool = False) -> list[Path]:
        """As `Diarization.save`. A format that holds one recording gets a file for each."""
        if len(self) < self._in_source and Path(path).expanduser().resolve() == self.path.resolve():
            raise SpkframeError("it would lose its other recordings. Choose another name.", path)
        if Path(path).suffix.lower() in PAGES:
            self._check_audio()
        return save(self._results, path, overwrite=overwrite)

    def save_clips(self, folder: str | Path) -> list[Path]:
        """Cut out what each person says alone, as `folder/person/recording/start-end.wav`."""
        self._check_audio()
        return save_clips(self._by_person(), Path(folder).expanduser())

    def _check_audio(self) -> None:
        for each in self:
            if not Path(str(each.recording)).exists():
                remedy = "index it where it is now" if self.archive else "correct the path"
                cause = f"its audio is not at {each.recording}. Put it there, or {remedy}."
                raise SpkframeError(cause, self.path)

    def _people(self) -> Sequence[dict[str, str]]:
        """Who each recording's labels are. In a file, a diarizer's label such as `speaker 1` is
        someone else in each recording.
        """
        labels = [dict.fromkeys(turn.speaker for turn in result) for result in self]
        counts = Counter(label for own in labels for label in own)
        local = local_labels(set(counts)) if self.archive is None else set()
        names = recording_names([Path(str(each.recording)) for each in self])
        return [
            {
                each: f"{each} of {name}" if each in local and counts[each] > 1 else each
                for each in own
            }
            for own, name in zip(labels, names, strict=True)
        ]

    def _by_person(self) -> list[Diarization]:
        return list(map(_renamed, self, self._people()))


def _renamed(result: Diarization, names: dict[str, str]) -> Diarization:
    turns = [replace(turn, speaker=names.get(turn.speaker, turn.speaker)) for turn in result]
    return replace(result, turns=turns)
