"""The arguments and options that several commands share, and their parsing."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, cast

import typer

import spkframe
from spkframe._utils.errors import SpkframeError

# What commands read

ArchiveOrTurns = Annotated[
    Path,
    typer.Argument(metavar="ARCHIVE_OR_TURNS", help="An archive, or an RTTM, CSV or JSON file."),
]
LibraryFile = Annotated[Path, typer.Argument(metavar="LIBRARY.h5", help="The library's file.")]
AudioFiles = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Recordings, or folders of them.")
]
CorpusName = Annotated[
    str | None,
    typer.Option(
        "--corpus",
        metavar="PATH|NAME",
        help="A folder, a manifest, or a name such as librispeech:dev-clean.",
    ),
]
TranscriptFile = Annotated[
    Path | None,
    typer.Option(
        "--transcript",
        metavar="FILE|FOLDER",
        help="Put the names to SRT, WebVTT or Whisper's JSON, or to a folder of them.",
    ),
]


# How they run


def _load_plugins(paths: list[Path] | None) -> list[Path] | None:
    for path in paths or ():
        spkframe.load_plugin(path)
    return paths


PluginFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin", metavar="FILE.py", callback=_load_plugins, help="Load a single-file plugin."
    ),
]
CacheFolder = Annotated[
    Path | None,
    typer.Option("--cache", metavar="DIR", help="By default $SPKFRAME_CACHE, or the user's cache."),
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", min=1, metavar="N", help="Cores to use; all by default.")
]
Trust = Annotated[
    bool, typer.Option("--trust", help="Let the library's steps open the files that they name.")
]


# Which system they use

SystemRecipe = Annotated[
    str | None,
    typer.Option(
        "--recipe", metavar="RECIPE", help="Use a system of a recipe or run, or a ready-made one."
    ),
]
OnlySystem = Annotated[
    str | None, typer.Option("--only", metavar="SYSTEM", help="Which of the recipe's systems.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, such as seed=1."),
]
OtherSpeakers = Annotated[
    str | None,
    typer.Option("--corpus", metavar="PATH|NAME", help="Other speakers for it to learn from."),
]


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    from spkframe.recipe.layers import parse_value

    settings = {}
    for assignment in assignments or ():
        key, equals, text = assignment.partition("=")
        if not equals:
            raise SpkframeError(f"--set {assignment}: expected KEY=VALUE, such as seed=1.")
        settings[key.strip()] = parse_value(text.strip())
    return settings


# How they decide

FalseAccept = Annotated[
    str | None,
    typer.Option(
        "--false-accept",
        metavar="RATE",
        help="The share of strangers that may be accepted, such as 0.01 or 1%.",
    ),
]
CalibratedLibrary = Annotated[
    Path | None,
    typer.Option("--library", metavar="LIBRARY.h5", help="Decide as this calibrated library does."),
]
NamingLibrary = Annotated[
    Path | None,
    typer.Option("--library", metavar="LIBRARY.h5", help="Name the people whom it knows."),
]
Speakers = Annotated[
    str | None,
    typer.Option("--speakers", metavar="N|MIN-MAX", help="How many people speak, if you know."),
]


def parse_speakers(text: str | None) -> tuple[int, int] | None:
    """The fewest and the most."""
    if text is None:
        return None
    if match := re.fullmatch(r"\s*(\d{1,9})\s*(?:[-\N{EN DASH}]\s*(\d{1,9})\s*)?", text):
        fewest = int(match[1])
        most = int(match[2] or fewest)
        if 0 < fewest <= most:
            return fewest, most
    raise typer.BadParameter(
        f"give a number from 1, or a range such as 2-4, not {text!r}.", param_hint="--speakers"
    )


# What they change

Renames = Annotated[
    list[Any] | None,  # Of (old, new) pairs, which typer cannot declare.
    typer.Option(
        "--rename",
        click_type=cast(Any, (str, str)),
        metavar="OLD NEW",
        help="Give a speaker another name. Several renamings apply at once.",
    ),
]
Merge = Annotated[
    bool, typer.Option("--merge", help="Let --rename merge two speakers without asking.")
]
RemovedRecordings = Annotated[
    list[str] | None,
    typer.Option("--remove-recording", metavar="FILE|ID", help="Remove all that came from it."),
]


def refuse_merge_alone(merge: bool, renames: list[Any] | None) -> None:
    if merge and not renames:
        raise SpkframeError("--merge goes with --rename OLD NEW. Add that, or leave it out.")


# What they print and write


class TableFormat(StrEnum):
    CSV = "csv"
    MARKDOWN = "markdown"
    LATEX = "latex"


def _refuse_second_format(context: typer.Context, option: typer.CallbackParam, value: Any) -> Any:
    """The callback of each option that chooses what standard output holds."""
    if value:
        flag = option.opts[0]
        # By format, since --csv and --table csv agree.
        as_typed = context.meta.setdefault("formats", {})
        if value is True:
            as_typed[flag.removeprefix("--")] = flag
        else:
            as_typed[value] = f"{flag} {value}"
        if len(as_typed) > 1:
            both = " and ".join(as_typed.values())
            raise SpkframeError(f"{both} ask for different formats. Choose one.")
    return value


AsJson = Annotated[bool, typer.Option("--json", callback=_refuse_second_format, help="Print JSON.")]
AsCsv = Annotated[bool, typer.Option("--csv", callback=_refuse_second_format, help="Print CSV.")]
AsTable = Annotated[
    TableFormat | None,
    typer.Option("--table", callback=_refuse_second_format, help="Print the table in this format."),
]
OutFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--out",
        metavar="FILE",
        help="Write .rttm, .csv, .json, .srt, .vtt, .TextGrid, .png, .svg, .pdf or .html, or a "
        "transcript as .srt, .vtt, .json or .txt. Repeatable.",
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Let --out discard what a file holds.")
]


def refuse_overwrite_alone(overwrite: bool, out: list[Path] | None) -> None:
    if overwrite and not out:
        raise SpkframeError("--overwrite is for the files of --out. Add --out, or leave it out.")
