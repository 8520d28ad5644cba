"""Adding recordings to an archive: their turns, their voices, and a label for each."""

from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe._utils.hashing import digest
from spkframe._utils.notes import Note
from spkframe.audio import AudioFile
from spkframe.conversations.archive import storage
from spkframe.conversations.archive.contents import (
    ArchiveContents,
    IndexedRecording,
    PackedTurns,
    relabelled,
)
from spkframe.conversations.archive.labelling import NUMBERED, Labeller
from spkframe.conversations.archive.linking import Linker
from spkframe.data.decision import Decision, Strictness
from spkframe.data.frames import Frames
from spkframe.data.intervals import as_pairs, merged, overlapped, without
from spkframe.data.recording import Recording, Turn
from spkframe.data.turns import times_by_speaker
from spkframe.data.voiceprint import ID_LENGTH, Voiceprint
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.diarization.clustering import SpeakerCount
from spkframe.engine.pipeline.diarization.diarizer import Diarizer, Voice, turns_of
from spkframe.lists import composed
from spkframe.lists.labels import local_labels
from spkframe.voices.hearing import clip_of_voice
from spkframe.voices.judging import best_for_each_name, judge_if_possible
from spkframe.voices.people import People
from spkframe.voices.storage.file import VoiceFile
from spkframe.voices.system import VoiceSystem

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

    file: VoiceFile
    contents: ArchiveContents
    system: VoiceSystem
    library: People | None
    count: SpeakerCount
    strictness: Strictness
    workers: Workers

    def __post_init__(self) -> None:
        self._result = Indexing()
        self._notes: list[Note] = []
        self._linker = Linker(People(self.system), self.strictness)
        library_names = set(self.library.names) if self.library else set()
        self._labeller = Labeller(self.contents, library_names, self._notes)
        self._digests_by_path: dict[Path, str] = {}
        self._has_moved_any = False

    def add(self, audio: AudioFile, turns: Sequence[Turn] | None = None) -> None:
        """Without `turns`, it is diarized unless the archive has it."""
        try:
            self._add(audio, turns)
        except AudioError as error:
            self._result.errors.append(f"{audio}: {error.cause}")

    def finish(self) -> Indexing:
        if population := self.system.about.population:
            self._note("calibrated", "Voices are linked as calibrated on {name}.", name=population)
        if self.strictness.false_accept and self._result.known:
            self._note("rate", "--false-accept undoes no link or name that the archive had.")
        for key, recording in self.contents.recordings.items():
            if self._digests_by_path.get(recording.path, key) != key:
                self._set_aside(recording)
        if self._has_moved_any or self.contents.journal_length:
            storage.write(self.file, self.contents)
        return replace(self._result, notes=list(map(str, self._notes)))

    def _add(self, audio: AudioFile, turns: Sequence[Turn] | None) -> None:
        result, stored = self._result, self._stored(audio)
        if turns is not None:
            corrections = _turns_digest(turns)
            if stored is None or stored.corrections != corrections:
                self._index(audio, _checked(audio, turns), corrections)
                (result.corrected if stored else result.added).append(str(audio))
                return
        if stored is None:
            self._index(audio, self._diarized(audio), corrections="")
            result.added.append(str(audio))
            return
        was_indexed_in_this_call = str(audio) in (*result.added, *result.corrected)
        if not was_indexed_in_this_call:
            if self.library and self._library_digest != stored.library:
                self._name_again(audio, stored)
            result.known.append(str(audio))

    def _note(self, kind: str, wording: str, **fields: object) -> None:
        self._notes.append(Note(kind, wording, **fields))

    def _stored(self, audio: AudioFile) -> IndexedRecording | None:
        """What the archive has of this content, which it follows if the file has moved."""
        place, stored = audio.path.resolve(), self.contents.recordings.get(audio.digest)
        self._digests_by_path[place] = audio.digest
        if stored is None or stored.path == place:
            return stored
        with suppress(AudioError):
            if AudioFile(stored.path).digest == stored.digest:
                self._note("copy", "{new} is a copy of {old}.", new=audio, old=stored.file)
                return stored
        self._note("moved", "{old} has moved to {new}.", old=stored.file, new=audio)
        return self._moved(stored, place)

    def _set_aside(self, recording: IndexedRecording) -> None:
        """Its path has other audio now, from which its turns must not be played or cut."""
        short_id = recording.digest[:ID_LENGTH]
        gone = recording.path.with_stem(f"{recording.path.stem} (earlier {short_id})")
        self._moved(recording, gone)
        wording = (
            "{file} has changed. Its earlier turns are kept under '{name}'. "
            "Index that audio where it is now, or use --remove-recording {id}"
        )
        self._note("changed", wording, file=recording.file, name=gone.name, id=short_id)

    def _moved(self, recording: IndexedRecording, path: Path) -> IndexedRecording:
        self._has_moved_any = True
        self.contents.recordings[recording.digest] = replace(recording, path=path)
        return self.contents.recordings[recording.digest]

    @cached_property
    def _diarizer(self) -> Diarizer:
        return Diarizer.of(self.system, chosen=self.system.definition)

    def _diarized(self, audio: AudioFile) -> Sequence[Turn]:
        heard = self._diarizer.diarize(audio, self.workers, self.count)
        if not heard.voices:
            self._note(
                "silent", "{file}: no speech was found: {cause}.", file=audio, cause=heard.cause
            )
        elif heard.warning:
            self._note(heard.warning.kind, "{file}: {warning}", file=audio, warning=heard.warning)
        return turns_of(heard.voices, [str(number) for number in range(len(heard.voices))])

    def _index(self, audio: AudioFile, turns: Sequence[Turn], corrections: str) -> None:
        """Embeds the voices of these turns, labels them, and stores the recording.

        `corrections` is the turns' digest if a user gave them. Their names are then kept, apart
        from labels such as `speaker 1`, which are linked as the diarizer's own are.
        """
        voices, people = _voices_of_turns(turns), self.contents.people
        unnamed = list(voices)
        if corrections:
            local = local_labels(set(voices)) - people.keys()
            unnamed = [label for label in voices if label in local]
        voiceprints, library_names = self._listen(audio, voices, unnamed)

        links = self._linker.links(people, {label: voiceprints[label] for label in unnamed})
        chosen = self._labeller.labels(
            audio, unnamed, voices.keys() - unnamed, links, library_names
        )
        owners = {voiceprints[label]: chosen.get(label, label) for label in voices}

        stored = self.contents.recordings.get(audio.digest)
        recording = IndexedRecording(
            digest=audio.digest,
            path=stored.path if stored else audio.path.resolve(),
            seconds=audio.info.seconds,
            turns=PackedTurns.of(relabelled(turns, chosen) if chosen else turns, owners.values()),
            corrections=corrections,
            library=self._library_digest,
        )
        storage.append(self.file, self.contents, recording, owners)
        # A `person N` from earlier in this call takes the name that the library has now given.
        for label, name in library_names.items():
            if chosen[label] == links.get(label) and self._labeller.is_new_number(chosen[label]):
                self._name(chosen[label], name)

    def _listen(
        self, audio: AudioFile, voices: Mapping[str, Voice], unnamed: Container[str]
    ) -> tuple[dict[str, Voiceprint], dict[str, str]]:
        """By label: each voice's voiceprint, and the library's names for the `unnamed` ones."""

        def listen(label: str) -> tuple[Voiceprint, Decision | None]:
            clip = clip_of_voice(audio, voices[label])
            quality = {"seconds": voices[label].seconds}
            voiceprint = Voiceprint(self._features(clip), quality, digests=(audio.digest,))
            library = self.library if label in unnamed else None
            return voiceprint, judge_if_possible(library, clip, self.strictness)

        voiceprints, decisions = {}, {}
        results = self.workers.map(listen, list(voices), "Embedding")
        for label, (voiceprint, decision) in zip(voices, results, strict=True):
            voiceprints[label], decisions[label] = voiceprint, decision
        return voiceprints, best_for_each_name(decisions)

    def _features(self, clip: Clip | None) -> Mapping[str, Frames]:
        """Empty for a voice with too little speech of its own."""
        if clip is not None:
            with suppress(AudioError):
                return self.system.with_all_features(
                    self.system.voiceprint(clip, "enroll")
                ).features
        return {}

    @cached_property
    def _library_digest(self) -> str:
        """Of all that decides which names the library gives."""
        if self.library is None:
            return ""
        enrolled: list[object] = [
            (name, voiceprint.digests[0][:ID_LENGTH])
            for name, voiceprints in self.library.voiceprints.items()
            for voiceprint in voiceprints
        ]
        return digest(
            [*enrolled, self.strictness.false_accept] if self.strictness.false_accept else enrolled
        )

    def _name_again(self, audio: AudioFile, stored: IndexedRecording) -> None:
        """A recording that is given again with another library gets names for its numbers."""
        voices = _voices_of_turns(stored.turns)
        numbered = [label for label in voices if NUMBERED.fullmatch(label)]

        def judged(label: str) -> Decision | None:
            return judge_if_possible(
                self.library, clip_of_voice(audio, voices[label]), self.strictness
            )

        decisions = dict(zip(numbered, self.workers.map(judged, numbered, "Naming"), strict=True))
        updated = replace(stored, library=self._library_digest)
        storage.append(self.file, self.contents, updated, self.contents.voices_in(stored.digest))
        for label, name in best_for_each_name(decisions).items():
            self._name(label, name)

    def _name(self, label: str, name: str) -> None:
        """Everywhere, unless that would join two voices of one recording."""
        casts = (recording.turns.speakers for recording in self.contents.recordings.values())
        if any(label in cast and name in cast for cast in casts):
            return
        self.contents.relabel({label: name})
        storage.write(self.file, self.contents)
        if label in self._labeller.seen:
            wording = "The library knows '{label}', who is now '{name}'."
            self._note("named", wording, label=label, name=name)


