"""What commands print: results to standard output, and messages to standard error."""

import json
import re
import sys
from collections.abc import Container, Iterable, Mapping, Sequence

import typer

from spkframe._utils.text import csv_text


def say(message: str) -> None:
    """To standard error. Control characters in users' names cannot drive the terminal."""
    visible = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], message)
    print(visible, file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_csv(rows: Sequence[Mapping[str, object]]) -> None:
    print(csv_text(rows), end="")


def show(renderable: object) -> None:
    from rich.console import Console

    Console(markup=False, emoji=False, highlight=False).print(renderable)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], numbers: Container[int] = ()
) -> None:
    """`numbers` are the columns to align right. In a pipe each row is one line, however long."""
    from rich.console import Console

    from spkframe._utils.terminal import UNLIMITED, Trimmed, plain, ruled_table

    table = ruled_table([plain(heading) for heading in headings], numbers)
    for row in rows:
        table.add_row(*map(plain, row))
    Console(width=None if sys.stdout.isatty() else UNLIMITED).print(Trimmed(table))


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
