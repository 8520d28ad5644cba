"""The table for a terminal or a pipe. Nothing is cut: columns that do not fit go below."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.text import Text

from spkframe._utils.text import visible
from spkframe.report.notes import sizes
from spkframe.report.rows import by_condition
from spkframe.report.table import Column, Table

BEST, WORSE = "<", "*"
GUTTER = 2
LEADING_COLUMNS = 2
"""These stay side by side even if long names must then have lines of their own."""
LEAST_NAME_WIDTH = 12


@dataclass(frozen=True)
class TerminalTable:
    title: str
    corpus: str
    table: Table
    legend: str
    notes: Sequence[str]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = options.max_width
        rule = "-" if options.ascii_only else "─"
        for line in self._lines(width, rule):
            for part in line.wrap(console, width, overflow="fold"):
                part.rstrip()
                yield from part.render(console)
                yield Segment.line()

    def _lines(self, width: int, rule: str) -> Iterator[Text]:
        rows = self.table.rows
        if self.title:
            yield _styled(visible(self.title), "bold")
        shared_sizes = {sizes(row) for row in rows}
        about = (
            [visible(self.corpus), *shared_sizes]
            if len(shared_sizes) == 1
            else [visible(self.corpus)]
        )
        yield Text(": ".join(filter(None, about)))
        if rows:
            yield from self._panels(width, rule, with_sizes=len(shared_sizes) > 1)
        yield Text()
        yield _styled(self.legend, "dim")
        yield from (Text(visible(note)) for note in self.notes)

    def _panels(self, width: int, rule: str, *, with_sizes: bool) -> Iterator[Text]:
        rows = self.table.rows
        headings: dict[int, Text] = {}
        if self.table.has_conditions and len({row.system for row in rows}) == 1:
            corner, names = visible(rows[0].system), [visible(row.condition) for row in rows]
        else:
            corner, names = "System", [visible(row.system) for row in rows]
            if self.table.has_conditions:
                for condition, group in by_condition(rows).items():
                    heading = _styled(visible(condition), "bold cyan")
                    if with_sizes and len(found := {sizes(row) for row in group}) == 1:
                        heading.append(f": {found.pop()}", "dim")
                    headings[rows.index(group[0])] = heading
                names = ["  " + name for name in names]
        columns = [_aligned(column) for column in self.table.columns]
        room = width - sum(GUTTER + _width(column) for column in columns[:LEADING_COLUMNS])
        lengths = [cell_len(name) for name in (corner, *names)]
        name_width = max((n for n in lengths if n <= max(room, LEAST_NAME_WIDTH)), default=0)

        for panel in _packed(columns, width - name_width):
            widths = [name_width, *map(_width, panel)]
            yield Text()
            yield from _row(_styled(corner, "bold"), [column[0] for column in panel], widths)
            yield _styled(rule * min(width, sum(widths) + GUTTER * len(panel)), "dim")
            heading = Text()
            for index, name in enumerate(names):
                heading = headings.get(index, heading)
                cells = [column[1 + index] for column in panel]
                if any(cell.plain.strip(" -") for cell in cells) or panel[0] is columns[0]:
                    if heading:
                        yield heading
                        heading = Text()
                    yield from _row(Text(name), cells, widths)


def _styled(text: str, style: str) -> Text:
    return Text.assemble((text, style))


def _width(column: Sequence[Text]) -> int:
    return max(cell.cell_len for cell in column)


def _aligned(column: Column) -> list[Text]:
    """The heading, then the cells, with values and ranges each lined up."""
    label, cells = _styled(visible(column.label), "bold"), column.cells
    if not column.numeric:
        return [label, *(Text(cell.value) for cell in cells)]
    ranges = [f"{cell.low}-{cell.high}" if cell.low else "" for cell in cells]
    value_width, range_width = max(len(cell.value) for cell in cells), max(map(len, ranges))
    marked = any(cell.best or cell.worse for cell in cells)
    lines = [label]
    for cell, interval in zip(cells, ranges, strict=True):
        mark = BEST if cell.best else WORSE if cell.worse else " " * marked
        line = _styled(cell.value.rjust(value_width) + mark, "bold green" if cell.best else "")
        if range_width:
            line.append(" " + interval.rjust(range_width), "dim")
        lines.append(line)
    width = _width(lines)
    for line in lines:
        line.pad_left(width - line.cell_len)
    return lines


def _packed(columns: Sequence[list[Text]], room: int) -> list[list[list[Text]]]:
    """Consecutive columns in panels, each as full as the room allows."""
    panels: list[list[list[Text]]] = []
    left = 0
    for column in columns:
        needed = GUTTER + _width(column)
        if needed > left:
            panels.append([])
            left = room
        panels[-1].append(column)
        left -= needed
    return panels


def _row(name: Text, cells: Sequence[Text], widths: Sequence[int]) -> Iterator[Text]:
    """One line, or two if the name is too long for its column."""
    if name.cell_len > widths[0]:
        yield name
        name = Text()
    line = Text()
    for cell, width in zip((name, *cells), widths, strict=True):
        line.append_text(cell)
        line.pad_right(width - cell.cell_len + GUTTER)
    line.rstrip()
    if line:
        yield line
