"""CSV and JSON files of turns, as `spkframe diarize` and other diarizers write them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from spkframe.audio import AudioFile, children, is_audio
from spkframe.lists import Turn, column_key, find_table, read_objects
from spkframe.plugin import SpkframeError
from spkframe_corpora.files import locate
from spkframe_corpora.rows import TITLES, Row, complete_rows, is_json, row_of, table_rows
from spkframe_corpora.utterances import first_channel_of, utterance_of

TURN_LISTS = ("turns", "segments", "diarization")


def read_turns(path: Path) -> dict[Path, list[Turn]]:
    """Each audio file's turns. A row is read as it is for a corpus, and any problem is raised."""
    problems: list[str] = []
    numbered_rows = complete_rows(path, read_rows(path, problems), problems)
    rows = [row for _, row in numbered_rows]
    first_channel = first_channel_of(path, rows, problems)
    if problems:
        raise SpkframeError(problems[0])
    names = list(dict.fromkeys(row["path"] for row in rows))
    files = dict(zip(names, locate(path, names, []), strict=True))
    by_file = defaultdict(list)
    for place, row in numbered_rows:
        file = files[row["path"]]
        try:
            by_file[file].append(_turn(row, file, first_channel))
        except SpkframeError as error:
            raise SpkframeError(f"{path}, {place}: {error}") from None
    return by_file


def _turn(row: Row, file: Path, first_channel: int) -> Turn:
    said = utterance_of(row, file, first_channel, is_part=True)
    if said.end is None or "start" not in row:
        raise SpkframeError("a turn needs a 'start', and an 'end' or a 'duration'.")
    assert isinstance(said.recording, AudioFile)
    return Turn(said.start, said.end, said.speaker, channel=said.recording.channel)


def is_diarize_header(titles: Iterable[str]) -> bool:
    """Whether they are those of `spkframe diarize`, whose labels hold within one recording."""
    known = {key for key in map(column_key, titles) if key in TITLES}
    return known - {"channel"} == {"file", "start", "end", "speaker"}


def read_rows(path: Path, problems: list[str]) -> list[tuple[str, Row]]:
    """A row for each turn. Where no row names its audio, that is the recording beside the list
    that has the list's name.
    """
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
    return with_first_side(rows)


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


def is_beside_its_audio(path: Path) -> bool:
    """Whether it has turns that name no audio, and a recording beside it has its name."""
    if is_json(path):
        _, first = next(_json_turns(path), ("", {}))
        columns = {TITLES.get(column_key(key)) for key in first}
    else:
        table = find_table(path, TITLES, ("speaker", "start"))
        columns = set(table.columns if table else ())
    return {"speaker", "start"} <= columns and "path" not in columns and bool(_audio_beside(path))


def _audio_beside(path: Path) -> str | None:
    names = [file.name for file in children(path.parent) if is_audio(file.name)]
    fits = [name for name in names if path.stem in (name, Path(name).stem)]
    if len(fits) > 1:
        raise SpkframeError(f"its audio could be {fits[0]} or {fits[1]}. Add a 'file'.", path)
    return fits[0] if fits else None


def with_first_side(rows: list[tuple[str, Row]]) -> list[tuple[str, Row]]:
    """Turns' channels count from 1, so a call whose second side was deleted is not ambiguous."""
    if {row.get("channel") for _, row in rows} <= {"1", None}:
        return [(at, row | {"channel": "A"} if "channel" in row else row) for at, row in rows]
    return rows
