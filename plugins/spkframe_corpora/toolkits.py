"""The manifests of Common Voice, SpeechBrain, NeMo and lhotse."""

import math
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from spkframe.audio import AudioFile, children
from spkframe.lists import by_title, column_key, find_table, head, read_objects, read_rttm
from spkframe.plugin import AudioError, SpkframeError
from spkframe_corpora.files import SEXES, locate, regular_file
from spkframe_corpora.kaldi import file_and_channel, session_in_path
from spkframe_corpora.manifests import ManifestFormat
from spkframe_corpora.rows import (
    NEEDED,
    TITLES,
    Row,
    Rows,
    is_json,
    is_null,
    json_rows,
    row_of,
    with_others,
)
from spkframe_corpora.rttm import utterance_rows, with_call_side
from spkframe_corpora.utterances import channel_cell, parse_seconds, with_local_speakers

MIN_SAMPLES = 800
"""The shortest audio that can be judged, at 8 kHz."""


Entry = dict[str, Any]
"""One object of a lhotse manifest."""
LHOTSE_NAME = re.compile(r".*(supervisions|cuts).*\.jsonl?(\.gz)?")


class CommonVoice(ManifestFormat):
    """One of Common Voice's TSV files, or a language's folder, which means `validated.tsv`."""

    name = "common_voice"
    titles = by_title(path="path", speaker="clientid", sex="gender", other="speaker speakerid")

    def listing(self, location: Path) -> Path:
        return location / "validated.tsv" if location.is_dir() else location

    def matches(self, path: Path) -> bool:
        table = find_table(path, self.titles, NEEDED)
        return table is not None and "other" not in table.columns

    def rows(self, path: Path, problems: list[str]) -> Rows:
        table = find_table(path, self.titles, NEEDED)
        assert table is not None
        columns = with_others(table.titles, table.columns)
        # Its sentences have quotes that are never closed.
        for number, cells in table.rows(problems, quoted=table.separator != "\t"):
            row = row_of(zip(columns, (cell.strip('"') for cell in cells), strict=False))
            if not re.fullmatch(r"[^\n]*\.\w{3,4}|[0-9a-f]{32,}|", row.get("path", "")):
                problems.append(
                    f"{path}, line {number}: no clip. Is it the rest of the line above?"
                )
                continue
            sex = row.pop("sex", "").lower().partition("_")[0]  # As in `male_masculine`.
            if sex in SEXES:
                row["sex"] = sex
            yield f"line {number}", row

    def files(self, path: Path, rows: list[Row], problems: list[str]) -> list[Path]:
        # The first releases leave out the suffix.
        names = [row["path"] if "." in row["path"] else f"{row['path']}.mp3" for row in rows]
        if (path.parent / "clips").is_dir():
            names = [name if "/" in name else f"clips/{name}" for name in names]
        return locate(path, names, problems)


