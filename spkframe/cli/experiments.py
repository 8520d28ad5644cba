"""`recipe`, `compare` and `evaluate`: measuring systems."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe.cli import options
from spkframe.cli.options import TableFormat
from spkframe.cli.printing import print_json, say, show, warn_of_broken_plugins

if TYPE_CHECKING:
    from spkframe.report import Report
    from spkframe.runs.diarization import DiarizationReport

Baseline = Annotated[
    str | None,
    typer.Option(metavar="SYSTEM", help="Give each system's difference from this one, and its p."),
]
By = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="Break the figures down by a manifest's column, sex or duration."
    ),
]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="NAME,...", help="The table's columns, such as eer,min_dcf,seconds, or all."
    ),
]
ReportFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write the whole report in this folder.")
]


def recipe(
    recipe: Annotated[str, typer.Argument(help="A TOML file, or a bundled recipe's name.")],
    corpus: options.CorpusName = None,
    settings: options.Settings = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="SYSTEM", help="Run just this system.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run's folder; by default under runs/.")
    ] = None,
    cache: options.CacheFolder = None,
    jobs: options.Jobs = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    plugin: options.PluginFiles = None,
    baseline: Baseline = None,
    by: By = None,
    columns: Columns = None,
    table: options.AsTable = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
) -> None:
    """Run a recipe's systems on a corpus, side by side."""
    from spkframe._utils.hashing import digest
    from spkframe.recipe import load_recipe

    warn_of_broken_plugins()
    checked = load_recipe(recipe, options.parse_settings(settings), only or (), corpus)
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
        by=by,
    )
    _print_report(report, table, as_json, as_csv)
    _say_where(report, out)


def compare(
    context: typer.Context,
    recipes_or_runs: Annotated[
        list[str], typer.Argument(metavar="RECIPE_OR_RUN...", help="Recipes, or runs' folders.")
    ],
    corpus: options.CorpusName = None,
    out: ReportFolder = None,
    cache: options.CacheFolder = None,
    jobs: options.Jobs = None,
    plugin: options.PluginFiles = None,
    baseline: Baseline = None,
    by: By = None,
    columns: Columns = None,
    table: options.AsTable = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
) -> None:
    """Put recipes and finished runs in one table."""
    from spkframe.runs.comparison import is_run

    loads_plugins = plugin or context.find_root().params.get("plugin")
    if loads_plugins and all(map(is_run, recipes_or_runs)):
        raise SpkframeError("--plugin is for recipes, and these are finished runs. Leave it out.")
    _refuse_unseen_columns(columns, as_json, out)
    warn_of_broken_plugins()
    report = spkframe.compare(
        *recipes_or_runs,
        corpus=corpus,
        cache=cache,
        jobs=jobs,
        baseline=baseline,
        columns=columns,
        out=out,
        by=by,
    )
    _print_report(report, table, as_json, as_csv)
    _say_where(report, out)


def evaluate(
    scores: Annotated[
        Path, typer.Argument(help="The system's output: lines of `model test score`, or RTTM.")
    ],
    trials: Annotated[
        Path | None,
        typer.Argument(
            help="The right answers: a Kaldi, VoxCeleb or NIST trial list, or the reference RTTM. "
            "Scores that hold their own answers need none."
        ),
    ] = None,
    costs_name: Annotated[
        str | None,
        typer.Option(
            "--costs",
            metavar="NAME",
            help="nist1996, nist2008, nist2010, nist2016 or voxsrc. By default, voxsrc for a "
            "VoxCeleb list and nist2008 for any other.",
        ),
    ] = None,
    miss: Annotated[float | None, typer.Option("--cost-miss", help="Cost of a miss.")] = None,
    false_alarm: Annotated[
        float | None, typer.Option("--cost-false-alarm", help="Cost of a false alarm.")
    ] = None,
    p_target: Annotated[float | None, typer.Option(help="Prior of a target trial.")] = None,
    calibrated: Annotated[
        bool, typer.Option("--calibrated", help="Scores are log-likelihood ratios: add Cllr.")
    ] = False,
    condition: Annotated[
        str | None,
        typer.Option(metavar="N|COLUMN=VALUE", help="Measure one condition of a NIST key."),
    ] = None,
    collar: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="For RTTM: skip this much on each side of the reference's boundaries.",
        ),
    ] = None,
    uem: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="For RTTM: the regions to score. By default, from the reference's first turn to "
            "its last.",
        ),
    ] = None,
    corpus: Annotated[
        str | None,
        typer.Option(metavar="MANIFEST", help="For --by: what describes the scored recordings."),
    ] = None,
    out: ReportFolder = None,
    by: By = None,
    columns: Columns = None,
    table: options.AsTable = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
) -> None:
    """Measure anyone's scores against a trial list, or their turns against a reference."""
    from spkframe.lists import is_rttm
    from spkframe.runs.evaluation import with_figures

    _refuse_unseen_columns(columns, as_json, out)
    if collar is not None and not any(is_rttm(file) for file in (scores, trials) if file):
        raise SpkframeError(f"{scores}: --collar is for RTTM files, and this is none.")
    figures = {"miss": miss, "false_alarm": false_alarm, "p_target": p_target}
    given = {name: figure for name, figure in figures.items() if figure is not None}
    costs: spkframe.Costs | dict[str, float] | None = given or None
    if costs_name is not None:
        costs = with_figures(spkframe.Costs.named(costs_name), given)
    report = spkframe.evaluate(
        scores,
        trials,
        costs=costs,
        calibrated=calibrated,
        condition=condition,
        collar=collar or 0.0,
        uem=uem,
        by=by,
        corpus=corpus,
        columns=columns,
        out=out,
    )
    if not isinstance(report, spkframe.Report):
        if table not in (None, TableFormat.CSV):
            raise SpkframeError("--table is for scores. For turns, use --csv or --json.")
        _print_report(report, table, as_json, as_csv)
        return
    if as_json:  # There is only one system, so its figures go at the top level.
        whole = report.as_dict()
        overall, *groups = whole["results"]
        shared = {key: whole[key] for key in ("costs", "notes", "by")}
        print_json(overall | shared | {"groups": groups})
    else:
        _print_report(report, table, as_json, as_csv)
    _say_where(report, out)


def _say_where(report: "Report", out: Path | None) -> None:
    if out is not None:
        say(f"{report.task.output}, plots and report.html are in {out}")


def _print_report(
    report: "Report | DiarizationReport", table: TableFormat | None, as_json: bool, as_csv: bool
) -> None:
    if as_json:
        print_json(report.as_dict())
    elif as_csv or table:
        export = getattr(report, f"to_{table or TableFormat.CSV}")
        print(export(), end="")
    else:
        show(report)


def _refuse_unseen_columns(columns: str | None, as_json: bool, out: Path | None) -> None:
    """With --out, the tables in that folder have the columns."""
    if columns is not None and as_json and out is None:
        raise SpkframeError("--json always has every figure. Leave out --columns, or use --csv.")
