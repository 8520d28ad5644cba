"""`evaluate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from spkframe.cli.experiments import ExportAs, print_report
from spkframe.cli.shared import AsJson, print_json


def evaluate(
    scores: Annotated[Path, typer.Argument(help="Lines of `model test score`.")],
    trials: Annotated[Path, typer.Argument(help="A Kaldi, VoxCeleb or NIST trial list.")],
    named: Annotated[
        str | None,
        typer.Option(
            "--costs", metavar="NAME", help="nist1996, nist2008, nist2010, nist2016 or voxsrc."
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
    table: ExportAs = None,
    as_json: AsJson = False,
) -> None:
    """Measure anyone's score file against a trial list."""
    import spkframe
    from spkframe.data.costs import Costs

    figures = {"miss": miss, "false_alarm": false_alarm, "p_target": p_target}
    given = {name: figure for name, figure in figures.items() if figure is not None}
    costs = replace(Costs.named(named) if named else Costs(), **given) if named or given else None
    report = spkframe.evaluate(scores, trials, costs=costs, calibrated=calibrated)
    if as_json:
        print_json(report.as_dict()["results"][0])
    else:
        print_report(report, table, as_json)
