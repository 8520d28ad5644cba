"""The results table as plain text cells, which each format then lays out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from spkframe._utils.errors import SpkframeError, suggest
from spkframe._utils.text import number
from spkframe.data.results import Experiment, Skipped
from spkframe.data.tasks import TURN_METRICS, Task
from spkframe.metrics import Interval
from spkframe.report.rows import METRICS, Comparison, Row, by_condition, defined, grouped

FAILURE_COUNTS = {"failed_trials": "Failed trials", "failed_recordings": "Failed recordings"}
"""The headings of those of a row's counts that the table shows, unless they are all zero."""
TIME = {"seconds": "Time, s"}
ALL = "all"


@dataclass(frozen=True)
class Cell:
    value: str
    low: str = ""
    high: str = ""
    best: bool = False
    starred: bool = False
    """Significantly worse than the best, or different from the baseline."""

    def interval(self, dash: str = "-") -> str:
        """Signed ends are joined by "to", since a dash would read as a minus."""
        if not self.low:
            return ""
        return (" to " if self.low[0] in "+-" else dash).join([self.low, self.high])


@dataclass(frozen=True)
class Column:
    label: str
    cells: dict[Row, Cell]
    numeric: bool = True
    belongs_to_previous: bool = False
    """Whether it means nothing without the column before it."""


@dataclass(frozen=True)
class Section:
    condition: str
    rows: Sequence[Row]
    skipped: Sequence[Skipped]


@dataclass(frozen=True)
class Table:
    experiment: Experiment
    verdict: str
    sections: Sequence[Section]
    columns: Sequence[Column]
    metrics: Sequence[str]
    """Those among its columns."""
    constants: dict[str, str]
    """By label, the value of each column that was left out for being the same in every row."""
    comparisons: "Table | None" = None
    """A second table, with a row for each pair that the recipe declares."""
    heading: str = "System"
    """That of the column of names."""

    @property
    def rows(self) -> list[Row]:
        return [row for section in self.sections for row in section.rows]

    @property
    def has_conditions(self) -> bool:
        outcomes = (*self.experiment.results, *self.experiment.skipped)
        return len(self.sections) > 1 or len({outcome.condition for outcome in outcomes}) > 1


def figure_cell(
    metric: str, value: float | None, interval: Interval | None, digits: int, sign: str = ""
) -> Cell:
    if value is None:
        return Cell("-")
    figures = (value, *interval) if interval else (value,)
    text, *ends = (f"{figure * METRICS[metric].scale:{sign}.{digits}f}" for figure in figures)
    return Cell(text, low=ends[0], high=ends[1]) if ends else Cell(text)


def ranking_metric(experiment: Experiment, rows: Sequence[Row], chosen: Sequence[str]) -> str:
    """The task's usual one, unless the chosen columns or the recipe's `[figure]` leave it out."""
    usual = experiment.task.ranked_by
    wanted = [name for name in chosen if name in METRICS] or experiment.figure.metrics
    metrics = defined(wanted, rows)
    return usual if usual in metrics or not metrics else metrics[0]


def main_columns(rows: Sequence[Row], ranking: str, *, with_baseline: bool) -> list[str]:
    """With a baseline, only the ranking metric, which leaves room for its differences."""
    shown = [
        name
        for name, metric in METRICS.items()
        if name == ranking
        or (metric.main and not with_baseline and all(name in row.metrics for row in rows))
    ]
    return defined(shown, rows) + _failure_counts(rows)


def _failure_counts(rows: Sequence[Row]) -> list[str]:
    return [name for name in FAILURE_COUNTS if any(row.counts.get(name) for row in rows)]


def column_names(chosen: str | Sequence[str], facts: Iterable[str], task: Task) -> tuple[str, ...]:
    """The columns' own names, from those or their headings, in any case."""
    headings = {name: metric.heading for name, metric in METRICS.items()} | FAILURE_COUNTS
    labels = {name: name for name in facts} | {name: headings[name] for name in task.columns}
    labels |= TIME | {ALL: ALL}
    known = {_simplified(label.partition(",")[0]): name for name, label in labels.items()}
    known |= {_simplified(name): name for name in labels}
    words = [word.strip() for word in (chosen.split(",") if isinstance(chosen, str) else chosen)]
    # The table always starts with these two.
    words = [word for word in words if _simplified(word) not in ("", "system", "condition")]
    if not words and (chosen or isinstance(chosen, str)):
        raise SpkframeError(
            f"The columns name no figure. Give one, such as {task.ranked_by}, or all."
        )
    for word in words:
        if _simplified(word) not in known:
            raise SpkframeError(f"There is no column named '{word}'. {suggest(word, labels)}")
    names = [word if word in labels else known[_simplified(word)] for word in words]
    return tuple(dict.fromkeys(names))


