"""Manifests: a table or JSON file with a row for each utterance."""

import math
import re
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NoReturn, TypeAlias, TypeVar

from spkframe.audio import AudioFile, children, is_audio
from spkframe.lists import (
    Table,
    Turn,
    by_title,
    column_key,
    composed,
    find_table,
    head,
    is_trial_list,
    local_labels,
    read_objects,
)
from spkframe.plugin import Corpus, CorpusFormat, Recording, SpkframeError, Utterance, suggest
from spkframe_corpora.files import SEXES, Sex, corpus_name, locate
from spkframe_corpora.splits import ROLES
from spkframe_corpora.vector_files import read_npy, unequal_lengths

T = TypeVar("T")
Row: TypeAlias = dict[str, str]
"""The cells that have a value, under the columns of `TITLES`. A format may add the utterance's
`name`, and `local` if the speaker's label holds only within that recording. Any other column is
under its own title, after `OTHER`."""
Rows: TypeAlias = Iterable[tuple[str, Row]]
"""Each with its place, such as `line 3`."""

OTHER = "other:"
SIDES = {"left": 0, "right": 1, "l": 0, "r": 1, **{side: at for at, side in enumerate("abcdefgh")}}
NO_VALUE = ("", "na", "n/a", "nan", "null", "none", "-")
ANY_SEX: dict[str, Sex | None] = {**SEXES, **dict.fromkeys(("u", "unknown", "x", "other"))}
ROUNDING_SECONDS = 0.5
"""A duration may differ this much from the end minus the start."""


NEEDED = ("path", "speaker")
DIARIZE_TITLES = {"file", "start", "end", "speaker"}
"""The header that `spkframe diarize` writes."""
TURN_LISTS = ("turns", "segments", "diarization")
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


class ManifestFormat(CorpusFormat):
    """A file that lists utterances. A format says how to tell it, and turns it into rows."""

    priority = 55

    @abstractmethod
    def matches(self, path: Path) -> bool:
        """Whether the file's beginning is in this format."""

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
        numbered_rows = complete_rows(path, self.rows(path, problems), problems)
        files = self.files(path, [row for _, row in numbered_rows], problems)
        sources = [read_npy(each) if each.suffix == ".npy" else each for each in files]
        utterances = utterances_of(path, numbered_rows, sources, problems)
        problems += unequal_lengths(utterances)
        return Corpus(corpus_name(location), tuple(utterances), problems=tuple(problems))


class Manifest(ManifestFormat):
    """A CSV, TSV or JSON file with the columns `path` and `speaker`.

    It may also have `session`, `sex`, `role`, `start`, `end` or `duration`, `channel`, `handset`
    and `group`. Reports can be broken down by these, and by any other column.
    """

    name = "manifest"
    priority = 50

    def matches(self, path: Path) -> bool:
        if is_json(path) or find_table(path, TITLES, NEEDED):
            return True
        # A manifest that lacks a needed title is taken too, so that the message says which. Its
        # starts of 0 and 1 could pass for a trial list's answers.
        if path.suffix.lower() not in (".csv", ".tsv"):
            return False
        return bool(find_table(path, TITLES, ("path", "start"))) or not is_trial_list(path)

    def rows(self, path: Path, problems: list[str]) -> Rows:
        if _lists_one_recording(path) and _audio_beside(path):
            return with_local_speakers(_turn_rows(path, problems))
        if is_json(path):
            rows, titles = json_rows(path, TITLES), tuple(next(read_objects(path), ("", {}))[1])
        else:
            table = find_table(path, TITLES, NEEDED) or _refuse_header(path)
            rows, titles = table_rows(table, problems), table.titles
        if {key for key in map(column_key, titles) if key in TITLES} - {
            "channel"
        } != DIARIZE_TITLES:
            return rows
        return with_local_speakers(_with_first_side(list(rows)))

    def read_turns(self, path: Path) -> dict[Path, list[Turn]]:
        problems: list[str] = []
        numbered_rows = complete_rows(path, _turn_rows(path, problems), problems)
        rows = [row for _, row in numbered_rows]
        first_channel = _first_channel(path, rows, problems)
        names = list(dict.fromkeys(row["path"] for row in rows))
        files = dict(zip(names, locate(path, names, []), strict=True))
        found = defaultdict(list)
        for place, row in numbered_rows:
            try:
                each = _utterance(row, files[row["path"]], first_channel, is_part=True)
                if each.end is None or "start" not in row:
                    raise SpkframeError("a turn needs a 'start', and an 'end' or a 'duration'.")
            except SpkframeError as error:
                problems.append(f"{path}, {place}: {error}")
                continue
            assert isinstance(each.recording, AudioFile)
            turn = Turn(each.start, each.end, each.speaker, channel=each.recording.channel)
            found[files[row["path"]]].append(turn)
        if problems:
            raise SpkframeError(problems[0])
        return found


def _turn_rows(path: Path, problems: list[str]) -> list[tuple[str, Row]]:
    """Where no row names its audio, that is the file beside the list that has the list's name."""
    if is_json(path):
        rows = [
            (place, row_of((TITLES.get(column_key(key)), value) for key, value in entry.items()))
            for place, entry in _json_turns(path)
        ]
    elif table := find_table(path, TITLES, ("speaker", "start")):
        rows = list(table_rows(table, problems))
    else:
        raise SpkframeError(
            "no header row. Add one with 'file', 'start', 'end' and 'speaker'.", path
        )
    if not any("path" in row for _, row in rows):
        audio = _audio_beside(path) or path.stem
        rows = [(place, row | {"path": audio}) for place, row in rows]
    return _with_first_side(rows)


