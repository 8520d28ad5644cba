"""SRT and WebVTT, read so that all of a file can be written back.

Subtitle libraries keep only what a player shows, and drop comments, identifiers or tags.
"""

import html
import re
from collections.abc import Sequence
from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import visible
from spkframe.conversations.transcripts.lines import Cue, Line
from spkframe.conversations.turn_files import SUBTITLE_MARKUP, timestamp

_TIME = r"(?:(\d{1,4}):)?(\d\d?):(\d\d?)(?:[.,](\d{1,9}))?"
TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(\s.*)?")
DAMAGED_TIMING = re.compile(r"\W*\d+:\d+:.*\d+:\d+:\d+[.,]\d|\W*\d+:\d.*[-\u2013\u2014]\s*>")
COMMENT = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")
TAGS = {
    ".srt": re.compile(r"</?[bius]>|</?font\b[^<>]*>|\{\\[^{}]*\}", re.IGNORECASE),
    ".vtt": re.compile(r"</?(?:[bciuv]|lang|ruby|rt)(?:[.\s][^<>]*)?>|<\d+:[\d:.]+>"),
}
SHARED_TAGS = re.compile(r"(</?[biu]>)")
POSITION = re.compile(r"(?:\{\\[^{}]*\})*")
"""Such as {\\an8}, which players look for at the very start."""
LABEL = re.compile(
    r"<v(?P<classes>\.[^\s<>]*)?[ \t]+(?P<voice>[^<>\n]*)>"
    r"|\[(?P<name>[^\[\]\n]+)\]:(?: |$|(?=\n))"  # Ours, WhisperX's and whisper-ctranslate2's.
    r"|\((?P<side>speaker [01?])\) ?"  # whisper.cpp's.
)
BRACKETS = str.maketrans("[]", "\uff3b\uff3d")


def read(text: str, suffix: str, path: Path) -> tuple[str, list[Line]]:
    """What stands before the first cue, and the cues."""
    rows = text.split("\n")
    timings = {}
    for index, row in enumerate(rows):
        if timing := TIMING.fullmatch(row):
            timings[index] = timing
        elif DAMAGED_TIMING.match(row):
            raise SpkframeError(
                f"{path}, line {index + 1}: these times cannot be read. Write them as "
                f"{timestamp(61.5, _point(suffix))} --> {timestamp(64, _point(suffix))}."
            )
    if not timings:
        return "", []
    firsts = [index - _has_identifier(rows, index, suffix) for index in timings]
    header = "\n".join(rows[: firsts[0]]).strip()
    if header and suffix == ".srt":
        raise SpkframeError(f"{path}: the text before the first subtitle has no times. Remove it.")
    lines = []
    for (index, timing), first, stop in zip(
        timings.items(), firsts, [*firsts[1:], len(rows)], strict=True
    ):
        start, end = _seconds(*timing.groups()[:4]), _seconds(*timing.groups()[4:8])
        if end < start:
            raise SpkframeError(f"{path}, line {index + 1}: it ends before it starts. Correct it.")
        markup, comments = _text_and_comments(rows[index + 1 : stop], suffix)
        markup, speaker, classes = _without_label(markup)
        identifier = rows[first].strip() if first < index else ""
        cue = Cue(markup, identifier, (timing[9] or "").rstrip(), classes, comments)
        lines.append(Line(start, end, _plain(markup, suffix), speaker, cue=cue))
    return header, lines


def _point(suffix: str) -> str:
    return "," if suffix == ".srt" else "."


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return float(f"{int(hours or 0) * 3600 + int(minutes) * 60 + int(seconds)}.{fraction or 0}")


def _has_identifier(rows: Sequence[str], timing: int, suffix: str) -> bool:
    """Whether the row above the times belongs to this cue, and not to the text before it."""
    row = rows[timing - 1].strip() if timing else ""
    if suffix == ".srt":
        return row.isdecimal()
    return bool(row) and timing > 1 and not rows[timing - 2].strip()


def _text_and_comments(rows: Sequence[str], suffix: str) -> tuple[str, str]:
    """Text after a stray empty line still belongs to the cue."""
    text: list[str] = []
    comments: list[str] = []
    kept, is_after_gap = text, False
    for row in rows:
        if row.strip():
            if is_after_gap:
                kept = comments if suffix == ".vtt" and COMMENT.match(row) else text
            kept.append("\n" * (is_after_gap and kept is comments) + row.rstrip())
        is_after_gap = not row.strip()
    return "\n".join(text).strip(), "".join(f"{row}\n" for row in comments)


def _without_label(markup: str) -> tuple[str, str | None, str]:
    """The text, the speaker that it named, and the classes of a voice tag."""
    position, text = _split_position(markup)
    if not (label := LABEL.match(text)):
        return markup, None, ""
    text = text[label.end() :]
    if label["voice"] is None:
        return position + text, label["name"] or label["side"], ""
    if not re.search(r"<v[.\s]", text):
        text = text.replace("</v>", "")
    return position + text, html.unescape(label["voice"]), label["classes"] or ""


def _split_position(markup: str) -> tuple[str, str]:
    text = POSITION.sub("", markup, count=1)
    return markup.removesuffix(text), text


def _plain(markup: str, suffix: str) -> str:
    text = TAGS[suffix].sub("", markup)
    return html.unescape(text) if suffix == ".vtt" else text


def write(lines: Sequence[Line], suffix: str, source: str, header: str) -> str:
    """`source` is the suffix of the format that the lines were read from."""
    blocks = [f"{header or 'WEBVTT'}\n"] if suffix == ".vtt" else []
    for number, line in enumerate(lines, 1):
        cue = line.cue if line.cue and source == suffix else Cue(_converted(line, source, suffix))
        times = " --> ".join(timestamp(each, _point(suffix)) for each in (line.start, line.end))
        identifier = cue.identifier or (str(number) if suffix == ".srt" else "")
        rows = [identifier, times + cue.settings, _labelled(cue, line.speaker, suffix)]
        blocks.append("".join(f"{row}\n" for row in rows if row) + cue.comments)
    return "\n".join(blocks) + "\n"


def _converted(line: Line, source: str, suffix: str) -> str:
    """Bold, italic and underlined text are all that the two formats share."""
    pieces = SHARED_TAGS.split(line.cue.markup) if line.cue else [line.text]
    if line.cue:
        pieces[::2] = [_plain(each, source) for each in pieces[::2]]
    if suffix == ".vtt":
        pieces[::2] = [html.escape(each, quote=False) for each in pieces[::2]]
    return "\n".join(filter(None, map(str.strip, "".join(pieces).splitlines())))


def _labelled(cue: Cue, speaker: str | None, suffix: str) -> str:
    if speaker is None or not cue.markup:
        return cue.markup
    if suffix == ".vtt":
        return f"<v{cue.voice_classes} {html.escape(visible(speaker), quote=False)}>{cue.markup}"
    position, text = _split_position(cue.markup)
    return f"{position}[{visible(speaker).translate(SUBTITLE_MARKUP | BRACKETS)}]: {text}"
