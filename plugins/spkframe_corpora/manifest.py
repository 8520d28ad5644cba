"""A table with a row for each utterance, as a spreadsheet saves it."""

import csv
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from spkframe.audio import AudioFile, is_audio
from spkframe.lists import (
    DELIMITERS,
    column_key,
    composed,
    is_trial_list,
    open_text,
    split_rows,
    trimmed,
)
from spkframe.plugin import Corpus, CorpusFormat, SpkframeError, Utterance, suggest
from spkframe_corpora.files import SEXES, Sex, corpus_name, locate, numbered_lines
from spkframe_corpora.split import ROLES

T = TypeVar("T")

MAX_TITLE_LINES = 20
TITLES = {
    title: column
    for column, titles in {
        "path": "path file filename filepath audio audiofile audiopath wav wavpath",
        "speaker": "speaker speakerid speakername spk spkid",
        "session": "session sessionid",
        "sex": "sex gender",
        "role": "role",
        "start": "start starttime startseconds begin",
        "end": "end endtime endseconds stop",
        "channel": "channel side",
        "handset": "handset",
        "group": "group",
    }.items()
    for title in titles.split()
}
SIDES = {"a": 0, "b": 1, "left": 0, "right": 1, "l": 0, "r": 1}
NO_VALUE = ("", "na", "n/a", "nan", "null", "none", "-")
ANY_SEX: dict[str, Sex | None] = {**SEXES, **dict.fromkeys(("u", "unknown", "x", "other"))}


@dataclass(frozen=True)
class _Header:
    at: int
    delimiter: str | None
    titles: list[str]
    columns: list[str | None]


class Manifest(CorpusFormat):
    """A CSV or TSV file with the columns `path` and `speaker`.

    It may also have `session`, `sex`, `role`, `start`, `end`, `channel`, `handset` and `group`.
    """

    name = "manifest"
    priority = 50

    def recognises(self, location: str) -> bool:
        path = Path(location)
        if not path.is_file() or is_audio(path):
            return False
        with open_text(path) as blocks:
            if _find_header([line for line in next(blocks, []) if line.strip()]):
                return True
        return path.suffix.lower() in (".csv", ".tsv") and not is_trial_list(path)

    def load(self, location: str) -> Corpus:
        path = Path(location)
        problems: list[str] = []
        header, rows = _read_rows(path, problems)
        files = locate(path, [row["path"] for row in rows.values()], problems)
        first_channel = _first_channel(path, rows, problems)
        is_split = any("role" in row for row in rows.values())
        utterances = []
        for (number, row), file in zip(rows.items(), files, strict=True):
            try:
                if is_split and "role" not in row:
                    raise SpkframeError("no role. Give every row a role, or none.")
                utterances.append(_utterance(row, file, first_channel, header))
            except SpkframeError as error:
                problems.append(f"{path}, line {number}: {error}")
        problems += _misspelt_speakers(path, utterances)
        return Corpus(corpus_name(location), tuple(utterances), problems=tuple(problems))


def _find_header(lines: list[str]) -> _Header | None:
    for at, line in enumerate(lines[:MAX_TITLE_LINES]):
        for delimiter in DELIMITERS:
            [titles] = split_rows([line], delimiter)
            columns = [TITLES.get(column_key(title)) for title in titles]
            # A title such as "Speaker and file list" is no header.
            is_prose = delimiter is None and None in columns
            if "path" in columns and "speaker" in columns and not is_prose:
                return _Header(at, delimiter, titles, columns)
    return None


def _read_rows(path: Path, problems: list[str]) -> tuple[_Header, dict[int, dict[str, str]]]:
    """By line number, each row's cells that have a value."""
    lines = numbered_lines(path, problems)
    header = _find_header([line for _, line in lines])
    if header is None:
        raise SpkframeError(
            problems[0]
            if problems
            else f"{path}: no header row. Name the columns, with at least 'path' and 'speaker'."
        )
    _check_titles(path, header)
    rows = {}
    for number, cells in _records(path, lines[header.at + 1 :], header.delimiter):
        row = {
            column: cell
            for column, cell in zip(header.columns, cells, strict=False)
            if column and cell and (column in ("path", "speaker") or cell.lower() not in NO_VALUE)
        }
        if not cells or cells == header.titles or _is_comment(cells, row):
            continue
        if len(cells) > len(header.titles):
            problems.append(
                f"{path}, line {number}: {len(cells)} cells under {len(header.titles)} titles. "
                "Put quotes round a cell that contains the separator."
            )
        elif any("\n" in cell for cell in row.values()):
            problems.append(f"{path}, line {number}: a cell has a line break. Check its quotes.")
        elif missing := [column for column in ("path", "speaker") if column not in row]:
            problems.append(f"{path}, line {number}: no {missing[0]}. Fill it in, or drop the row.")
        else:
            rows[number] = row
    return header, rows


