"""Rows become utterances: their times, channels and speakers are read and checked."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from spkframe.audio import AudioFile
from spkframe.lists import composed, local_labels
from spkframe.plugin import Recording, SpkframeError, Utterance, suggest
from spkframe_corpora.files import SEXES, Sex
from spkframe_corpora.rows import NO_VALUE, OTHER, TIMES, Row, Rows, is_null
from spkframe_corpora.splits import ROLES

T = TypeVar("T")
SIDES = {"left": 0, "right": 1, "l": 0, "r": 1, **{side: at for at, side in enumerate("abcdefgh")}}
ANY_SEX: dict[str, Sex | None] = {**SEXES, **dict.fromkeys(("u", "unknown", "x", "other"))}
ROUNDING_SECONDS = 0.5
"""A duration may differ this much from the end minus the start."""


def utterances_of(
    path: Path,
    numbered_rows: list[tuple[str, Row]],
    files: Iterable[Path | Recording],
    problems: list[str],
) -> list[Utterance]:
    rows = [row for _, row in numbered_rows]
    first_channel = first_channel_of(path, rows, problems)
    is_split = any("role" in row for row in rows)
    uses = Counter(row["path"] for row in rows)
    utterances = []
    for (place, row), file in zip(numbered_rows, files, strict=True):
        try:
            if is_split and "role" not in row:
                raise SpkframeError("no role. Give every row a role, or none.")
            utterances.append(utterance_of(row, file, first_channel, is_part=uses[row["path"]] > 1))
        except SpkframeError as error:
            problems.append(f"{path}, {place}: {error}")
    problems += _misspelt_speakers(path, utterances)
    return utterances


def utterance_of(row: Row, file: Path | Recording, first_channel: int, is_part: bool) -> Utterance:
    """`is_part` says that other rows have the same file, so that its name needs its times."""
    row = _without_null_times(row)
    # A stored vector already stands for its segment.
    start, end = (0.0, None) if isinstance(file, Recording) else _span(row)
    number = _channel_number(row)
    channel = _choice(row, "channel", SIDES) if number is None else number - first_channel
    name = row["path"].replace("\\", "/")
    if channel is not None:
        name += f":{'AB'[channel]}" if channel < 2 else f":{channel + 1}"
    if start or "end" in row or (end and is_part):
        name += f"@{start:.10g}-" if end is None else f"@{start:.10g}-{end:.10g}"
    return Utterance(
        name=composed(row.get("name", name)),
        speaker=composed(row["speaker"]).replace("\N{NO-BREAK SPACE}", " "),
        recording=file if isinstance(file, Recording) else AudioFile(file, channel),
        start=start,
        end=end,
        session=row.get("session"),
        sex=_choice(row, "sex", ANY_SEX),
        role=_choice(row, "role", ROLES),
        group=row.get("group"),
        handset=row.get("handset"),
        speaker_is_local="local" in row,
        columns={
            column.removeprefix(OTHER): composed(cell)
            for column, cell in row.items()
            if column == "channel" or (column.startswith(OTHER) and column != OTHER)
        },
    )


def _without_null_times(row: Row) -> Row:
    """Drops times such as `NA` where the segment is clear without them. `_span` refuses others."""
    null = {column for column in TIMES if column in row and is_null(row[column])}
    if all(row.get(column, "0").lower() in NO_VALUE for column in ("start", "end")):
        null |= {"start", "end"}  # As pandas writes a whole file among segments.
    known = (row.keys() & TIMES.keys()) - null
    is_whole = not known and null != {"start"}
    has_end = bool(known - {"start"})
    is_bounded = "start" not in null and (has_end or row.get("start") in ("0", "0.0"))
    if is_whole or is_bounded:
        return {column: cell for column, cell in row.items() if column not in null}
    return row


def _span(row: Row) -> tuple[float, float | None]:
    if "end" in row and row.get("start", "0").lower() in NO_VALUE:
        raise SpkframeError(
            f"it has an end but no start: '{row['start']}' is not a time. Write seconds."
        )
    start = parse_seconds(row.get("start", "0"))
    duration = parse_seconds(row["duration"]) if "duration" in row else None
    if "end" not in row:
        if duration == 0:
            raise SpkframeError("its duration is 0. Correct it, or drop the row.")
        return start, None if duration is None else round(start + duration, 9)
    end = parse_seconds(row["end"])
    if end <= start:
        raise SpkframeError(f"the end, {row['end']}, is not after the start.")
    # Beside an end, a duration is either the segment's or the whole file's.
    if duration is not None and min(abs(end - start - duration), end - duration) > ROUNDING_SECONDS:
        raise SpkframeError(
            f"the duration, {row['duration']}, does not fit the start and the end, {row['end']}. "
            "Write all three in seconds, or remove a column."
        )
    return start, end


def _choice(row: Row, column: str, choices: Mapping[str, T | None]) -> T | None:
    if column not in row:
        return None
    if row[column].lower() not in choices:
        raise SpkframeError(f"'{row[column]}' is not a {column}. {suggest(row[column], choices)}")
    return choices[row[column].lower()]


def parse_seconds(cell: str) -> float:
    """Seconds, `m:ss` or `h:mm:ss`, with a decimal point or comma."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise SpkframeError(f"the comma in '{cell}' is ambiguous. Write seconds like 1234.5.")
    try:
        parts = [float(part) for part in cell.replace(",", ".").split(":")]
    except ValueError:
        parts = []
    if not 1 <= len(parts) <= 3 or not all(0 <= part < math.inf for part in parts):
        raise SpkframeError(f"'{cell}' is not a time. Write seconds, like 62.5, or 0:01:02.5.")
    return sum(part * 60.0**power for power, part in enumerate(reversed(parts)))


