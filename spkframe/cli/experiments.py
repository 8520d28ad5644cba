"""`recipe`, `compare` and `evaluate`: measuring systems."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe.cli.options import (
    AsCsv,
    AsJson,
    CacheFolder,
    Columns,
    CorpusName,
    Export,
    ExportAs,
    Jobs,
    PluginFiles,
    Settings,
    parse_settings,
)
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
ReportFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write the whole report in this folder.")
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
    by: By = None,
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
        by=by,
    )
    _print_report(report, table, as_json, as_csv)
    _say_where(report, out)


def compare(
    context: typer.Context,
    items: Annotated[
        list[str], typer.Argument(metavar="RECIPE_OR_RUN...", help="Recipes, or runs' folders.")
    ],
    corpus: CorpusName = None,
    out: ReportFolder = None,
    cache: CacheFolder = None,
    jobs: Jobs = None,
    plugin: PluginFiles = None,
    baseline: Baseline = None,
    by: By = None,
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
        _check_columns_are_shown(columns, as_json)
    warn_of_broken_plugins()
    report = spkframe.compare(
        *items,
        corpus=corpus,
        cache=cache,
        jobs=jobs,
        baseline=baseline,
        columns=columns,
        out=out,
        by=by,
    )
    _print_report(report, table, as_json, as_csv)
    if out is not None:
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
    named: Annotated[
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
    table: ExportAs = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Measure anyone's scores against a trial list, or their turns against a reference."""
    from spkframe import Costs, Report
    from spkframe.lists import is_rttm
    from spkframe.runs.evaluation import with_figures

    if out is None:
        _check_columns_are_shown(columns, as_json)
    if collar is not None and not any(each and is_rttm(each) for each in (scores, trials)):
        raise SpkframeError(f"{scores}: --collar is for RTTM files, and this is none.")
    figures = {"miss": miss, "false_alarm": false_alarm, "p_target": p_target}
    given = {name: figure for name, figure in figures.items() if figure is not None}
    costs = (given or None) if named is None else with_figures(Costs.named(named), given)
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
    if isinstance(report, Report):
        if as_json:
            whole = report.as_dict()
            overall, *groups = whole["results"]
            shared = {key: whole[key] for key in ("costs", "notes", "by")}
            print_json(overall | shared | {"groups": groups})
        else:
            _print_report(report, table, as_json, as_csv)
        if out is not None:
            _say_where(report, out)
    elif table not in (None, Export.CSV):
        raise SpkframeError("--table is for scores. For turns, use --csv or --json.")
    else:
        _print_report(report, table, as_json, as_csv)


def _say_where(report: "Report", out: Path) -> None:
    say(f"{report.task.output}, plots and report.html are in {out}")


def _print_report(
    report: "Report | DiarizationReport", table: Export | None, as_json: bool, as_csv: bool
) -> None:
    if as_json:
        print_json(report.as_dict())
    elif as_csv or table:
        print(getattr(report, f"to_{table or Export.CSV}")(), end="")
    else:
        show(report)


def _check_columns_are_shown(columns: str | None, as_json: bool) -> None:
    if columns is not None and as_json:
        raise SpkframeError("--json always has every figure. Leave out --columns, or use --csv.")
