"""Turns as text files for other programs. `folder` is where the file will be stored."""

import html
import json
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from spkframe._utils.files import distinct_file_names
from spkframe._utils.text import csv_text, visible
from spkframe.audio import AudioFile, is_audio
from spkframe.conversations.timeline import Timeline
from spkframe.data.recording import Recording, Turn
from spkframe.lists.rttm import rttm_field, rttm_line

CSV_HEADER = "file,start,end,speaker\n"
LACKS_WITHHELD = (
    "A file of turns does not say what is withheld. Make transcripts and pages from the archive."
)
SUBTITLE_MARKUP = str.maketrans("<>{}\\", "\uff1c\uff1e\uff5b\uff5d\uff3c")
"""SRT has no escapes, so characters that players read as markup become their full-width forms."""


def rttm(timelines: Sequence[Timeline], folder: Path) -> str:
    """Scoring tools identify a recording by its name without a suffix, and some refuse comments.

    Where that name would not find the audio or its channel, the path goes in the sixth field,
    which those tools ignore.
    """
    paths = [_audio_path(timeline.recording, folder) for timeline in timelines]
    stems_beside = Counter(file.stem for file in folder.glob("*") if is_audio(file))
    lines = []
    for timeline, path, name in zip(timelines, paths, recording_names(paths), strict=True):
        if is_audio(path):
            needs_path = path != Path(name + path.suffix) or stems_beside[name] != 1
        else:  # Another tool's RTTM may name audio that is nowhere to be found.
            needs_path = (folder / path).exists()
        for turn in timeline:
            channel = _channel(timeline.recording, turn)
            source = "<NA>"
            if isinstance(timeline.recording, AudioFile) and (needs_path or channel is not None):
                source = _source_field(path, channel)
            lines.append(rttm_line(rttm_field(name), (channel or 0) + 1, turn, source))
    return "".join(lines)


def _source_field(path: Path, channel: int | None) -> str:
    """Such as `./call.wav:B`. The letter marks a side, and the third field says which."""
    field = rttm_field(path.as_posix())
    if len(path.parts) == 1:
        field = f"./{field}"
    return field if channel is None else f"{field}:{'ABCDEFGH'[min(channel, 7)]}"


def recording_names(paths: Sequence[Path]) -> list[str]:
    """Each one's stem. Equal stems get the folders that tell them apart, or else a number."""
    folders_by_stem = defaultdict(set)
    for path in paths:
        folders_by_stem[_stem(path)].add(path.parent.parts)
    names, taken = [], set()
    for path in paths:
        stem = _stem(path)
        shared = len(os.path.commonprefix(list(folders_by_stem[stem])))  # noqa: RUF071
        folders = [part for part in path.parent.parts[shared:] if part not in ("..", path.anchor)]
        name = unnumbered = "_".join([*folders, stem])
        count = 1
        while name in taken or (name != stem and name in folders_by_stem):
            count += 1
            name = f"{unnumbered}_{count}"
        names.append(name)
        taken.add(name)
    return names


def _stem(path: Path) -> str:
    return path.stem if is_audio(path) else path.name


def file_names(recordings: Sequence[Recording]) -> list[str]:
    """A different name for each, which is safe in any file system."""
    paths = [_audio_path(recording, Path()) for recording in recordings]
    return distinct_file_names(recording_names(paths))


def _channel(recording: Recording, turn: Turn) -> int | None:
    """The turn's side of a call, or else the one channel that was diarized."""
    if turn.channel is None and isinstance(recording, AudioFile):
        return recording.channel
    return turn.channel


def csv(timelines: Sequence[Timeline], folder: Path) -> str:
    return csv_text(_rows(timelines, folder)) or CSV_HEADER


def json_list(timelines: Sequence[Timeline], folder: Path) -> str:
    return json.dumps(_rows(timelines, folder), indent=2) + "\n"


def _rows(timelines: Sequence[Timeline], folder: Path) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for timeline in timelines:
        recording = timeline.recording
        file = _audio_path(recording, folder).as_posix()
        rows += [{"file": file, **as_row(turn, _channel(recording, turn))} for turn in timeline]
    return rows


def as_row(turn: Turn, channel: int | None) -> dict[str, object]:
    """`channel` counts from 0, and the row's from 1."""
    row = {"start": turn.start, "end": turn.end, "speaker": turn.speaker}
    return row if channel is None else row | {"channel": channel + 1}


def srt(timeline: Timeline) -> str:
    return "".join(
        f"{number}\n{timestamp(turn.start, ',')} --> {timestamp(turn.end, ',')}\n"
        f"{visible(turn.speaker).translate(SUBTITLE_MARKUP)}\n\n"
        for number, turn in enumerate(timeline, 1)
    )


def webvtt(timeline: Timeline) -> str:
    cues = ["WEBVTT\n"]
    for turn in timeline:
        name = html.escape(visible(turn.speaker), quote=False)
        cues.append(
            f"{timestamp(turn.start, '.')} --> {timestamp(turn.end, '.')}\n<v {name}>{name}\n"
        )
    return "\n".join(cues)


def textgrid(timeline: Timeline) -> str:
    """Praat's long text form, with a tier for each speaker."""
    end = max([timeline.seconds, *(turn.end for turn in timeline)])
    names = list(dict.fromkeys(turn.speaker for turn in timeline)) or ["speech"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0"]
    lines += [f"xmax = {end}", "tiers? <exists>", f"size = {len(names)}", "item []:"]
    for number, name in enumerate(names, 1):
        tier = _tier([turn for turn in timeline if turn.speaker == name], end)
        lines += [f"    item [{number}]:", '        class = "IntervalTier"']
        lines += [f"        name = {_praat_text(name)}", "        xmin = 0"]
        lines += [f"        xmax = {end}", f"        intervals: size = {len(tier)}"]
        for index, interval in enumerate(tier, 1):
            lines.append(f"        intervals [{index}]:")
            lines.append(f"            xmin = {interval.start}")
            lines.append(f"            xmax = {interval.end}")
            lines.append(f"            text = {_praat_text(interval.speaker)}")
    return "\n".join(lines) + "\n"


def _tier(turns: Sequence[Turn], end: float) -> list[Turn]:
    """From 0 to `end` with no gap or overlap, as Praat needs. A pause has no speaker."""
    tier = []
    reached = 0.0
    for turn in turns:
        if turn.end > reached:
            start = max(turn.start, reached)
            tier += [Turn(reached, start, ""), Turn(start, turn.end, turn.speaker)]
            reached = turn.end
    tier.append(Turn(reached, end, ""))
    return [interval for interval in tier if interval.end > interval.start]


def _praat_text(text: str) -> str:
    return '"' + visible(text).replace('"', '""') + '"'


def timestamp(seconds: float, point: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"


def _audio_path(recording: Recording, folder: Path) -> Path:
    """From `folder`, so that the two can move together. Samples in memory are just "audio"."""
    if not isinstance(recording, AudioFile):
        return Path("audio")
    path = recording.path.parent.resolve() / recording.path.name
    if path.drive != folder.resolve().drive:
        return path
    return Path(os.path.relpath(path, folder.resolve()))
