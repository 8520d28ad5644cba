"""The sentences under the table: how to read the figures, and notes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from spkframe._utils.notes import Note
from spkframe._utils.text import counted
from spkframe.data.results import Experiment
from spkframe.data.trials import Costs
from spkframe.report.rows import METRICS, Difference, Row, row_names
from spkframe.report.table import Table

BOLD = "Bold"
"""How every format but the terminal marks the best figure."""
FAILURES_NAMED = 3


def sizes(rows: Sequence[Row]) -> str:
    """How much each row was scored on, in words; empty if the rows differ in that."""
    distinct = {row.size for row in rows}
    return distinct.pop() if len(distinct) == 1 else ""


def legend(table: Table, best_mark: str = BOLD) -> str:
    """How to read the table, in a format that shows the best figure by `best_mark`."""
    rows, metrics, task = table.rows, table.metrics, table.experiment.task
    sentences = [f"Ranges are 95% intervals over {task.resampled}."] if rows and metrics else []
    gaps = [row.gaps[name] for row in rows for name in metrics if name in row.gaps]
    if differences := _differences(table):
        baseline = differences[0].baseline
        sentences.append(f"{best_mark} marks the best. {_how_tested(table, f'from {baseline}')}")
    elif gaps:
        test = " (paired bootstrap)" if all(gap.paired for gap in gaps) else ""
        sentences.append(f"{best_mark} marks the best, and * a significant gap to it{test}.")
    costs = _costs(table.experiment.costs, brief=best_mark != BOLD)
    explanations = dict.fromkeys(METRICS[metric].note for metric in metrics)
    sentences += [wording.format(costs=costs) for wording in explanations if wording]
    sentences += task.legend()
    if table.constants:
        values = "; ".join(f"{name} {value}" for name, value in table.constants.items())
        sentences.append(f"The same in every row: {values}.")
    return " ".join(sentences)


def comparisons_legend(comparisons: Table) -> str:
    how_tested = _how_tested(comparisons, "those that the recipe declares")
    return f'In "A against B", A is better below zero. {how_tested}'


def _differences(table: Table) -> list[Difference]:
    rows, metrics = table.rows, table.metrics
    return [row.differences[name] for row in rows for name in metrics if name in row.differences]


def _how_tested(table: Table, which: str) -> str:
    count = max(sum(name in row.differences for row in table.rows) for name in table.metrics)
    paired = all(difference.paired for difference in _differences(table))
    return (
        f"{'Paired differences' if paired else 'Differences'} are {which}, with p corrected for "
        f"{counted(count, 'comparison')} (Holm); * marks p below 0.05."
    )


def _costs(costs: Costs, *, brief: bool) -> str:
    if costs.name == costs.figures:
        return costs.figures
    named = f"the costs of {costs.name}"
    return named if brief else f"{named} ({costs.figures})"


def essential(notes: Sequence[Note], title: str) -> list[str]:
    """The notes that change how the table reads, in their short forms.

    A `routine` note says what a reader takes for granted. A `setting` describes what its field
    `name` names, and is not needed under a title that has that name.
    """
    shown = []
    for note in notes:
        name = note.fields.get("name")
        in_title = note.kind == "setting" and isinstance(name, str) and name in title
        if note.kind != "routine" and not in_title:
            shown.append(note.short)
    return shown


def attributed(notes: Mapping[str, Sequence[Note | str]]) -> list[Note]:
    """Each note once, after the names that it is true of unless that is all of them."""
    owners: dict[str, dict[str, Note]] = defaultdict(dict)  # By sentence, and then by name.
    for name, given in notes.items():
        for note in given:
            owners[str(note)][name] = Note.of(note)
    distinct = []
    for by_name in owners.values():
        note = next(iter(by_name.values()))
        if len(by_name) < len(notes):
            names = ", ".join(by_name)
            short = f"{names}: {note.short}"
            note = Note(note.kind, "{names}: {note}", names=names, note=note, short=short)
        distinct.append(note)
    return distinct


def notes_on(experiment: Experiment, rows: Sequence[Row]) -> list[Note]:
    """The experiment's notes, and then those that its figures call for, each once."""
    notes = [Note.of(note) for note in experiment.notes]
    if unpaired := [row for row in rows if not all(gap.paired for gap in row.gaps.values())]:
        systems = ", ".join(dict.fromkeys(row.system for row in unpaired))
        wording = (
            "Not the same {scored} as the best system, so compared without pairing: {systems}. "
            "Such a gap may come from the {scored} and not from the system."
        )
        notes.append(Note("unpaired", wording, scored=experiment.task.scored, systems=systems))
    compared = {row.condition for row in rows if row.differences}
    not_compared = dict.fromkeys(row.condition for row in rows if row.condition not in compared)
    if compared and not_compared:
        wording = "Nothing is compared with the baseline in: {conditions}."
        notes.append(Note("not_compared", wording, conditions=", ".join(not_compared)))
    notes += _oracle_notes(rows, experiment.task.truth)
    notes += [note for row in rows for note in row.notes]
    notes += _failure_notes(failures(rows))
    if experiment.synthetic:
        notes.append(experiment.task.synthetic_note)
    return list({str(note): note for note in notes}.values())


def _oracle_notes(rows: Sequence[Row], truth: str) -> list[Note]:
    """Names each oracle by the shortest name that no ordinary row shares."""
    ordinary = {name for row in rows if not row.given_truth for name in (row.family, row.system)}
    names = [
        next((name for name in (row.family, row.system) if name not in ordinary), full_name)
        for row, full_name in row_names(rows).items()
        if row.given_truth
    ]
    wording = "Oracles are given {truth}, and are not ranked against other systems: {names}."
    listing = "; ".join(dict.fromkeys(names))
    return [Note("not_ranked", wording, truth=truth, names=listing)] if names else []


def failures(rows: Sequence[Row]) -> dict[str, str]:
    """The cause, by name, for all the audio that any row could not judge."""
    return {name: cause for row in rows for name, cause in row.failures.items()}


def _failure_notes(causes: dict[str, str]) -> list[Note]:
    notes = []
    for name, cause in list(causes.items())[:FAILURES_NAMED]:
        names_its_file = f"/{name}: " in f"/{cause}"
        wording = "Could not use {cause}" if names_its_file else "Could not use {name}: {cause}"
        notes.append(Note("failure", wording, name=name, cause=cause))
    if len(causes) > FAILURES_NAMED:
        more = counted(len(causes) - FAILURES_NAMED, "more failure")
        notes.append(
            Note("failure", "The HTML report and the JSON results name {more}.", more=more)
        )
    return notes
