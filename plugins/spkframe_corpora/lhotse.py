"""Lhotse's manifests: cuts, or supervisions with their recordings."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spkframe.lists import head, read_objects
from spkframe.plugin import SpkframeError
from spkframe_corpora.commands import file_and_channel
from spkframe_corpora.files import SEXES, children
from spkframe_corpora.manifest import is_json
from spkframe_corpora.rows import Listed, Row, Rows, row_of, side

Entry = dict[str, Any]
MANIFEST = re.compile(r".*(supervisions|cuts).*\.jsonl?(\.gz)?")


class Lhotse(Listed):
    """Lhotse's cuts, or its supervisions beside their recordings, as JSON lines, gzipped or not."""

    name = "lhotse"
    priority = 56

    def listing(self, location: Path) -> Path:
        if not location.is_dir():
            paired = _beside(location, "recordings", "supervisions")
            return paired if paired.is_file() else location
        names = [entry.name for entry in children(location) if MANIFEST.fullmatch(entry.name)]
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
        is_ours = re.search(r'"(path|audio_filepath|wav|file)"\s*:', text)
        return is_json(path) and not is_ours and bool(re.search(r'"(recording_id|sources)"', text))

    def rows(self, path: Path, problems: list[str]) -> Rows:
        recordings: dict[str, Entry] = {}
        for place, entry in read_objects(path):
            if "sources" in entry:
                raise SpkframeError(
                    f"{path}: lhotse's recordings name no speakers. Give the supervisions, or cuts."
                )
            if "recording_id" in entry and not recordings:
                recordings = _recordings(path)
            try:
                yield from ((place, row) for row in _rows(entry, recordings))
            except SpkframeError as error:
                problems.append(f"{path}, {place}: {error}")
            except KeyError as error:
                problems.append(f"{path}, {place}: it lacks {error}.")
            except (TypeError, ValueError, AttributeError, IndexError) as error:
                problems.append(f"{path}, {place}: not as lhotse writes it ({error}).")


def _beside(path: Path, word: str, other: str) -> Path:
    return path.parent / path.name.replace(word, other)


def _recordings(supervisions: Path) -> dict[str, Entry]:
    path = _beside(supervisions, "supervisions", "recordings")
    if path == supervisions or not path.is_file():
        raise SpkframeError(
            f"{supervisions}: lhotse's supervisions need their recordings beside them, under the "
            "same name with 'recordings' in place of 'supervisions'."
        )
    return {str(entry.get("id")): entry for _, entry in read_objects(path)}


def _rows(entry: Entry, recordings: dict[str, Entry]) -> Iterator[Row]:
    if "recording_id" in entry:
        if entry["recording_id"] not in recordings:
            raise SpkframeError(f"the recording '{entry['recording_id']}' is not listed. Add it.")
        yield _row(entry, recordings[entry["recording_id"]], 0, math.inf) | {
            "name": str(entry["id"])
        }
        return
    if "recording" not in entry:
        raise SpkframeError(
            f"this {entry.get('type', 'cut')} has no one recording: it is mixed, padded or holds "
            "only features. Give cuts of plain recordings."
        )
    if not entry["supervisions"]:
        raise SpkframeError("this cut has no supervision, and so no speaker. Drop it.")
    for each in entry["supervisions"]:
        # One supervision may be in several cuts, so the cut's name is what is unique.
        name = f"{entry['id']}/{each['id']}" if len(entry["supervisions"]) > 1 else entry["id"]
        heard = {"channel": entry.get("channel", 0)} | each
        yield _row(heard, entry["recording"], entry["start"], entry["duration"]) | {
            "name": str(name)
        }


def _row(supervision: Entry, recording: Entry, offset: float, length: float) -> Row:
    """A supervision's times count from the start of its cut, and may reach outside it."""
    changes = {each["name"] for each in recording.get("transforms") or ()} - {"Resample"}
    if changes:
        raise SpkframeError(
            f"its recording is changed as it is read ({', '.join(sorted(changes))}). Give the "
            "manifest from before augmentation."
        )
    start, end = supervision["start"], supervision["start"] + supervision["duration"]
    if not math.isfinite(offset + end) or math.isnan(length):
        raise SpkframeError("a time is NaN or infinite.")
    file, channel = _source(recording, supervision.get("channel", 0))
    sex = str(supervision.get("gender")).lower()
    cells = {
        "path": file,
        "channel": side(channel),
        "start": round(offset + max(start, 0), 9),
        "end": round(offset + min(end, length), 9),
        "speaker": supervision.get("speaker"),
        "sex": sex if sex in SEXES else None,
    }
    return row_of(cells.items())


def _source(recording: Entry, channel: int | list[int]) -> tuple[str, int | None]:
    """The file that has the channel, and its place there. Several in one file are mixed."""
    wanted = channel if isinstance(channel, list) else [channel]
    source = next((each for each in recording["sources"] if wanted[0] in each["channels"]), None)
    if source is None:
        raise SpkframeError(f"its recording has no channel {wanted[0]}.")
    if source["type"] not in ("file", "command"):
        raise SpkframeError(
            f"its audio is of the type '{source['type']}', and only files are read. Save the "
            "audio, and list the files."
        )
    is_command = source["type"] == "command"
    file, picked = (
        file_and_channel(f"{source['source']}|") if is_command else (source["source"], None)
    )
    if picked is None and len(source["channels"]) > 1 and len(wanted) == 1:
        picked = source["channels"].index(wanted[0])
    return file, picked
