"""Turns as text files for other programs. `folder` is where the file will be stored."""

import html
import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from urllib.parse import quote

from spkframe._utils.files import distinct_file_names
from spkframe._utils.text import csv_text, visible
from spkframe.audio import AudioFile, is_audio
from spkframe.data.recording import Recording, Turn

TurnsByRecording = Sequence[tuple[Recording, Sequence[Turn]]]

CSV_HEADER = "file,start,end,speaker\n"
SUBTITLE_MARKUP = str.maketrans("<>{}\\", "\uff1c\uff1e\uff5b\uff5d\uff3c")
"""SRT has no escapes, so characters that players read as markup become their full-width forms."""


def rttm(recordings: TurnsByRecording, folder: Path) -> str:
    """Scoring tools identify a recording by its name without a suffix, and some refuse comments.

    Where that name would not find the audio or its channel, the path goes in the sixth field,
    which those tools ignore.
    """
    paths = [_audio_path(recording, folder) for recording, _ in recordings]
    beside = Counter(each.stem for each in folder.glob("*") if is_audio(each))
    lines = []
    names = recording_names(paths)
    for (recording, turns), path, name in zip(recordings, paths, names, strict=True):
        is_found = path == Path(name + path.suffix) and beside[name] == is_audio(path) == 1
        # Another tool's RTTM may name audio that is nowhere to be found.
        is_found |= not is_audio(path) and not (folder / path).exists()
        for turn in turns:
            channel, source = _channel(recording, turn), "<NA>"
            if isinstance(recording, AudioFile) and not (is_found and channel is None):
                source = "./" * (len(path.parts) == 1) + _field(path.as_posix())
                source += "" if channel is None else f":{'ABCDEFGH'[channel : channel + 1] or 'H'}"
            lines.append(
                f"SPEAKER {_field(name)} {(channel or 0) + 1} {turn.start:.3f} "
                f"{turn.end - turn.start:.3f} {source} <NA> {_field(turn.speaker)} <NA> <NA>\n"
            )
    return "".join(lines)


def recording_names(paths: Sequence[Path]) -> list[str]:
    """Each one's stem. Equal stems get the folders that tell them apart, or else a number."""
    by_stem: dict[str, set[Path]] = {}
    for path in paths:
        by_stem.setdefault(_stem(path), set()).add(path.parent)
    names, taken = [], set()
    for path in paths:
        levels = zip(*(each.parts for each in by_stem[_stem(path)]), strict=False)
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
        folders = [each for each in path.parent.parts[shared:] if each not in ("..", path.anchor)]
        name = plain = "_".join([*folders, _stem(path)])
        count = 1
        while name in taken or (name != _stem(path) and name in by_stem):
            count += 1
            name = f"{plain}_{count}"
        names.append(name)
        taken.add(name)
    return names


def _stem(path: Path) -> str:
    return path.stem if is_audio(path) else path.name


def file_names(recordings: Sequence[Recording]) -> list[str]:
    """A different name for each, which is safe in any file system."""
    return distinct_file_names(recording_names([_audio_path(each, Path()) for each in recordings]))


def _field(text: str) -> str:
    """Percent-encodes only what would not be read back as one field."""
    misread = r'[\s\x00-\x1f\x7f\udc80-\udcff]|%(?=[0-9A-Fa-f]{2})|^"|^<(?=NA>$)|:(?=[A-H]$)'
    return re.sub(misread, lambda found: quote(found[0], errors="surrogateescape"), text)


def _channel(recording: Recording, turn: Turn) -> int | None:
    """The turn's side of a call, or else the one channel that was diarized."""
    if turn.channel is None and isinstance(recording, AudioFile):
        return recording.channel
    return turn.channel


def csv(recordings: TurnsByRecording, folder: Path) -> str:
    return csv_text(_rows(recordings, folder)) or CSV_HEADER


def json_list(recordings: TurnsByRecording, folder: Path) -> str:
    return json.dumps(_rows(recordings, folder), indent=2) + "\n"


def _rows(recordings: TurnsByRecording, folder: Path) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for recording, turns in recordings:
        file = _audio_path(recording, folder).as_posix()
        rows += [{"file": file, **as_row(turn, _channel(recording, turn))} for turn in turns]
    return rows


def as_row(turn: Turn, channel: int | None) -> dict[str, object]:
    """`channel` counts from 0, and the row's from 1."""
    row = {"start": turn.start, "end": turn.end, "speaker": turn.speaker}
    return row if channel is None else row | {"channel": channel + 1}


def srt(turns: Sequence[Turn]) -> str:
    return "".join(
        f"{number}\n{timestamp(turn.start, ',')} --> {timestamp(turn.end, ',')}\n"
        f"{visible(turn.speaker).translate(SUBTITLE_MARKUP)}\n\n"
        for number, turn in enumerate(turns, 1)
    )


def webvtt(turns: Sequence[Turn]) -> str:
    cues = ["WEBVTT\n"]
    for turn in turns:
        name = html.escape(visible(turn.speaker), quote=False)
        cues.append(
            f"{timestamp(turn.start, '.')} --> {timestamp(turn.end, '.')}\n<v {name}>{name}\n"
        )
    return "\n".join(cues)


def textgrid(turns: Sequence[Turn], seconds: float) -> str:
    """Praat's long text form, with a tier for each speaker."""
    end = max([seconds, *(turn.end for turn in turns)])
    names = list(dict.fromkeys(turn.speaker for turn in turns)) or ["speech"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0"]
    lines += [f"xmax = {end}", "tiers? <exists>", f"size = {len(names)}", "item []:"]
    for number, name in enumerate(names, 1):
        text = visible(name).replace('"', '""')
        # A tier's intervals must follow each other with no gap or overlap.
        intervals, reached = [], 0.0
        for turn in turns:
            if turn.speaker == name and turn.end > reached:
                start = max(turn.start, reached)
                intervals += [(reached, start, ""), (start, turn.end, text)]
                reached = turn.end
        intervals = [each for each in [*intervals, (reached, end, "")] if each[1] > each[0]]
        lines += [f"    item [{number}]:", '        class = "IntervalTier"']
        lines += [f'        name = "{text}"', "        xmin = 0", f"        xmax = {end}"]
        lines.append(f"        intervals: size = {len(intervals)}")
        for index, (start, stop, label) in enumerate(intervals, 1):
            lines += [f"        intervals [{index}]:", f"            xmin = {start}"]
            lines += [f"            xmax = {stop}", f'            text = "{label}"']
    return "\n".join(lines) + "\n"


def timestamp(seconds: float, point: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"


def _audio_path(recording: Recording, folder: Path) -> Path:
    """From `folder`, so that the two can move together. Samples in memory are just "audio"."""
    if not isinstance(recording, AudioFile):
        return Path("audio")
    path = recording.path.parent.resolve() / recording.path.name
    return (
        Path(os.path.relpath(path, folder.resolve()))
        if path.drive == folder.resolve().drive
        else path
    )
