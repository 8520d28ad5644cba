"""What a command asks first, where someone at a terminal can answer."""

import sys
from collections.abc import Callable

import typer

from spkframe._utils.text import visible


def confirmed(question: str) -> bool | None:
    """None if there is nobody to ask."""
    return typer.confirm(visible(question), err=True) if sys.stdin.isatty() else None


def asking_to_merge(
    rename: Callable[..., list[str]], merge: bool, *, is_final: bool = False
) -> list[str]:
    """Calls `rename(merge=...)`, and again with a yes if it would make two people one."""
    from spkframe.voices.renaming import WouldMerge

    try:
        return rename(merge=merge)
    except WouldMerge as error:
        warning = " This cannot be undone." if is_final else ""
        if not confirmed(error.question + warning):
            raise
    return rename(merge=True)
