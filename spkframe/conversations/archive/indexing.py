"""Adding recordings and given turns to an archive: their turns, voices, and a label for each."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.hashing import digest
from spkframe._utils.notes import Note
from spkframe.audio import AudioFile
from spkframe.conversations.archive import history, voices
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.given_labels import GivenLabels, read_labels, removed_labels
from spkframe.conversations.archive.identity import Identifier
from spkframe.conversations.archive.inputs import Input
from spkframe.conversations.archive.labelling import Labeller
from spkframe.conversations.archive.linking import Linker
from spkframe.conversations.archive.recording import IndexedRecording, voices_of_turns
from spkframe.conversations.archive.roster import NUMBERED
from spkframe.conversations.archive.store import ArchiveStore
from spkframe.conversations.editing import edits
from spkframe.conversations.editing.overlay import overlaid, replaced
from spkframe.conversations.sound import Listener
from spkframe.data.decision import Decision, Strictness
from spkframe.data.recording import Turn
from spkframe.data.turns import without_own_overlaps
from spkframe.data.voiceprint import ID_LENGTH, Voiceprint
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.diarization.clustering import SpeakerCount
from spkframe.engine.pipeline.diarization.diarizer import Diarizer, Voice, turns_of
from spkframe.voices.hearing import clip_of_voice
from spkframe.voices.judging import best_for_each_name, judge_if_possible
from spkframe.voices.people import People
from spkframe.voices.system import VoiceSystem


@dataclass
class Indexing:
    """What `Archive.add` did. The first four lists are of files."""

    added: list[str] = field(default_factory=list)
    corrected: list[str] = field(default_factory=list)
    """Those whose turns were changed."""
    known: list[str] = field(default_factory=list)
    """Those that the archive already had, here or elsewhere."""
    unchanged: list[str] = field(default_factory=list)
    """Those of the `known` whose given turns were as the archive has them."""
    changes: list[str] = field(default_factory=list)
    """Whose time went to whom, and who got a name. Together they are one edit."""
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Indexer:
    """Use it while the archive is locked, and then call `finish`, even after an interruption."""

    store: ArchiveStore
    contents: ArchiveContents
    system: VoiceSystem
    library: People | None
    count: SpeakerCount
    strictness: Strictness
    replaces: bool
    """Whether given turns are all of a recording's, or change only the time that they cover."""
    workers: Workers

    def __post_init__(self) -> None:
        self._result = Indexing()
        self._notes: list[Note] = []
        self._before = self.contents.copy()
        self._identifier = Identifier(self.contents, self._notes)
        self._linker = Linker(People(self.system), self.strictness)
        library_names = set(self.library.names) if self.library else set()
        self._labeller = Labeller(self.contents, library_names, self._notes)
        self._removed_labels: set[str] = set()
        self._can_append = False
        """Whether the file has all changes so far, so that a recording can go to its journal."""

    def prepare(self, inputs: Sequence[Input]) -> None:
        """Call it before `add`. Voices are linked to people as their turns are now."""
        self._removed_labels = removed_labels(self.contents, inputs)
        self._notes += voices.update_all(self.contents, self.system, self.workers)

    def add(self, given: Input) -> None:
        """Without turns, it is diarized unless the archive has it."""
        try:
            self._add(given)
        except AudioError as error:
            cause = error.cause.removeprefix(f"{given.audio}: ")
            self._result.errors.append(f"{given.audio}: {cause}")

    def name_from_library(self, key: str) -> None:
        """Gives the library's names to a recording's people who have only a number."""
        if any(map(NUMBERED.fullmatch, self.contents.cast(key))):
            try:
                self.contents.diarization(key).check_audio()
            except SpkframeError as error:
                self._result.errors.append(str(error))
            else:
                self._name_again(key)

    def finish(self) -> Indexing:
        if population := self.system.about.population:
            self._note("calibrated", "Voices are linked as calibrated on {name}.", name=population)
        if self.strictness.false_accept and self._result.known:
            self._note("rate", "--false-accept undoes no link or name that the archive had.")
        self._identifier.set_changed_aside()
        is_edited = history.record(self._before, self.contents)
        history.forget_unused_people(self.contents)
        has_changed = is_edited or self.contents.recordings != self._before.recordings
        if has_changed or self.store.is_unfinished:
            self.store.write(self.contents)
        return replace(self._result, notes=list(dict.fromkeys(map(str, self._notes))))

    def _add(self, given: Input) -> None:
        audio, result = given.audio, self._result
        listener = Listener(audio)
        key = self._identifier.key_of(listener)
        if given.turns is not None:
            self._identifier.check_turns_fit(audio, given.turns, key)
        if key in self.contents.removed and not given.is_named:
            wording = "{file} was removed, and stays out. To have it back, give that file by name."
            self._note("removed", wording, file=audio)
        elif key is None or key in self.contents.removed:
            self._add_new(given, listener, key or listener.file_digest)
            result.added.append(str(audio))
        else:
            self._identifier.follow(key, listener)
            if given.turns is not None and self._correct(key, given):
                result.corrected.append(str(audio))
            elif str(audio) not in (*result.added, *result.corrected, *result.known):
                if self.library and self._library_digest != self.contents.recordings[key].library:
                    self._name_again(key)
                result.known.append(str(audio))
                if given.turns is not None:
                    result.unchanged.append(str(audio))

    def _add_new(self, given: Input, listener: Listener, key: str) -> None:
        turns = self._diarized(given.audio) if given.turns is None else given.checked_turns()
        self.contents.recordings[key] = IndexedRecording(
            key,
            given.audio.path.resolve(),
            listener.sound,
            withheld=self._identifier.withheld_in(listener),
            library=self._library_digest,
        )
        try:
            self._give_turns(key, turns, are_found=given.turns is None)
        except BaseException:  # A recording without its turns would count as done.
            del self.contents.recordings[key]
            raise
        self.contents.removed.pop(key, None)
        self._identifier.learn(self.contents.recordings[key])
        if self._can_append:
            self.store.append(self.contents, key)
        else:
            history.record(self._before, self.contents)
            self.store.write(self.contents, is_unfinished=True)
            self._can_append = True

    def _correct(self, key: str, given: Input) -> bool:
        """Gives whether the turns changed anything."""
        changes = self._give_turns(key, given.checked_turns(), are_found=False)
        self._result.changes += map(str, changes)
        if changes:
            self._can_append = False
        return bool(changes)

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
        labels = [f"speaker {number}" for number in range(len(heard.voices))]
        return turns_of(heard.voices, labels)

    def _give_turns(self, key: str, given: Sequence[Turn], *, are_found: bool) -> list[Note]:
        """Tells who each label is, stores the turns, and embeds the voices that they change."""
        labels = read_labels(self.contents, key, given, self._removed_labels, are_found=are_found)
        self._notes += labels.notes
        recording = self.contents.recordings[key]
        heard = voices_of_turns(given, recording.withheld)
        voiceprints, library_names = self._listen(key, {v: heard[v] for v in labels.unnamed})
        links = self._linker.links(self.contents.voiceprints(except_in=key), voiceprints)
        people = self._people(recording, labels, links, library_names)

        named = [replace(t, speaker=people[t.speaker]) for t in given if t.speaker in people]
        if len(set(people.values())) < len(people):
            named = without_own_overlaps(named)
        before = self.contents.turns(key)
        lay = replaced if self.replaces or not before else overlaid
        changes = edits.set_turns(self.contents, key, lay(before, named, recording.withheld))
        self._keep_voiceprints(key, {people[v]: (heard[v], voiceprints[v]) for v in voiceprints})
        voices.update(self.contents, key, self.system, self.workers)
        # A `person N` from earlier in this call takes the name that the library has now given.
        for label, name in library_names.items():
            if people[label] == links.get(label) and self._labeller.is_new_number(people[label]):
                self._name(people[label], name)
        return changes

    def _people(
        self,
        recording: IndexedRecording,
        labels: GivenLabels,
        links: Mapping[str, str],
        library_names: Mapping[str, str],
    ) -> dict[str, str]:
        """Today's label for each given one. Whoever has a voice's time keeps it, unless another
        of the voices is theirs.
        """
        people = dict(labels.named)
        for label, person in labels.by_time.items():
            is_other_voice = person in links.values() and links.get(label) != person
            if not is_other_voice and person not in people.values():
                people[label] = person
        rest = [label for label in labels.unnamed if label not in people]
        taken = set(people.values())
        return people | self._labeller.labels(recording.file, rest, taken, links, library_names)

    def _listen(
        self, key: str, heard: Mapping[str, Voice]
    ) -> tuple[dict[str, Voiceprint], dict[str, str]]:
        """By label: each voice's voiceprint, and the library's names for them."""
        audio = AudioFile(self.contents.recordings[key].path)

        def listen(voice: Voice) -> tuple[Voiceprint, Decision | None]:
            clip = clip_of_voice(audio, voice)
            voiceprint = voices.voiceprint_of(self.system, voice, clip, key)
            return voiceprint, judge_if_possible(self.library, clip, self.strictness)

        voiceprints, decisions = {}, {}
        results = self.workers.map(listen, list(heard.values()), "Embedding")
        for label, (voiceprint, decision) in zip(heard, results, strict=True):
            voiceprints[label], decisions[label] = voiceprint, decision
        return voiceprints, best_for_each_name(decisions)

    def _keep_voiceprints(self, key: str, made: Mapping[str, tuple[Voice, Voiceprint]]) -> None:
        """By today's label. One that is of all a person's turns need not be made again."""
        recording = self.contents.recordings[key]
        fitting = {}
        for person, voice in voices_of_turns(recording.turns, recording.withheld).items():
            with suppress(KeyError):
                heard, voiceprint = made[self.contents.roster.label_of(person)]
                if heard == voice and person in recording.outdated:
                    fitting[person] = voiceprint
        self.contents.recordings[key] = recording.with_voices(fitting)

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

    def _name_again(self, key: str) -> None:
        recording = self.contents.recordings[key]
        audio = AudioFile(recording.path)
        heard = voices_of_turns(self.contents.turns(key), recording.withheld)
        numbered = [label for label in heard if NUMBERED.fullmatch(label)]

        def judged(label: str) -> Decision | None:
            clip = clip_of_voice(audio, heard[label])
            return judge_if_possible(self.library, clip, self.strictness)

        decisions = dict(zip(numbered, self.workers.map(judged, numbered, "Naming"), strict=True))
        for label, name in best_for_each_name(decisions).items():
            self._name(label, name)
        self.contents.recordings[key] = replace(recording, library=self._library_digest)

    def _name(self, label: str, name: str) -> None:
        """Everywhere, unless that would join two voices that are known to be two people's."""
        pair = frozenset([label, name])
        casts = map(self.contents.cast, self.contents.recordings)
        if pair in self.contents.roster.distinct_pairs() or any(pair <= cast for cast in casts):
            return
        verb = "merged into" if name in self.contents.names() else "now"
        self.contents.rename({label: name})
        self._can_append = False
        if label in self._labeller.seen:
            self._result.changes.append(f"The library knows '{label}', who is {verb} '{name}'.")

    def _note(self, kind: str, wording: str, **fields: object) -> None:
        self._notes.append(Note(kind, wording, **fields))
