"""A table with a row for each utterance, as a spreadsheet saves it, or the same in JSON."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from spkframe.audio import is_audio
from spkframe.lists import (
    by_title,
    column_key,
    find_header,
    head,
    is_trial_list,
    open_text,
    read_objects,
    read_rows,
)
from spkframe.plugin import SpkframeError
from spkframe_corpora.labels import with_local_speakers
from spkframe_corpora.rows import Listed, Row, Rows, row_of

NEEDED = ("path", "speaker")
DIARIZED = {"file", "start", "end", "speaker"}
"""The header that `spkframe diarize` writes."""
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


class Manifest(Listed):
    """A CSV, TSV or JSON file with the columns `path` and `speaker`.

    It may also have `session`, `sex`, `role`, `start`, `end` or `duration`, `channel`, `handset`
    and `group`.
    """

    name = "manifest"
    priority = 50

    def matches(self, path: Path) -> bool:
        if is_json(path) or find_header(path, TITLES, NEEDED):
            return True
        return path.suffix.lower() in (".csv", ".tsv") and not is_trial_list(path)

    def rows(self, path: Path, problems: list[str]) -> Rows:
        if is_json(path):
            rows = json_rows(path, TITLES)
            titles = [*next(read_objects(path), ("", {}))[1]]
        else:
            header, rows = find_header(path, TITLES, NEEDED), table_rows(path, TITLES, problems)
            titles = [*header.titles] if header else []
        if {key for key in map(column_key, titles) if key in TITLES} - {"channel"} != DIARIZED:
            return rows
        turns = list(rows)
        # Its channels count from 1, so a call whose second side was deleted is not ambiguous.
        if {row.get("channel") for _, row in turns} <= {"1", None}:
            turns = [(at, row | {"channel": "A"} if "channel" in row else row) for at, row in turns]
        return with_local_speakers(turns)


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
        yield place, row_of(zip(columns, entry.values(), strict=True))


def table_rows(
    path: Path, titles: dict[str, str], problems: list[str]
) -> Iterator[tuple[str, Row]]:
    header = find_header(path, titles, NEEDED)
    if header is None:
        raise _no_header(path, titles)
    table = list(read_rows(path, header, problems))
    _check_titles(path, header.titles, header.columns, [cells for _, cells in table])
    for number, cells in table:
        row = row_of(zip(header.columns, cells, strict=False))
        # A file's or a speaker's name may start with # too.
        if cells[0].startswith("#") and not is_audio(row.get("path", "")):
            continue
        if header.delimiter == ";":  # Where semicolons separate, commas are decimal.
            row |= {column: row[column].replace(",", ".") for column in row.keys() & TIMES}
        if "start" in header.columns and "start" not in row and "end" in row:
            problems.append(
                f"{path}, line {number}: it has an end but no start. Write 0 for the beginning."
            )
        yield f"line {number}", row


def _no_header(path: Path, titles: dict[str, str]) -> SpkframeError:
    with open_text(path) as blocks:
        next(blocks, None)  # Text in another encoding is the likelier cause.
    for has, lacks in (NEEDED, NEEDED[::-1]):
        if header := find_header(path, titles, [has]):
            return SpkframeError(
                f"{path}: none of its columns ({', '.join(header.titles)[:200]}) is the {lacks}. "
                f"Title that column '{lacks}'."
            )
    return SpkframeError(
        f"{path}: no header row. Name the columns, with at least 'path' and 'speaker'."
    )


def _check_titles(
    path: Path, titles: Sequence[str], columns: Sequence[str | None], table: list[list[str]]
) -> None:
    is_bounded = "start" in columns and ("end" in columns or "duration" in columns)
    for at, (title, column) in enumerate(zip(titles, columns, strict=True)):
        if column and columns.count(column) > 1:
            both = "' and '".join(titles[n] for n, each in enumerate(columns) if each == column)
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
