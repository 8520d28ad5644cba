"""The results table as plain text cells, which each format then lays out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkframe._utils.text import number
from spkframe.data.arrays import Floats
from spkframe.metrics import Interval
from spkframe.report.rows import Row, by_condition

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


@dataclass(frozen=True)
class Cell:
    value: str
    low: str = ""
    high: str = ""
    best: bool = False
    worse: bool = False
    """Significantly worse than the best."""


@dataclass(frozen=True)
class Column:
    label: str
    cells: tuple[Cell, ...]
    numeric: bool = True


@dataclass(frozen=True)
class Table:
    rows: tuple[Row, ...]
    """Those of one condition are together."""
    columns: tuple[Column, ...]

    @property
    def has_conditions(self) -> bool:
        return len({row.condition for row in self.rows}) > 1


def scale(metric: str) -> int:
    """Rates are shown in per cent."""
    return 100 if LABELS[metric].endswith("%") else 1


def with_intervals(rows: Sequence[Row], metric: str) -> Floats:
    """[3, row] figures, lows and highs, in the unit that is shown; NaN where there is none."""
    found = [(row.figure(metric), *row.intervals.get(metric, (None, None))) for row in rows]
    return np.asarray(np.array(found, float).T * scale(metric))


def figure_cell(metric: str, value: float | None, interval: Interval | None, digits: int) -> Cell:
    if value is None:
        return Cell("-")
    shown = [f"{x * scale(metric):.{digits}f}" for x in (value, *(interval or ()))]
    return Cell(shown[0], shown[1], shown[2]) if interval else Cell(shown[0])


def table_of(unordered: Sequence[Row], chosen: str) -> Table:
    """Columns that no row fills are left out."""
    rows = tuple(row for group in by_condition(unordered).values() for row in group)
    metrics = [m for m in LABELS if any(row.figure(m) is not None for row in rows)]
    figures = [_figure_column(metric, rows) for metric in metrics]
    if chosen != "all":
        return Table(
            rows, tuple(_figure_column(m, rows) for m in chosen.split(",") if m in metrics)
        )
    counts = []
    if any(row.failed_trials for row in rows):
        counts.append(Column("Failed trials", tuple(Cell(f"{r.failed_trials:,}") for r in rows)))
    if any(row.result.seconds for row in rows):
        counts.append(Column("Time, s", tuple(Cell(f"{r.result.seconds:.1f}") for r in rows)))
    facts = [
        Column(
            name,
            tuple(Cell(number(row.result.facts.get(name, ""))) for row in rows),
            numeric=not any(isinstance(row.result.facts.get(name), str) for row in rows),
        )
        for name in dict.fromkeys(name for row in rows for name in row.result.facts)
    ]
    return Table(rows, (*figures[:3], *counts, *figures[3:], *facts))


def _figure_column(metric: str, rows: Sequence[Row]) -> Column:
    digits = 3
    if scale(metric) == 100:
        # A second decimal only where the intervals are narrow enough to give it a meaning.
        widths = [i.high - i.low for row in rows if (i := row.intervals.get(metric))]
        digits = 2 if widths and min(widths) < 0.005 else 1
    cells = []
    for row in rows:
        cell = figure_cell(metric, row.figure(metric), row.intervals.get(metric), digits)
        if gap := row.gaps.get(metric):
            cell = Cell(cell.value, cell.low, cell.high, gap.gap == 0, bool(gap.significant))
        cells.append(cell)
    return Column(LABELS[metric], tuple(cells))
