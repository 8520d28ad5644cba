"""The table as CSV, Markdown and LaTeX."""

import re
from collections.abc import Callable, Iterator, Sequence

from spkframe._utils.text import csv_text, latex_text, markdown_text, visible
from spkframe.data.results import Experiment
from spkframe.report.notes import comparisons_legend, legend
from spkframe.report.rows import METRICS, Row
from spkframe.report.table import Cell, Column, Table


def to_csv(experiment: Experiment, rows: Sequence[Row], chosen: Sequence[str] = ()) -> str:
    """For analysis: unrounded fractions, and one value in each cell. By default, every column."""
    applicable = {metric for row in rows for metric in row.metrics}
    metrics = [name for name in METRICS if name in chosen or name in applicable]
    compared = any(row.differences for row in rows)
    has_groups = any(row.group for row in rows)
    has_oracles = any(row.given_truth for row in rows)
    corpus = {"corpus": experiment.corpus, "synthetic": experiment.synthetic}
    records = []
    for row in rows:
        columns: dict[str, dict[str, object]] = {
            **{metric: _figures(row, metric, compared=compared) for metric in metrics},
            "seconds": {"seconds": row.seconds},
            **{name: {name: count} for name, count in row.counts.items()},
        }
        record: dict[str, object] = {"system": row.system, "condition": row.condition}
        if has_groups:
            record["group"] = row.group
        for name in chosen or columns:
            record |= columns.get(name, {})
        record |= corpus | {"family": row.family}
        if has_oracles:
            record["given_truth"] = row.given_truth
        record |= {f"sweep.{key}": value for key, value in row.sweep.items()}
        facts = [name for name in row.facts if name in chosen or not chosen]
        records.append(record | {f"fact.{name}": row.facts[name] for name in facts})
    for skipped in experiment.skipped:
        names = {"system": skipped.system, "condition": skipped.condition, "family": skipped.family}
        records.append({**names, **corpus, "skipped": skipped.reason})
    return csv_text(records)


def _figures(row: Row, metric: str, *, compared: bool) -> dict[str, object]:
    low, high = row.intervals.get(metric, (None, None))
    gap, change = row.gaps.get(metric), row.differences.get(metric)
    cells = {"": row.figure(metric), "_low": low, "_high": high}
    cells["_significant"] = gap.significant if gap else None
    if compared:
        low, high = change.interval if change and change.interval else (None, None)
        cells["_difference"] = change.difference if change else None
        cells |= {"_difference_low": low, "_difference_high": high}
        cells["_p_value"] = change.p_value if change else None
    return {metric + suffix: value for suffix, value in cells.items()}


def to_markdown(table: Table, notes: Sequence[str]) -> str:
    parts = [_markdown_grid(table), *map(markdown_text, _paragraphs(table, notes))]
    if comparisons := table.comparisons:
        parts += [_markdown_grid(comparisons), markdown_text(comparisons_legend(comparisons))]
    return "\n\n".join(parts) + "\n"


def _markdown_grid(table: Table) -> str:
    def figure(cell: Cell, _: Column) -> str:
        star = r"\*" if cell.starred else ""
        value = f"**{cell.value}**" if cell.best else cell.value + star
        return f"{value} ({cell.interval()})" if cell.low else value

    numeric = _numeric(table)
    grid = [_header(table, markdown_text), ["---:" if right else "---" for right in numeric]]
    for _, cells, reason in _lines(table, markdown_text, figure):
        # A reason takes the place of the first figure, and the other cells stay empty.
        padded = [*cells, reason] + [""] * len(numeric)
        grid.append(padded[: len(numeric)])
    return "\n".join(f"| {' | '.join(line)} |" for line in grid)


def to_latex(table: Table, notes: Sequence[str]) -> str:
    """A `tabular` for the booktabs package. The notes are comments, to draw a caption from."""
    numeric = _numeric(table)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        *(f"% {visible(paragraph)}" for paragraph in _paragraphs(table, notes)),
        rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in numeric)}}}",
        r"\toprule",
        " & ".join(_header(table, latex_text)) + r" \\",
    ]
    for first, cells, reason in _lines(table, latex_text, _latex_figure):
        if reason and (span := len(table.columns)):
            cells.append(rf"\multicolumn{{{span}}}{{p{{{6 * span}em}}}}{{\scriptsize {reason}}}")
        if table.has_conditions and not first:
            cells[0] = ""
        if first:
            lines.append(r"\midrule")
        lines.append(" & ".join(cells) + r" \\")
    lines.append(r"\bottomrule")
    if table.experiment.synthetic:
        lines.append(rf"\multicolumn{{{len(numeric)}}}{{l}}{{\scriptsize Synthetic voices}}")
    return "\n".join([*lines, r"\end{tabular}", ""])


def _latex_figure(cell: Cell, column: Column) -> str:
    def signed(numbers: str) -> str:
        return re.sub(r"(?<!-)[-+<](?=\d)", r"$\g<0>$", numbers)

    text = rf"\textbf{{{cell.value}}}" if cell.best else signed(cell.value)
    if cell.starred:
        text += r"\rlap{$^*$}"
    if not cell.low:
        return text
    # Intervals of one width keep the figures under each other.
    missing = max(len(other.interval()) for other in column.cells.values()) - len(cell.interval())
    padding = rf"\phantom{{{'0' * missing}}}" if missing else ""
    return rf"{text} {{\scriptsize\ ({signed(cell.interval('--'))}){padding}}}"


def _paragraphs(table: Table, notes: Sequence[str]) -> Iterator[str]:
    how_to_read = f"Corpus: {table.experiment.corpus}. {legend(table)}"
    return filter(None, [table.verdict, how_to_read, *notes])


def _header(table: Table, escape: Callable[[str], str]) -> list[str]:
    names = ["Condition", table.heading] if table.has_conditions else [table.heading]
    return names + [escape(column.label) for column in table.columns]


def _numeric(table: Table) -> list[bool]:
    """For each column of the header, whether it holds numbers."""
    names = [False, False] if table.has_conditions else [False]
    return names + [column.numeric for column in table.columns]


def _lines(
    table: Table, escape: Callable[[str], str], figure: Callable[[Cell, Column], str]
) -> Iterator[tuple[bool, list[str], str]]:
    """Whether each row starts a condition, its cells, and why it has no figures if it has none."""
    for section in table.sections:
        condition = [escape(section.condition)] if table.has_conditions else []
        for index, row in enumerate(section.rows):
            cells = [
                figure(column.cells[row], column)
                if column.numeric
                else escape(column.cells[row].value)
                for column in table.columns
            ]
            # A table is often pasted into a paper without its notes.
            name = f"{row.system} (oracle)" if row.given_truth else row.system
            yield index == 0, [*condition, escape(name), *cells], ""
        for index, skipped in enumerate(section.skipped, len(section.rows)):
            reason = escape(f"Did not run: {skipped.reason}")
            yield index == 0, [*condition, escape(skipped.system)], reason
