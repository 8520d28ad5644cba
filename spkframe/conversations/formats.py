"""Turns as text, for other programs. `folder` is where the text will be stored."""

import html
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from urllib.parse import quote

from spkframe._utils.text import csv_text, visible
from spkframe.audio import AudioFile, is_audio
from spkframe.conversations.result import Diarization
from spkframe.data.recording import Turn

CSV_HEADER = "file,start,end,speaker\n"
SUBTITLE_MARKUP = str.maketrans("<>{}\\", "\uff1c\uff1e\uff5b\uff5d\uff3c")
"""SRT has no escapes, so what players read as markup becomes its full-width twin."""


def rttm(results: Sequence[Diarization], folder: Path) -> str:
    """Scorers know a recording by its plain name, and some refuse comments. So where that name
    would not find the audio, or its side, the sixth field does, which scorers ignore.
    """
    paths = [_audio_path(result, folder) for result in results]
    beside = Counter(each.stem for each in folder.glob("*") if is_audio(each))
    lines = []
    for result, path, name in zip(results, paths, _recording_names(paths), strict=True):
        is_found = path == Path(name + path.suffix) and beside[name] == is_audio(path) == 1
        for turn in result:
            channel, source = _channel(result, turn), "<NA>"
            if isinstance(result.recording, AudioFile) and not (is_found and channel is None):
                source = "./" * (len(path.parts) == 1) + _field(path.as_posix())
                source += "" if channel is None else f":{'ABCDEFGH'[channel : channel + 1] or 'H'}"
            lines.append(
                f"SPEAKER {_field(name)} {(channel or 0) + 1} {turn.start:.3f} "
                f"{turn.end - turn.start:.3f} {source} <NA> {_field(turn.speaker)} <NA> <NA>\n"
            )
    return "".join(lines)


def _recording_names(paths: Sequence[Path]) -> list[str]:
    """Each one's stem. Equal stems get the folders that tell them apart, or else a number."""
    by_stem: dict[str, set[Path]] = {}
    for path in paths:
        by_stem.setdefault(path.stem, set()).add(path.parent)
    names, taken = [], set()
    for path in paths:
        levels = zip(*(each.parts for each in by_stem[path.stem]), strict=False)
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
        folders = [each for each in path.parent.parts[shared:] if each not in ("..", path.anchor)]
        name = plain = "_".join([*folders, path.stem])
        count = 1
        while name in taken or (name != path.stem and name in by_stem):
            count += 1
            name = f"{plain}_{count}"
        names.append(name)
        taken.add(name)
    return names


def _field(text: str) -> str:
    """Percent-encodes only what would not be read back as one field."""
    misread = r'[\s\x00-\x1f\x7f\udc80-\udcff]|%(?=[0-9A-Fa-f]{2})|^"|^<(?=NA>$)|:(?=[A-H]$)'
    return re.sub(misread, lambda found: quote(found[0], errors="surrogateescape"), text)


def _channel(result: Diarization, turn: Turn) -> int | None:
    """The turn's side of a call, or else the one channel that was diarized."""
    if turn.channel is None and isinstance(result.recording, AudioFile):
        return result.recording.channel
    return turn.channel


def csv(results: Sequence[Diarization], folder: Path) -> str:
    rows = []
    for result in results:
        file = _audio_path(result, folder).as_posix()
        for turn, cells in zip(result, result.as_dicts(), strict=True):
            channel = _channel(result, turn)
            rows.append(
                {"file": file, **cells} | ({} if channel is None else {"channel": channel + 1})
            )
    return csv_text(rows) or CSV_HEADER


def srt(result: Diarization) -> str:
    return "".join(
        f"{number}\n{_stamp(turn.start, ',')} --> {_stamp(turn.end, ',')}\n"
        f"{visible(turn.speaker).translate(SUBTITLE_MARKUP)}\n\n"
        for number, turn in enumerate(result, 1)
    )


def webvtt(result: Diarization) -> str:
    cues = ["WEBVTT\n"]
    for turn in result:
        name = html.escape(visible(turn.speaker), quote=False)
        cues.append(f"{_stamp(turn.start, '.')} --> {_stamp(turn.end, '.')}\n<v {name}>{name}\n")
    return "\n".join(cues)


def textgrid(result: Diarization) -> str:
    """Praat's long text form, with a tier for each speaker."""
    end = max([result.seconds, *(turn.end for turn in result)])
    names = list(result.speakers) or ["speech"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0"]
    lines += [f"xmax = {end}", "tiers? <exists>", f"size = {len(names)}", "item []:"]
    for number, name in enumerate(names, 1):
        text = visible(name).replace('"', '""')
        # A tier's intervals must follow each other with no gap or overlap.
        intervals, reached = [], 0.0
        for turn in result:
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


def _stamp(seconds: float, point: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"


def _audio_path(result: Diarization, folder: Path) -> Path:
    """From `folder`, so that the two can move together. Samples in memory are just "audio"."""
    if not isinstance(result.recording, AudioFile):
        return Path("audio")
    path = result.recording.path.parent.resolve() / result.recording.path.name
    return (
        Path(os.path.relpath(path, folder.resolve()))
        if path.drive == folder.resolve().drive
        else path
    )
