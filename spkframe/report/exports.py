"""The table as CSV, Markdown and LaTeX."""

from collections.abc import Callable, Sequence

from spkframe._utils.text import csv_text, latex_text, markdown_text, visible
from spkframe.report.rows import CALIBRATION_METRICS, METRICS, Row
from spkframe.report.table import Cell, Table


def to_csv(rows: Sequence[Row], corpus: str, *, synthetic: bool) -> str:
    """For analysis: unrounded fractions, and one value in each cell."""
    metrics = METRICS + CALIBRATION_METRICS * any(row.result.calibrated for row in rows)
    records = []
    for row in rows:
        record: dict[str, object] = {"system": row.system, "condition": row.condition}
        for metric in metrics:
            low, high = row.intervals.get(metric, (None, None))
            gap = row.gaps.get(metric)
            record[metric] = row.figure(metric)
            record[f"{metric}_low"], record[f"{metric}_high"] = low, high
            record[f"{metric}_significant"] = gap.significant if gap else None
        record |= {
            "seconds": row.result.seconds,
            "trials": row.trials,
            "target_trials": row.target_trials,
            "failed_trials": row.failed_trials,
            "corpus": corpus,
            "synthetic": synthetic,
            "family": row.result.family,
        }
        record |= {f"sweep.{key}": value for key, value in row.result.sweep.items()}
        records.append(record | {f"fact.{key}": value for key, value in row.result.facts.items()})
    return csv_text(records)


def to_markdown(table: Table, paragraphs: Sequence[str]) -> str:
    def figure(cell: Cell) -> str:
        value = f"**{cell.value}**" if cell.best else cell.value + r"\*" * cell.worse
        return f"{value} ({cell.low}-{cell.high})" if cell.low else value

    grid, numeric = _grid(table, markdown_text, figure)
    grid.insert(1, ["---:" if right else "---" for right in numeric])
    lines = "\n".join(f"| {' | '.join(line)} |" for line in grid)
    return "\n\n".join([lines, *map(markdown_text, paragraphs)]) + "\n"


def to_latex(table: Table, paragraphs: Sequence[str]) -> str:
    """A `tabular` for the booktabs package. The notes are comments, to draw a caption from."""

    def figure(cell: Cell) -> str:
        value = rf"\textbf{{{cell.value}}}" if cell.best else cell.value + "$^*$" * cell.worse
        return rf"{value} {{\scriptsize ({cell.low}--{cell.high})}}" if cell.low else value

    grid, numeric = _grid(table, latex_text, figure)
    header, *body = (" & ".join(line) + r" \\" for line in grid)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        *(f"% {visible(paragraph)}" for paragraph in paragraphs),
        rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in numeric)}}}",
        r"\toprule",
        header,
    ]
    for index, line in enumerate(body):
        if index == 0 or table.rows[index].condition != table.rows[index - 1].condition:
            lines.append(r"\midrule")
        lines.append(line)
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _grid(
    table: Table, escape: Callable[[str], str], figure: Callable[[Cell], str]
) -> tuple[list[list[str]], list[bool]]:
    """The header and the rows, and whether each column holds numbers."""
    names = [["System", *(escape(row.system) for row in table.rows)]]
    if table.has_conditions:
        names.insert(0, ["Condition", *(escape(row.condition) for row in table.rows)])
    columns = names + [
        [escape(column.label)]
        + [figure(cell) if column.numeric else escape(cell.value) for cell in column.cells]
        for column in table.columns
    ]
    numeric = [False] * len(names) + [column.numeric for column in table.columns]
    return [list(line) for line in zip(*columns, strict=True)], numeric
