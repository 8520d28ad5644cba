"""The places where a text may be divided."""

import re
import unicodedata

UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f"
    "\U00020000-\U0003ffff]"
)
"""Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese."""
_NOT_AFTER_TITLE = r"(?<!\bMr)(?<!\bMrs)(?<!\bMs)(?<!\bDr)(?<!\bProf)"
SENTENCE_END = re.compile(_NOT_AFTER_TITLE + "[.?!\u2026\u3002\uff01\uff1f\u061f\u0964]\\W*$")
CLOSING_MARKS = ".,:;?!%)]\u2026\u00bb\u201d"


def starts_sentence(text: str, cut: int) -> bool:
    return bool(SENTENCE_END.search(text, cut - 4, cut))


def cut_before(text: str, offset: int) -> int:
    """Where the text may be cut for a token that begins at `offset`, or 0 if not there."""
    cut = offset
    while cut and text[cut - 1].isspace():
        cut -= 1
    if not cut or text[offset] in CLOSING_MARKS or unicodedata.category(text[cut - 1]) == "Ps":
        return 0
    if cut < offset:
        return cut
    begins_word = text[cut].isalnum() or unicodedata.category(text[cut]) in ("Ps", "Pi")
    is_quoted = unicodedata.category(text[cut - 1]) == "Pi"
    return cut if begins_word and not is_quoted and UNSPACED.search(text, cut - 1, cut + 1) else 0
