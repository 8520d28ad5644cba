"""The results table as plain text cells, which each format then lays out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spkframe._utils.errors import SpkframeError, suggest
from spkframe._utils.text import number
from spkframe.data.arrays import Floats
from spkframe.data.results import Experiment, Skipped
from spkframe.metrics import Interval
from spkframe.report.rows import LEVEL, Row

LABELS = {
    "id_error": "ID error, %",
    "eer": "EER, %",
    "min_dcf": "minDCF",
    "eer_unenrolled": "EER unenrolled, %",
    "fa_at_10_miss": "FA at 10% miss, %",
    "cllr": "Cllr",
    "min_cllr": "minCllr",
    "actual_dcf": "Actual DCF",
}
MAIN = ("id_error", "eer", "min_dcf")
COUNTS = {"failed_trials": "Failed trials", "seconds": "Time, s"}
ALL = "all"


@dataclass(frozen=True)
class Cell:
    value: str
    low: str = ""
    high: str = ""
    best: bool = False
    worse: bool = False
    """Significantly worse than the best, or different from the baseline."""

    def interval(self, dash: str = "-") -> str:
        """A dash between signed ends would read as a minus."""
        return (" to " if self.low[:1] in "+-" else dash).join([self.low, self.high]) * bool(
            self.low
        )


@dataclass(frozen=True)
class Column:
    label: str
    cells: dict[Row, Cell]
    numeric: bool = True
    follows: bool = False
    """Whether it means nothing without the column before it."""


@dataclass(frozen=True)
class Section:
    condition: str
    rows: Sequence[Row]
    skipped: Sequence[Skipped]


@dataclass(frozen=True)
class Table:
    sections: Sequence[Section]
    columns: Sequence[Column]
    metrics: Sequence[str]
    """Those among its columns."""
    constants: dict[str, str]
    """By label, the value of each column that was left out for being the same in every row."""

    @property
    def rows(self) -> list[Row]:
        return [row for section in self.sections for row in section.rows]

    @property
    def has_conditions(self) -> bool:
        return len(self.sections) > 1


def scale(metric: str) -> int:
    """Rates are shown in per cent."""
    return 100 if LABELS[metric].endswith("%") else 1


def with_intervals(rows: Sequence[Row], metric: str) -> Floats:
    """[3, row] figures, lows and highs, in the unit that is shown; NaN where there is none."""
    found = [(row.figure(metric), *row.intervals.get(metric, (None, None))) for row in rows]
    return np.asarray(np.array(found, float).T * scale(metric))


def figure_cell(
    metric: str, value: float | None, interval: Interval | None, digits: int, sign: str = ""
) -> Cell:
    if value is None:
        return Cell("-")
    shown = [f"{x * scale(metric):{sign}.{digits}f}" for x in (value, *(interval or ()))]
    return Cell(shown[0], shown[1], shown[2]) if interval else Cell(shown[0])


def defined(metrics: Sequence[str], rows: Sequence[Row]) -> list[str]:
    return [metric for metric in metrics if any(row.figure(metric) is not None for row in rows)]


def leading_metric(experiment: Experiment, rows: Sequence[Row], chosen: Sequence[str]) -> str:
    """What systems are ranked by: EER, unless the chosen columns or the recipe's figure lack it."""
    wanted = [name for name in chosen if name in LABELS] or experiment.figure.metrics
    metrics = defined(wanted, rows) or ["eer"]
    return "eer" if "eer" in metrics else metrics[0]


def main_columns(rows: Sequence[Row], leading: str, *, with_baseline: bool) -> list[str]:
    """A difference takes the room of the other figures."""
    calibrated = ["cllr"] * all(row.result.calibrated for row in rows)
    metrics = [leading] if with_baseline else list(dict.fromkeys([*MAIN, leading, *calibrated]))
    return defined(metrics, rows) + ["failed_trials"] * any(row.failed_trials for row in rows)


