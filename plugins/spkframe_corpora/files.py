"""Finding audio and lists on disk, in an order that does not depend on the file system."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from spkframe.audio import children
from spkframe.lists import numbered_lines
from spkframe.plugin import Note, SpkframeError, tell

Sex = Literal["f", "m"]
SEXES: dict[str, Sex] = {"f": "f", "female": "f", "woman": "f", "m": "m", "male": "m", "man": "m"}
UNKNOWN_SPEAKER = ""
"""The speaker of audio about which only a trial list knows anything."""
PATHS_TRIED = 50


def corpus_name(location: str) -> str:
    return Path(os.path.normpath(Path(location).absolute())).name or location


def split_fragment(location: str) -> tuple[Path, str | None]:
    """The path, and what follows its `#`, such as the condition in `core.key#5`."""
    path, _, fragment = location.rpartition("#")
    if path and fragment and not os.path.lexists(location):
        return Path(path), fragment
    return Path(location), None


def note_left_out(what: str) -> None:
    """Tells the user of a file or folder that no utterance stands for. It stops nothing."""
    tell(Note("files_left_out", "Left out: {what}", what=what))


def child(folder: Path, *names: str) -> Path | None:
    """The entry with one of these lower-case names, in any letter case."""
    if not folder.is_dir():
        return None
    spellings = {entry.name.lower(): entry.name for entry in children(folder)}
    return next((folder / spellings[name] for name in names if name in spellings), None)


def regular_file(path: Path) -> Path:
    """Refuses a pipe or a device, since reading one may never end."""
    if os.path.exists(path) and not path.is_file() and not path.is_dir():  # noqa: PTH110
        raise SpkframeError(f"{path}: it is a pipe or a device. Save what it gives as a file.")
    return path


def read_lines(path: Path, problems: list[str]) -> list[tuple[int, str]]:
    """The lines that are not blank. A file that cannot be read has none, and is a problem."""
    try:
        return list(numbered_lines(regular_file(path)))
    except SpkframeError as error:
        problems.append(str(error))
        return []


def locate(listing: Path, written: Sequence[str], problems: list[str]) -> list[Path]:
    """Where a list's paths lead. Relative ones all start at one folder.

    That is the list's own, so that a corpus can be moved. Kaldi's start at the recipe's root
    instead, so the folders above and the current one are tried too.
    """
    step = len(written) // PATHS_TRIED + 1
    sample = written[::step]
    bases = [listing.parent, *listing.parent.resolve().parents, Path()]
    for base in bases:
        if any(os.path.lexists(_joined(base, path)) for path in sample):
            return [_joined(base, path) for path in written]
    if written:
        problems.append(
            f"{listing}: the files that it names are not there, such as '{written[0]}'. "
            "If the corpus was moved, make its paths relative to this list's folder."
        )
    return [_joined(listing.parent, path) for path in written]


def _joined(base: Path, written: str) -> Path:
    """A list may come from a system that writes slashes or accents in another way."""
    path = base / (os.path.expanduser(written) if written.startswith("~/") else written)  # noqa: PTH111
    if written.isascii() and "\\" not in written:
        return path
    forward = written.replace("\\", "/")
    spellings = [base / unicodedata.normalize(form, forward) for form in ("NFC", "NFD")]
    # Our own CSV files spell out each byte of a name that is not UTF-8, as in caf\udce9.wav.
    unescaped = re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda match: chr(int(match[1], 16)), written)
    return next(filter(os.path.lexists, [path, *spellings, base / unescaped]), path)