def _turns_digest(turns: Sequence[Turn]) -> str:
    return digest([(turn.start, turn.end, turn.speaker, turn.channel) for turn in turns])


def _checked(audio: Recording, turns: Sequence[Turn]) -> list[Turn]:
    info = audio.info
    for turn in turns:
        channel = turn.channel or 0
        if turn.start > info.seconds + OVERSHOOT_SECONDS or channel >= info.channels:
            raise AudioError(
                f"it lasts {info.seconds:.1f} s on {info.channels} channel(s), so it has no turn "
                f"at {turn.start:.1f} s on channel {channel + 1}. Check the turns."
            )
        if not turn.speaker.strip():
            raise AudioError(f"the turn at {turn.start:.1f} s has no speaker. Give it one.")
    return [replace(turn, speaker=composed(turn.speaker).strip()) for turn in turns]


def _voices_of_turns(turns: Iterable[Turn]) -> dict[str, Voice]:
    """By label. Someone who is on both sides of a call is taken from the side with more of them."""
    speaking = {key: merged(times) for key, times in times_by_speaker(turns).items()}
    voices: dict[str, Voice] = {}
    for (label, channel), times in speaking.items():
        audible = [speech for (_, side), speech in speaking.items() if channel in (None, side)]
        alone = without(times, overlapped(np.concatenate(audible)))
        voice = Voice(as_pairs(times), as_pairs(alone), channel)
        if label not in voices or voice.seconds > voices[label].seconds:
            voices[label] = voice
    return voices
