"""Storing a recording's found or given turns under the people whom their voices are."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace

from spkframe._utils.notes import Note
from spkframe.audio import AudioFile
from spkframe.conversations.archive import voices
from spkframe.conversations.archive.adding.given_labels import GivenLabels, read_labels
from spkframe.conversations.archive.adding.labelling import Labeller
from spkframe.conversations.archive.adding.library_names import LibraryNamer
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.linking import Linker
from spkframe.conversations.archive.recording import voices_of_turns
from spkframe.conversations.editing import edits
from spkframe.conversations.editing.overlay import overlaid, replaced
from spkframe.data.decision import Decision
from spkframe.data.intervals import shared, without
from spkframe.data.recording import Turn
from spkframe.data.turns import times_of, without_own_overlaps
from spkframe.data.voiceprint import Voiceprint
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.diarization.diarizer import Voice
from spkframe.voices.hearing import clip_of_voice
from spkframe.voices.judging import best_for_each_name
from spkframe.voices.system import VoiceSystem


@dataclass(eq=False)
class TurnStorer:
    """For one call of `index`."""

    contents: ArchiveContents
    system: VoiceSystem
    linker: Linker
    labeller: Labeller
    namer: LibraryNamer
    workers: Workers
    removed_labels: Container[str]
    replaces: bool
    """Whether given turns are all of a recording's, or change only the time that they cover."""
    told_by_voice: dict[str, set[str]] = field(default_factory=dict)
    """By recording: the labels that its turns did not name, and that no earlier turns gave."""

    def store(
        self, key: str, audio: AudioFile, turns: Sequence[Turn], *, are_found: bool
    ) -> list[Note]:
        """Tells who each label is, and embeds the voices that change. Gives what has changed."""
        labels = read_labels(self.contents, key, turns, self.removed_labels, are_found=are_found)
        self.labeller.notes += labels.notes
        withheld = self.contents.recordings[key].withheld
        heard = voices_of_turns(turns, withheld)
        unnamed = {label: heard[label] for label in labels.unnamed}
        voiceprints, library_names = self._listen(key, audio, unnamed)
        # A voice is no evidence for itself, so the recording's earlier voices are left out.
        links = self.linker.links(self.contents.voiceprints(except_in=key), voiceprints)
        people = self._people(audio, labels, links, library_names)

        if not self.contents.turns(key):
            self.told_by_voice[key] = {people[label] for label in unnamed}
        else:
            self.told_by_voice.pop(key, None)

        given = [replace(t, speaker=people[t.speaker]) for t in turns if t.speaker in people]
        if len(set(people.values())) < len(people):
            given = without_own_overlaps(given)
        before = self.contents.turns(key)
        if len(shared(times_of(given), without(withheld, times_of(before)))):
            self.labeller.notes.append(edits.STAYS_WITHHELD)
        combine = replaced if self.replaces or not before else overlaid
        changes = edits.set_turns(self.contents, key, combine(before, given, withheld))
        self._keep(key, {people[label]: (heard[label], voiceprints[label]) for label in unnamed})
        voices.update(self.contents, key, audio, self.system, self.workers)
        # A `person N` from earlier in this call takes the name that the library has now given.
        for label, name in library_names.items():
            if people[label] == links.get(label) and self.labeller.is_new_number(people[label]):
                self.namer.name(people[label], name)
        return changes

    def _listen(
        self, key: str, audio: AudioFile, heard: Mapping[str, Voice]
    ) -> tuple[dict[str, Voiceprint], dict[str, str]]:
        """By label: each voice's voiceprint, and the library's names for them."""

        def listen(voice: Voice) -> tuple[Voiceprint, Decision | None]:
            clip = clip_of_voice(audio, voice)
            return voices.voiceprint_of(self.system, voice, clip, key), self.namer.judge(clip)

        voiceprints, decisions = {}, {}
        results = self.workers.map(listen, list(heard.values()), "Embedding")
        for label, (voiceprint, decision) in zip(heard, results, strict=True):
            voiceprints[label], decisions[label] = voiceprint, decision
        return voiceprints, best_for_each_name(decisions)

    def _people(
        self,
        audio: AudioFile,
        labels: GivenLabels,
        links: Mapping[str, str],
        library_names: Mapping[str, str],
    ) -> dict[str, str]:
        """Today's label for each given one.

        Whoever already has a voice's time keeps it, unless another of the voices is linked to them.
        """
        people = dict(labels.named)
        for label, person in labels.by_time.items():
            is_other_voice = person in links.values() and links.get(label) != person
            if not is_other_voice and person not in people.values():
                people[label] = person
        rest = [label for label in labels.unnamed if label not in people]
        taken = set(people.values())
        return people | self.labeller.labels(audio, rest, taken, links, library_names)

    def _keep(self, key: str, made: Mapping[str, tuple[Voice, Voiceprint]]) -> None:
        """By today's label. A voiceprint that is of all a person's turns need not be made again."""
        recording = self.contents.recordings[key]
        fitting = {}
        for person, voice in voices_of_turns(recording.turns, recording.withheld).items():
            label = self.contents.roster.label_of(person)
            if person in recording.outdated and label in made and made[label][0] == voice:
                fitting[person] = made[label][1]
        self.contents.recordings[key] = recording.with_voices(fitting)
