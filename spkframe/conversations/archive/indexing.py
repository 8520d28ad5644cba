"""Adding recordings to an archive: their turns, their voices, and a label for each."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe._utils.hashing import digest
from spkframe.audio import AudioFile
from spkframe.conversations.archive import storage
from spkframe.conversations.archive.contents import (
    ArchiveContents,
    IndexedRecording,
    StoredVoice,
    TurnRow,
)
from spkframe.conversations.archive.decisions import Linker
from spkframe.conversations.diarizing import NAMING_SECONDS, diarizer_of, identify_voice
from spkframe.data.intervals import merged, overlapped, without
from spkframe.data.recording import Recording, Turn
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.diarization.diarizer import Diarizer, SpeakerCount, Voice, turns_of
from spkframe.library.contents import ID_LENGTH, Contents, on_channel
from spkframe.library.inputs import clip_of
from spkframe.library.library import Library
from spkframe.library.recognizer import Recognizer
from spkframe.lists import composed
from spkframe.lists.labels import local_labels

NUMBERED = re.compile(r"person ([0-9]{1,9})")
"""Not `speaker N`, which means someone else in each recording."""
OVERSHOOT_SECONDS = 1.0
"""How far a given turn may start after the end of its audio, as other decoders differ."""


@dataclass
class Indexing:
    """What `Archive.add` did. The lists are of files."""

    added: list[str] = field(default_factory=list)
    corrected: list[str] = field(default_factory=list)
    """Those whose turns were replaced."""
    known: list[str] = field(default_factory=list)
    """Those that the archive already had, here or elsewhere."""
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Indexer:
    """Use it while the archive is locked, and then call `finish`."""

    path: Path
    contents: ArchiveContents
    system: Contents
    library: Library | None
    count: SpeakerCount
    workers: Workers
    false_accept: float | None
    result: Indexing = field(default_factory=Indexing)

    def __post_init__(self) -> None:
        self._linker, self._seen = (
            Linker(self.system, self.false_accept),
            set(self.contents.people()),
        )
        self._places: dict[Path, str] = {}
        self._moved = False
        enrolled = [] if self.library is None else self.library.recordings()
        self._library_names = {each.speaker for each in enrolled}
        asked = [*((e.speaker, e.id) for e in enrolled), *filter(None, [self.false_accept])]
        self._library_key = digest(asked) if enrolled else ""

    def add(self, audio: AudioFile, turns: Sequence[Turn] | None = None) -> None:
        """Without `turns`, it is diarized unless the archive has it."""
        try:
            stored = self._stored(audio)
            if turns is not None and (not stored or stored.corrections != _digest(turns)):
                self._index(audio, _checked(audio, turns), stored, _digest(turns))
                (self.result.corrected if stored else self.result.added).append(str(audio))
            elif not stored:
                self._index(audio, self._found_turns(audio))
                self.result.added.append(str(audio))
            elif str(audio) not in (*self.result.added, *self.result.corrected):
                if self._library_key not in ("", stored.library):
                    self._name_again(audio, stored)
                self.result.known.append(str(audio))
        except AudioError as error:
            self.result.errors.append(f"{audio}: {error.cause}")

    def finish(self) -> Indexing:
        if self.system.population:
            self.result.notes.append(
                f"Voices are linked as calibrated on {self.system.population}."
            )
        if self.false_accept and self.result.known:
            self.result.notes.append("--false-accept undoes no link or name that the archive had.")
        for key, each in self.contents.recordings.items():
            if self._places.get(each.path, key) != key:
                # Its turns must not be played or cut from the audio that is there now.
                gone = each.path.with_stem(f"{each.path.stem} (earlier {key[:ID_LENGTH]})")
                self.contents.recordings[key], self._moved = replace(each, path=gone), True
                self.result.notes.append(
                    f"{each.file} has changed. Its earlier turns are kept under '{gone.name}'. "
                    f"Index that audio where it is now, or use --remove-recording {key[:ID_LENGTH]}"
                )
        if self._moved or self.contents.journal_length:
            storage.write(self.path, self.contents)
        return self.result

    def _stored(self, audio: AudioFile) -> IndexedRecording | None:
        """What the archive has of this content, which it follows if the file has moved."""
        place, stored = audio.path.resolve(), self.contents.recordings.get(audio.digest)
        self._places[place] = audio.digest
        if stored is None or stored.path == place:
            return stored
        with suppress(AudioError):
            if AudioFile(stored.path).digest == stored.digest:
                self.result.notes.append(f"{audio} is a copy of {stored.file}.")
                return stored
        self.result.notes.append(f"{stored.file} has moved to {audio}.")
        self.contents.recordings[stored.digest] = stored = replace(stored, path=place)
        self._moved = True
        return stored

    @cached_property
    def _diarizer(self) -> Diarizer:
        return diarizer_of(Recognizer().with_contents(self.system), None)

    def _found_turns(self, audio: AudioFile) -> Sequence[Turn]:
        _, found = self._diarizer.diarize(audio, self.workers, self.count)
        if not found.voices:
            self.result.notes.append(f"{audio}: no speech was found: {found.cause}.")
        elif found.warning:
            self.result.notes.append(f"{audio}: {found.warning}")
        return turns_of(found.voices, [str(number) for number in range(len(found.voices))])

    def _index(
        self,
        audio: AudioFile,
        turns: Sequence[Turn],
        stored: IndexedRecording | None = None,
        corrections: str = "",
    ) -> None:
        """Given turns keep their names. A label like `speaker 1` is linked, as found ones are."""
        rows = [(turn.start, turn.end, turn.speaker, turn.channel) for turn in turns]
        heard, people = _voices(rows), self.contents.people()
        voices = list(
            self.workers.map(lambda e: self._embedded(audio, *e), [*heard.items()], "Embedding")
        )
        labels = local_labels(set(heard)) - people.keys() if corrections else set(heard)
        taken = heard.keys() - labels
        numbers = [int(found[1]) for name in taken if (found := NUMBERED.fullmatch(name))]
        self.contents.last_number = max([self.contents.last_number, *numbers])
        unnamed = [each for each in voices if each.speaker in labels]
        links = self._linker.links(people, unnamed) if unnamed else {}
        names = self._from_library(audio, {e.speaker: heard[e.speaker] for e in unnamed})
        chosen: dict[str, str] = {}
        for label in [*names, *links]:
            name = self._chosen(audio, links.get(label), names.get(label), people)
            if label not in chosen and name not in (*taken, *chosen.values()):
                chosen[label] = name
        for each in unnamed:
            chosen[each.speaker] = chosen.get(each.speaker) or next(self._new_labels(people))
        place = stored.path if stored else audio.path.resolve()
        recording = IndexedRecording(
            audio.digest, place, audio.info.seconds, rows, voices, corrections, self._library_key
        )
        storage.append(self.path, self.contents, recording.relabelled(chosen))
        # Nobody has seen the labels that this call gave, so a later voice may still name them.
        if later := {
            links[label]: name
            for label, name in names.items()
            if chosen[label] == links.get(label) not in self._seen
            and NUMBERED.fullmatch(links[label])
        }:
            self._name(later)

    def _chosen(
        self, audio: AudioFile, linked: str | None, name: str | None, people: Mapping[str, object]
    ) -> str:
        """Between the person whom a voice is linked to, and the name that the library gives it."""
        if not linked or not name or name in people or linked in self._library_names:
            return name or linked or ""
        if linked in self._seen and NUMBERED.fullmatch(linked):
            self.result.notes.append(
                f"{audio}: the library knows '{linked}' as '{name}'. The label stays until you "
                "change it with `spkframe turns --rename`."
            )
        return linked

    def _new_labels(self, people: Mapping[str, object]) -> Iterator[str]:
        while True:
            self.contents.last_number += 1
            label = f"person {self.contents.last_number}"
            if label not in people and label not in self._library_names:
                yield label

    def _embedded(self, audio: AudioFile, label: str, voice: Voice) -> StoredVoice:
        enrolled = self.system.enrolled
        if voice.alone:
            with suppress(AudioError):
                clip = clip_of(on_channel(audio, voice.channel), voice.sampled(NAMING_SECONDS))
                return StoredVoice(label, voice.seconds, enrolled.features(clip.frames))
        return StoredVoice(label, voice.seconds, [None] * len(enrolled.pipelines))

    def _from_library(self, audio: AudioFile, voices: Mapping[str, Voice]) -> dict[str, str]:
        """Names by label. Of two voices that get one name, the closer has it."""
        answers = self.workers.map(
            lambda v: identify_voice(
                self.library, on_channel(audio, v.channel), v, self.false_accept
            ),
            list(voices.values()),
            "Naming",
        )
        named = [
            (each.score, each.speaker, label)
            for label, each in zip(voices, answers, strict=True)
            if each and each.speaker
        ]
        return {label: name for name, label in {n: e for _, n, e in sorted(named)}.items()}

    def _name_again(self, audio: AudioFile, stored: IndexedRecording) -> None:
        """A recording that is given again with another library gets names for its numbers."""
        numbered = {k: voice for k, voice in _voices(stored.rows).items() if NUMBERED.fullmatch(k)}
        names = self._from_library(audio, numbered)
        storage.append(self.path, self.contents, replace(stored, library=self._library_key))
        self._name(names)

    def _name(self, names: Mapping[str, str]) -> None:
        """Everywhere, unless that would join two voices of one recording."""
        for label, name in names.items():
            casts = ({v.speaker for v in each.voices} for each in self.contents.recordings.values())
            if not any({label, name} <= cast for cast in casts):
                self.contents.relabel({label: name})
                storage.write(self.path, self.contents)
                if label in self._seen:
                    self.result.notes.append(f"The library knows '{label}', who is now '{name}'.")


def _digest(turns: Sequence[Turn]) -> str:
    return digest([(each.start, each.end, each.speaker, each.channel) for each in turns])


def _checked(audio: Recording, turns: Sequence[Turn]) -> list[Turn]:
    info = audio.info
    for each in turns:
        if each.start > info.seconds + OVERSHOOT_SECONDS or (each.channel or 0) >= info.channels:
            raise AudioError(
                f"it lasts {info.seconds:.1f} s on {info.channels} channel(s), so it has no turn "
                f"at {each.start:.1f} s on channel {(each.channel or 0) + 1}. Check the turns."
            )
        if not each.speaker.strip():
            raise AudioError(f"the turn at {each.start:.1f} s has no speaker. Give it one.")
    return [replace(each, speaker=composed(each.speaker).strip()) for each in turns]


def _voices(rows: Sequence[TurnRow]) -> dict[str, Voice]:
    """By label. Someone who is on both sides of a call is taken from the side with more of them."""
    times: dict[tuple[str, int | None], list[tuple[float, float]]] = {}
    for start, end, label, channel in rows:
        times.setdefault((label, channel), []).append((start, end))
    turns = {key: merged(np.array(own, float)) for key, own in times.items()}
    voices: dict[str, Voice] = {}
    for (label, channel), own in turns.items():
        side = [each for (_, other), each in turns.items() if channel in (None, other)]
        alone = without(own, overlapped(np.concatenate(side)))
        voice = Voice(times[label, channel], [(a, b) for a, b in alone.tolist()], channel)
        voices[label] = max(voices.get(label, voice), voice, key=lambda each: each.seconds)
    return voices
