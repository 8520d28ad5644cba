"""The arguments and options that several commands share, and what they are turned into."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer
from typer.core import TyperCommand

from spkframe._utils.errors import SpkframeError

if TYPE_CHECKING:
    from spkframe import Recognizer

RESEARCH_OPTIONS = {"--recipe", "--only", "--set", "--corpus", "--plugin", "--trust", "--jobs"}


class VoiceCommand(TyperCommand):
    """Its help lists the options that most users never need in a section of their own."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in sorted(self.get_params(ctx), key=lambda p: p.opts[0] in RESEARCH_OPTIONS):
            if parameter.opts[0] in RESEARCH_OPTIONS:
                title = "Options for researchers"
            else:
                title = "Arguments" if parameter.param_type_name == "argument" else "Options"
            if row := parameter.get_help_record(ctx):
                sections.setdefault(title, []).append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


class Export(StrEnum):
    CSV = "csv"
    MARKDOWN = "markdown"
    LATEX = "latex"


def _load_plugins(paths: list[Path] | None) -> list[Path] | None:
    for path in paths or ():
        from spkframe.plugin.registry import load_plugin

        load_plugin(path)
    return paths


def _refuse_second_format(context: typer.Context, option: typer.CallbackParam, value: Any) -> Any:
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
Renames = Annotated[
    list[str] | None,  # Of pairs, which typer cannot declare.
    typer.Option(
        "--rename",
        click_type=cast(Any, (str, str)),
        metavar="OLD NEW",
        help="Give a speaker another name. If someone has it, the two are merged.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", callback=_refuse_second_format, help="Print JSON.")]
AsCsv = Annotated[bool, typer.Option("--csv", callback=_refuse_second_format, help="Print CSV.")]
ExportAs = Annotated[
    Export | None,
    typer.Option("--table", callback=_refuse_second_format, help="Print the table in this format."),
]
Columns = Annotated[
    str | None,
    typer.Option(
        "--columns",
        metavar="NAME,...",
        help="The table's columns, such as eer,min_dcf,seconds, or all.",
    ),
]
LibraryFile = Annotated[Path, typer.Argument(metavar="LIBRARY.h5", help="The library's file.")]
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
Trust = Annotated[
    bool, typer.Option("--trust", help="Let the library's steps open the files that they name.")
]
SystemRecipe = Annotated[
    str | None,
    typer.Option(
        "--recipe",
        metavar="RECIPE",
        help="Use a system of a recipe or run, or a ready-made one.",
    ),
]
OnlySystem = Annotated[
    str | None, typer.Option("--only", metavar="SYSTEM", help="Which of the recipe's systems.")
]
OtherSpeakers = Annotated[
    str | None,
    typer.Option("--corpus", metavar="PATH|NAME", help="Other speakers for it to learn from."),
]
AudioFiles = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Recordings, or folders of them.")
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


def chosen_recognizer(
    recipe: str | None,
    only: str | None,
    settings: list[str] | None,
    corpus: str | None,
    trust: bool,
    jobs: int | None,
    *,
    with_library: bool = False,
) -> "Recognizer":
    """The system that `--recipe` and its options choose, where no library supplies one."""
    from spkframe.library.recognizer import Recognizer, saved_file

    if trust and not with_library and not saved_file(recipe):
        raise SpkframeError(
            "--trust is for a library or a saved recognizer, and none was given. Leave it out."
        )
    if not saved_file(recipe):
        refuse_unused_corpus(recipe, only, settings, corpus)
    return Recognizer(
        recipe, only=only, settings=parse_settings(settings), corpus=corpus, trust=trust, jobs=jobs
    )


def refuse_diarizing_settings(
    settings: list[str] | None, cause: str, kind: str | None = None
) -> None:
    """For a command whose answer depends on no outer step, or on none of this `kind`."""
    from spkframe.library.systems.settings import outer_kind

    for key in filter(outer_kind, parse_settings(settings)):
        if kind in (None, outer_kind(key)):
            raise SpkframeError(
                f"--set {key}: {cause}, so this would have no effect. Leave it out."
            )


def refuse_unused_corpus(
    recipe: str | None, only: str | None, settings: list[str] | None, corpus: str | None
) -> None:
    """Only commands refuse it: a Python program may hand one corpus to many systems in turn."""
    from spkframe.library.systems.choosing import choose
    from spkframe.plugin.system import learns_from

    if corpus is None:
        return
    choice = choose(recipe, only, parse_settings(settings))
    if not (learns_from(choice.system) or choice.from_run):
        raise SpkframeError(
            f"The system '{choice.name}' learns nothing from other speakers, so --corpus would "
            "have no effect. Leave it out, or choose another system with --recipe."
        )
