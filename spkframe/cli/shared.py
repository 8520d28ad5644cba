"""Options and output that several commands have in common."""

import json
import re
import sys
from collections.abc import Container, Iterable, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import csv_text

if TYPE_CHECKING:
    from spkframe.report import Report


class Export(StrEnum):
    CSV = "csv"
    MARKDOWN = "markdown"
    LATEX = "latex"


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


def print_report(
    report: "Report",
    table: Export | None,
    as_json: bool,
    as_csv: bool = False,
    columns: str | None = None,
) -> None:
    """Takes the values of `ExportAs`, `AsJson`, `AsCsv` and `Columns`."""
    if columns is not None:
        check_columns_are_shown(columns, as_json)
        report = report.with_columns(columns)
    if as_json:
        print_json(report.as_dict())
    elif as_csv or table:
        print(getattr(report, f"to_{table or Export.CSV}")(), end="")
    else:
        show(report)


def check_columns_are_shown(columns: str | None, as_json: bool) -> None:
    if columns is not None and as_json:
        raise SpkframeError("--json always has every figure. Leave out --columns, or use --csv.")


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    from spkframe.recipe.source import parse_value

    settings = {}
    for assignment in assignments or ():
        key, equals, text = assignment.partition("=")
        if not equals:
            raise SpkframeError(f"--set {assignment}: expected KEY=VALUE, such as seed=1.")
        settings[key.strip()] = parse_value(text.strip())
    return settings


def warn_of_broken_plugins() -> None:
    from spkframe.plugin.registry import registry

    for name, cause in registry().broken.items():
        say(f"Warning: the plugin '{name}' did not load, so its steps are missing. {cause}")


def _load_plugins(paths: list[Path] | None) -> list[Path] | None:
    for path in paths or ():
        from spkframe.plugin.registry import load_plugin

        load_plugin(path)
    return paths


def _one_format(context: typer.Context, option: typer.CallbackParam, value: Any) -> Any:
    """The callback of each option that chooses what standard output holds."""
    if value:
        flag = option.opts[0]
        chosen = context.meta.setdefault("formats", {})
        if value is True:
            chosen[flag.removeprefix("--")] = flag
        else:
            chosen[value] = f"{flag} {value}"
        if len(chosen) > 1:
            both = " and ".join(chosen.values())
            raise SpkframeError(f"{both} ask for different formats. Choose one.")
    return value


PluginFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin", metavar="FILE.py", callback=_load_plugins, help="Load a single-file plugin."
    ),
]
CorpusName = Annotated[
    str | None,
    typer.Option(
        "--corpus",
        metavar="PATH|NAME",
        help="A folder, a manifest, or a name such as librispeech:dev-clean.",
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, such as seed=1."),
]
CacheFolder = Annotated[
    Path | None,
    typer.Option("--cache", metavar="DIR", help="By default $SPKFRAME_CACHE, or the user's cache."),
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", min=1, metavar="N", help="Cores to use; all by default.")
]
AsJson = Annotated[bool, typer.Option("--json", callback=_one_format, help="Print JSON.")]
AsCsv = Annotated[bool, typer.Option("--csv", callback=_one_format, help="Print CSV.")]
ExportAs = Annotated[
    Export | None,
    typer.Option("--table", callback=_one_format, help="Print the table in this format."),
]
Columns = Annotated[
    str | None,
    typer.Option(
        "--columns",
        metavar="NAME,...",
        help="The table's columns, such as eer,min_dcf,seconds, or all.",
    ),
]
