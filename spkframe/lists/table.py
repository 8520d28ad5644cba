"""The one reader of lists: a file becomes lines, lines become cells, and titles name columns."""

import codecs
import csv
import gzip
import io
import json
import re
import unicodedata
import zlib
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import unquote

from spkframe._utils.errors import SpkframeError
from spkframe._utils.file_kinds import refuse_other_kind

SEPARATORS = ("\t", ";", ",", "|", None)
"""None is any run of white space."""
BLOCK_CHARACTERS, MAX_LINE_CHARACTERS = 1 << 16, 1 << 20
MAX_TITLE_LINES = 20
NOT_UNICODE = (
    "not UTF-8 text. It may be in a Windows encoding, or be a workbook. Save it as UTF-8; in a "
    "spreadsheet, choose 'CSV UTF-8'."
)
Titles = Mapping[str, str]
"""The column that each title means, by the title's `column_key`."""


# Lines


@contextmanager
def opened(path: Path, errors: str = "strict") -> Iterator[TextIO]:
    """UTF-8, or UTF-16 with a byte-order mark. It may be a pipe, or gzipped if its name says so."""
    refuse_other_kind(path, "text file")
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            is_utf16 = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            with io.TextIOWrapper(file, "utf-16" if is_utf16 else "utf-8-sig", errors) as text:
                yield text
    except UnicodeError:
        raise SpkframeError(NOT_UNICODE, path) from None
    except FileNotFoundError:
        raise SpkframeError("no such file.", path) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise SpkframeError(f"damaged, or not gzipped ({error}).", path) from None
    except OSError as error:
        raise SpkframeError(f"cannot be read ({error.strerror}).", path) from None


def _text_blocks(path: Path) -> Generator[str, None, None]:
    with opened(path) as file:
        while text := file.read(BLOCK_CHARACTERS):
            if "\0" in text:
                raise SpkframeError(NOT_UNICODE, path)
            yield text


def head(path: Path) -> str:
    """Enough of a file's beginning to tell its format."""
    with closing(_text_blocks(path)) as blocks:
        return next(blocks, "")


def line_blocks(path: Path) -> Iterator[list[str]]:
    """A file's lines without their ends, some thousands at a time."""
    unfinished = ""
    for text in _text_blocks(path):
        *lines, unfinished = (unfinished + text).split("\n")
        if len(unfinished) > MAX_LINE_CHARACTERS:
            cause = f"not a list: a line has over {MAX_LINE_CHARACTERS:,} characters."
            raise SpkframeError(cause, path)
        yield lines
    if unfinished:
        yield [unfinished]


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank."""
    lines = chain.from_iterable(line_blocks(path))
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip())


# Cells


def split_rows(
    path: Path, lines: Sequence[str], first_line: int, separator: str | None, *, quoted: bool = True
) -> list[list[str]]:
    """A row of cells for each line. Unless `quoted`, a quote is an ordinary character.

    A comment's row is empty, and so is that of a line that continues a quoted cell.
    """
    text = "".join(lines)
    if quoted and '"' in text:
        rows = _quoted_rows(path, lines, first_line, separator)
    elif separator is None:
        rows = list(map(str.split, lines))
    else:
        rows = [_trimmed(line.split(separator)) for line in lines]
    if "#" not in text:
        return rows
    return [[] if row and _is_comment(row[0]) else row for row in rows]


def _quoted_rows(
    path: Path, lines: Sequence[str], first_line: int, separator: str | None
) -> list[list[str]]:
    rows: list[list[str]] = []

    def prepared() -> Iterator[str]:
        for at, line in enumerate(lines):
            if at == len(rows) and _is_comment(line):  # Its quotes need not be closed.
                yield "\n"
            elif separator is None:
                yield " ".join(line.split()) + "\n"
            else:  # The csv module refuses spaces after a closing quote.
                yield re.sub(f'" +(?=[{separator}]|$)', '"', line) + "\n"

    reader = csv.reader(prepared(), delimiter=separator or " ", skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            rows.append(_trimmed(cells))
            rows += [[] for _ in range(reader.line_num - len(rows))]
    except csv.Error as error:
        raise SpkframeError(
            f"a quote is never closed, or is followed by more text ({error}). Quote whole cells "
            "only.",
            f"{path}, line {first_line + len(rows)}",
        ) from None
    return rows


def cells_of(line: str, separator: str | None) -> list[str]:
    """One line's cells with a separator that is being tried, or none if it does not suit."""
    try:
        return split_rows(Path(), [line], 1, separator)[0]
    except SpkframeError:
        return []


