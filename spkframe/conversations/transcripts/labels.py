"""The speaker's label at the start of a subtitle."""

import html
import re
from collections import Counter
from collections.abc import Collection, Sequence

from spkframe._utils.text import visible
from spkframe.conversations.transcripts.lines import Cue
from spkframe.conversations.turn_files import SUBTITLE_MARKUP

POSITION = re.compile(r"(?:\{\\[^{}]*\})*")
"""Such as {\\an8}, which players look for at the very start."""
LABEL = re.compile(
    r"<v(?P<classes>\.[^\s<>]*)?[ \t]+(?P<voice>[^<>\n]*)>"
    r"|\[(?P<name>[^\[\]\n]+)\]:(?: |$|(?=\n))"  # Ours, WhisperX's and whisper-ctranslate2's.
    r"|\((?P<side>speaker [01?])\) ?"  # whisper.cpp's.
)
NUMBERED_SPEAKER = re.compile(r"(speaker|person)[ _]?\d+", re.IGNORECASE)
REMARK = re.compile(
    r"(inaudible|unintelligible|indistinct|unclear|cross-?talk|laugh(s|ter|ing)|applause|music"
    r"|noise|silence|pause)[\W\d]*",
    re.IGNORECASE,
)
"""What transcribers often put in brackets, at times with a time."""
BRACKETS = str.maketrans("[]", "\uff3b\uff3d")


def bracketed_names(markups: Sequence[str]) -> set[str]:
    """Which of the file's leading `[...]: ` name a speaker. The rest are part of the text.

    Programs label nearly every cue. Among few labels, a name has a capital and comes again.
    """
    labels = [LABEL.match(_split_position(markup)[1]) for markup in markups]
    counts = Counter(label["name"] for label in labels if label and label["name"])
    names = {name for name in counts if not REMARK.fullmatch(name)}
    if counts.total() > sum(1 for markup in markups if markup) / 2:
        return names
    recurring = {name for name in names if name[0].isupper() and counts[name] > 1}
    return recurring | set(filter(NUMBERED_SPEAKER.fullmatch, names))


def without_label(markup: str, names: Collection[str]) -> tuple[str, str | None, str]:
    """The text, the speaker that it named, and the classes of a voice tag."""
    position, text = _split_position(markup)
    label = LABEL.match(text)
    if not label or (label["name"] and label["name"] not in names):
        return markup, None, ""
    text = text[label.end() :]
    if label["voice"] is None:
        return position + text, label["name"] or label["side"], ""
    if not re.search(r"<v[.\s]", text):
        text = text.replace("</v>", "")
    return position + text, html.unescape(label["voice"]), label["classes"] or ""


def labelled(cue: Cue, speaker: str | None, suffix: str) -> str:
    if speaker is None or not cue.markup:
        return cue.markup
    if suffix == ".vtt":
        return f"<v{cue.voice_classes} {html.escape(visible(speaker), quote=False)}>{cue.markup}"
    position, text = _split_position(cue.markup)
    return f"{position}[{visible(speaker).translate(SUBTITLE_MARKUP | BRACKETS)}]: {text}"


def _split_position(markup: str) -> tuple[str, str]:
    text = POSITION.sub("", markup, count=1)
    return markup.removesuffix(text), text