def _json_turns(path: Path) -> Iterator[tuple[str, dict[str, object]]]:
    """Some tools put the list inside an object."""
    for place, entry in read_objects(path):
        inner = next((entry[key] for key in TURN_LISTS if key in entry), None)
        if "start" not in entry and isinstance(inner, list):
            outer = {key: value for key, value in entry.items() if key in ("file", "speaker")}
            for number, turn in enumerate(inner, 1):
                yield f"{place}, turn {number}", outer | (turn if isinstance(turn, dict) else {})
        else:
            yield place, entry


def _lists_one_recording(path: Path) -> bool:
    """Whether it has turns, and does not say of which audio."""
    if is_json(path):
        first = next(_json_turns(path), ("", {}))[1]
        columns = {TITLES.get(column_key(key)) for key in first}
    else:
        table = find_table(path, TITLES, ("speaker", "start"))
        columns = set(table.columns if table else ())
    return {"speaker", "start"} <= columns and "path" not in columns


def _audio_beside(path: Path) -> str | None:
    names = [each.name for each in children(path.parent) if is_audio(each.name)]
    found = [name for name in names if path.stem in (name, Path(name).stem)]
    if len(found) > 1:
        raise SpkframeError(f"its audio could be {found[0]} or {found[1]}. Add a 'file'.", path)
    return found[0] if found else None


def _with_first_side(turns: list[tuple[str, Row]]) -> list[tuple[str, Row]]:
    """Turns' channels count from 1, so a call whose second side was deleted is not ambiguous."""
    if {row.get("channel") for _, row in turns} <= {"1", None}:
        return [(at, row | {"channel": "A"} if "channel" in row else row) for at, row in turns]
    return turns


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
    path, records = table.path, list(table.rows(problems))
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
    return [column or OTHER + title for title, column in zip(titles, columns, strict=True)]


def _refuse_header(path: Path) -> NoReturn:
    for has, lacks in (NEEDED, NEEDED[::-1]):
        if table := find_table(path, TITLES, [has]):
            raise SpkframeError(
                f"{path}: none of its columns ({', '.join(table.titles)[:200]}) is the {lacks}. "
                f"Title that column '{lacks}'."
            )
    raise SpkframeError(
        "no header row. Name the columns, with at least 'path' and 'speaker'.", path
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


# From rows to utterances


def row_of(cells: Iterable[tuple[str | None, object]]) -> Row:
    """From (column, value). `NA` and the like mean no value, but a speaker may be called so, and
    a time that is unknown must not pass for one that was left out.
    """
    row = {}
    for column, value in cells:
        text = ("null" if column in TIMES else "") if value is None else str(value).strip()
        is_literal = column in ("path", "speaker", *TIMES)
        is_literal |= text.lower() == "none" and str(column).startswith(OTHER)  # As in no noise.
        if column and text and (is_literal or text.lower() not in NO_VALUE):
            row[column] = text
    return row


def is_null(cell: str) -> bool:
    """Whether a time is marked as absent. NaN is not: it comes from a calculation that failed."""
    return cell.lower() in NO_VALUE and cell.lower() != "nan"


def complete_rows(path: Path, rows: Rows, problems: list[str]) -> list[tuple[str, Row]]:
    complete = []
    for place, row in rows:
        if any("\n" in cell for column, cell in row.items() if not column.startswith(OTHER)):
            problems.append(f"{path}, {place}: a cell has a line break. Check its quotes.")
        elif missing := [column for column in ("path", "speaker") if column not in row]:
            problems.append(f"{path}, {place}: no {missing[0]}. Fill it in, or drop the row.")
        else:
            complete.append((place, row))
    return complete


def utterances_of(
    path: Path,
    numbered_rows: list[tuple[str, Row]],
    files: Iterable[Path | Recording],
    problems: list[str],
) -> list[Utterance]:
    rows = [row for _, row in numbered_rows]
    first_channel = _first_channel(path, rows, problems)
    is_split = any("role" in row for row in rows)
    uses = Counter(row["path"] for row in rows)
    utterances = []
    for (place, row), file in zip(numbered_rows, files, strict=True):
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
        columns={
            column.removeprefix(OTHER): composed(cell)
            for column, cell in row.items()
            if column == "channel" or (column.startswith(OTHER) and column != OTHER)
        },
    )


def _without_null_times(row: Row) -> Row:
    """Drops those that leave the segment in no doubt. Any other is refused when it is read."""
    null = {column for column in TIMES if column in row and is_null(row[column])}
    if all(row.get(column, "0").lower() in NO_VALUE for column in ("start", "end")):
        null |= {"start", "end"}  # As pandas writes a whole file among segments.
    known = (row.keys() & TIMES.keys()) - null
    is_whole = not known and null != {"start"}
    is_bounded = "start" not in null and (known - {"start"} or row.get("start") in ("0", "0.0"))
    return {key: row[key] for key in row if key not in null} if is_whole or is_bounded else row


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
        return start, duration and round(start + duration, 9)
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
        if (other := seen.setdefault(speaker.casefold(), speaker)) != speaker:
            yield (
                f"{path}: the speakers '{other}' and '{speaker}' differ only in letter case. "
                "Spell them alike, or make two people's names distinct."
            )


# A diarizer's labels, which hold within one recording, and people's names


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
