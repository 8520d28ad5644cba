"""The manifests of Common Voice, SpeechBrain and NeMo."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from spkframe.audio import AudioFile
from spkframe.lists import (
    ColumnNames,
    by_title,
    column_key,
    find_header,
    head,
    read_objects,
    read_rows,
    read_rttm,
)
from spkframe.plugin import AudioError, SpkframeError
from spkframe_corpora.files import SEXES, locate, regular_file
from spkframe_corpora.kaldi import session_in_path
from spkframe_corpora.labels import with_local_speakers
from spkframe_corpora.manifest import TITLES, is_json, json_rows
from spkframe_corpora.rows import Listed, Row, Rows, is_null, row_of, seconds
from spkframe_corpora.rttm import turn_rows, with_side

FEWEST_SAMPLES = 800
"""The shortest audio that can be judged, at 8 kHz."""


class CommonVoice(Listed):
    """One of Common Voice's TSV files, or a language's folder, which means `validated.tsv`."""

    name = "common_voice"
    titles = by_title(path="path", speaker="clientid", sex="gender", other="speaker speakerid")

    def listing(self, location: Path) -> Path:
        return location / "validated.tsv" if location.is_dir() else location

    def matches(self, path: Path) -> bool:
        header = self._header(path)
        return header is not None and "other" not in header.columns

    def rows(self, path: Path, problems: list[str]) -> Rows:
        header = self._header(path)
        assert header is not None
        # Its sentences have quotes that are never closed.
        for number, cells in read_rows(path, header, problems, quoted=header.delimiter != "\t"):
            row = row_of(zip(header.columns, (cell.strip('"') for cell in cells), strict=False))
            if not re.fullmatch(r"[^\n]*\.\w{3,4}|[0-9a-f]{32,}|", row.get("path", "")):
                problems.append(
                    f"{path}, line {number}: no clip. Is it the rest of the line above?"
                )
                continue
            sex = row.pop("sex", "").lower().partition("_")[0]  # As in `male_masculine`.
            yield f"line {number}", row | ({"sex": sex} if sex in SEXES else {})

    def files(self, path: Path, rows: list[Row], problems: list[str]) -> list[Path]:
        # The first releases leave out the suffix.
        names = [row["path"] + ".mp3" * ("." not in row["path"]) for row in rows]
        if (path.parent / "clips").is_dir():
            names = [name if "/" in name else f"clips/{name}" for name in names]
        return locate(path, names, problems)

    def _header(self, path: Path) -> ColumnNames | None:
        return find_header(path, self.titles, ("path", "speaker"))


class SpeechBrain(Listed):
    """SpeechBrain's CSV or JSON, with `wav` and `spk_id`. Its `start` and `stop` count samples."""

    name = "speechbrain"
    # Its `duration` and `length` are the whole file's, and SpeechBrain cuts nothing by them.
    titles = {title: column for title, column in TITLES.items() if column != "duration"} | by_title(
        name="id", options="wavopts", length="duration length"
    )

    def matches(self, path: Path) -> bool:
        if is_json(path):
            text = head(path).lower()
            return bool(re.match(r'\s*\{\s*"[^"]*"\s*:\s*\{', text)) and '"wav"' in text
        header = self._header(path)
        if header is None or not {"id", "wav"} <= (titles := set(map(column_key, header.titles))):
            return False
        if {"start", "end"} & set(header.columns):
            return {"start", "stop"} <= titles and bool({"duration", "spkid"} & titles)
        return "duration" in titles

    def rows(self, path: Path, problems: list[str]) -> Rows:
        rows = list(self._from_json(path) if is_json(path) else self._from_csv(path, problems))
        if not any("speaker" in row for _, row in rows):
            raise SpkframeError(f"{path}: SpeechBrain's list names no speakers. Add 'spk_id'.")
        for place, row in rows:
            row |= dict(re.findall(r"(start|stop):(\S+)", row.pop("options", "").lower()))
            if "stop" in row:
                row["end"] = row.pop("stop")
            if "path" in row:
                row["path"] = re.sub(r"^(\{\w+\}|\$\w+)[/\\]*", "", row["path"])
            yield place, row

    def files(self, path: Path, rows: list[Row], problems: list[str]) -> list[Path]:
        files = super().files(path, rows, problems)
        for row in rows:
            if is_null(row.get("start", "0")) and is_null(row.get("end", "0")):
                del row["start"], row["end"]
        times = [row[column] for row in rows for column in row.keys() & {"start", "end"}]
        # The same titles in someone's own table may stand over seconds.
        in_samples = all(re.fullmatch(r"\d{1,15}([.,]0)?", each) for each in times)
        in_samples = in_samples and max(map(seconds, times), default=0) >= FEWEST_SAMPLES
        rate_of = cache(_sample_rate)
        for row, file in zip(rows, files, strict=True):
            if row.get("start") == row.get("end"):  # Which means to the end of the file.
                row.pop("end", None)
            elif not in_samples and "length" in row:
                row["duration"] = row["length"]
            for column in row.keys() & {"start", "end"} if in_samples else ():
                row[column] = repr(seconds(row[column]) / rate_of(file))
        return _with_sessions(rows, files)

    def _header(self, path: Path) -> ColumnNames | None:
        return find_header(path, self.titles, ("name", "path"))

    def _from_csv(self, path: Path, problems: list[str]) -> Rows:
        header = self._header(path)
        assert header is not None
        for number, cells in read_rows(path, header, problems):
            yield f"line {number}", row_of(zip(header.columns, cells, strict=False))

    def _from_json(self, path: Path) -> Rows:
        for _, entries in read_objects(path):
            for name, entry in entries.items():
                cells = _by_key(entry)
                if isinstance(cells.get("wav"), dict):  # Its file, start and stop.
                    cells = cells | {"wav": None} | _by_key(cells["wav"])
                pairs = ((self.titles.get(key), cells[key]) for key in cells)
                yield f"'{name}'", row_of(pairs) | {"name": name}


