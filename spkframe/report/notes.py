"""The sentences under the table: which system leads, how to read the figures, and notes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from spkframe._utils.text import counted, listed
from spkframe.data.results import Experiment
from spkframe.report.rows import METRICS, SIGNIFICANCE_LEVEL, Row, by_condition, grouped, row_names
from spkframe.report.table import Table

SYNTHETIC = (
    "These voices are synthetic, so the figures say little about real speech. For that, add "
    "--corpus FOLDER or --corpus librispeech:dev-clean."
)
SYNTHETIC_CONVERSATIONS = (
    "These conversations are synthetic. They show how a run works, and not how well a system "
    "does. For that, add --corpus FOLDER, with audio and RTTM files."
)
MAX_NAMED = 3
"""Longer lists of systems, conditions or failures are counted instead."""
ROUTINE = re.compile(
    r"(^|: )(Speakers: [^.]*|Tuning used [^.]*|Identification error is given only [^.]*"
    r"|Enrolment and test come from different sessions"
    r"|Scores are normalised by background speakers, who are never tested)\.$"
)
"""Notes that say only what a reader takes for granted. A note that is not known here is shown."""
MANY_LEFT_OUT = re.compile(r"(Left out \([^)]*\): [^,]+, [^,]+, [^,]+)((?:, [^,]+){4,})\.$")


def sizes(rows: Sequence[Row]) -> str:
    """How much each row was scored on, in words; empty if the rows differ in that."""
    found = {row.size for row in rows}
    return found.pop() if len(found) == 1 else ""


def legend(experiment: Experiment, table: Table, best_mark: str) -> str:
    """How to read the table, in a format that shows the best figure by `best_mark`."""
    rows, metrics = table.rows, table.metrics
    sentences = [f"Ranges are 95% intervals over {rows[0].RESAMPLED}."] if rows and metrics else []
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
    costs = _costs(experiment, brief=best_mark != "Bold")
    explained = dict.fromkeys(METRICS[metric].note for metric in metrics)
    sentences += [note.format(costs=costs) for note in explained if note]
    if experiment.collar is not None:
        sentences.append(collar_sentence(experiment.collar))
    if table.constants:
        values = "; ".join(f"{name} {value}" for name, value in table.constants.items())
        sentences.append(f"The same in every row: {values}.")
    return " ".join(sentences)


def collar_sentence(seconds: float) -> str:
    collar = f"a collar of {seconds:g} s on each side of a boundary" if seconds else "no collar"
    return f"Overlapping speech is scored, with {collar}."


def _costs(experiment: Experiment, *, brief: bool) -> str:
    name, figures = experiment.costs.name, experiment.costs.figures
    return figures if name == figures else f"the costs of {name}" + f" ({figures})" * (not brief)


def essential(notes: Sequence[str], title: str) -> list[str]:
    """The notes that change how the table reads, except what its title already says."""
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
        scored = unpaired[0].SCORED
        found.append(
            f"Not the same {scored} as the best system, so compared without pairing: {names}. "
            f"Such a gap may come from the {scored} and not from the system."
        )
    if compared := {row.condition for row in rows if row.differences}:
        alone = dict.fromkeys(row.condition for row in rows if row.condition not in compared)
        found += [f"Nothing is compared with the baseline in: {', '.join(alone)}."] * bool(alone)
    found += [note for row in rows for note in row.notes]
    found += _failure_notes(rows)
    if experiment.synthetic:
        found.append(SYNTHETIC_CONVERSATIONS if experiment.on_conversations else SYNTHETIC)
    return tuple(dict.fromkeys(found))


def failures(rows: Sequence[Row]) -> dict[str, str]:
    return {name: cause for row in rows for name, cause in row.failures.items()}


def _failure_notes(rows: Sequence[Row]) -> list[str]:
    causes = list(failures(rows).items())
    # A cause may already start with the name of its file.
    found = [
        f"Could not use {cause}"
        if f"/{name}: " in f"/{cause}"
        else f"Could not use {name}: {cause}"
        for name, cause in causes[:MAX_NAMED]
    ]
    if len(causes) > MAX_NAMED:
        more = counted(len(causes) - MAX_NAMED, "more failure")
        found.append(f"The HTML report and the JSON results name {more}.")
    return found


@dataclass(frozen=True)
class Ranking:
    """The systems of one condition, by how they compare with the best."""

    condition: str
    leaders: list[str]
    close: list[str]
    """Behind, but not significantly."""
    worse: list[str]
    """Significantly behind."""

    @property
    def significant(self) -> bool:
        """Whether one system is significantly ahead of all the others."""
        return len(self.leaders) == 1 and not self.close


def verdict(rows: Sequence[Row], metric: str) -> str:
    """Which system leads, and whether significantly. Empty if there is nothing to compare."""
    rankings = [
        _ranking(name, compared, metric)
        for name, group in by_condition(rows).items()
        if (compared := [row for row in group if metric in row.gaps])
    ]
    if not rankings:
        return ""
    figure = METRICS[metric].label
    if len(by_condition(rows)) == 1:
        return _verdict_of_one(rankings[0], figure)
    return _verdict_of_several(
        rankings, figure, everywhere=len(rankings) == len(by_condition(rows))
    )


def baseline_verdict(rows: Sequence[Row], metric: str, baseline: str) -> str:
    found = {row: row.differences[metric] for row in rows if metric in row.differences}
    if not found:
        return f"No other system has a figure to compare with that of {baseline}."
    names, figure = row_names(rows), METRICS[metric].label
    if len(by_condition(rows)) > 1:
        names = {row: f"{row.system} ({row.condition})" for row in rows}
    clear = [
        row
        for row, each in found.items()
        if each.p_value is not None and each.p_value < SIGNIFICANCE_LEVEL
    ]
    if not clear:
        return f"No system's {figure} differs significantly from that of {baseline}."
    sides = grouped(clear, lambda row: "lower" if found[row].difference < 0 else "higher")
    parts = [
        f"{side} for {_named_or_counted([names[row] for row in sides[side]], 'rows')}"
        for side in ("lower", "higher")
        if side in sides
    ]
    return f"Against {baseline}, {figure} is significantly {', and '.join(parts)}."


def _ranking(name: str, rows: Sequence[Row], metric: str) -> Ranking:
    gaps = {row.system: row.gaps[metric] for row in rows}
    leaders = [system for system, gap in gaps.items() if gap.gap == 0]
    worse = [system for system, gap in gaps.items() if gap.significant]
    return Ranking(name, leaders, [s for s in gaps if s not in leaders + worse], worse)


def _named_or_counted(names: Sequence[str], plural: str) -> str:
    short = len(names) == 1 or (len(names) <= MAX_NAMED and sum(map(len, names)) <= 70)
    return listed(names) if short else f"{len(names)} {plural}"


def _verdict_of_one(ranking: Ranking, figure: str) -> str:
    leaders, close, worse = ranking.leaders, ranking.close, ranking.worse
    if len(leaders) > 1:
        start = f"{_named_or_counted(leaders, 'systems')} tie for the lowest {figure}"
        if worse:
            return f"{start}, significantly ahead of {_named_or_counted(worse, 'others')}."
        return start + (", and no gap is significant." if close else ".")
    start = f"{leaders[0]} has the lowest {figure}"
    if not close:
        return f"{start}, and its lead is significant."
    if not worse:
        return f"{start}, but its lead is not significant."
    return f"{start}, but its lead over {_named_or_counted(close, 'others')} is not significant."


def _verdict_of_several(rankings: Sequence[Ranking], figure: str, *, everywhere: bool) -> str:
    won = grouped(rankings, lambda each: tuple(each.leaders))
    alone = {leaders[0]: where for leaders, where in won.items() if len(leaders) == 1}
    if len(won) == 1 and everywhere:
        verb = "has" if alone else "tie for"
        names = _named_or_counted(next(iter(won)), "systems")
        start = f"{names} {verb} the lowest {figure} in every condition."
    elif len(rankings) <= MAX_NAMED:
        parts = [
            f"{_named_or_counted(leaders, 'systems')} {'tie' if leaders[1:] else 'leads'} in "
            + listed([each.condition for each in where])
            for leaders, where in won.items()
        ]
        start = f"On {figure}, {'; '.join(parts)}."
    elif alone:
        system = max(alone, key=lambda system: len(alone[system]))
        start = f"{system} leads on {figure} in {len(alone[system])} of {len(rankings)} conditions."
    else:
        start = f"Systems tie for the lowest {figure} in {len(rankings)} conditions."
    significant = [each for each in rankings if each.significant]
    if not significant:
        return start + " No lead is significant." * bool(alone)
    if len(significant) == len(rankings):
        return f"{start} Every lead is significant."
    where = [
        c.condition if len(alone) == 1 else f"{c.condition} ({c.leaders[0]})" for c in significant
    ]
    return f"{start} The lead is significant only in {_named_or_counted(where, 'conditions')}."
