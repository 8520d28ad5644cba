"""Measures the scores or the turns that any toolkit wrote."""

from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe.data.costs import Costs
from spkframe.data.results import Experiment, Result
from spkframe.lists import is_rttm, read_answered_scores, read_key, read_scores
from spkframe.report import Report
from spkframe.runs.diarization import DiarizationReport, evaluate_turns


def evaluate(
    scores: str | Path,
    trials: str | Path | None = None,
    *,
    costs: Costs | str | None = None,
    calibrated: bool = False,
    condition: str | int | None = None,
    collar: float = 0.0,
) -> Report | DiarizationReport:
    """Measure a system's output, which comes first, against the right answers.

    A score file that holds its own answers needs no `trials`. `calibrated` says that scores are
    log-likelihood ratios, and `condition` picks one of those that a NIST key marks. Two RTTM files
    give the diarization error, without `collar` seconds on each side of the reference's boundaries.
    """
    scores, condition = Path(scores), None if condition is None else str(condition)
    if is_rttm(scores) or (trials is not None and is_rttm(Path(trials))):
        if trials is None:
            raise SpkframeError(f"{scores}: give the reference too, as a second RTTM file.")
        if costs or calibrated or condition:
            raise SpkframeError("Costs, --calibrated and --condition are for scores, not turns.")
        return evaluate_turns(scores, Path(trials), collar)
    if collar:
        raise SpkframeError(f"{scores}: --collar is for RTTM files, and this is none.")
    costs = Costs.named(costs) if isinstance(costs, str) else costs
    if trials is not None:
        key = read_key(trials, condition=condition)
        values = read_scores(scores, key.trials)
    elif condition:
        raise SpkframeError(f"{scores}: --condition needs the key that marks the conditions.")
    else:
        key, values = read_answered_scores(scores)
    name = scores.stem
    result = Result(
        name, condition or "default", key.trials, values, 0.0, name, calibrated=calibrated
    )
    source = str(trials or scores) + f", condition {condition}" * bool(condition)
    costs = costs or key.costs or Costs()
    return Report(Experiment(scores.name, source, (result,), notes=key.notes, costs=costs))
