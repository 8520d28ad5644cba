"""Users' names as inert text in each format."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from numbers import Real

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_CHANGES_DIRECTION = re.compile(r"[\u202a-\u202e\u2066-\u2069]")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    # Braces keep a leading [ or * from becoming an argument of the \\ before it, and -- apart.
    | {character: "{" + character + "}" for character in "[]*-`'"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def printable(text: object) -> str:
    """One line, with control characters and undecodable bytes written as escapes.

    Direction marks stay, since Arabic and Hebrew sentences need them.
    """
    return _UNPRINTABLE.sub(_escape, str(text))


def visible(text: object) -> str:
    """A printable name, with direction marks as escapes so that it cannot reorder its line."""
    return _CHANGES_DIRECTION.sub(_escape, printable(text))


def shortened(name: str, length: int = 30) -> str:
    text = visible(name)
    return text if len(text) <= length else f"{text[: length - 1]}\N{HORIZONTAL ELLIPSIS}"


def _escape(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    """A header of every key, then a line for each row. None and missing keys are empty cells."""
    header = list(dict.fromkeys(key for row in rows for key in row))
    lines: list[Sequence[object]] = [header, *([row.get(key) for key in header] for row in rows)]
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(map(_cell, line) for line in lines if line)
    return output.getvalue()


def _cell(value: object) -> object:
    """A leading apostrophe stops a spreadsheet from reading text as a formula."""
    if value is None or isinstance(value, Real):
        return value
    return re.sub(r"^(?=\s*[=+\-@])", "'", printable(value))


def markdown_text(text: str) -> str:
    # An underscore between letters or digits is never emphasis.
    special = r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+]|:(?=//)"
    return re.sub(special, r"\\\g<0>", visible(text))


def latex_text(text: str) -> str:
    return visible(text).translate(_LATEX)


def number(value: object) -> str:
    """A fact or a swept value, as a recipe would write it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return visible(value)


def listed(names: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
