"""Options and output that the commands on voices have in common."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from spkframe.cli.shared import say

LibraryFile = Annotated[Path, typer.Argument(metavar="LIBRARY.h5", help="The library's file.")]
Trust = Annotated[
    bool, typer.Option("--trust", help="Let the library's steps open the files that they name.")
]
SystemRecipe = Annotated[
    str | None,
    typer.Option(
        "--recipe", metavar="RECIPE", help="Use a recipe's system, or a ready-made one by name."
    ),
]
OnlySystem = Annotated[
    str | None, typer.Option("--only", metavar="SYSTEM", help="Which of the recipe's systems.")
]
OtherSpeakers = Annotated[
    str | None,
    typer.Option("--corpus", metavar="PATH|NAME", help="Other speakers for it to learn from."),
]


def exit_on(errors: Iterable[object]) -> None:
    """Name each file that could not be used, once the rest are done."""
    listed = list(errors)
    for error in listed:
        say(f"Error: {error}")
    if listed:
        raise typer.Exit(1)
