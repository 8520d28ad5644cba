"""A manifest's table or JSON as rows, under the columns that its titles stand for."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from spkframe.audio import is_audio
from spkframe.lists import Table, by_title, column_key, head, read_objects
from spkframe.plugin import SpkframeError

Row: TypeAlias = dict[str, str]
"""The cells that have a value, under the columns of `TITLES`. A format may add the utterance's
`name`, and `local` if the speaker's label holds only within that recording. Any other column is
under its own title, after `OTHER`."""
Rows: TypeAlias = Iterable[tuple[str, Row]]
"""Each with its place, such as `line 3`."""

OTHER = "other:"
NO_VALUE = ("", "na", "n/a", "nan", "null", "none", "-")
NEEDED = ("path", "speaker")
TIMES = {
    "start": "start begin offset onset tbeg tmin",
    "end": "end stop tend tmax",
    "duration": "duration dur tdur length",
}
IN_SECONDS = ("", "time", "s", "sec", "secs", "seconds")
TITLES = by_title(
    path="path file filename filepath audio audiofile audiopath audiofilepath wav wavpath",
    speaker="speaker speakerid speakername spk spkid",
    session="session sessionid",
    sex="sex gender",
    role="role",
    channel="channel side",
    handset="handset",
    group="group",
) | {
    title + unit: column
    for column, titles in TIMES.items()
    for title in titles.split()
    for unit in IN_SECONDS
}
LIKE_A_TIME = re.compile(
    r"start|begin|offset|onset|duration|length|time|second|sample(?!.?(rate|id))|frames"
    r"|(?<![a-z])(from|to|until|end|stop|dur|len|secs?|ms|msec|mins?|minutes|t[012]?)(?![a-z])"
)


def is_json(path: Path) -> bool:
    is_named = path.name.lower().removesuffix(".gz").endswith((".json", ".jsonl"))
    return is_named or bool(re.match(r'\s*(\[\s*)?\{\s*"', head(path)))


def json_rows(path: Path, titles: dict[str, str]) -> Rows:
    for place, entry in read_objects(path):
        columns = [titles.get(column_key(key)) for key in entry]
        if "path" not in columns:
            raise SpkframeError(
                f"{path}, {place}: no 'path' among its keys ({', '.join(list(entry)[:10])}). "
                "A JSON manifest has an object with 'path' and 'speaker' for each utterance."
            )
        _check_titles(path, list(entry), columns, [list(map(str, entry.values()))])
        yield place, row_of(zip(with_others(entry, columns), entry.values(), strict=True))


def table_rows(table: Table, problems: list[str]) -> Rows:
    path = table.path
    records = list(table.rows(problems))
    _check_titles(path, table.titles, table.columns, [cells for _, cells in records])
    columns = with_others(table.titles, table.columns)
    for number, cells in records:
        row = row_of(zip(columns, cells, strict=False))
        # A file's or a speaker's name may start with # too.
        if cells[0].startswith("#") and not is_audio(row.get("path", "")):
            continue
        if table.separator == ";":  # Where semicolons separate, commas are decimal.
            row |= {column: row[column].replace(",", ".") for column in row.keys() & TIMES}
        if "start" in table.columns and "start" not in row and "end" in row:
            problems.append(
                f"{path}, line {number}: it has an end but no start. Write 0 for the beginning."
            )
        yield f"line {number}", row


def with_others(titles: Iterable[str], columns: Iterable[str | None]) -> list[str]:
    """The columns, with `other:TITLE` for each title that stands for none."""
    return [column or OTHER + title for title, column in zip(titles, columns, strict=True)]


def _check_titles(
    path: Path, titles: Sequence[str], columns: Sequence[str | None], table: list[list[str]]
) -> None:
    is_bounded = "start" in columns and ("end" in columns or "duration" in columns)
    for at, (title, column) in enumerate(zip(titles, columns, strict=True)):
        if column and columns.count(column) > 1:
            both = "' and '".join(titles[n] for n, other in enumerate(columns) if other == column)
            raise SpkframeError(f"{path}: two columns give the {column}: '{both}'. Rename one.")
        if column in TIMES and re.search(r"(?i)\((?!s\)|sec|h+:|m+:)", title):
            raise SpkframeError(f"{path}: '{title}' is not in seconds. Convert the column.")
        if not column and not is_bounded and _looks_like_time(title, table, at):
            raise SpkframeError(
                f"{path}: the column '{title}' looks like a time, and is not one that is read. If "
                "it says which part of the audio to use, give it in seconds as 'start', 'end' or "
                "'duration'. If not, remove or rename it."
            )


def _looks_like_time(title: str, table: list[list[str]], at: int) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower()
    if not LIKE_A_TIME.search(words):
        return False
    span = r"\d[\d.,:]*( ?m?s)?( ?- ?\d[\d.,]*[\d.,:]*)?"
    return any(re.fullmatch(span, cells[at][:40]) for cells in table if len(cells) > at)


def row_of(cells: Iterable[tuple[str | None, object]]) -> Row:
    """From (column, value). `NA` and the like mean no value, but a speaker may be called so, and
    a time that is unknown must not pass for one that was left out.
    """
    row = {}
    for column, value in cells:
        absent = "null" if column in TIMES else ""
        text = absent if value is None else str(value).strip()
        if not column or not text:
            continue
        is_category = column.startswith(OTHER) and text.lower() == "none"  # As in no noise.
        if text.lower() not in NO_VALUE or column in (*NEEDED, *TIMES) or is_category:
            row[column] = text
    return row


def is_null(cell: str) -> bool:
    """Whether a time is marked as absent. NaN is not: it comes from a calculation that failed."""
    return cell.lower() in NO_VALUE and cell.lower() != "nan"


def complete_rows(path: Path, rows: Rows, problems: list[str]) -> list[tuple[str, Row]]:
    """Those that have a path and a speaker. Each of the others is a problem."""
    complete = []
    for place, row in rows:
        if any("\n" in cell for column, cell in row.items() if not column.startswith(OTHER)):
            problems.append(f"{path}, {place}: a cell has a line break. Check its quotes.")
        elif missing := [column for column in NEEDED if column not in row]:
            problems.append(f"{path}, {place}: no {missing[0]}. Fill it in, or drop the row.")
        else:
            complete.append((place, row))
    return complete
