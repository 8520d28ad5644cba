"""`evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from spkframe.cli.experiments import ExportAs, print_report
from spkframe.cli.shared import AsJson, print_json


def evaluate(
    scores: Annotated[Path, typer.Argument(help="Lines of `model test score`.")],
    trials: Annotated[Path, typer.Argument(help="A Kaldi, VoxCeleb or NIST trial list.")],
    miss: Annotated[float, typer.Option("--cost-miss", help="Cost of a miss.")] = 10.0,
    false_alarm: Annotated[
        float, typer.Option("--cost-false-alarm", help="Cost of a false alarm.")
    ] = 1.0,
    p_target: Annotated[float, typer.Option(help="Prior of a target trial.")] = 0.01,
    calibrated: Annotated[
        bool, typer.Option("--calibrated", help="Scores are log-likelihood ratios: add Cllr.")
    ] = False,
    table: ExportAs = None,
    as_json: AsJson = False,
) -> None:
    """Measure anyone's score file against a trial list."""
    import spkframe
    from spkframe.data.results import Costs

    costs = Costs(miss=miss, false_alarm=false_alarm, p_target=p_target)
    report = spkframe.evaluate(scores, trials, costs=costs, calibrated=calibrated)
    if as_json:
        print_json(report.as_dict()["results"][0])
    else:
        print_report(report, table, as_json)