def channel_cell(channel: int | None) -> str | None:
    """A channel that counts from 0, as a cell that means it whatever the other rows have."""
    if channel is None:
        return None
    return "ABCDEFGH"[channel] if channel < 8 else str(channel + 1)


def _channel_number(row: Row) -> int | None:
    match = re.fullmatch(r"([0-9]{1,2})(?:[.,]0+)?", row.get("channel", ""))
    return int(match[1]) if match else None


def first_channel_of(path: Path, rows: list[Row], problems: list[str]) -> int:
    """The number that means the first channel. Programs count from 0, and people from 1."""
    numbers = set(map(_channel_number, rows)) - {None}
    if numbers == {1}:
        problems.append(
            f"{path}: channel 1 could be the first or the second. Write A for the first and B for "
            "the second, or leave it empty for files with one channel."
        )
    return 0 if 0 in numbers else 1


def _misspelt_speakers(path: Path, utterances: list[Utterance]) -> Iterator[str]:
    seen: dict[str, str] = {}
    for speaker in dict.fromkeys(utterance.speaker for utterance in utterances):
        other = seen.setdefault(speaker.casefold(), speaker)
        if other != speaker:
            yield (
                f"{path}: the speakers '{other}' and '{speaker}' differ only in letter case. "
                "Spell them alike, or make two people's names distinct."
            )


def with_local_speakers(numbered_rows: Rows) -> Rows:
    """`speaker 1` is someone else in each recording, and on each side of a call. It is renamed
    where there are several, and otherwise marked `local`.
    """
    numbered_rows = list(numbered_rows)
    timed = [row for _, row in numbered_rows if {"path", "speaker", "start"} <= row.keys()]
    labels = local_labels({row["speaker"] for row in timed})
    local = [row for row in timed if row["speaker"] in labels]
    has_several = len({row["path"] for row in local}) > 1
    sides = defaultdict(set)
    for row in local:
        sides[row["speaker"], row["path"]].add(row.get("channel"))
    for row in local:
        if len(sides[row["speaker"], row["path"]]) > 1 and "channel" in row:
            row["speaker"] += f" of {row['path']}:{row['channel']}"
        elif has_several:
            row["speaker"] += f" of {row['path']}"
        else:
            row["local"] = "yes"
    return numbered_rows
