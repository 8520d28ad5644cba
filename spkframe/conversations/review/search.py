"""Finding words in every transcript."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import pairwise
from typing import Any

from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import visible
from spkframe.conversations.editing.edits import Contents
from spkframe.conversations.page.view import Row, sentence_rows
from spkframe.conversations.review.transcripts import Saved, named_transcript
from spkframe.conversations.transcripts.transcript import text_in

RECORDINGS_AT_ONCE = 10
"""How many recordings with hits one answer has. Each needs its words to be given to people."""


def search(
    contents: Contents, files: Mapping[str, Saved], query: str, first: int
) -> dict[str, Any]:
    """The rows that have the query, from the transcript numbered `first` on, and where to go on.

    They are the rows that the page shows, so no withheld word is found.
    """
    wanted = folded(query)
    hits: list[dict[str, Any]] = []
    with_hits = 0
    for number, (key, file) in list(enumerate(files.items()))[first:] if wanted else ():
        if wanted.replace(" ", "") not in _letters_in(file):
            continue
        if with_hits == RECORDINGS_AT_ONCE:
            return {"hits": hits, "next": number}
        diarization = contents.diarization(key)
        try:
            lines = named_transcript(file, diarization).lines
        except SpkframeError:  # Its recording's view says why it has no transcript.
            continue
        place = {"recording": key, "file": visible(diarization.recording)}
        rows = list(_matching(sentence_rows(lines), wanted))
        hits += [{**place, "start": r.start, "speaker": r.speaker, "text": r.text} for r in rows]
        with_hits += bool(rows)
    return {"hits": hits, "next": None}


def _matching(rows: list[Row], wanted: str) -> Iterator[Row]:
    """Words that go on in the next row count for this one."""
    texts = [folded(row.text) for row in rows]
    for row, (text, following) in zip(rows, pairwise([*texts, ""]), strict=True):
        if 0 <= f"{text} {following}".find(wanted) < len(text):
            yield row


@cache
def _letters_in(file: Saved) -> str:
    """All of a transcript's text, folded and without spaces, to pass over most files quickly."""
    try:
        return folded(text_in(file.path)).replace(" ", "")
    except SpkframeError:
        return ""


def folded(text: str) -> str:
    """What a search compares: no case, accents or punctuation."""
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text)
        text = "".join(letter for letter in letters if unicodedata.category(letter)[0] != "M")
    return re.sub(r"[\W_]+", " ", text.casefold()).strip()
