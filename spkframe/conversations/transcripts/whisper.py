"""The JSON of Whisper, faster-whisper, WhisperX, whisper.cpp and OpenAI's API.

The first three have `segments` with `words`, in seconds. whisper.cpp has a `transcription` with
`tokens`, whose `offsets` are in milliseconds.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spkframe._utils.errors import SpkframeError
from spkframe.conversations.transcripts import word_list
from spkframe.conversations.transcripts.lines import Line, Word
from spkframe.conversations.turn_files import timestamp

SPECIAL_TOKEN = re.compile(r"\[_\w+\]|<\|.*\|>")
"""whisper.cpp lists these among the tokens, such as [_BEG_], but they are not in the text."""
MOST_SKIPPED_BYTES = 40
"""Between one word and the next, in a text that was corrected by hand."""
LARGEST_TIME = 1e9
WORD_LISTS = ("word_segments", "words")
"""One list of all the words, in WhisperX and OpenAI's API."""
KEYS_WITHOUT_WORDS = ("language", "task", "offsets", "timestamps")


def _parsed(text: str, path: Path) -> tuple[Any, list[Any]]:
    """The whole document, and its segments."""
    try:
        # whisper.cpp does not escape control characters.
        document = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise SpkframeError(
            f"not valid JSON ({error}). Correct it, or make it again.", path
        ) from None
    segments = document.get(_segments_key(document)) if isinstance(document, dict) else document
    return document, segments if isinstance(segments, list) else []


def segments_text(text: str, path: Path) -> str:
    _, segments = _parsed(text, path)
    return "".join(str(segment.get("text")) for segment in segments if isinstance(segment, dict))


def read(text: str, path: Path) -> tuple[Any, list[Line]]:
    """The whole document, and its segments as lines."""
    document, segments = _parsed(text, path)
    lines = []
    for number, segment in enumerate(segments, 1):
        times = _times(segment)
        if not (times and isinstance(segment, dict) and isinstance(segment.get("text"), str)):
            raise SpkframeError(
                f"{path}: segment {number} needs a text, and a start and end that are numbers. "
                "Give the JSON that Whisper wrote."
            )
        speaker = segment.get("speaker")
        speaker = None if speaker is None else str(speaker)
        lines.append(Line(*times, segment["text"], speaker, words=_words(segment), segment=segment))
    if not any(line.words for line in lines) and (listed := _listed_words(document)):
        if lines:
            return document, word_list.with_words(lines, listed)
        return document, word_list.sentences(document.get("text"), listed)
    return document, lines


def is_whisper_cpp(document: Any) -> bool:
    return isinstance(document, dict) and _segments_key(document) == "transcription"


def _segments_key(document: dict[str, Any]) -> str:
    return "transcription" if isinstance(document.get("transcription"), list) else "segments"


def _words_key(segment: dict[str, Any]) -> str:
    return "tokens" if "offsets" in segment else "words"


def _entries(segment: dict[str, Any]) -> list[Any]:
    entries = segment.get(_words_key(segment))
    return entries if isinstance(entries, list) else []


def _times(entry: Any) -> tuple[float, float] | None:
    match entry:
        case {"offsets": {"from": int() | float() as start, "to": int() | float() as end}}:
            per_second = 1000
        case {"start": int() | float() as start, "end": int() | float() as end}:
            per_second = 1
        # Older versions of faster-whisper have named tuples, which JSON makes lists.
        case [int() | float() as start, int() | float() as end, str(), *_]:
            per_second = 1
        case _:
            return None
    if not (abs(start) < LARGEST_TIME and abs(end) < LARGEST_TIME):  # NaN fails this too.
        return None
    return max(start, 0) / per_second, max(start, end, 0) / per_second


def _spelling(entry: Any) -> str:
    match entry:
        case {"word": str(text)} | {"text": str(text)} | [_, _, str(text), *_]:
            return "" if SPECIAL_TOKEN.fullmatch(text) else text.strip()
    return ""


def _words(segment: dict[str, Any]) -> tuple[Word, ...]:
    """They are looked for as bytes, since a token of whisper.cpp may be part of a character."""
    text = bytearray()
    offset_of_byte = {}
    for offset, character in enumerate(segment["text"]):
        offset_of_byte[len(text)] = offset
        text += _bytes(character)
    words = []
    reached = missed = 0  # Bytes: up to the last word that was found, and of words missed since.
    for entry in _entries(segment):
        spelling = _bytes(_spelling(entry))
        limit = reached + missed + MOST_SKIPPED_BYTES + len(spelling)
        first_byte = text.find(spelling, reached, limit) if spelling else -1
        if first_byte < 0:
            missed += len(spelling)
        else:
            reached = first_byte + len(spelling)
            missed = 0
        words.append(Word(_times(entry) if spelling else None, offset_of_byte.get(first_byte)))
    return tuple(words)


