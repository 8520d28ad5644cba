"""Measures the scores or the turns that any toolkit wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spkframe._utils.errors import SpkframeError
from spkframe.corpora.loading import describe_corpus
from spkframe.data.arrays import Floats
from spkframe.data.results import Experiment, Result
from spkframe.data.trials import Costs, Trials
from spkframe.lists import Key, is_rttm, read_answered_scores, read_key, read_scores
from spkframe.report import Report
from spkframe.runs.columns import of_key, of_names
from spkframe.runs.diarization import DiarizationReport, evaluate_turns
from spkframe.runs.runfolder import check_folder, write_run


def evaluate(
    scores: str | Path,
    trials: str | Path | None = None,
    *,
    costs: Costs | str | Mapping[str, float] | None = None,
    calibrated: bool = False,
    condition: str | int | None = None,
    collar: float = 0.0,
    uem: str | Path | None = None,
    by: str | None = None,
    corpus: str | Path | None = None,
    columns: str | Sequence[str] | None = None,
    out: str | Path | None = None,
) -> Report | DiarizationReport:
    """Measure a system's output, which comes first, against the right answers.

    A score file that holds its own answers needs no `trials`. `calibrated` says that scores are
    log-likelihood ratios, and `condition` picks one of those that a NIST key marks. Two RTTM files
    give the diarization error, without `collar` seconds on each side of the reference's boundaries,
    and within the regions that the file `uem` lists. `costs` may be a name, or figures such as
    `{"miss": 1}` that replace the list's own.

    `by` breaks the figures down by a column of the list, or of the `corpus` that describes its
    audio. With `out`, the whole report is written there, as a run of its own.
    """
    scores = Path(scores)
    condition = None if condition is None else str(condition)
    if is_rttm(scores) or (trials is not None and is_rttm(Path(trials))):
        if trials is None:
            raise SpkframeError(f"{scores}: give the reference too, as a second RTTM file.")
        if costs is not None or calibrated or condition is not None:
            raise SpkframeError("Costs, --calibrated and --condition are for scores, not turns.")
        if any(option is not None for option in (by, corpus, columns, out)):
            raise SpkframeError(
                "--by, --corpus, --columns and --out are for scores, and these are turns."
            )
        return evaluate_turns(scores, Path(trials), collar, None if uem is None else Path(uem))
    if collar or uem is not None:
        option = "--collar" if collar else "--uem"
        raise SpkframeError(f"{scores}: {option} is for RTTM files, and this is none.")
    if corpus is not None and by is None and out is None:
        raise SpkframeError("--corpus only describes the groups. Add --by COLUMN, or leave it out.")
    if out is not None:
        _check_out(Path(out), [scores, Path(trials or scores)])
    costs = Costs.named(costs) if isinstance(costs, str) else costs
    key, values = _read(scores, trials, condition)
    result = Result(
        system=scores.stem,
        condition=condition or "default",
        trials=_described(key, corpus),
        scores=values,
        seconds=0.0,
        family=scores.stem,
        calibrated=calibrated,
    )
    source = f"{trials or scores}, condition {condition}" if condition else str(trials or scores)
    if not isinstance(costs, Costs):
        costs = with_figures(key.costs or Costs(), costs or {})
    experiment = Experiment(scores.name, source, (result,), notes=key.notes, costs=costs)
    report = Report(experiment, columns=columns, by=by)
    if out is not None:
        write_run(report, Path(out))
    return report


def _described(key: Key, corpus: str | Path | None) -> Trials:
    """The corpus's audio may be elsewhere, and is needed only for the durations."""
    trials = of_key(key)
    return trials if corpus is None else of_names(trials, describe_corpus(corpus))


def _read(scores: Path, trials: str | Path | None, condition: str | None) -> tuple[Key, Floats]:
    """The right answers, and the scores in their order."""
    if trials is not None:
        key = read_key(trials, condition=condition)
        return key, read_scores(scores, key.trials)
    if condition is not None:
        raise SpkframeError(f"{scores}: --condition needs the key that marks the conditions.")
    return read_answered_scores(scores)


def _check_out(out: Path, inputs: Sequence[Path]) -> None:
    replaced = [out.resolve() / "scores", out.resolve() / "trials"]
    for path in inputs:
        if any(path.resolve().is_relative_to(folder) for folder in replaced):
            raise SpkframeError(f"{out}: {path} is part of the run there. Choose another --out.")
    check_folder(out)


def with_figures(costs: Costs, figures: Mapping[str, Any]) -> Costs:
    """One prior that is given replaces both of an evaluation that has two."""
    priors: dict[str, Any] = {"second_p_target": None} if "p_target" in figures else {}
    return replace(costs, **{**priors, **figures})
