"""The one place where a list's bytes become lines, and its lines become cells."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from spkframe._utils.errors import SpkframeError

DELIMITERS = ("\t", ";", ",", "|", None)
"""None is any run of white space."""
MAX_LINE = 1 << 20
"""Characters."""


@contextmanager
def open_text(path: Path) -> Iterator[Iterator[list[str]]]:
    """A UTF-8 file as blocks of lines without their ends. The file may be a pipe."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield _blocks(path, iter(lambda: file.read(MAX_LINE // 4), ""))
    except UnicodeDecodeError:
        raise _not_utf8(path) from None
    except csv.Error as error:
        raise SpkframeError(f"{path}: not a table ({error}). Check its quotes.") from None
    except FileNotFoundError:
        raise SpkframeError(f"{path}: no such file.") from None
    except OSError as error:
        raise SpkframeError(f"{path}: cannot be read ({error.strerror}).") from None


def _blocks(path: Path, chunks: Iterable[str]) -> Iterator[list[str]]:
    unfinished = ""
    for chunk in chunks:
        if "\0" in chunk:
            raise _not_utf8(path)
        *lines, unfinished = (unfinished + chunk).split("\n")
        if len(unfinished) > MAX_LINE:
            raise SpkframeError(f"{path}: not a list: a line has over {MAX_LINE:,} characters.")
        yield lines
    if unfinished:
        yield [unfinished]


def _not_utf8(path: Path) -> SpkframeError:
    return SpkframeError(
        f"{path}: not UTF-8 text. It may be in UTF-16 or a Windows encoding, or be a workbook. "
        "Save it as UTF-8; in a spreadsheet, choose 'CSV UTF-8'."
    )


def split_rows(lines: Iterable[str], delimiter: str | None) -> list[list[str]]:
    """Each line's cells, trimmed."""
    if delimiter is None:
        return list(map(str.split, lines))
    return [_cells(line, delimiter) for line in lines]


def _cells(line: str, delimiter: str) -> list[str]:
    if '"' in line:
        # A line at a time, so that a stray quote cannot swallow the rows below it.
        return trimmed(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
    return trimmed(line.split(delimiter))


def trimmed(row: Iterable[str]) -> list[str]:
    """Without the space round each cell, or the empty cells at the end."""
    cells = list(map(str.strip, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def column_key(title: str) -> str:
    """`Speaker ID`, `speaker_id` and `#speakerid` are one title. A unit in brackets is dropped."""
    return re.sub(r"\([^()]*\)|[\W_]", "", title).casefold()


def composed(name: str) -> str:
    """One spelling of accents, which macOS stores apart from their letters."""
    return unicodedata.normalize("NFC", name)
