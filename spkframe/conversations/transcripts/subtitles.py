"""SRT and WebVTT, read so that all of a file can be written back.

Subtitle libraries keep only what a player shows, and drop comments, identifiers or tags.
"""

import html
import re
from collections.abc import Sequence
from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe.conversations.transcripts.cue_times import timings
from spkframe.conversations.transcripts.labels import bracketed_names, labelled, without_label
from spkframe.conversations.transcripts.lines import Cue, Line
from spkframe.conversations.turn_files import timestamp

JOINED_IN_A_ROW = re.compile(r"(?<=[^\n])\ufeff(?=\d+$|WEBVTT)", re.MULTILINE)
"""The byte-order mark of a second file, after one that had no line break at its end."""
COMMENT = re.compile(r"(NOTE|STYLE|REGION|WEBVTT)(\s|$)")
"""A second header is from a file that was joined to the first."""
TAGS = {
    ".srt": re.compile(r"</?[bius]>|</?font\b[^<>]*>|\{\\[^{}]*\}", re.IGNORECASE),
    ".vtt": re.compile(r"</?(?:[bciuv]|lang|ruby|rt)(?:[.\s][^<>]*)?>|<\d+:[\d:.]+>"),
}
SHARED_TAGS = re.compile(r"(</?[biu]>)")


def read(text: str, suffix: str, path: Path) -> tuple[str, list[Line]]:
    """What stands before the first cue, and the cues."""
    rows = [row.lstrip("\ufeff") for row in JOINED_IN_A_ROW.sub("\n", text).split("\n")]
    cue_timings = timings(rows, _point(suffix), path)
    if not cue_timings:
        return "", []
    firsts = [_first_row(rows, timing.row, suffix) for timing in cue_timings]
    header = "\n".join(rows[: firsts[0]]).strip()
    if header and suffix == ".srt":
        raise SpkframeError(f"{path}: the text before the first subtitle has no times. Remove it.")
    bodies = [
        _text_and_comments(rows[timing.row + 1 : stop], suffix)
        for timing, stop in zip(cue_timings, [*firsts[1:], len(rows)], strict=True)
    ]
    names = bracketed_names([markup for markup, _ in bodies])
    lines = []
    for timing, first, (with_label, comments) in zip(cue_timings, firsts, bodies, strict=True):
        markup, speaker, classes = without_label(with_label, names)
        identifier = rows[first].strip() if first < timing.row else ""
        cue = Cue(markup, identifier, timing.settings, classes, comments)
        lines.append(Line(timing.start, timing.end, plain(markup, suffix), speaker, cue=cue))
    return header, lines


def _point(suffix: str) -> str:
    return "," if suffix == ".srt" else "."


def _first_row(rows: Sequence[str], timing: int, suffix: str) -> int:
    """The row above the times is the cue's identifier, unless it is of the text before."""
    row = rows[timing - 1].strip() if timing else ""
    if suffix == ".srt":
        has_identifier = row.isdecimal()
    else:
        has_identifier = bool(row) and timing > 1 and not rows[timing - 2].strip()
    return timing - 1 if has_identifier else timing


def _text_and_comments(rows: Sequence[str], suffix: str) -> tuple[str, str]:
    """Text after a stray empty line still belongs to the cue."""
    text: list[str] = []
    comments: list[str] = []
    kept = text
    is_after_gap = False
    for row in rows:
        if row.strip():
            if is_after_gap or row.startswith("WEBVTT"):
                kept = comments if suffix == ".vtt" and COMMENT.match(row) else text
            if is_after_gap and kept is comments:
                comments.append("")
            kept.append(row.rstrip())
        is_after_gap = not row.strip()
    return "\n".join(text).strip(), "".join(f"{row}\n" for row in comments)


def plain(markup: str, suffix: str) -> str:
    text = TAGS[suffix].sub("", markup)
    return html.unescape(text) if suffix == ".vtt" else text


def write(lines: Sequence[Line], suffix: str, source: str, header: str) -> str:
    """`source` is the suffix of the format that the lines were read from."""
    blocks = [f"{header or 'WEBVTT'}\n"] if suffix == ".vtt" else []
    for number, line in enumerate(lines, 1):
        cue = line.cue if line.cue and source == suffix else Cue(_converted(line, source, suffix))
        times = " --> ".join(timestamp(time, _point(suffix)) for time in (line.start, line.end))
        identifier = cue.identifier or (str(number) if suffix == ".srt" else "")
        rows = [identifier, times + cue.settings, labelled(cue, line.speaker, suffix)]
        blocks.append("".join(f"{row}\n" for row in rows if row) + cue.comments)
    return "\n".join(blocks) + "\n"


def _converted(line: Line, source: str, suffix: str) -> str:
    """Bold, italic and underlined text are all that the two formats share."""
    pieces = [line.text]
    if line.cue:
        pieces = SHARED_TAGS.split(line.cue.markup)  # Text and tags alternate.
        pieces[::2] = [plain(piece, source) for piece in pieces[::2]]
    if suffix == ".vtt":
        pieces[::2] = [html.escape(piece, quote=False) for piece in pieces[::2]]
    return "\n".join(row.strip() for row in "".join(pieces).splitlines() if row.strip())
