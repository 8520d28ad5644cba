"""Which label each voice of a new recording gets: a person's, a library's name, or a new number."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from spkframe._utils.notes import Note
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.roster import NUMBERED


@dataclass(eq=False)
class Labeller:
    """For one call of `index`."""

    contents: ArchiveContents
    library_names: Collection[str]
    notes: list[Note]
    seen: set[str] = field(init=False)
    """The labels that the archive had before this call, which its user may be relying on."""

    def __post_init__(self) -> None:
        self.seen = self.contents.names()

    def labels(
        self,
        recording: object,
        unnamed: Collection[str],
        taken: Collection[str],
        links: Mapping[str, str],
        names: Mapping[str, str],
    ) -> dict[str, str]:
        """A label for each of the `unnamed` voices. No two are alike, and none is `taken`.

        `links` are to the archive's people, and `names` are the library's, both by voice.
        """
        roster = self.contents.roster
        roster.reserve(taken)
        chosen: dict[str, str] = {}
        for voice in dict.fromkeys([*names, *links]):
            if voice not in unnamed:
                continue
            if voice in names and voice in links:
                label = self._link_or_name(recording, links[voice], names[voice])
            else:
                label = names.get(voice) or links[voice]
            if label not in taken and label not in chosen.values():
                chosen[voice] = label
        return {
            voice: chosen.get(voice) or roster.new_label(self.library_names) for voice in unnamed
        }

    def is_new_number(self, label: str) -> bool:
        """Whether this call gave it. Nobody has seen it, so a later voice may still name it."""
        return label not in self.seen and NUMBERED.fullmatch(label) is not None

    def _link_or_name(self, recording: object, linked: str, name: str) -> str:
        """Between the person whom a voice is linked to, and the name that the library gives it."""
        if name in self.contents.roster.ids_by_label() or linked in self.library_names:
            return name
        if linked in self.seen and NUMBERED.fullmatch(linked):
            wording = (
                "{recording}: the library knows '{label}' as '{name}'. The label stays until you "
                "change it with `spkframe turns --rename`."
            )
            self.notes.append(Note("known", wording, recording=recording, label=linked, name=name))
        return linked