def _by_key(entry: Any) -> dict[str, Any]:
    return {column_key(key): entry[key] for key in entry} if isinstance(entry, dict) else {}


def _sample_rate(file: Path) -> int:
    try:
        return AudioFile(file).info.rate
    except AudioError:  # It is named when it is read, and its times then no longer matter.
        return 16000


class NeMo(Listed):
    """NeMo's JSON lines, with `audio_filepath` and either a `label` or an `rttm_filepath`."""

    name = "nemo"
    titles = TITLES | by_title(label="label", rttm="rttmfilepath")

    def matches(self, path: Path) -> bool:
        return is_json(path) and '"audio_filepath"' in head(path).lower()

    def rows(self, path: Path, problems: list[str]) -> Rows:
        rows: list[tuple[str, Row]] = []
        turns: list[tuple[str, Row]] = []
        for place, row in json_rows(path, self.titles):
            if row.get("duration") in ("0", "0.0", "null"):  # NeMo then reads to the end.
                del row["duration"]
            if "rttm" in row and "path" in row:
                turns += ((place, turn) for turn in _turns(path, place, row, problems))
            elif "speaker" in row or row.get("label", "infer") != "infer":
                rows.append((place, {"speaker": row.get("label", "")} | row))
            else:
                problems.append(
                    f"{path}, {place}: no speaker. Give a 'label' other than 'infer', or an "
                    "'rttm_filepath'."
                )
        return [*rows, *with_local_speakers(turns)]

    def files(self, path: Path, rows: list[Row], problems: list[str]) -> list[Path]:
        return _with_sessions(rows, super().files(path, rows, problems))


def _turns(path: Path, place: str, row: Row, problems: list[str]) -> Iterator[Row]:
    [rttm] = locate(path, [row["rttm"]], problems)
    try:
        recordings, name = read_rttm(regular_file(rttm)), Path(row["path"]).stem
        start = seconds(row.get("start", "0"))
        end = start + seconds(row["duration"]) if "duration" in row else float("inf")
        if name not in recordings and len(recordings) != 1:
            raise SpkframeError(f"{rttm}: it has no turns for '{name}'.")
    except SpkframeError as error:
        problems.append(f"{path}, {place}: {error}")
        return
    turns = recordings.get(name) or next(iter(recordings.values()))
    [audio] = locate(path, [row["path"]], problems)
    yield from turn_rows(row["path"], with_side(turns, audio), start, end)


def _with_sessions(rows: list[Row], files: list[Path]) -> list[Path]:
    for row, file in zip(rows, files, strict=True):
        if session := session_in_path(file, row["speaker"]):
            row.setdefault("session", session)
    return files
