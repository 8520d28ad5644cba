"""The row of a system that scored trials, with its most confused speakers and errors by sex."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from spkframe._utils.notes import Note
from spkframe._utils.text import counted
from spkframe.data.results import Result
from spkframe.data.tasks import CALIBRATION_METRICS, SCORE_METRICS
from spkframe.data.trials import Costs
from spkframe.metrics import Curve, Measurement, identification_errors, measure
from spkframe.metrics.identification import closed_set
from spkframe.report.groups import selected
from spkframe.report.rows import Row, by_condition, grouped

MAX_DETAILED_ROWS = 9
MAX_CONFUSIONS = 6


@dataclass(frozen=True)
class Confusion:
    speaker: str
    taken_for: str
    errors: int
    chances: int


@dataclass(frozen=True)
class SexGroup:
    sex: str
    speakers: int
    tests: int
    measurement: Measurement


@dataclass(frozen=True, eq=False, kw_only=True)
class TrialRow(Row):
    """A figure is None where the trials leave it undefined."""

    id_error: float | None = None
    eer: float | None = None
    min_dcf: float | None = None
    eer_unenrolled: float | None = None
    fa_at_10_miss: float | None = None
    cllr: float | None = None
    min_cllr: float | None = None
    actual_dcf: float | None = None
    trials: int
    target_trials: int
    failed_trials: int
    result: Result = field(repr=False)
    """Its trials and scores."""
    curve: Curve | None = field(repr=False)

    @classmethod
    def of(cls, result: Result, costs: Costs, seed: int) -> Self:
        trials = result.trials
        measured = measure(trials, result.scores, costs, calibrated=result.calibrated, seed=seed)
        return cls._of(
            result,
            measured.estimates,
            metrics=SCORE_METRICS + CALIBRATION_METRICS if result.calibrated else SCORE_METRICS,
            trials=trials.target.size,
            target_trials=int(np.count_nonzero(trials.target)),
            failed_trials=measured.failed,
            curve=measured.curve,
        )

    @property
    def counts(self) -> dict[str, int]:
        return {
            "trials": self.trials,
            "target_trials": self.target_trials,
            "failed_trials": self.failed_trials,
        }

    @property
    def size(self) -> str:
        trials = self.result.trials
        return (
            f"{counted(len(trials.models), 'model')}, {counted(len(trials.tests), 'test')}, "
            f"{counted(self.trials, 'trial')} ({counted(self.target_trials, 'target')})"
        )

    @property
    def notes(self) -> list[Note]:
        notes = []
        if self.id_error is None and self.failed_trials and self.result.trials.is_matrix:
            wording = "There is no identification error where a model failed on every test."
            notes.append(Note("failure", wording))
        elif self.id_error is None and self.eer is not None:
            wording = (
                "Identification error is given only where every test of an enrolled speaker meets "
                "every model, of two speakers or more."
            )
            notes.append(Note("routine", wording))
        if self.eer is None:
            wording = "There are no figures without both target and non-target trials."
            notes.append(Note("no_figures", wording))
        elif "eer" not in self.intervals:
            wording = "Intervals need target trials of at least two speakers."
            notes.append(Note("no_intervals", wording))
        if self.failed_trials:
            wording = (
                "A trial that could not be scored counts as a miss or a false alarm, and its test "
                "as misidentified."
            )
            notes.append(Note("failure", wording))
        if self.failed_trials and self.result.calibrated:
            notes.append(Note("failure", "Cllr is infinite where a trial failed."))
        return notes

    def is_paired_with(self, other: Self) -> bool:
        ours, theirs = self.result.trials, other.result.trials
        names = ("models", "tests", "model_speakers", "test_speakers")
        arrays = ("model", "test", "target")
        return ours is theirs or (
            all(getattr(ours, name) == getattr(theirs, name) for name in names)
            and all(np.array_equal(getattr(ours, name), getattr(theirs, name)) for name in arrays)
        )

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {
            "models": len(self.result.trials.models),
            "tests": len(self.result.trials.tests),
            "calibrated": bool(self.result.calibrated),
        }

    def misidentifications(self) -> list[Confusion] | None:
        """The pairs with the most misidentified tests; None without an identification task."""
        trials = self.result.trials
        matrices = closed_set(trials, self.result.scores)
        if matrices is None:
            return None
        scores, target = matrices
        pairs: Counter[tuple[str, str]] = Counter()
        for test in np.flatnonzero(identification_errors(scores, target) > 0):
            column, is_target = scores[:, test], target[:, test]
            rival = np.where(is_target, -np.inf, column).argmax()
            # A test that failed is an error, but was not taken for anyone.
            if -np.inf < column[is_target].max() <= column[rival] and not is_target[rival]:
                pairs[trials.test_speakers[test], trials.model_speakers[rival]] += 1
        tests = Counter(trials.test_speakers)
        return [
            Confusion(speaker, taken_for, errors, chances=tests[speaker])
            for (speaker, taken_for), errors in pairs.most_common(MAX_CONFUSIONS)
        ]

    def false_acceptances(self) -> list[Confusion]:
        """The pairs with the most false alarms at the threshold nearest the equal error rate."""
        if self.curve is None:
            return []
        trials, scores = self.result.trials, self.result.scores
        threshold = self.curve.thresholds[np.abs(self.curve.miss - self.curve.false_alarm).argmin()]
        speakers = [*trials.test_speakers, *trials.model_speakers]
        names, numbers = np.unique(speakers, return_inverse=True)
        # Each trial's two speakers as one number, so that numpy can count the pairs.
        pair = numbers[trials.test] * len(names) + numbers[len(trials.tests) + trials.model]
        accepted = ~trials.target & (scores >= threshold) & (scores > -np.inf)
        pairs, errors = np.unique(pair[accepted], return_counts=True)
        return [
            Confusion(
                speaker=str(names[pairs[index] // len(names)]),
                taken_for=str(names[pairs[index] % len(names)]),
                errors=int(errors[index]),
                chances=int(np.count_nonzero(pair == pairs[index])),
            )
            for index in np.argsort(-errors, kind="stable")[:MAX_CONFUSIONS]
        ]

    def by_sex(self, costs: Costs, seed: int) -> list[SexGroup]:
        """The figures of female and of male speakers' tests, each against all of its models."""
        trials = self.result.trials
        sexes = np.array([trials.sexes.get(speaker, "") for speaker in trials.test_speakers])
        groups = []
        for code, sex in (("f", "Female"), ("m", "Male")):
            if code in sexes:
                part, kept = selected(trials, (sexes == code)[trials.test])
                scores = self.result.scores[kept].reshape(part.target.shape)
                measured = measure(part, scores, costs, seed=seed)
                speakers = len(set(part.test_speakers))
                groups.append(SexGroup(sex, speakers, len(part.tests), measured))
        return groups


def lowest_eer(rows: Iterable[TrialRow]) -> TrialRow:
    return min(rows, key=lambda row: np.inf if row.eer is None else row.eer)


def detailed_rows(rows: Sequence[TrialRow]) -> list[TrialRow]:
    """The rows that get score distributions, confusions and errors by sex.

    They are the best point of each sweep in each condition; if many, the best of each condition.
    """
    sweeps = grouped((row for row in rows if row.curve), lambda row: (row.condition, row.family))
    best = [lowest_eer(points) for points in sweeps.values()]
    ranks = {
        row: rank
        for group in by_condition(best).values()
        for rank, row in enumerate(sorted(group, key=lambda row: row.eer or 0))
    }
    kept = sorted(best, key=lambda row: ranks[row])[:MAX_DETAILED_ROWS]
    return [row for row in best if row in kept]
