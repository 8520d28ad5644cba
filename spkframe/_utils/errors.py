"""The errors that users are meant to see: one message, with the cause and the remedy."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
IN_USE = (errno.EACCES, errno.EBUSY)
"""Windows reports a file that another program has open as it does a lack of permission."""


class SpkframeError(Exception):
    """A mistake in what the user gave. The command line prints it without a traceback.

    The message is `where: cause`, or the cause alone. `where` is a file, or a place in one.
    """

    def __init__(self, cause: object = "", where: object = None) -> None:
        # Pickling calls the class with the whole message, and then restores these fields.
        self.cause = str(cause)
        self.where = None if where is None else str(where)
        super().__init__(self.cause if where is None else f"{where}: {cause}")


class OptionError(SpkframeError):
    """A step refuses the value of `option`. A recipe's message then points to that setting."""

    def __init__(self, cause: object = "", option: str | None = None) -> None:
        super().__init__(cause)
        self.option = option


class SystemFailed(SpkframeError):
    """One system of a run cannot go on. `where` names it and its condition."""


class AudioError(SpkframeError):
    """Audio that cannot be judged. It fails one test or file, never the whole run.

    Steps and readers give only the cause, and the core adds the `file`.
    """

    def __init__(self, cause: object = "", file: object = None) -> None:
        super().__init__(cause, file)
        self.file = self.where


class AccessError(AudioError):
    """The system would not give a file's bytes. That says nothing of the audio, and may pass."""


class NotOffered(SpkframeError):
    """A corpus cannot give a condition. The recipe's other conditions still run."""


def remedy_for(error: OSError) -> str:
    """A sentence that says what the user can do about an error of the system."""
    if error.errno in DISK_FULL:
        return "Free some space (see `spkframe cache`), and try again."
    if error.errno in IN_USE:
        return "Close any program that has it open, or check its permissions, and try again."
    return "Fix that, and try again."


def suggest(name: str, valid: Iterable[str], otherwise: str = "") -> str:
    """A sentence that names the valid choice nearest to `name`. By default it else lists them."""
    choices = sorted(valid)
    by_folded_case = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(name.casefold(), by_folded_case, n=1):
        return f"Did you mean '{by_folded_case[nearest[0]]}'?"
    if otherwise:
        return otherwise
    return f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."
