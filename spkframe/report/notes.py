"""The sentences that go with the table."""

import re
from collections.abc import Sequence

from spkframe._utils.text import counted
from spkframe.data.results import Experiment
from spkframe.report.rows import Row
from spkframe.report.table import Table

SYNTHETIC = (
    "These voices are synthetic, so the figures say little about real speech. For that, add "
    "--corpus FOLDER or --corpus librispeech:dev-clean."
)
NAMED_FAILURES = 3
ROUTINE = re.compile(
    r"(^|: )(Speakers: [^.]*|Tuning used [^.]*|Identification error is given only [^.]*"
    r"|Enrolment and test come from different sessions"
    r"|Scores are normalised by background speakers, who are never tested)\.$"
)
"""Notes that say only what a reader takes for granted. A note that is not known here is shown."""
MANY_LEFT_OUT = re.compile(r"(Left out \([^)]*\): [^,]+, [^,]+, [^,]+)((?:, [^,]+){4,})\.$")


def sizes(rows: Sequence[Row]) -> str:
    """Empty unless the rows agree."""
    found = {
        f"{counted(len(row.result.trials.models), 'model')}, "
        f"{counted(len(row.result.trials.tests), 'test')}, "
        f"{counted(row.trials, 'trial')} ({counted(row.target_trials, 'target')})"
        for row in rows
    }
    return found.pop() if len(found) == 1 else ""


def legend(experiment: Experiment, table: Table, best_mark: str) -> str:
    """How to read the table, in a format that shows the best figure by `best_mark`."""
    rows, metrics = table.rows, table.metrics
    sentences = ["Ranges are 95% intervals over speakers."] * bool(metrics)
    gaps = [row.gaps[metric] for row in rows for metric in metrics if metric in row.gaps]
    differences = [row.differences[m] for row in rows for m in metrics if m in row.differences]
    if differences:
        count = max(sum(metric in row.differences for row in rows) for metric in metrics)
        kind = "Paired differences" if all(each.paired for each in differences) else "Differences"
        sentences.append(
            f"{best_mark} marks the best. {kind} are from {differences[0].baseline}, with p "
            f"corrected for {counted(count, 'comparison')} (Holm); * marks p below 0.05."
        )
    elif gaps:
        test = " (paired bootstrap)" if all(gap.paired for gap in gaps) else ""
        sentences.append(f"{best_mark} marks the best, and * a significant gap to it{test}.")
    if "eer_unenrolled" in metrics:
        sentences.append("EER unenrolled counts only impostors who have no model.")
    if {"min_dcf", "actual_dcf"} & set(metrics):
        sentences.append(f"minDCF uses {_costs(experiment, brief=best_mark != 'Bold')}.")
    if table.constants:
        values = "; ".join(f"{name} {value}" for name, value in table.constants.items())
        sentences.append(f"The same in every row: {values}.")
    return " ".join(sentences)


def _costs(experiment: Experiment, *, brief: bool) -> str:
    name, figures = experiment.costs.name, experiment.costs.figures
    return figures if name == figures else f"the costs of {name}" + f" ({figures})" * (not brief)


def essential(notes: Sequence[str], title: str) -> list[str]:
    """The notes that change how the table reads, less what its title has already said."""
    return [
        MANY_LEFT_OUT.sub(lambda found: f"{found[1]} and {found[2].count(',')} more.", note)
        for note in notes
        if not ROUTINE.search(note)
        and not (note.startswith("The telephone channel is") and "simulated telephone" in title)
    ]


def notes(experiment: Experiment, rows: Sequence[Row]) -> tuple[str, ...]:
    found = list(experiment.notes)
    if unpaired := [row for row in rows if not all(gap.paired for gap in row.gaps.values())]:
        names = ", ".join(dict.fromkeys(row.system for row in unpaired))
        found.append(
            f"Not the same trials as the best system, so compared without pairing: {names}. "
            "Such a gap may come from the trials and not from the system."
        )
    if compared := {row.condition for row in rows if row.differences}:
        alone = dict.fromkeys(row.condition for row in rows if row.condition not in compared)
        found += [f"Nothing is compared with the baseline in: {', '.join(alone)}."] * bool(alone)
    if any(
        row.failed_trials and row.id_error is None and row.result.trials.is_matrix for row in rows
    ):
        found.append("There is no identification error where a model failed on every test.")
    elif any(row.eer is not None and row.id_error is None for row in rows):
        found.append(
            "Identification error is given only where every test of an enrolled speaker meets "
            "every model, of two speakers or more."
        )
    if any(row.eer is None for row in rows):
        found.append("There are no figures without both target and non-target trials.")
    if any(row.eer is not None and "eer" not in row.intervals for row in rows):
        found.append("Intervals need target trials of at least two speakers.")
    found += _failure_notes(rows)
    if experiment.synthetic:
        found.append(SYNTHETIC)
    return tuple(dict.fromkeys(found))


def failures(rows: Sequence[Row]) -> dict[str, str]:
    return {name: cause for row in rows for name, cause in row.result.failures.items()}


def _failure_notes(rows: Sequence[Row]) -> list[str]:
    found = []
    if any(row.failed_trials for row in rows):
        found.append(
            "A trial that could not be scored counts as a miss or a false alarm, and its test as "
            "misidentified."
        )
    if any(row.failed_trials and row.result.calibrated for row in rows):
        found.append("Cllr is infinite where a trial failed.")
    causes = list(failures(rows).items())
    found += [
        f"Could not use {cause}"
        if f"/{name}: " in f"/{cause}"
        else f"Could not use {name}: {cause}"
        for name, cause in causes[:NAMED_FAILURES]
    ]
    if len(causes) > NAMED_FAILURES:
        more = counted(len(causes) - NAMED_FAILURES, "more failure")
        found.append(f"The HTML report and the JSON results name {more}.")
    return found
