"""What every manifest shares, whoever wrote it: a row for each utterance."""

import math
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias, TypeVar

from spkframe.audio import AudioFile, is_audio
from spkframe.lists import composed
from spkframe.plugin import Corpus, CorpusFormat, Recording, SpkframeError, Utterance, suggest
from spkframe_corpora.files import SEXES, Sex, corpus_name, locate
from spkframe_corpora.split import ROLES
from spkframe_corpora.stored import read_npy, unequal_lengths

T = TypeVar("T")
Row: TypeAlias = dict[str, str]
"""The cells that have a value, under the columns of our own manifest, and perhaps `name` and
`local`."""
Rows: TypeAlias = Iterable[tuple[str, Row]]
"""Each with its place, such as `line 3`."""

SIDES = {"left": 0, "right": 1, "l": 0, "r": 1, **{side: at for at, side in enumerate("abcdefgh")}}
NO_VALUE = ("", "na", "n/a", "nan", "null", "none", "-")
TIME_COLUMNS = ("start", "end", "duration")
ANY_SEX: dict[str, Sex | None] = {**SEXES, **dict.fromkeys(("u", "unknown", "x", "other"))}
ROUNDING_SECONDS = 0.5


class Listed(CorpusFormat):
    """A file that lists utterances. A format says how to tell it, and turns it into rows."""

    priority = 55

    @abstractmethod
    def matches(self, path: Path) -> bool: ...

    @abstractmethod
    def rows(self, path: Path, problems: list[str]) -> Rows: ...

    def listing(self, location: Path) -> Path:
        """The file that a location stands for."""
        return location

    def files(self, path: Path, rows: list[Row], problems: list[str]) -> list[Path]:
        """Where each row's audio is. A format may complete its rows once that is known."""
        return locate(path, [row["path"] for row in rows], problems)

    def recognises(self, location: str) -> bool:
        path = self.listing(Path(location))
        return path.is_file() and not is_audio(path) and self.matches(path)

    def load(self, location: str) -> Corpus:
        path = self.listing(Path(location))
        problems: list[str] = []
        placed = complete_rows(path, self.rows(path, problems), problems)
        files = self.files(path, [row for _, row in placed], problems)
        sources = [read_npy(each) if each.suffix == ".npy" else each for each in files]
        utterances = utterances_of(path, placed, sources, problems)
        problems += unequal_lengths(utterances)
        return Corpus(corpus_name(location), tuple(utterances), problems=tuple(problems))


def row_of(cells: Iterable[tuple[str | None, object]]) -> Row:
    """From (column, value). `NA` and the like mean no value, but a speaker may be called so, and
    a time that is unknown must not pass for one that was left out.
    """
    row = {}
    for column, value in cells:
        text = ("null" if column in TIME_COLUMNS else "") if value is None else str(value).strip()
        is_literal = column in ("path", "speaker", *TIME_COLUMNS)
        if column and text and (is_literal or text.lower() not in NO_VALUE):
            row[column] = text
    return row


def is_null(cell: str) -> bool:
    """Whether a time is marked as absent. NaN is not: it comes from a calculation that failed."""
    return cell.lower() in NO_VALUE and cell.lower() != "nan"


def complete_rows(path: Path, rows: Rows, problems: list[str]) -> list[tuple[str, Row]]:
    complete = []
    for place, row in rows:
        if any("\n" in cell for cell in row.values()):
            problems.append(f"{path}, {place}: a cell has a line break. Check its quotes.")
        elif missing := [column for column in ("path", "speaker") if column not in row]:
            problems.append(f"{path}, {place}: no {missing[0]}. Fill it in, or drop the row.")
        else:
            complete.append((place, row))
    return complete


def utterances_of(
    path: Path,
    placed: list[tuple[str, Row]],
    files: Iterable[Path | Recording],
    problems: list[str],
) -> list[Utterance]:
    rows = [row for _, row in placed]
    first_channel = _first_channel(path, rows, problems)
    is_split = any("role" in row for row in rows)
    uses = Counter(row["path"] for row in rows)
    utterances = []
    for (place, row), file in zip(placed, files, strict=True):
        try:
            if is_split and "role" not in row:
                raise SpkframeError("no role. Give every row a role, or none.")
            utterances.append(_utterance(row, file, first_channel, uses[row["path"]] > 1))
        except SpkframeError as error:
            problems.append(f"{path}, {place}: {error}")
    problems += _misspelt_speakers(path, utterances)
    return utterances


def _utterance(row: Row, file: Path | Recording, first_channel: int, is_part: bool) -> Utterance:
    row = _without_null_times(row)
    # A stored vector already stands for its segment.
    start, end = (0.0, None) if isinstance(file, Recording) else _span(row)
    number = _channel_number(row)
    channel = _choice(row, "channel", SIDES) if number is None else number - first_channel
    name = row["path"].replace("\\", "/")
    if channel is not None:
        name += f":{'AB'[channel] if channel < 2 else channel + 1}"
    if start or "end" in row or (end and is_part):
        name += f"@{start:.10g}-{'' if end is None else f'{end:.10g}'}"
    return Utterance(
        composed(row.get("name", name)),
        composed(row["speaker"]).replace("\N{NO-BREAK SPACE}", " "),
        file if isinstance(file, Recording) else AudioFile(file, channel),
        start,
        end,
        session=row.get("session"),
        sex=_choice(row, "sex", ANY_SEX),
        role=_choice(row, "role", ROLES),
        group=row.get("group"),
        handset=row.get("handset"),
        speaker_is_local="local" in row,
    )


def _without_null_times(row: Row) -> Row:
    """Drops those that leave the segment in no doubt. Any other is refused when it is read."""
    null = {column for column in TIME_COLUMNS if column in row and is_null(row[column])}
    if all(row.get(column, "0").lower() in NO_VALUE for column in ("start", "end")):
        null |= {"start", "end"}  # As pandas writes a whole file among segments.
    known = (row.keys() & TIME_COLUMNS) - null
    is_whole = not known and null != {"start"}
    is_bounded = "start" not in null and (known - {"start"} or row.get("start") in ("0", "0.0"))
    return {key: row[key] for key in row.keys() - null} if is_whole or is_bounded else row


def _span(row: Row) -> tuple[float, float | None]:
    if "end" in row and row.get("start", "0").lower() in NO_VALUE:
        raise SpkframeError(
            f"it has an end but no start: '{row['start']}' is not a time. Write seconds."
        )
    start = seconds(row.get("start", "0"))
    duration = seconds(row["duration"]) if "duration" in row else None
    if "end" not in row:
        if duration == 0:
            raise SpkframeError("its duration is 0. Correct it, or drop the row.")
        return start, duration and round(start + duration, 9)
    end = seconds(row["end"])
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


def seconds(cell: str) -> float:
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


def side(channel: int | None) -> str | None:
    """A channel that counts from 0, as a cell that means it whatever the other rows have."""
    return None if channel is None else "ABCDEFGH"[channel : channel + 1] or str(channel + 1)


def _channel_number(row: Row) -> int | None:
    match = re.fullmatch(r"([0-9]{1,2})(?:[.,]0+)?", row.get("channel", ""))
    return int(match[1]) if match else None


def _first_channel(path: Path, rows: list[Row], problems: list[str]) -> int:
    """Programs count channels from 0, and people from 1."""
    numbers = set(map(_channel_number, rows)) - {None}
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
