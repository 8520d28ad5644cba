"""NIST's RTTM files, which say who speaks when, and UEM files, which say what is scored."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from spkframe._utils.errors import SpkframeError
from spkframe.data.recording import Turn
from spkframe.lists.table import head, numbered_lines, parse_number, plain_name

OTHER_TYPES = frozenset(
    {"SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH"}
    | {"FILLER", "EDIT", "IP", "SU", "CB", "A/P"}
)
EMPTY = ("<NA>", "NA")
SIDES = {"A": 1, "B": 2}
SIDE_SUFFIX = re.compile(":[A-H]$")
"""After a path in the sixth field, it marks the turn as being on one side of a call."""
MISREAD = re.compile(
    r'[\s\x00-\x1f\x7f\udc80-\udcff]|%(?=[0-9A-Fa-f]{2})|^"|^<(?=NA>$)|:(?=[A-H]$)'
)
REMEDY = "Write 'SPEAKER file 1 start duration <NA> <NA> name <NA> <NA>', in seconds."


@dataclass(frozen=True)
class RttmRecording:
    turns: list[Turn]
    audio: str | None
    """Its path from the RTTM's folder, if the sixth field gives one."""


def is_rttm(path: Path) -> bool:
    """By its name or, since Kaldi's have no suffix, its first line. A pipe is left unread."""
    if path.name.lower().removesuffix(".gz").endswith(".rttm"):
        return True
    return path.is_file() and bool(re.match(r"(SPEAKER|SPKR-INFO)\s.*<NA>", head(path)))


def read_rttm(path: str | Path) -> dict[str, list[Turn]]:
    """Each recording's turns, in the file's order. Names may have spaces, or `%20` for them.

    Channel 1 is what every writer puts for a whole recording, so turns have a `channel` only where
    their recording has turns on another, or where a letter names the side.
    """
    return {name: recording.turns for name, recording in read_rttm_recordings(path).items()}


def read_rttm_recordings(path: str | Path) -> dict[str, RttmRecording]:
    """`read_rttm`, and where each recording's audio is."""
    recordings: dict[str, list[Turn]] = defaultdict(list)
    audio: dict[str, str] = {}
    with_sides = set()
    for number, line in numbered_lines(Path(path)):
        fields = line.split()
        if fields[0].startswith((";", "#")) or fields[0].upper() in OTHER_TYPES:
            continue
        if (parts := _read_line(fields)) is None:
            raise SpkframeError(
                f"{path}, line {number}: cannot read a turn from '{line.strip()[:200]}'. {REMEDY}"
            )
        name, turn, channel, source = parts
        recordings[name].append(turn)
        if source.upper() not in EMPTY:
            audio[name] = plain_name(SIDE_SUFFIX.sub("", source))
        if channel.upper() in SIDES or SIDE_SUFFIX.search(source):
            with_sides.add(name)
    return {
        name: RttmRecording(_channels_from_zero(turns, name in with_sides), audio.get(name))
        for name, turns in recordings.items()
    }


def read_uem(path: str | Path) -> dict[str, list[Turn]]:
    """Each recording's regions to score, as turns without a speaker."""
    regions: dict[str, list[Turn]] = defaultdict(list)
    for number, line in numbered_lines(Path(path)):
        fields = line.split()
        if fields[0].startswith((";", "#")):
            continue
        start = end = None
        if len(fields) > 3:
            start, end = (parse_number(field, ",") for field in fields[-2:])
        if start is None or end is None or not 0 <= start < end < math.inf:
            raise SpkframeError(
                f"{path}, line {number}: cannot read a region from '{line.strip()[:200]}'. Write "
                "'file 1 start end', in seconds and with the start before the end."
            )
        region = Turn(start, end, "", channel=_channel(fields[-3]))
        regions[plain_name(" ".join(fields[:-3]))].append(region)
    return {name: _channels_from_zero(regions[name], has_sides=True) for name in regions}


def rttm_line(recording: str, channel: int | str, turn: Turn, source: str = "<NA>") -> str:
    """`recording` and `source` are written as they are, so each must be one field."""
    return (
        f"SPEAKER {recording} {channel} {turn.start:.3f} {turn.end - turn.start:.3f} "
        f"{source} <NA> {rttm_field(turn.speaker)} <NA> <NA>\n"
    )


def rttm_field(text: str) -> str:
    """Percent-encodes only what would not be read back as one field."""
    return MISREAD.sub(lambda match: quote(match[0], errors="surrogateescape"), text)


def _read_line(fields: list[str]) -> tuple[str, Turn, str, str] | None:
    """The recording's name, the turn, and the channel's and the source's fields as written."""
    # A name may have spaces, so the times are the first two numbers with no third after them.
    numbers = [parse_number(field, ",") for field in fields]
    for name_stop in range(2, len(fields) - 5):
        start, duration, third = numbers[name_stop + 1 : name_stop + 4]
        if start is not None and duration is not None and third is None:
            break
    else:
        return None
    channel, _, _, source, _, *speaker = fields[name_stop:]
    for _ in ("look-ahead time", "confidence"):
        if speaker and _ends_in_optional_field(speaker):
            speaker.pop()
    is_timed = start >= 0 and duration >= 0 and start + duration < math.inf
    if fields[0].upper() != "SPEAKER" or not is_timed or not speaker or speaker[0] == "<NA>":
        return None
    end = round(start + duration, 9)
    turn = Turn(start, end, plain_name(" ".join(speaker)), channel=_channel(channel))
    return plain_name(" ".join(fields[1:name_stop])), turn, channel, source


def _channel(field: str) -> int:
    return int(field) if field.isdecimal() else SIDES.get(field.upper(), 1)


def _ends_in_optional_field(fields: list[str]) -> bool:
    """A whole number does not count, since it is far more often the end of `speaker 1`."""
    last = fields[-1]
    is_decimal = "." in last and parse_number(last) is not None
    return last.upper() == "<NA>" or (len(fields) > 1 and (last == "NA" or is_decimal))


def _channels_from_zero(turns: list[Turn], has_sides: bool) -> list[Turn]:
    """A file counts its channels from 1, unless it uses 0."""
    used = {turn.channel for turn in turns}
    if used in ({0}, {1}) and not has_sides:
        return [replace(turn, channel=None) for turn in turns]
    first = 0 if 0 in used else 1
    return [replace(turn, channel=(turn.channel or 0) - first) for turn in turns]
