"""`recipe` and `compare`."""

from pathlib import Path
from typing import Annotated

import typer

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe.cli.shared import (
    AsCsv,
    AsJson,
    CacheFolder,
    Columns,
    CorpusName,
    ExportAs,
    Jobs,
    PluginFiles,
    Settings,
    check_columns_are_shown,
    parse_settings,
    print_report,
    say,
    warn_of_broken_plugins,
)

Baseline = Annotated[
    str | None,
    typer.Option(metavar="SYSTEM", help="Give each system's difference from this one, and its p."),
]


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
    baseline: Baseline = None,
    columns: Columns = None,
    table: ExportAs = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Run a recipe's systems on a corpus, side by side."""
    from spkframe._utils.hashing import digest
    from spkframe.recipe import load_recipe

    warn_of_broken_plugins()
    checked = load_recipe(recipe, parse_settings(settings), only or (), corpus)
    # Other settings get another folder, so no earlier result is lost.
    out = out or Path("runs", f"{checked.path.stem}-{digest(checked.resolved)[:6]}")
    report = spkframe.run_recipe(
        checked,
        out=out,
        cache=cache,
        jobs=jobs,
        scheduler=scheduler,
        baseline=baseline,
        columns=columns,
    )
    print_report(report, table, as_json, as_csv)
    say(f"Scores, plots and report.html are in {out}")


def compare(
    context: typer.Context,
    items: Annotated[
        list[str], typer.Argument(metavar="RECIPE_OR_RUN...", help="Recipes, or runs' folders.")
    ],
    corpus: CorpusName = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the whole report in this folder.")
    ] = None,
    cache: CacheFolder = None,
    jobs: Jobs = None,
    plugin: PluginFiles = None,
    baseline: Baseline = None,
    columns: Columns = None,
    table: ExportAs = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Put recipes and finished runs in one table."""
    from spkframe.runs.comparison import is_run

    if (plugin or context.find_root().params.get("plugin")) and all(map(is_run, items)):
        raise SpkframeError("--plugin is for recipes, and these are finished runs. Leave it out.")
    if out is None:  # Otherwise the tables in the folder have the columns.
        check_columns_are_shown(columns, as_json)
    warn_of_broken_plugins()
    report = spkframe.compare(
        *items, corpus=corpus, cache=cache, jobs=jobs, baseline=baseline, columns=columns, out=out
    )
    print_report(report, table, as_json, as_csv)
    if out is not None:
        say(f"Scores, plots and report.html are in {out}")
