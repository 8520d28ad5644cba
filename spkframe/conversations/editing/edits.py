"""The edits that the command line, Python and the review page all make. Each says what changed."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from spkframe._utils.errors import SpkframeError, suggest
from spkframe._utils.notes import Note
from spkframe._utils.text import visible
from spkframe.conversations.diarization import Diarization
from spkframe.conversations.editing.overlay import are_same, moved_seconds, overlaid
from spkframe.data.intervals import shared
from spkframe.data.recording import Turn
from spkframe.data.turns import times_of
from spkframe.library.inputs import clean_name
from spkframe.lists import composed
from spkframe.voices.renaming import checked_renaming, renaming_notes

MOST_LISTED = 10
"""Names, in a message."""
STAYS_WITHHELD = Note("withheld", "Withheld time stays withheld.")
NOTHING_TO_UNDO = "there is no edit to undo."


class Contents(Protocol):
    """The recordings and people of an archive or of a file of turns, in memory."""

    @property
    def version(self) -> str:
        """Changes with every edit."""

    @property
    def can_undo(self) -> bool: ...

    def files(self) -> dict[str, Path]:
        """Each recording's audio, by a key that edits leave as it is."""

    def places(self) -> dict[str, str]:
        """The same as text, which is quicker to get and to compare."""

    def talk(self, key: str) -> dict[str, float]:
        """Each person's seconds in a recording, as `Diarization.speakers` gives them."""

    def diarization(self, key: str) -> Diarization:
        """Each person has the same name in every recording, and no two share one."""

    def names(self) -> Collection[str]: ...

    def called(self, name: str) -> list[str]:
        """The people whom a user means by this name. There may be none."""

    def rename(self, renaming: Mapping[str, str]) -> None:
        """All at once. People who get one name are merged."""

    def set_turns(self, key: str, turns: Sequence[Turn]) -> None: ...


class Store(Protocol):
    """The file that holds some `Contents`.

    With a `version`, a change raises `Outdated` unless the file is still as its editor saw it.
    """

    def read(self) -> Contents:
        """They may be shared with other readers, so do not change them."""

    def editing(self, version: str | None = None) -> AbstractContextManager[Contents]:
        """All that is changed in the block is saved when it ends, as one edit."""

    def undo(self, version: str | None = None) -> list[Note]:
        """Takes back the last edit, and gives what that edit had changed."""


class Outdated(SpkframeError):
    """An edit was meant for turns that something else has changed since."""

    def __init__(self, cause: object = "The turns were changed elsewhere meanwhile.") -> None:
        super().__init__(cause)


def rename(contents: Contents, pairs: Iterable[tuple[str, str]], *, merge: bool) -> list[Note]:
    """Pairs of an old name and a new one, all at once. Raises `WouldMerge` unless `merge`."""
    renaming = []
    names = set(contents.names())
    for old, new in pairs:
        first, *others = people_called(contents, old)
        renaming += [(person, checked_name(new)) for person in (first, *others)]
        # A label that stands for several people is given to name them all, so they count as one.
        names.difference_update(others)
    new_names = checked_renaming(renaming, sorted(names), merge=merge)
    notes = renaming_notes(new_names, contents.names())
    contents.rename(new_names)
    return notes


def assign(contents: Contents, key: str, start: float, end: float, name: str) -> list[Note]:
    """Gives a recording's time from `start` to `end` s to someone, who may be new."""
    before = contents.diarization(key)
    if not 0 <= start < end < math.inf:
        raise SpkframeError(f"The time from {start:g} to {end:g} s is empty. Give the start first.")
    seconds = before.audio_seconds
    if start >= seconds:
        cause = f"it lasts {seconds:.1f} s, so it has no time from {start:g} s."
        raise SpkframeError(cause, before.recording)
    if all(turn.end != end for turn in before):  # A turn may end a little after its audio.
        end = min(end, round(seconds, 3))
    given = [Turn(start, end, recipient(contents, name))]
    notes = set_turns(contents, key, overlaid(before.turns, given, before.withheld))
    if len(shared(times_of(given), before.withheld)):
        notes.append(STAYS_WITHHELD)
    return notes


def set_turns(contents: Contents, key: str, turns: Sequence[Turn]) -> list[Note]:
    before = contents.diarization(key)
    if are_same(before, turns):
        return []
    contents.set_turns(key, turns)
    return turn_notes(before, turns)


def turn_notes(before: Diarization, after: Iterable[Turn]) -> list[Note]:
    """Whose time went to whom."""
    wording, file = "{file}: {seconds:g} s went from {old} to {new}.", before.recording
    notes = []
    for pair, seconds in moved_seconds(before, after).items():
        old, new = ("nobody" if name is None else f"'{name}'" for name in pair)
        notes.append(Note("moved", wording, file=file, seconds=round(seconds, 2), old=old, new=new))
    return notes or [Note("divided", "{file}: its turns were divided anew.", file=file)]


def people_called(contents: Contents, name: str) -> list[str]:
    """At least one."""
    name = composed(name).strip()
    if people := contents.called(name):
        return people
    names = contents.names()
    remedy = suggest(
        name, names, "`spkframe turns` lists them." if len(names) > MOST_LISTED else ""
    )
    raise SpkframeError(f"nobody is called '{name}'. {remedy}")


def recipient(contents: Contents, name: str) -> str:
    """The one person of that name, or else the name of a new one."""
    name = checked_name(name)
    people = contents.called(name)
    return people[0] if len(people) == 1 else name


def checked_name(name: str) -> str:
    name = clean_name(name)
    if visible(name) != name:
        raise SpkframeError(f"A speaker's name must be one line of text, not {name!r}.")
    return name
