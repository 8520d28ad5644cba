"""What a user should know besides a result, and the one way in which it reaches them unasked."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field

from spkframe._utils.text import visible


@dataclass(frozen=True, init=False)
class Note:
    """Code reads its `kind` and `fields`. Only `str`, at the last step, makes it a sentence.

    For example: `Note("moved", "{old} has moved to {new}.", old=old, new=new)`.
    """

    kind: str
    wording: str
    """With a `{name}` for each field. Users' text belongs in the fields, where braces are safe."""
    fields: Mapping[str, object] = field(hash=False)

    def __init__(self, kind: str, wording: str, /, **fields: object) -> None:
        vars(self).update(kind=kind, wording=wording, fields=fields)

    def __str__(self) -> str:
        return self.wording.format_map(self.fields)

    @property
    def short(self) -> str:
        """For where there is little room: the field `short`, or else the whole sentence."""
        return str(self.fields.get("short", self))

    @staticmethod
    def of(note: "Note | str") -> "Note":
        """Plugins and stored runs may give plain sentences."""
        return note if isinstance(note, Note) else Note("sentence", "{text}", text=note)


def tell(note: Note) -> None:
    """Logs it to `spkframe`, which writes to standard error unless a program has set up logging."""
    logging.getLogger("spkframe").warning("%s", visible(note))


_told: set[str] = set()


def tell_once(note: Note) -> None:
    """As `tell`, for what would otherwise be repeated for every file or every call."""
    if str(note) not in _told:
        _told.add(str(note))
        tell(note)
