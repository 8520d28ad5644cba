"""Turns as text, for other programs. `folder` is where the text will be stored."""

import html
import os
from collections.abc import Sequence
from pathlib import Path

from spkframe._utils.files import list_name
from spkframe._utils.text import csv_text, visible
from spkframe.audio import AudioFile
from spkframe.library.diarization.result import Diarization

CSV_HEADER = "file,start,end,speaker\n"
SUBTITLE_MARKUP = str.maketrans("<>{}\\", "\uff1c\uff1e\uff5b\uff5d\uff3c")
"""SRT has no escapes, so what players read as markup becomes its full-width twin."""


def rttm(results: Sequence[Diarization], folder: Path) -> str:
    paths = [_audio_path(result, folder) for result in results]
    stems = [path.stem for path in paths]
    lines = []
    for result, path in zip(results, paths, strict=True):
        # Other programs know a recording by its stem, which finds it only if it is alone and near.
        is_enough = len(path.parts) == 1 and stems.count(path.stem) == 1
        file = list_name(path.stem if is_enough else path.as_posix())
        lines += [
            f"SPEAKER {file} {(turn.channel or 0) + 1} {turn.start:.3f} "
            f"{turn.end - turn.start:.3f} <NA> <NA> {list_name(turn.speaker)} <NA> <NA>\n"
            for turn in result
        ]
    return "".join(lines)


def csv(results: Sequence[Diarization], folder: Path) -> str:
    rows = [
        {"file": _audio_path(result, folder).as_posix(), **turn}
        for result in results
        for turn in result.as_dicts()
    ]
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
