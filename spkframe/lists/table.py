"""The one reader of tables: it finds the header, and gives each row's cells by column."""

import csv
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spkframe._utils.errors import SpkframeError
from spkframe.lists.text import (
    DELIMITERS,
    MAX_LINE,
    column_key,
    numbered_lines,
    opened,
    split_rows,
    trimmed,
)

MAX_TITLE_LINES = 20
Titles = Mapping[str, str]
"""The column that each title means, by its `column_key`."""


def by_title(**columns: str) -> dict[str, str]:
    """`by_title(path="path file")` gives the column `path` those two titles."""
    return {title: column for column, titles in columns.items() for title in titles.split()}


@dataclass(frozen=True)
class ColumnNames:
    at: int
    """Its place among the lines that are not blank."""
    delimiter: str | None
    titles: tuple[str, ...]
    columns: tuple[str | None, ...]
    """None under a title that is not known."""


def headers(
    lines: Sequence[str],
    titles: Titles,
    needed: Collection[str],
    delimiters: Iterable[str | None] = DELIMITERS,
) -> Iterator[ColumnNames]:
    """Each way to read one of the first lines as a header that has the needed columns."""
    filled = [line for line in lines if line.strip()][:MAX_TITLE_LINES]
    for delimiter in delimiters:
        for at, row in enumerate(split_rows(filled, delimiter)):
            cells = tuple(row[1:] if row[:1] == ["#"] and delimiter is None else row)
            columns = tuple(titles.get(column_key(cell)) for cell in cells)
            if set(needed) <= set(columns):
                yield ColumnNames(at, delimiter, cells, columns)


def head(path: Path) -> str:
    """Enough of a file's beginning to tell its format."""
    with opened(path) as file:
        return file.read(MAX_LINE // 16)


def find_header(path: Path, titles: Titles, needed: Collection[str]) -> ColumnNames | None:
    found = headers(head(path).split("\n"), titles, needed)
    # A title such as "Speaker and file list" is no header.
    return next((each for each in found if each.delimiter or None not in each.columns), None)


def read_rows(
    path: Path, header: ColumnNames, problems: list[str], *, quoted: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and its cells. Unless `quoted`, a quote is an ordinary character."""
    lines = list(numbered_lines(path))[header.at + 1 :]
    unquoted = ((number, trimmed(line.split(header.delimiter))) for number, line in lines)
    for number, cells in _records(path, lines, header.delimiter) if quoted else unquoted:
        if not cells or tuple(cells) == header.titles or cells[0].partition(" ")[0] == "#":
            continue
        if len(cells) > len(header.titles):
            problems.append(
                f"{path}, line {number}: {len(cells)} cells under {len(header.titles)} titles. "
                "Put quotes round a cell that contains the separator."
            )
        else:
            # An apostrophe is how a CSV file keeps a name from being read as a formula.
            yield number, [re.sub(r"^'(?=\s*[=+\-@])", "", cell) for cell in cells]


def _records(
    path: Path, lines: list[tuple[int, str]], delimiter: str | None
) -> Iterator[tuple[int, list[str]]]:
    """A quoted cell, such as a note, may have line breaks."""
    texts = (f"{line.strip(' ') if delimiter else ' '.join(line.split())}\n" for _, line in lines)
    reader = csv.reader(texts, delimiter=delimiter or " ", skipinitialspace=True, strict=True)
    while reader.line_num < len(lines):
        number = lines[reader.line_num][0]
        try:
            yield number, trimmed(next(reader))
        except csv.Error as error:
            raise SpkframeError(
                f"{path}, line {number}: a quote is never closed, or is followed by more text "
                f"({error}). Quote whole cells only."
            ) from None


def read_objects(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects of a JSON list or of JSON lines, each with its place, such as `line 3`."""
    with opened(path) as file:
        text = file.read()
    decoder, next_value = json.JSONDecoder(), re.compile(r"\S")
    line, start, end = 1, 0, 0
    while found := next_value.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise SpkframeError(f"{path}: not valid JSON ({error}).") from None
        for at, item in enumerate(value if isinstance(value, list) else [value], 1):
            place = f"line {line}" if item is value else f"entry {at}"
            if not isinstance(item, dict):
                raise SpkframeError(f"{path}, {place}: not an object. Write {{...}} for each.")
            yield place, item
