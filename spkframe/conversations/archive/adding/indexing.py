"""One call of `index`: which inputs are new, diarizing them, and saving as it goes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.notes import Note
from spkframe._utils.progress import Progress
from spkframe.audio import AudioFile
from spkframe.conversations.archive import history, voices
from spkframe.conversations.archive.adding.given_labels import removed_labels
from spkframe.conversations.archive.adding.identity import Identifier
from spkframe.conversations.archive.adding.inputs import Input
from spkframe.conversations.archive.adding.labelling import Labeller
from spkframe.conversations.archive.adding.library_names import LibraryNamer
from spkframe.conversations.archive.adding.second_look import link_again
from spkframe.conversations.archive.adding.storing_turns import TurnStorer
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.linking import Linker
from spkframe.conversations.archive.recording import IndexedRecording
from spkframe.conversations.archive.roster import NUMBERED
from spkframe.conversations.archive.store import ArchiveStore
from spkframe.conversations.sound import Listener
from spkframe.data.decision import Strictness
from spkframe.data.recording import Turn
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.diarization.clustering import SpeakerCount
from spkframe.engine.pipeline.diarization.diarizer import Diarizer, turns_of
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
    """While the archive is locked, call `run`, and then `finish`, even after an interruption."""

    store: ArchiveStore
    contents: ArchiveContents
    system: VoiceSystem
    library: People | None
    count: SpeakerCount
    strictness: Strictness
    inputs: Sequence[Input]
    replaces: bool
    workers: Workers

    def __post_init__(self) -> None:
        contents, workers = self.contents, self.workers
        self._result = Indexing()
        self._notes: list[Note] = []
        self._before = contents.copy()
        self._saved: ArchiveContents | None = None
        """What the file and its journal hold, once this call has written them."""
        self._identifier = Identifier(contents, self._notes)
        self._namer = LibraryNamer(contents, self.library, self.strictness, workers)
        self._labeller = Labeller(contents, self.library.names if self.library else (), self._notes)
        self._storer = TurnStorer(
            contents,
            self.system,
            Linker(People(self.system), self.strictness),
            self._labeller,
            self._namer,
            workers,
            removed_labels(contents, self.inputs),
            self.replaces,
        )

    def run(self, progress: Progress) -> None:
        """With no inputs, it only asks the library for names."""
        self._notes += voices.update_all(self.contents, self.system, self.workers)
        for given in progress.track(iter(self.inputs), len(self.inputs), "Indexing"):
            try:
                self._add(given)
            except AudioError as error:
                cause = error.cause.removeprefix(f"{given.audio}: ")
                self._result.errors.append(f"{given.audio}: {cause}")
        self._link_again(progress)
        keys = [] if self.inputs else list(self.contents.recordings)
        for key in progress.track(iter(keys), len(keys), "Naming"):
            try:
                if any(map(NUMBERED.fullmatch, self.contents.cast(key))):
                    self.contents.diarization(key).check_audio()
                    self._namer.name_people_in(key)
            except SpkframeError as error:
                self._result.errors.append(str(error))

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
        # Nobody has seen a number that this call gave, so its naming is no change.
        named = [
            text for label, text in self._namer.changes.items() if label in self._labeller.seen
        ]
        notes = list(dict.fromkeys(map(str, self._notes)))
        return replace(self._result, changes=self._result.changes + named, notes=notes)

    def _link_again(self, progress: Progress) -> None:
        told = self._storer.told_by_voice
        keys = [key for key in told if key in self.contents.recordings]
        if len(keys) > 1:
            for key in progress.track(iter(keys), len(keys), "Linking"):
                link_again(self.contents, key, told[key], self._storer.linker, self._labeller)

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
            self._add_known(given, key)

    def _add_known(self, given: Input, key: str) -> None:
        file, result = str(given.audio), self._result
        changes = []
        if given.turns is not None:
            changes = self._storer.store(key, given.audio, given.checked_turns(), are_found=False)
        if changes:
            result.corrected.append(file)
            result.changes += map(str, changes)
        elif file not in (*result.added, *result.corrected, *result.known):
            if self.library and self._namer.digest != self.contents.recordings[key].library:
                self._namer.name_people_in(key)
            result.known.append(file)
            if given.turns is not None:
                result.unchanged.append(file)

    def _add_new(self, given: Input, listener: Listener, key: str) -> None:
        turns = self._diarized(given.audio) if given.turns is None else given.checked_turns()
        self.contents.recordings[key] = IndexedRecording(
            key,
            given.audio.path.resolve(),
            listener.sound,
            withheld=self._identifier.withheld_in(listener),
            library=self._namer.digest,
        )
        try:
            self._storer.store(key, given.audio, turns, are_found=given.turns is None)
        except BaseException:  # A recording without its turns would count as done.
            del self.contents.recordings[key]
            raise
        self.contents.removed.pop(key, None)
        self._identifier.learn(self.contents.recordings[key])
        self._save(key)

    def _save(self, key: str) -> None:
        """A new recording goes to the journal, unless something else has changed too."""
        saved, contents = self._saved, self.contents
        if (
            saved is not None
            and saved.roster.people.items() <= contents.roster.people.items()
            and saved.recordings.items() <= contents.recordings.items()
        ):
            self.store.append(contents, key)
        else:
            history.record(self._before, contents)
            self.store.write(contents, is_unfinished=True)
        self._saved = contents.copy()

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

    def _note(self, kind: str, wording: str, **fields: object) -> None:
        self._notes.append(Note(kind, wording, **fields))
