"""What commands print: results to standard output, and messages to standard error."""

import io
import json
import re
import sys
from collections.abc import Container, Iterable, Mapping, Sequence

import typer

from spkframe._utils.text import csv_text


def use_utf8() -> None:
    """For pipes and files, where Python would take the locale's encoding or Windows' code page.

    A terminal keeps its own encoding. What that cannot show is escaped.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def say(message: str) -> None:
    """The commands' one way to standard error. Control characters in users' names are escaped."""
    visible = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], message)
    print(visible, file=sys.stderr)


def say_notes(*notes: object) -> None:
    for note in notes:
        say(f"Note: {note}")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_csv(rows: Sequence[Mapping[str, object]]) -> None:
    print(csv_text(rows), end="")


def print_json_or_csv(rows: Sequence[Mapping[str, object]], as_json: bool) -> None:
    if as_json:
        print_json(rows)
    else:
        print_csv(rows)


def print_turns(rows: Sequence[Mapping[str, object]], as_json: bool) -> None:
    """As JSON or CSV. The CSV has its header even if nobody speaks."""
    from spkframe.conversations.turn_files import CSV_HEADER

    if rows or as_json:
        print_json_or_csv(rows, as_json)
    else:
        print(CSV_HEADER, end="")


def show(renderable: object) -> None:
    from spkframe._utils.terminal import new_console

    new_console().print(renderable)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], numbers: Container[int] = ()
) -> None:
    """`numbers` are the columns to align right."""
    from spkframe._utils.terminal import Trimmed, plain, ruled_table

    table = ruled_table([plain(heading) for heading in headings], numbers)
    for row in rows:
        table.add_row(*map(plain, row))
    show(Trimmed(table))


def warn_of_broken_plugins() -> None:
    from spkframe.plugin.registry import registry

    for name, cause in registry().broken.items():
        say(f"Warning: the plugin '{name}' did not load, so its steps are missing. {cause}")


def exit_if_errors(errors: Iterable[object]) -> None:
    """Name each file that could not be used, once the rest are done."""
    listed = list(errors)
    for error in listed:
        say(f"Error: {error}")
    if listed:
        raise typer.Exit(1)
