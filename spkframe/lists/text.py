"""The one place where a list's bytes become lines, and its lines become cells."""

import csv
import gzip
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TextIO
from urllib.parse import unquote

from spkframe._utils.errors import SpkframeError

DELIMITERS = ("\t", ";", ",", "|", None)
"""None is any run of white space."""
MAX_LINE = 1 << 20
"""Characters."""


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    """A UTF-8 file, which may be a pipe, or gzipped if its name says so."""
    try:
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise _not_utf8(path) from None
    except csv.Error as error:
        raise SpkframeError(f"{path}: not a table ({error}). Check its quotes.") from None
    except FileNotFoundError:
        raise SpkframeError(f"{path}: no such file.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise SpkframeError(f"{path}: damaged, or not gzipped ({error}).") from None
    except OSError as error:
        raise SpkframeError(f"{path}: cannot be read ({error.strerror}).") from None


@contextmanager
def open_text(path: Path) -> Iterator[Iterator[list[str]]]:
    """A file as blocks of lines without their ends."""
    with opened(path) as file:
        yield _blocks(path, iter(lambda: file.read(MAX_LINE // 4), ""))


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank."""
    with open_text(path) as blocks:
        yield from (each for each in enumerate(chain.from_iterable(blocks), 1) if each[1].strip())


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


def plain_name(field: str) -> str:
    """Undoes percent-encoding, and the quotes that R puts round every name."""
    if len(field) > 2 and field[0] == field[-1] == '"':
        field = field[1:-1]
    return composed(unquote(field, errors="surrogateescape"))


def composed(name: str) -> str:
    """One spelling of accents, which macOS stores apart from their letters."""
    return unicodedata.normalize("NFC", name)
