"""Measures score files that any toolkit wrote."""

from pathlib import Path

from spkframe.data.results import Costs, Experiment, Result
from spkframe.lists import read_scores, read_trials
from spkframe.report import Report
from spkframe.runs.running import PathLike


def evaluate(
    scores: PathLike, trials: PathLike, *, costs: Costs | None = None, calibrated: bool = False
) -> Report:
    """Measure anyone's score file. `calibrated` says that scores are log-likelihood ratios."""
    key = read_trials(Path(trials))
    name = Path(scores).stem
    values = read_scores(Path(scores), key)
    result = Result(name, "default", key, values, 0.0, name, calibrated=calibrated)
    return Report(Experiment(Path(scores).name, str(trials), (result,), costs=costs or Costs()))
