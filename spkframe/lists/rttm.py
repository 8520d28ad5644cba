"""NIST's RTTM files, which say who speaks when, and UEM files, which say what is scored."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe.data.recording import Turn
from spkframe.lists.table import head, numbered_lines, parse_number, plain_name

OTHER_TYPES = frozenset(
    {"SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH"}
    | {"FILLER", "EDIT", "IP", "SU", "CB", "A/P"}
)
EMPTY = ("<NA>", "NA")
SIDES = {"A": 1, "B": 2}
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
    return {name: each.turns for name, each in read_rttm_recordings(path).items()}


def read_rttm_recordings(path: str | Path) -> dict[str, RttmRecording]:
    """`read_rttm`, and where each recording's audio is."""
    recordings: dict[str, list[Turn]] = defaultdict(list)
    audio, with_sides = {}, set()
    for at, line in numbered_lines(Path(path)):
        fields = line.split()
        if fields[0].startswith((";", "#")) or fields[0].upper() in OTHER_TYPES:
            continue
        if (read := _turn(fields)) is None:
            raise SpkframeError(
                f"{path}, line {at}: cannot read a turn from '{line.strip()[:200]}'. {REMEDY}"
            )
        name, turn, channel, source = read
        recordings[name].append(turn)
        if source.upper() not in EMPTY:
            audio[name] = plain_name(re.sub(":[A-H]$", "", source))
        if channel.upper() in SIDES or re.search(":[A-H]$", source):
            with_sides.add(name)
    return {
        name: RttmRecording(_channels_from_zero(turns, name in with_sides), audio.get(name))
        for name, turns in recordings.items()
    }


def read_uem(path: str | Path) -> dict[str, list[Turn]]:
    """Each recording's regions to score, as turns without a speaker."""
    regions: dict[str, list[Turn]] = defaultdict(list)
    for at, line in numbered_lines(Path(path)):
        fields = line.split()
        if fields[0].startswith((";", "#")):
            continue
        start, end = (
            (parse_number(each, ",") for each in fields[-2:]) if len(fields) > 3 else (0, 0)
        )
        if start is None or end is None or not 0 <= start < end < math.inf:
            raise SpkframeError(
                f"{path}, line {at}: cannot read a region from '{line.strip()[:200]}'. Write "
                "'file 1 start end', in seconds and with the start before the end."
            )
        region = Turn(start, end, "", channel=_channel(fields[-3]))
        regions[plain_name(" ".join(fields[:-3]))].append(region)
    return {name: _channels_from_zero(each, has_sides=True) for name, each in regions.items()}


def _turn(fields: list[str]) -> tuple[str, Turn, str, str] | None:
    """The recording's name, the turn, and the third and sixth fields. Names may have spaces."""
    numbers = [parse_number(field, ",") for field in fields]
    for at in range(5, len(fields) - 2):
        start, duration, after = numbers[at - 2 : at + 1]
        if start is not None and duration is not None and after is None:
            break
    else:
        return None
    name = fields[at + 2 :]
    for _ in ("look-ahead time", "confidence"):
        # A whole number is kept, since it is far more often the end of a name like `speaker 1`.
        if name and (
            name[-1].upper() == EMPTY[0] or (len(name) > 1 and _is_optional_field(name[-1]))
        ):
            name.pop()
    channel = _channel(fields[at - 3])
    is_timed = start >= 0 and duration >= 0 and start + duration < math.inf
    if fields[0].upper() != "SPEAKER" or not is_timed or not name or name[0] == EMPTY[0]:
        return None
    turn = Turn(start, round(start + duration, 9), plain_name(" ".join(name)), channel=channel)
    return plain_name(" ".join(fields[1 : at - 3])), turn, fields[at - 3], fields[at]


def _channel(field: str) -> int:
    return int(field) if field.isdecimal() else SIDES.get(field.upper(), 1)


def _is_optional_field(field: str) -> bool:
    """Whether it could be one of the two optional fields that follow the speaker."""
    return field in EMPTY or ("." in field and parse_number(field) is not None)


def _channels_from_zero(turns: list[Turn], has_sides: bool) -> list[Turn]:
    used = {turn.channel for turn in turns}
    if used in ({0}, {1}) and not has_sides:
        return [replace(turn, channel=None) for turn in turns]
    return [replace(turn, channel=(turn.channel or 0) - (0 not in used)) for turn in turns]