def _simplified(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def table_of(
    experiment: Experiment,
    verdict: str,
    rows: Sequence[Row],
    chosen: Sequence[str],
    compared: Sequence[str],
) -> Table:
    """With `ALL`, every column that tells rows apart. `compared` metrics get their differences."""
    ran = by_condition(rows)
    skipped = grouped(experiment.skipped, lambda system: system.condition)
    sections = [Section(name, ran.get(name, []), skipped.get(name, [])) for name in ran | skipped]
    names, constants = list(chosen), {}
    if ALL in chosen:
        names = defined(METRICS, rows) + _failure_counts(rows)
        if any(row.seconds for row in rows):
            names.append("seconds")
        for fact in dict.fromkeys(name for row in rows for name in row.facts):
            values = {number(row.facts.get(fact, "")) for row in rows}
            if len(values) == 1 and len(rows) > 1:
                constants[fact] = values.pop()
            elif fact not in names:
                names.append(fact)
    columns = [column for name in names for column in _columns(name, rows, compared)]
    metrics = [name for name in names if name in METRICS]
    return Table(experiment, verdict, sections, columns, metrics, constants)


def comparisons_table(
    experiment: Experiment, comparisons: Sequence[Comparison], metrics: Sequence[str]
) -> Table | None:
    rows = [
        replace(
            comparison.row,
            system=f"{comparison.row.system} against {comparison.baseline.system}",
            differences=comparison.differences,
            given_truth=comparison.row.given_truth or comparison.baseline.given_truth,
        )
        for comparison in comparisons
    ]
    metrics = [name for name in metrics if any(name in row.differences for row in rows)]
    if not metrics:
        return None
    columns = []
    for name in metrics:
        digits = _digits(name, rows)
        differences = {row: _difference(name, row, digits) for row in rows}
        columns.append(Column(METRICS[name].heading, differences))
        columns.append(_p_values(name, rows))
    sections = [Section(name, group, []) for name, group in by_condition(rows).items()]
    return Table(experiment, "", sections, columns, metrics, {}, heading="Difference")


def _columns(name: str, rows: Sequence[Row], compared: Sequence[str]) -> Iterator[Column]:
    if name in METRICS:
        digits = _digits(name, rows)
        cells = {row: _figure(name, row, digits, starred=not compared) for row in rows}
        yield Column(METRICS[name].heading, cells)
        if name in compared:
            differences = {row: _difference(name, row, digits) for row in rows}
            yield Column("Difference", differences, belongs_to_previous=True)
            yield _p_values(name, rows)
    elif name in FAILURE_COUNTS:
        counts = {row: Cell(f"{row.counts.get(name, 0):,}") for row in rows}
        yield Column(FAILURE_COUNTS[name], counts)
    elif name in TIME:
        yield Column(TIME[name], {row: Cell(f"{row.seconds:.1f}") for row in rows})
    else:
        yield Column(
            name,
            {row: Cell(number(row.facts.get(name, ""))) for row in rows},
            numeric=not any(isinstance(row.facts.get(name), str) for row in rows),
        )


def _digits(metric: str, rows: Sequence[Row]) -> int:
    if not METRICS[metric].percent:
        return 2 if metric in TURN_METRICS else 3
    # A second decimal only where the intervals are narrow enough to give it a meaning.
    intervals = [row.intervals[metric] for row in rows if metric in row.intervals]
    return 2 if any(high - low < 0.005 for low, high in intervals) else 1


def _figure(metric: str, row: Row, digits: int, *, starred: bool) -> Cell:
    cell = figure_cell(metric, row.figure(metric), row.intervals.get(metric), digits)
    if gap := row.gaps.get(metric):
        return replace(cell, best=gap.gap == 0, starred=starred and bool(gap.significant))
    return cell


def _difference(metric: str, row: Row, digits: int) -> Cell:
    if change := row.differences.get(metric):
        return figure_cell(metric, change.difference, change.interval, digits, "+")
    return Cell("")


def _p_values(metric: str, rows: Sequence[Row]) -> Column:
    return Column("p", {row: _p_value(metric, row) for row in rows}, belongs_to_previous=True)


def _p_value(metric: str, row: Row) -> Cell:
    change = row.differences.get(metric)
    if change is None or change.p_value is None:
        return Cell("-" if change else "")
    text = "<0.001" if change.p_value < 0.001 else f"{change.p_value:.3f}"
    return Cell(text, starred=change.significant)
