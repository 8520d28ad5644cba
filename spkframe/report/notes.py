"""The sentences that go with the table."""

from collections.abc import Sequence

from spkframe._utils.text import counted
from spkframe.data.results import Experiment
from spkframe.report.rows import Row

SYNTHETIC = (
    "These voices are synthetic, so the figures say little about real speech. For that, add "
    "--corpus FOLDER (a sub-folder per speaker) or --corpus librispeech:dev-clean."
)
NAMED_FAILURES = 3


def sizes(row: Row) -> str:
    trials = row.result.trials
    return (
        f"{counted(len(trials.models), 'model')}, {counted(len(trials.tests), 'test')}, "
        f"{counted(row.trials, 'trial')} ({counted(row.target_trials, 'target')})"
    )


def legend(experiment: Experiment, rows: Sequence[Row], best_mark: str) -> str:
    """How to read the table, in a format that shows the best figure by `best_mark`."""
    costs = experiment.costs
    sentences = ["Ranges are 95% intervals from a bootstrap over speakers."]
    if gaps := [gap for row in rows for gap in row.gaps.values()]:
        test = " (paired bootstrap)" if all(gap.paired for gap in gaps) else ""
        sentences.append(f"{best_mark} marks the best, and * a significant gap to it{test}.")
    if any(row.eer_unenrolled is not None for row in rows):
        sentences.append("EER unenrolled counts only impostors who have no model.")
    sentences.append(
        f"DCF: Cmiss {costs.miss:g}, Cfa {costs.false_alarm:g}, Ptarget {costs.p_target:g}."
    )
    return " ".join(sentences)


def notes(experiment: Experiment, rows: Sequence[Row]) -> tuple[str, ...]:
    found = list(experiment.notes)
    if unpaired := [row for row in rows if not all(gap.paired for gap in row.gaps.values())]:
        names = ", ".join(dict.fromkeys(row.system for row in unpaired))
        found.append(
            f"Not the same trials as the best system, so compared without pairing: {names}. "
            "Such a gap may come from the trials and not from the system."
        )
    if any(row.eer is not None and row.id_error is None for row in rows):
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
            "A trial that could not be scored counts as a miss or a false alarm, and a test that "
            "failed, or whose own model did, as misidentified."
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