def _is_comment(text: str) -> bool:
    return text.split(maxsplit=1)[:1] == ["#"]


def _trimmed(row: Iterable[str]) -> list[str]:
    """Without the space round each cell, or the empty cells at the end."""
    cells = list(map(str.strip, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def parse_number(cell: str, decimal_mark: str = ".") -> float | None:
    try:
        return float(cell.replace(decimal_mark, ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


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


# Tables with a header


def by_title(**columns: str) -> dict[str, str]:
    """`by_title(path="path file")` gives the column `path` those two titles."""
    return {title: column for column, titles in columns.items() for title in titles.split()}


@dataclass(frozen=True)
class Table:
    """A file whose header names its columns."""

    path: Path
    header_line: int
    separator: str | None
    titles: tuple[str, ...]
    columns: tuple[str | None, ...]
    """What each title means, or None if it is not known."""

    def rows(self, problems: list[str], *, quoted: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and cells. A row with too many is added to `problems`."""
        lines = list(chain.from_iterable(line_blocks(self.path)))[self.header_line :]
        first_line = self.header_line + 1
        rows = split_rows(self.path, lines, first_line, self.separator, quoted=quoted)
        for number, cells in enumerate(rows, first_line):
            if len(cells) > len(self.titles):
                problems.append(
                    f"{self.path}, line {number}: {len(cells)} cells under {len(self.titles)} "
                    "titles. Put quotes round a cell that contains the separator."
                )
            elif cells and tuple(cells) != self.titles:
                # An apostrophe is how a CSV file keeps a name from being read as a formula.
                yield number, [re.sub(r"^'(?=\s*[=+\-@])", "", cell) for cell in cells]


def find_table(path: Path, titles: Titles, needed: Collection[str]) -> Table | None:
    """The file as a table, if one of its first lines is a header with the needed columns."""
    lines = head(path).split("\n")
    for separator in SEPARATORS:
        for table in tables_in(path, lines, separator, titles, needed):
            # Between spaces every word must be a title: "Speaker and file list" is no header.
            if separator or None not in table.columns:
                return table
    return None


def tables_in(
    path: Path, lines: Sequence[str], separator: str | None, titles: Titles, needed: Collection[str]
) -> Iterator[Table]:
    """A table for each of the first lines that has the needed columns with this separator."""
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    for number, line in islice(filled, MAX_TITLE_LINES):
        cells = tuple(cells_of(re.sub(r"^\s*#(?=\s|[,;|])", "", line), separator))
        columns = tuple(titles.get(column_key(cell)) for cell in cells)
        if set(needed) <= set(columns):
            yield Table(path, number, separator, cells, columns)


def read_objects(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects of a JSON list or of JSON lines, each with its place, such as `line 3`."""
    text = "".join(_text_blocks(path))
    decoder = json.JSONDecoder()
    next_value = re.compile(r"\S")
    line = 1
    start = end = 0
    while match := next_value.search(text, end):
        line += text.count("\n", start, match.start())
        start = match.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise SpkframeError(f"{path}: not valid JSON ({error}).") from None
        is_list = isinstance(value, list)
        for number, entry in enumerate(value if is_list else [value], 1):
            place = f"entry {number}" if is_list else f"line {line}"
            if not isinstance(entry, dict):
                raise SpkframeError(f"{path}, {place}: not an object. Write {{...}} for each.")
            yield place, entry