class SpeechBrain(ManifestFormat):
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
        table = find_table(path, self.titles, ("name", "path"))
        titles = set(map(column_key, table.titles)) if table else set()
        if table is None or not {"id", "wav"} <= titles:
            return False
        if {"start", "end"} & set(table.columns):
            return {"start", "stop"} <= titles and bool({"duration", "spkid"} & titles)
        return "duration" in titles

    def rows(self, path: Path, problems: list[str]) -> Rows:
        rows = list(self._from_json(path) if is_json(path) else self._from_csv(path, problems))
        if not any("speaker" in row for _, row in rows):
            raise SpkframeError(f"{path}: SpeechBrain's list names no speakers. Add 'spk_id'.")
        for place, row in rows:
            options = row.pop("options", "").lower()
            row.update(re.findall(r"(start|stop):(\S+)", options))
            if "stop" in row:
                row["end"] = row.pop("stop")
            if "path" in row:  # It may begin with a placeholder, such as `{data_root}/`.
                row["path"] = re.sub(r"^(\{\w+\}|\$\w+)[/\\]*", "", row["path"])
            yield place, row

    def files(self, path: Path, rows: list[Row], problems: list[str]) -> list[Path]:
        files = super().files(path, rows, problems)
        for row in rows:
            if is_null(row.get("start", "0")) and is_null(row.get("end", "0")):
                del row["start"], row["end"]
        times = [row[column] for row in rows for column in row.keys() & {"start", "end"}]
        # The same titles in someone's own table may stand over seconds.
        are_whole = all(re.fullmatch(r"\d{1,15}([.,]0)?", time) for time in times)
        in_samples = are_whole and max(map(parse_seconds, times), default=0) >= MIN_SAMPLES
        rate_of = cache(_sample_rate)
        for row, file in zip(rows, files, strict=True):
            if row.get("start") == row.get("end"):  # Which means to the end of the file.
                row.pop("end", None)
            elif not in_samples and "length" in row:
                row["duration"] = row["length"]
            if in_samples:
                for column in row.keys() & {"start", "end"}:
                    row[column] = repr(parse_seconds(row[column]) / rate_of(file))
        return _with_sessions(rows, files)

    def _from_csv(self, path: Path, problems: list[str]) -> Rows:
        table = find_table(path, self.titles, ("name", "path"))
        assert table is not None
        for number, cells in table.rows(problems):
            yield f"line {number}", row_of(zip(table.columns, cells, strict=False))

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


class NeMo(ManifestFormat):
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
                turns += ((place, turn) for turn in _nemo_turns(path, place, row, problems))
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


def _nemo_turns(path: Path, place: str, row: Row, problems: list[str]) -> Iterator[Row]:
    [rttm] = locate(path, [row["rttm"]], problems)
    try:
        recordings = read_rttm(regular_file(rttm))
        name = Path(row["path"]).stem
        start = parse_seconds(row.get("start", "0"))
        end = start + parse_seconds(row["duration"]) if "duration" in row else math.inf
        if name not in recordings and len(recordings) != 1:
            raise SpkframeError(f"{rttm}: it has no turns for '{name}'.")
    except SpkframeError as error:
        problems.append(f"{path}, {place}: {error}")
        return
    turns = recordings.get(name) or next(iter(recordings.values()))
    [audio] = locate(path, [row["path"]], problems)
    yield from utterance_rows(row["path"], with_call_side(turns, audio), start, end)


def _with_sessions(rows: list[Row], files: list[Path]) -> list[Path]:
    for row, file in zip(rows, files, strict=True):
        if session := session_in_path(file, row["speaker"]):
            row.setdefault("session", session)
    return files


class Lhotse(ManifestFormat):
    """Lhotse's cuts, or its supervisions beside their recordings, as JSON lines, gzipped or not."""

    name = "lhotse"
    priority = 56

    def listing(self, location: Path) -> Path:
        if not location.is_dir():
            supervisions = _renamed(location, "recordings", "supervisions")
            return supervisions if supervisions.is_file() else location
        names = [entry.name for entry in children(location) if LHOTSE_NAME.fullmatch(entry.name)]
        if not names or any(entry.is_dir() for entry in children(location)):
            return location
        names = [name for name in names if "supervisions" in name] or names
        if len(names) > 1:
            raise SpkframeError(
                f"{location}: it has several manifests ({', '.join(names)}). Give one of them."
            )
        return location / names[0]

    def matches(self, path: Path) -> bool:
        text = head(path)
        has_paths = re.search(r'"(path|audio_filepath|wav|file)"\s*:', text)
        return (
            is_json(path) and not has_paths and bool(re.search(r'"(recording_id|sources)"', text))
        )

    def rows(self, path: Path, problems: list[str]) -> Rows:
        recordings: dict[str, Entry] = {}
        for place, entry in read_objects(path):
            if "sources" in entry:
                raise SpkframeError(
                    f"{path}: lhotse's recordings name no speakers. Give the supervisions, or cuts."
                )
            if "recording_id" in entry and not recordings:
                recordings = _lhotse_recordings(path)
            try:
                yield from ((place, row) for row in _lhotse_rows(entry, recordings))
            except SpkframeError as error:
                problems.append(f"{path}, {place}: {error}")
            except KeyError as error:
                problems.append(f"{path}, {place}: it lacks {error}.")
            except (TypeError, ValueError, AttributeError, IndexError) as error:
                problems.append(f"{path}, {place}: not as lhotse writes it ({error}).")


