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


def help_width() -> int | None:
    """None fits help to the terminal. Help may go to either stream, and no pipe gets it folded."""
    on_terminal = all(stream and stream.isatty() for stream in (sys.stdout, sys.stderr))
    return None if on_terminal else sys.maxsize


def say(message: str) -> None:
    """To standard error. Control characters in users' names cannot drive the terminal."""
    visible = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], message)
    print(visible, file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_csv(rows: Sequence[Mapping[str, object]]) -> None:
    print(csv_text(rows), end="")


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
