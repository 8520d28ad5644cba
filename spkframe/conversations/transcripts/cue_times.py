"""Finding the rows of a subtitle file that give a cue's times, and reading them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe.conversations.turn_files import timestamp

TIME = r"(?:\d{1,4}:)?\d\d?:\d\d?(?:[.,]\d{1,9})?"
TIMING = re.compile(rf"\s*(?P<start>{TIME})\s*-->\s*(?P<end>{TIME})(?P<settings>\s.*)?")
_ARROW = r"[-\u2013\u2014]\s*>"
DAMAGED_TIMING = re.compile(
    r"\W*\d+:\d+:.*\d+:\d+:\d+[.,]\d"  # Two full times, with anything between them.
    rf"|\W*\d+:\d.*{_ARROW}\W*\d"  # An arrow between two numbers.
    rf"|\W*\d+:[\d:]+[.,]\d.*{_ARROW}"  # An arrow after an exact time.
)
FRACTION = re.compile(r"\d:\d+[.,]\d")
"""Of a second. A time of day in someone's words has none."""
_NUMBER = r"(?:0|[1-9]\d{0,2})"
UNPADDED = re.compile(rf"{_NUMBER}:{_NUMBER}:{_NUMBER}\.{_NUMBER}")


@dataclass(frozen=True)
class Timing:
    row: int
    """Its index among the file's rows."""
    start: float
    end: float
    settings: str


def timings(rows: Sequence[str], point: str, path: Path) -> list[Timing]:
    """`point` is the decimal sign of the format."""
    matches = _timing_rows(rows, point, path)
    # Teams pads no field, not even the milliseconds, so its 0:0:7.80 is 7.080 s.
    is_unpadded = all(
        UNPADDED.fullmatch(time)
        for match in matches.values()
        for time in match.group("start", "end")
    )
    starts = [to_seconds(match["start"], is_unpadded) for match in matches.values()]
    cues: list[Timing] = []
    for index, (row, match) in enumerate(matches.items()):
        start = starts[index]
        end = to_seconds(match["end"], is_unpadded)
        if end < start:
            if index + 1 < len(starts) and start > starts[index + 1]:
                start = end  # The start is out of order, so it is the mistyped time.
            elif cues and cues[-1].end <= end:
                start, end = end, start
            else:
                end = start
        cues.append(Timing(row, start, end, (match["settings"] or "").rstrip()))
    return cues


def _timing_rows(rows: Sequence[str], point: str, path: Path) -> dict[int, re.Match[str]]:
    matches: dict[int, re.Match[str]] = {}
    latest = None
    for index, row in enumerate(rows):
        match = TIMING.fullmatch(row)
        if not (match or DAMAGED_TIMING.match(row)):
            continue
        if latest is not None and _is_text(rows, index, latest):
            continue
        if not match:
            raise SpkframeError(
                f"{path}, line {index + 1}: these times cannot be read. Write them as "
                f"{timestamp(61.5, point)} --> {timestamp(64, point)}."
            )
        matches[index] = match
        latest = index
    return matches


def _is_text(rows: Sequence[str], index: int, latest_timing: int) -> bool:
    """Such as "10:30 -> 11:00": less exact than the cue's times, and not where a cue begins."""
    if FRACTION.search(rows[index]) or not FRACTION.search(rows[latest_timing]):
        return False
    if TIMING.fullmatch(rows[index]) and rows[index - 1].strip().isdigit():
        return False
    # Times follow an empty row, or an identifier that does.
    above = rows[max(index - 2, latest_timing + 1) : index]
    return all(row.strip() for row in above)


def to_seconds(time: str, is_unpadded: bool = False) -> float:
    clock, _, fraction = time.replace(",", ".").partition(".")
    whole = 0
    for field in clock.split(":"):
        whole = whole * 60 + int(field)
    return float(f"{whole}.{fraction.zfill(3) if is_unpadded else fraction}")