def _records(
    path: Path, lines: list[tuple[int, str]], delimiter: str | None
) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells. A quoted cell, such as a note, may have line breaks."""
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


def _is_comment(cells: list[str], row: dict[str, str]) -> bool:
    """A file's or a speaker's name may start with # too."""
    first_word = cells[0].partition(" ")[0]
    return first_word == "#" or (first_word.startswith("#") and not is_audio(row.get("path", "")))


def _check_titles(path: Path, header: _Header) -> None:
    for title, column in zip(header.titles, header.columns, strict=True):
        if column and header.columns.count(column) > 1:
            raise SpkframeError(f"{path}: two columns give the {column}. Rename or remove one.")
        if column in ("start", "end") and re.search(r"(?i)\((?!s\)|sec)", title):
            raise SpkframeError(f"{path}: '{title}' is not in seconds. Convert the column.")


def _utterance(row: dict[str, str], file: Path, first_channel: int, header: _Header) -> Utterance:
    if "start" not in row and "end" in row and "start" in header.columns:
        raise SpkframeError("it has an end but no start. Write 0 for the beginning.")
    start = _seconds(row.get("start", "0"), header.delimiter)
    end = _seconds(row["end"], header.delimiter) if "end" in row else None
    if end is not None and end <= start:
        raise SpkframeError(f"the end, {row['end']}, is not after the start.")
    number = _channel_number(row)
    channel = _choice(row, "channel", SIDES) if number is None else number - first_channel
    name = composed(row["path"].replace("\\", "/"))
    if channel is not None:
        name += f":{'AB'[channel] if channel < 2 else channel + 1}"
    if start or end:
        name += f"@{start:.10g}-{'' if end is None else f'{end:.10g}'}"
    return Utterance(
        name,
        composed(row["speaker"]),
        AudioFile(file, channel),
        start,
        end,
        session=row.get("session"),
        sex=_choice(row, "sex", ANY_SEX),
        role=_choice(row, "role", ROLES),
        group=row.get("group"),
        handset=row.get("handset"),
    )


def _choice(row: dict[str, str], column: str, choices: Mapping[str, T | None]) -> T | None:
    if column not in row:
        return None
    if row[column].lower() not in choices:
        raise SpkframeError(f"'{row[column]}' is not a {column}. {suggest(row[column], choices)}")
    return choices[row[column].lower()]


def _seconds(cell: str, delimiter: str | None) -> float:
    """Seconds, `m:ss` or `h:mm:ss`, with a decimal point or comma."""
    if delimiter != ";" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise SpkframeError(f"the comma in '{cell}' is ambiguous. Write seconds like 1234.5.")
    try:
        parts = [float(part) for part in cell.replace(",", ".").split(":")]
    except ValueError:
        parts = []
    if not 1 <= len(parts) <= 3 or not all(0 <= part < math.inf for part in parts):
        raise SpkframeError(f"'{cell}' is not a time. Write seconds, like 62.5, or 0:01:02.5.")
    return sum(part * 60.0**power for power, part in enumerate(reversed(parts)))


def _channel_number(row: dict[str, str]) -> int | None:
    match = re.fullmatch(r"([0-9]{1,2})(?:[.,]0+)?", row.get("channel", ""))
    return int(match[1]) if match else None


def _first_channel(path: Path, rows: dict[int, dict[str, str]], problems: list[str]) -> int:
    """Programs count channels from 0, and people from 1."""
    numbers = set(map(_channel_number, rows.values())) - {None}
    if numbers == {1}:
        problems.append(
            f"{path}: channel 1 could be the first or the second. Write A for the first and B for "
            "the second, or leave it empty for files with one channel."
        )
    return 0 if 0 in numbers else 1


def _misspelt_speakers(path: Path, utterances: list[Utterance]) -> Iterator[str]:
    seen: dict[str, str] = {}
    for speaker in dict.fromkeys(each.speaker for each in utterances):
        if (twin := seen.setdefault(speaker.casefold(), speaker)) != speaker:
            yield (
                f"{path}: the speakers '{twin}' and '{speaker}' differ only in letter case. "
                "Spell them alike, or make two people's names distinct."
            )
