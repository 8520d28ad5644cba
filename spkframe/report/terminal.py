"""The table for a terminal or a pipe. No name or number is cut, however narrow that is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rich.align import Align
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from spkframe._utils.terminal import RuledTable, Trimmed, plain, ruled_table
from spkframe._utils.text import listed
from spkframe.report.notes import comparisons_legend, legend, sizes
from spkframe.report.rows import Row, grouped
from spkframe.report.table import Column, Table

BEST, STAR = "<", "*"
FEW_COLUMNS, FOLDED_NAME = 4, 16
"""So few columns stay in one table even if names must fold, down to so many letters."""


@dataclass(frozen=True)
class TerminalTable:
    table: Table
    notes: Sequence[str]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        parts = [*self._headings(), *self._grids(console, options.max_width)]
        if reasons := list(self._reasons_for_skipping()):
            parts += [Text(), *reasons]
        if self.table.verdict:
            parts += [Text(), plain(self.table.verdict, "bold")]
        parts += [Text(), plain(legend(self.table, BEST), "dim"), *map(plain, self.notes)]
        if comparisons := self.table.comparisons:
            parts += replace(self, table=comparisons)._grids(console, options.max_width)
            parts += [Text(), plain(comparisons_legend(comparisons), "dim")]
        yield Trimmed(Group(*parts))

    def _grids(self, console: Console, width: int) -> Iterator[RenderableType]:
        for columns in self._blocks(console, width):
            grid = self._grid(columns)
            if grid.needed_width(console) > width:
                grid = self._grid(columns, stacked=True)
            yield from (Text(), grid)

    def _headings(self) -> Iterator[Text]:
        experiment = self.table.experiment
        if experiment.title:
            yield plain(experiment.title, "bold")
        size = sizes(self.table.rows)
        if experiment.corpus or size:
            yield plain(": ".join(filter(None, [experiment.corpus, size])))
        for section in self.table.sections:
            if not size and sizes(section.rows):
                yield plain(f"{section.condition}: {sizes(section.rows)}", "dim")

    def _blocks(self, console: Console, width: int) -> list[list[Column]]:
        """The columns of each table: all in one if they fit, with intervals under figures."""
        columns = list(self.table.columns)
        fold_at = FOLDED_NAME if len(columns) <= FEW_COLUMNS else width // 2
        if self._grid(columns, stacked=True).needed_width(console, fold_at) <= width:
            return [columns]
        groups: list[list[Column]] = []
        for column in columns:
            if not column.belongs_to_previous:
                groups.append([])
            groups[-1].append(column)
        blocks = groups[:1] or [[]]
        for group in groups[1:]:
            if self._grid(blocks[-1] + group).needed_width(console, width // 2) <= width:
                blocks[-1] += group
            else:
                blocks.append(group)
        return blocks

    def _grid(self, columns: Sequence[Column], *, stacked: bool = False) -> RuledTable:
        """`stacked` puts each interval under its figure."""
        table = self.table
        # The rows of a lone system are named by their conditions.
        lone = table.has_conditions and len({row.system for row in table.rows}) == 1
        lone = lone and not any(section.skipped for section in table.sections)
        headings = [table.rows[0].system if lone else table.heading]
        headings += [column.label for column in columns]
        numbers = [index for index, column in enumerate(columns, 1) if column.numeric]
        grid = ruled_table([plain(heading) for heading in headings], numbers)
        cells = [_cells(column, stacked=stacked) for column in columns]
        indent = "  " if table.has_conditions else ""
        for section in table.sections:
            if table.has_conditions and not lone:
                grid.add_row(plain(section.condition, "bold cyan"))
            for row in section.rows:
                name = row.condition if lone else indent + row.system
                grid.add_row(plain(name), *(by_row[row] for by_row in cells))
            for skipped in section.skipped:
                grid.add_row(plain(indent + skipped.system), plain("Did not run", "yellow"))
        return grid

    def _reasons_for_skipping(self) -> Iterator[Text]:
        """A line for all the systems that were skipped in the same conditions for one reason."""
        skips = [skip for section in self.table.sections for skip in section.skipped]
        by_system = grouped(skips, lambda skip: (skip.system, skip.reason))
        systems: dict[tuple[str, str], list[str]] = {}
        for (system, reason), group in by_system.items():
            conditions = listed([skip.condition for skip in group])
            systems.setdefault((conditions, reason), []).append(system)
        for (conditions, reason), names in systems.items():
            where = f" in {conditions}" if self.table.has_conditions else ""
            yield plain(f"{listed(names)} did not run{where}: {reason}", "yellow")


def _cells(column: Column, *, stacked: bool) -> dict[Row, RenderableType]:
    """Figures line up with each other, and so do their intervals."""
    if not column.numeric:
        return {row: plain(cell.value) for row, cell in column.cells.items()}
    has_marks = any(cell.best or cell.starred for cell in column.cells.values())
    intervals = {
        row: f"({cell.interval()})" if cell.low else "" for row, cell in column.cells.items()
    }
    widest = max(map(len, intervals.values()), default=0)
    cells: dict[Row, RenderableType] = {}
    for row, cell in column.cells.items():
        if cell.best:
            mark = BEST
        elif cell.starred:
            mark = STAR
        else:
            mark = " " if has_marks else ""
        # Justified to the right, the text would lose the spaces that keep its figure in line.
        text = Text.assemble((cell.value + mark, "bold green" if cell.best else ""), justify="left")
        if widest and not stacked:
            text.append(intervals[row].rjust(widest + 1), "dim")
        below = [Text(intervals[row], "dim")] if stacked and cell.low else []
        cells[row] = Group(Align.right(text), *below)
    return cells
