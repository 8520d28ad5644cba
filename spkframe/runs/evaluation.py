"""Measures score files that any toolkit wrote."""

from pathlib import Path

from spkframe.data.costs import Costs
from spkframe.data.results import Experiment, Result
from spkframe.lists import read_key, read_scores
from spkframe.report import Report
from spkframe.runs.running import PathLike


def evaluate(
    scores: PathLike,
    trials: PathLike,
    *,
    costs: Costs | str | None = None,
    calibrated: bool = False,
) -> Report:
    """Measure anyone's score file. `calibrated` says that scores are log-likelihood ratios."""
    costs = Costs.named(costs) if isinstance(costs, str) else costs
    key = read_key(trials)
    name = Path(scores).stem
    values = read_scores(scores, key.trials)
    result = Result(name, "default", key.trials, values, 0.0, name, calibrated=calibrated)
    costs = costs or key.costs or Costs()
    return Report(Experiment(Path(scores).name, str(trials), (result,), costs=costs))