def column_names(chosen: str | Sequence[str], facts: Iterable[str]) -> tuple[str, ...]:
    """The columns' own names, from those or their headings, in any case."""
    labels = {name: name for name in facts}
    labels |= LABELS | COUNTS | {ALL: ALL}
    known = {_folded(label.partition(",")[0]): name for name, label in labels.items()}
    known |= {_folded(name): name for name in labels}
    words = [word.strip() for word in (chosen.split(",") if isinstance(chosen, str) else chosen)]
    # The table always starts with these two.
    words = [word for word in words if _folded(word) not in ("", "system", "condition")]
    if not words and (chosen or isinstance(chosen, str)):
        raise SpkframeError("The columns name no figure. Give one, such as eer, or all.")
    for word in words:
        if _folded(word) not in known:
            raise SpkframeError(f"There is no column named '{word}'. {suggest(word, labels)}")
    return tuple(dict.fromkeys(w if w in labels else known[_folded(w)] for w in words))


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def table_of(
    experiment: Experiment, rows: Sequence[Row], chosen: Sequence[str], compared: Sequence[str] = ()
) -> Table:
    """With `ALL`, every column that tells rows apart. `compared` metrics get their differences."""
    conditions = [row.condition for row in rows] + [each.condition for each in experiment.skipped]
    sections = [
        Section(
            condition,
            [row for row in rows if row.condition == condition],
            [each for each in experiment.skipped if each.condition == condition],
        )
        for condition in dict.fromkeys(conditions)
    ]
    names, constants = list(chosen), {}
    if ALL in chosen:
        names = defined(list(LABELS), rows)
        names += ["failed_trials"] * any(row.failed_trials for row in rows)
        names += ["seconds"] * any(row.result.seconds for row in rows)
        for fact in dict.fromkeys(name for row in rows for name in row.result.facts):
            values = {number(row.result.facts.get(fact, "")) for row in rows}
            if len(values) == 1 and len(rows) > 1:
                constants[fact] = values.pop()
            elif fact not in names:
                names.append(fact)
    columns = [column for name in names for column in _columns(name, rows, compared)]
    return Table(sections, columns, [name for name in names if name in LABELS], constants)


def _columns(name: str, rows: Sequence[Row], compared: Sequence[str]) -> Iterator[Column]:
    if name in LABELS:
        digits = _digits(name, rows)
        cells = {row: _figure(name, row, digits, starred=not compared) for row in rows}
        yield Column(LABELS[name], cells)
        if name in compared:
            differences = {row: _difference(name, row, digits) for row in rows}
            yield Column("Difference", differences, follows=True)
            yield Column("p", {row: _p_value(name, row) for row in rows}, follows=True)
    elif name == "failed_trials":
        yield Column(COUNTS[name], {row: Cell(f"{row.failed_trials:,}") for row in rows})
    elif name == "seconds":
        yield Column(COUNTS[name], {row: Cell(f"{row.result.seconds:.1f}") for row in rows})
    else:
        yield Column(
            name,
            {row: Cell(number(row.result.facts.get(name, ""))) for row in rows},
            numeric=not any(isinstance(row.result.facts.get(name), str) for row in rows),
        )


def _digits(metric: str, rows: Sequence[Row]) -> int:
    if scale(metric) == 1:
        return 3
    # A second decimal only where the intervals are narrow enough to give it a meaning.
    widths = [i.high - i.low for row in rows if (i := row.intervals.get(metric))]
    return 2 if widths and min(widths) < 0.005 else 1


def _figure(metric: str, row: Row, digits: int, *, starred: bool) -> Cell:
    cell = figure_cell(metric, row.figure(metric), row.intervals.get(metric), digits)
    if gap := row.gaps.get(metric):
        return replace(cell, best=gap.gap == 0, worse=starred and bool(gap.significant))
    return cell


def _difference(metric: str, row: Row, digits: int) -> Cell:
    found = row.differences.get(metric)
    return figure_cell(metric, found.difference, found.interval, digits, "+") if found else Cell("")


def _p_value(metric: str, row: Row) -> Cell:
    found = row.differences.get(metric)
    if found is None or found.p_value is None:
        return Cell("-" * bool(found))
    text = "<0.001" if found.p_value < 0.001 else f"{found.p_value:.3f}"
    return Cell(text, worse=found.p_value < LEVEL)
