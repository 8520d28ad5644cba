"""Giving a library's names to an archive's people who have only a number."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from spkframe._utils.hashing import digest
from spkframe.audio import AudioFile
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.recording import voices_of_turns
from spkframe.conversations.archive.roster import NUMBERED
from spkframe.data.decision import Decision, Strictness
from spkframe.data.voiceprint import ID_LENGTH
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.voices.hearing import clip_of_voice
from spkframe.voices.judging import best_for_each_name, judge_if_possible
from spkframe.voices.people import People


@dataclass(eq=False)
class LibraryNamer:
    """For one call of `index`. Without a `library`, it names nobody."""

    contents: ArchiveContents
    library: People | None
    strictness: Strictness
    workers: Workers
    changes: dict[str, str] = field(default_factory=dict)
    """A sentence for each label that got a name."""

    @cached_property
    def digest(self) -> str:
        """Of all that decides which names the library gives."""
        if self.library is None:
            return ""
        enrolled: list[object] = [
            (name, voiceprint.digests[0][:ID_LENGTH])
            for name, voiceprints in self.library.voiceprints.items()
            for voiceprint in voiceprints
        ]
        rate = self.strictness.false_accept
        return digest([*enrolled, rate] if rate else enrolled)

    def judge(self, clip: Clip | None) -> Decision | None:
        return judge_if_possible(self.library, clip, self.strictness)

    def name_people_in(self, key: str) -> None:
        """The recording's audio must have been checked."""
        recording = self.contents.recordings[key]
        audio = AudioFile(recording.path)
        voices = voices_of_turns(self.contents.turns(key), recording.withheld)
        numbered = [label for label in voices if NUMBERED.fullmatch(label)]
        decisions = self.workers.map(
            lambda label: self.judge(clip_of_voice(audio, voices[label])), numbered, "Naming"
        )
        for label, name in best_for_each_name(dict(zip(numbered, decisions, strict=True))).items():
            self.name(label, name)
        self.contents.recordings[key] = replace(recording, library=self.digest)

    def name(self, label: str, name: str) -> None:
        """Everywhere, unless that would join two voices that are known to be two people's."""
        pair = frozenset([label, name])
        casts = map(self.contents.cast, self.contents.recordings)
        if pair in self.contents.roster.distinct_pairs() or any(pair <= cast for cast in casts):
            return
        outcome = "merged into" if name in self.contents.names() else "now"
        self.changes[label] = f"The library knows '{label}', who is {outcome} '{name}'."
        self.contents.rename({label: name})