def _renamed(path: Path, word: str, other: str) -> Path:
    return path.parent / path.name.replace(word, other)


def _lhotse_recordings(supervisions: Path) -> dict[str, Entry]:
    path = _renamed(supervisions, "supervisions", "recordings")
    if path == supervisions or not path.is_file():
        raise SpkframeError(
            f"{supervisions}: lhotse's supervisions need their recordings beside them, under the "
            "same name with 'recordings' in place of 'supervisions'."
        )
    return {str(entry.get("id")): entry for _, entry in read_objects(path)}


def _lhotse_rows(entry: Entry, recordings: dict[str, Entry]) -> Iterator[Row]:
    if "recording_id" in entry:
        if entry["recording_id"] not in recordings:
            raise SpkframeError(f"the recording '{entry['recording_id']}' is not listed. Add it.")
        row = _supervision_row(entry, recordings[entry["recording_id"]], 0, math.inf)
        yield row | {"name": str(entry["id"])}
        return
    if "recording" not in entry:
        raise SpkframeError(
            f"this {entry.get('type', 'cut')} has no one recording: it is mixed, padded or holds "
            "only features. Give cuts of plain recordings."
        )
    if not entry["supervisions"]:
        raise SpkframeError("this cut has no supervision, and so no speaker. Drop it.")
    for supervision in entry["supervisions"]:
        # One supervision may be in several cuts, so the cut's name is what is unique.
        name = (
            f"{entry['id']}/{supervision['id']}" if len(entry["supervisions"]) > 1 else entry["id"]
        )
        with_channel = {"channel": entry.get("channel", 0)} | supervision
        row = _supervision_row(with_channel, entry["recording"], entry["start"], entry["duration"])
        yield row | {"name": str(name)}


def _supervision_row(supervision: Entry, recording: Entry, offset: float, length: float) -> Row:
    """A supervision's times count from the start of its cut, and may reach outside it."""
    changes = {change["name"] for change in recording.get("transforms") or ()} - {"Resample"}
    if changes:
        raise SpkframeError(
            f"its recording is changed as it is read ({', '.join(sorted(changes))}). Give the "
            "manifest from before augmentation."
        )
    start, end = supervision["start"], supervision["start"] + supervision["duration"]
    if not math.isfinite(offset + end) or math.isnan(length):
        raise SpkframeError("a time is NaN or infinite.")
    file, channel = _lhotse_source(recording, supervision.get("channel", 0))
    sex = str(supervision.get("gender")).lower()
    cells = {
        "path": file,
        "channel": channel_cell(channel),
        "start": round(offset + max(start, 0), 9),
        "end": round(offset + min(end, length), 9),
        "speaker": supervision.get("speaker"),
        "sex": sex if sex in SEXES else None,
    }
    return row_of(cells.items())


def _lhotse_source(recording: Entry, channel: int | list[int]) -> tuple[str, int | None]:
    """The file that has the channel, and its place there. Several in one file are mixed."""
    wanted = channel if isinstance(channel, list) else [channel]
    sources = (source for source in recording["sources"] if wanted[0] in source["channels"])
    source = next(sources, None)
    if source is None:
        raise SpkframeError(f"its recording has no channel {wanted[0]}.")
    if source["type"] not in ("file", "command"):
        raise SpkframeError(
            f"its audio is of the type '{source['type']}', and only files are read. Save the "
            "audio, and list the files."
        )
    file, picked = source["source"], None
    if source["type"] == "command":
        file, picked = file_and_channel(f"{file}|")
    if picked is None and len(source["channels"]) > 1 and len(wanted) == 1:
        picked = source["channels"].index(wanted[0])
    return file, picked
