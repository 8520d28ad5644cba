"""`evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from spkframe._utils.errors import SpkframeError
from spkframe.cli.shared import (
    AsCsv,
    AsJson,
    Columns,
    Export,
    ExportAs,
    print_json,
    print_report,
    show,
)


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
    columns: Columns = None,
    table: ExportAs = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Measure anyone's scores against a trial list, or their turns against a reference."""
    import spkframe
    from spkframe import Costs, Report
    from spkframe.runs.evaluation import with_figures

    if as_json and columns is not None:
        raise SpkframeError("--json prints every figure, so --columns has no effect. Drop one.")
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
    )
    if isinstance(report, Report):
        if collar is not None:
            raise SpkframeError(f"{scores}: --collar is for RTTM files, and this is none.")
        if as_json:
            whole = report.as_dict()
            print_json(whole["results"][0] | {key: whole[key] for key in ("costs", "notes")})
        else:
            print_report(report, table, as_json, as_csv, columns)
    elif columns is not None or table not in (None, Export.CSV):
        raise SpkframeError("--columns and --table are for scores. For turns, use --csv or --json.")
    elif as_json:
        print_json(report.as_dict())
    elif as_csv or table:
        print(report.to_csv(), end="")
    else:
        show(report)
