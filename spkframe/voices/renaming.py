"""Giving people other names, all at once, in a library, an archive or a file of turns."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from spkframe._utils.errors import SpkframeError
from spkframe._utils.notes import Note
from spkframe._utils.text import listed


class WouldMerge(SpkframeError):
    """A renaming would give two people one name. `question` asks a user whether that is meant."""

    question = ""


def checked_renaming(
    pairs: Iterable[tuple[str, str]], names: Collection[str], *, merge: bool
) -> dict[str, str]:
    """The new name of each old one. `names` are everyone's, and `merge` lets two become one."""
    renaming: dict[str, str] = {}
    for old, new in pairs:
        if renaming.setdefault(old, new) != new:
            raise SpkframeError(f"'{old}' cannot become both '{renaming[old]}' and '{new}'.")
    for name, earlier in _earlier_names(renaming, names).items():
        if len(earlier) > 1 and not merge:
            quoted = listed([f"'{old}'" for old in earlier])
            error = WouldMerge(
                f"{quoted} would become one person, called '{name}'. Choose another name or, if "
                "they are one person, add --merge."
            )
            error.question = f"Merge {quoted} into one person, called '{name}'?"
            raise error
    return renaming


def renaming_notes(renaming: Mapping[str, str], names: Collection[str]) -> list[Note]:
    """What it does to people with these `names`."""
    earlier = _earlier_names(renaming, names)
    notes = []
    for old, new in renaming.items():
        if old != new and len(earlier[new]) > 1:
            notes.append(Note("merged", "Merged '{old}' into '{new}'.", old=old, new=new))
        elif old != new:
            notes.append(Note("renamed", "Renamed '{old}' to '{new}'.", old=old, new=new))
    return notes


def _earlier_names(renaming: Mapping[str, str], names: Iterable[str]) -> dict[str, list[str]]:
    earlier = defaultdict(list)
    for name in names:
        earlier[renaming.get(name, name)].append(name)
    return earlier
