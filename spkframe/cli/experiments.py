"""`recipe` and `compare`."""

from pathlib import Path
from typing import Annotated

import typer

from spkframe.cli.shared import (
    AsJson,
    CacheFolder,
    CorpusName,
    ExportAs,
    Jobs,
    PluginFiles,
    Settings,
    parse_settings,
    print_report,
    say,
    warn_of_broken_plugins,
)

__all__ = ["ExportAs", "compare", "print_report", "recipe"]


def recipe(
    recipe: Annotated[str, typer.Argument(help="A TOML file, or a bundled recipe's name.")],
    corpus: CorpusName = None,
    settings: Settings = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="SYSTEM", help="Run just this system.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run's folder; by default under runs/.")
    ] = None,
    cache: CacheFolder = None,
    jobs: Jobs = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    plugin: PluginFiles = None,
    table: ExportAs = None,
    as_json: AsJson = False,
) -> None:
    """Run a recipe's systems on a corpus, side by side."""
    from spkframe._utils.hashing import digest
    from spkframe.recipe import load_recipe
    from spkframe.runs.running import run_recipe

    warn_of_broken_plugins()
    checked = load_recipe(recipe, parse_settings(settings), only or (), corpus)
    # Other settings get another folder, so no earlier result is lost.
    out = out or Path("runs", f"{checked.path.stem}-{digest(checked.resolved)[:6]}")
    report = run_recipe(checked, out=out, cache=cache, jobs=jobs, scheduler=scheduler)
    print_report(report, table, as_json)
    say(f"Scores, plots and report.html are in {out}")


def compare(
    items: Annotated[
        list[str], typer.Argument(metavar="RECIPE_OR_RUN...", help="Recipes, or runs' folders.")
    ],
    corpus: CorpusName = None,
    cache: CacheFolder = None,
    jobs: Jobs = None,
    plugin: PluginFiles = None,
    table: ExportAs = None,
    as_json: AsJson = False,
) -> None:
    """Put recipes and finished runs in one table."""
    import spkframe

    warn_of_broken_plugins()
    print_report(spkframe.compare(*items, corpus=corpus, cache=cache, jobs=jobs), table, as_json)
