"""A transcript: reading it, naming its speakers, and saving it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spkframe._utils.errors import SpkframeError
from spkframe._utils.outputs import Output
from spkframe._utils.text import printable, visible
from spkframe.conversations.timeline import Timeline
from spkframe.conversations.transcripts import rolling, subtitles, whisper
from spkframe.conversations.transcripts.boundaries import UNSPACED
from spkframe.conversations.transcripts.lines import Line
from spkframe.conversations.transcripts.mismatch import mismatch
from spkframe.conversations.transcripts.naming import named_lines, shown_lines, with_all_speech
from spkframe.conversations.turn_files import timestamp
from spkframe.lists.table import opened

FORMATS = (".srt", ".vtt", ".json", ".txt")
KIND = "a transcript"
JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{])')
UNDECODED = re.compile("[\ud800-\udfff]")
NOT_TEXT = "not UTF-8 text. It may be in a Windows encoding. Save it as UTF-8."


@dataclass(frozen=True, eq=False, repr=False)
class Transcript:
    """Timed lines of text. `str()` gives a paragraph for each turn."""

    path: Path
    """The file that was read, which is never replaced."""
    lines: Sequence[Line]
    _format: str
    _surroundings: Any
    """The JSON document, or WebVTT's header."""

    def __iter__(self) -> Iterator[Line]:
        return iter(self.lines)

    def __len__(self) -> int:
        return len(self.lines)

    def with_speakers(self, diarization: Timeline) -> "Transcript":
        """A copy with the names of `diarization` in place of any that it had.

        With word times, a line that spans two people is split between them. A line far from every
        turn has no speaker. The words of someone who was removed become `[withheld]`. A transcript
        that is plainly of other audio raises `SpkframeError`.
        """
        lines = named_lines(self.lines, diarization)
        if reason := mismatch(lines, with_all_speech(diarization)):
            raise SpkframeError(
                f"{self.path} is not a transcript of {diarization.recording}: {reason}. Give the "
                "transcript that was made from this recording."
            )
        shown = shown_lines(lines, diarization)
        surroundings = self._surroundings
        if shown is not lines:
            is_json = self._format == ".json"
            surroundings = whisper.document_of_part(surroundings, lines, shown) if is_json else ""
        return replace(self, lines=shown, _surroundings=surroundings)

    def as_dicts(self) -> list[dict[str, object]]:
        return [
            {
                "start": line.start,
                "end": line.end,
                "speaker": line.speaker,
                "text": line.text.strip(),
            }
            for line in self.lines
        ]

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the format that the suffix names: srt, vtt, json or txt. Without `overwrite`, it
        replaces only a file that is as spkframe wrote it.
        """
        check_not_replaced([Path(path)], [self.path])
        suffix = Path(path).suffix.lower()
        if suffix not in FORMATS:
            raise SpkframeError(
                f"{path}: the name does not say which format to write. End it with .srt, .vtt, "
                ".json or .txt."
            )
        Output(path, KIND, overwrite).write(self.content(suffix))

    def content(self, suffix: str) -> bytes:
        """What `save` writes, for one of the `FORMATS`."""
        if suffix == ".json":
            text = whisper.write(self.lines, self._surroundings if self._format == suffix else None)
        elif suffix == ".txt":
            text = f"{self}\n"
        else:
            header = self._surroundings if self._format == suffix else ""
            text = subtitles.write(self.lines, suffix, self._format, header)
        # The part of a character in a token of whisper.cpp becomes a JSON escape.
        return text.encode(errors="backslashreplace")

    def __repr__(self) -> str:
        paragraphs = []
        for lines in _by_turn(self.lines):
            speaker = lines[0].speaker
            heading = f"[{timestamp(lines[0].start, '.')[:-4]}]"
            if speaker is not None:
                heading += f" {visible(speaker)}:"
            paragraphs.append(f"{heading} {_running_text(lines)}")
        return "\n\n".join(paragraphs)


def check_not_replaced(outputs: Iterable[Path], transcripts: Iterable[Path]) -> None:
    """Refuse an output that is one of the transcripts that were read, by any name or link."""
    read = set(map(_identity, transcripts)) - {None}
    for path in outputs:
        if _identity(path.expanduser()) in read:
            raise SpkframeError(
                f"{path}: this is the transcript that was read, which is never replaced. "
                "Choose another name."
            )


def _identity(file: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = file.stat()
        return status.st_dev, status.st_ino
    return None


def _by_turn(lines: Sequence[Line]) -> list[list[Line]]:
    """Lines that someone else spoke between stay apart, or they would read as one quotation."""
    turns: list[list[Line]] = []
    for line in lines:
        if not line.text.strip():
            continue
        last = turns[-1][-1] if turns else None
        goes_on = last and (last.speaker, last.is_withheld) == (line.speaker, line.is_withheld)
        if goes_on and not line.follows_gap:
            turns[-1].append(line)
        else:
            turns.append([line])
    return turns


def _running_text(lines: Sequence[Line]) -> str:
    """Rows are joined by a space, except in a script that has none."""
    text = "".join(line.text if line.continues_word else f"\n{line.text}" for line in lines)
    rows = [row.strip() for row in text.splitlines() if row.strip()]
    text = re.sub(f"(?<={UNSPACED.pattern})\n(?={UNSPACED.pattern})", "", "\n".join(rows))
    return printable(re.sub("[\n\t]", " ", text))


def _is_word_ending(text: str) -> bool:
    return text.split() == [text] and not UNSPACED.match(text)


def _content(path: Path) -> tuple[str, bool]:
    """The file's text, and whether that is JSON."""
    with opened(path, errors="surrogateescape") as file:
        text = file.read()
    if "\0" in text:
        raise SpkframeError(NOT_TEXT, path)
    is_named_json = path.suffix.lower() == ".json" and "-->" not in text
    return text, bool(JSON_START.match(text)) or is_named_json


def text_in(path: Path) -> str:
    """All of a transcript's words. Without their times, JSON is read ten times as quickly."""
    text, is_json = _content(path)
    if is_json and (of_segments := whisper.segments_text(text, path)):
        return of_segments
    return "".join(line.text for line in read_transcript(path))


def read_transcript(path: str | Path) -> Transcript:
    """Read SRT, WebVTT, or the JSON of Whisper, faster-whisper, whisper.cpp, WhisperX or OpenAI.

    The content tells the format, whatever the file's name.
    """
    path = Path(path).expanduser()
    text, is_json = _content(path)
    if is_json:
        suffix = ".json"
        surroundings, lines = whisper.read(text, path)
    else:
        suffix = ".vtt" if text.lstrip().startswith("WEBVTT") else ".srt"
        surroundings, lines = subtitles.read(text, suffix, path)
        lines = rolling.unrolled(lines, suffix)
    if UNDECODED.search(text) and not whisper.is_whisper_cpp(surroundings):
        raise SpkframeError(NOT_TEXT, path)
    if whisper.is_whisper_cpp(surroundings) and any(line.text.startswith(" ") for line in lines):
        lines = [replace(line, continues_word=_is_word_ending(line.text)) for line in lines]
    if not any(line.text.strip() for line in lines):
        raise SpkframeError(
            "it holds no timed text. Give SRT, WebVTT, OpenAI's verbose_json, or the JSON of "
            "Whisper, faster-whisper, whisper.cpp or WhisperX.",
            path,
        )
    return Transcript(path.absolute(), lines, suffix, surroundings)