def _bytes(text: str) -> bytes:
    return re.sub("[\ud800-\udc7f\udd00-\udfff]", "?", text).encode(errors="surrogateescape")


def _listed_words(document: Any) -> list[word_list.Listed]:
    entries = document.get("words") if isinstance(document, dict) else None
    if not isinstance(entries, list):
        return []
    listed = []
    for entry in entries:
        times = _times(entry)
        if times and "word" in entry and _spelling(entry):
            listed.append((_spelling(entry), times))
    return listed


def write(lines: Sequence[Line], document: Any) -> str:
    """In the layout of `document`, or in Whisper's if the lines were subtitles."""
    segments = [_segment(line, number) for number, line in enumerate(lines)]
    if document is None:
        document = {"text": "".join(segment["text"] for segment in segments)}
    if isinstance(document, list):
        return json.dumps(segments, ensure_ascii=False, indent=2) + "\n"
    if is_whisper_cpp(document):  # A line that stands for withheld words has no `offsets` yet.
        segments = [
            _cpp_times(line.start, line.end) | segment if line.is_withheld else segment
            for line, segment in zip(lines, segments, strict=True)
        ]
    document = document | {_segments_key(document): segments}
    for key in WORD_LISTS:
        if isinstance(words := document.get(key), list):
            document[key] = list(map(_named, words, _speakers_of(words, lines)))
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


def document_of_part(document: Any, lines: Sequence[Line], shown: Sequence[Line]) -> Any:
    """The document when only the `shown` lines are left of all its `lines`.

    Any key might repeat the others' words, so only those stay that cannot.
    """
    if not isinstance(document, dict):
        return []
    rest: dict[str, Any] = _without_text(document) | {_segments_key(document): []}
    if "text" in document:
        rest["text"] = "".join(line.text for line in shown)
    speakers = {line.speaker for line in shown if not line.is_withheld}
    for key in WORD_LISTS:
        if isinstance(words := document.get(key), list):
            named = zip(words, _speakers_of(words, lines), strict=True)
            rest[key] = [word for word, speaker in named if speaker in speakers]
    return rest


def without_other_text(line: Line) -> Line:
    """A split segment repeats its other keys, which may spell or translate all of its words."""
    if line.segment is None:
        return line
    segment = _without_text(line.segment) | {"text": line.text}
    if entries := _entries(line.segment):
        segment[_words_key(line.segment)] = entries
    return replace(line, segment=segment)


def _without_text(entry: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in entry.items()
        if key in KEYS_WITHOUT_WORDS or isinstance(value, int | float)
    }


def _speakers_of(words: list[Any], lines: Sequence[Line]) -> list[str | None]:
    speakers = [line.speaker for line in lines for _ in line.words]
    if len(speakers) == len(words):
        return speakers
    ordered = sorted(lines, key=lambda line: line.start)
    speakers = []
    index = 0  # A word without times stays in the line of the word before it.
    for times in map(_times, words):
        if times:
            index = bisect_right(ordered, sum(times) / 2, lo=1, key=lambda line: line.start) - 1
        speakers.append(ordered[index].speaker)
    return speakers


def _named(entry: Any, speaker: str | None) -> Any:
    return entry | {"speaker": speaker} if isinstance(entry, dict) else entry


def _segment(line: Line, number: int) -> dict[str, Any]:
    text = f" {line.text}" if line.cue else line.text
    made_up = {"id": number, "start": line.start, "end": line.end, "text": text}
    segment = (line.segment or made_up) | {"speaker": line.speaker}
    if entries := _entries(segment):
        segment[_words_key(segment)] = [_named(word, line.speaker) for word in entries]
    return segment


def part(line: Line, words: slice, text: slice, start: float, end: float) -> Line:
    """Some words of a segment as a segment of their own, with all of its other keys."""
    part_words = tuple(
        Word(word.times, None if word.offset is None else word.offset - text.start)
        for word in line.words[words]
    )
    whole = line.segment
    if whole is None:  # It was made from a list of words.
        return Line(start, end, line.text[text], words=part_words)
    segment = whole | {"text": line.text[text]}
    # Whisper's token numbers cannot be divided without its vocabulary, so the first part has them.
    for key in ("tokens", "chars"):
        if isinstance(whole.get(key), list):
            if key == "chars" and len(whole[key]) == len(line.text):
                segment[key] = whole[key][text]
            elif words.start:
                segment[key] = []
    if entries := _entries(whole):
        segment[_words_key(whole)] = entries[words]
    if "offsets" in whole:
        segment |= _cpp_times(start, end)
    else:
        segment |= {"start": start, "end": end}
    return Line(start, end, segment["text"], words=part_words, segment=segment)


def _cpp_times(start: float, end: float) -> dict[str, Any]:
    return {
        "timestamps": {"from": timestamp(start, ","), "to": timestamp(end, ",")},
        "offsets": {"from": round(start * 1000), "to": round(end * 1000)},
    }
