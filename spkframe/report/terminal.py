"""The table for a terminal or a pipe. No name or number is cut, however narrow that is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table as Grid
from rich.text import Text

from spkframe._utils.terminal import Trimmed, plain, ruled_table
from spkframe._utils.text import visible
from spkframe.data.results import Skipped
from spkframe.report.notes import sizes
from spkframe.report.rows import Row
from spkframe.report.table import Column, Section, Table

BEST, WORSE = "<", "*"
GUTTER = 2
FEW_COLUMNS, FOLDED_NAME = 4, 16
"""So few columns stay side by side, even if names must fold, though to no less than this."""
BRACKETED, BARE, STACKED = " ({})", " {}", "\n({})"
"""Ways to add an interval to its figure, from the widest to the narrowest."""


@dataclass(frozen=True)
class Laid:
    """A column, ready to print."""

    heading: Text
    cells: dict[Row, Text]
    numeric: bool

    @property
    def width(self) -> int:
        texts = (self.heading, *self.cells.values())
        return max(cell_len(line) for text in texts for line in text.plain.split("\n"))


@dataclass(frozen=True)
class TerminalTable:
    title: str
    corpus: str
    table: Table
    verdict: str
    legend: str
    notes: Sequence[str]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Trimmed(Group(*self._parts(options.max_width)))

    def _parts(self, width: int) -> Iterator[RenderableType]:
        about = ": ".join(filter(None, [self.corpus, sizes(self.table.rows)]))
        yield from (plain(*each) for each in [(self.title, "bold"), (about, "")] if each[0])
        names = self._names()
        longest = max(map(cell_len, ["System", *names.values()]))
        for columns in _fitted(self.table.columns, width, longest):
            room = width - sum(GUTTER + column.width for column in columns)
            yield Text()
            yield from self._block(columns, names, max(min(longest, room), 6))
        if self.verdict:
            yield from (Text(), plain(self.verdict, "bold"))
        yield from (Text(), plain(self.legend, "dim"), *map(plain, self.notes))

    @property
    def _by_condition(self) -> bool:
        """A lone system's rows are named by their conditions."""
        sections = self.table.sections
        alone = len({row.system for row in self.table.rows}) == 1
        return len(sections) > 1 and alone and not any(each.skipped for each in sections)

    def _names(self) -> dict[object, str]:
        if self._by_condition:
            rows = self.table.rows
            return {"": visible(rows[0].system)} | {row: visible(row.condition) for row in rows}
        indent = "  " * self.table.has_conditions
        skipped = [each for section in self.table.sections for each in section.skipped]
        entries: list[Row | Skipped] = [*self.table.rows, *skipped]
        return {each: indent + visible(each.system) for each in entries}

    def _block(
        self, columns: Sequence[Laid], names: dict[object, str], name_width: int
    ) -> Iterator[RenderableType]:
        """Rich has no cells that span columns, so each condition is a table of the same widths."""
        widths = [name_width, *(column.width for column in columns)]

        def table(*, headed: bool) -> Grid:
            headings = [Text(names.get("", "System")), *(column.heading for column in columns)]
            grid = ruled_table(headings, [i for i, c in enumerate(columns, 1) if c.numeric])
            grid.show_header = headed
            for column, width in zip(grid.columns, widths, strict=True):
                column.width = width
            return grid

        yield table(headed=True)
        said = ""
        for section in self.table.sections:
            if self.table.has_conditions and not self._by_condition:
                yield self._heading(section)
            body = table(headed=False)
            for row in section.rows:
                body.add_row(Text(names[row]), *(column.cells[row] for column in columns))
            yield body
            for each in section.skipped:
                reason = ", for the same reason." if each.reason == said else f": {each.reason}"
                line = Grid.grid(padding=(0, GUTTER, 0, 0))
                line.add_column(width=name_width, overflow="fold")
                line.add_column(overflow="fold")
                line.add_row(Text(names[each]), plain(f"Did not run{reason}", "yellow"))
                said = each.reason
                yield line

    def _heading(self, section: Section) -> Text:
        counts = "" if sizes(self.table.rows) else sizes(section.rows)
        heading = Text.assemble((visible(section.condition), "bold cyan"))
        return heading.append(f": {counts}" * bool(counts), "dim")


def _fitted(columns: Sequence[Column], width: int, longest_name: int) -> list[list[Laid]]:
    """One block in the widest way that fits, at last by folding names; else several blocks."""
    for way in (BRACKETED, BARE, STACKED):
        laid = [_laid(column, way) for column in columns]
        left = width - sum(GUTTER + column.width for column in laid)
        if left >= longest_name:
            return [laid]
    if len(columns) <= FEW_COLUMNS and left >= FOLDED_NAME:
        return [laid]
    room = width - min(longest_name, width // 2)
    blocks: list[list[Laid]] = []
    groups: list[list[Laid]] = []
    for column in columns:
        if not column.follows:
            groups.append([])
        groups[-1].append(_laid(column, BARE))
    for group in groups:
        if not blocks or sum(GUTTER + each.width for each in blocks[-1] + group) > room:
            blocks.append([])
        blocks[-1] += group
    return blocks or [[]]


def _laid(column: Column, way: str) -> Laid:
    """Figures line up with each other, and so do their intervals."""
    cells = column.cells.values()
    # Without brackets, a difference and its signed ends would read as a sum.
    way = BRACKETED if column.follows and way == BARE else way
    marked = any(cell.best or cell.worse for cell in cells)
    widest = max((len(way.format(cell.interval())) for cell in cells if cell.low), default=0)
    texts = {}
    for row, cell in column.cells.items():
        mark = BEST if cell.best else WORSE if cell.worse else " " * marked
        interval = way.format(cell.interval()) * bool(cell.low)
        texts[row] = Text.assemble(
            (cell.value + mark, "bold green" if cell.best else ""),
            (interval if way == STACKED else interval.rjust(widest), "dim"),
        )
    laid = Laid(plain(column.label), texts, column.numeric)
    laid.heading.justify = "center" if widest and way != STACKED else None
    if column.numeric:
        # Rich would drop the space that stands in for a mark, and so shift the figure.
        width = laid.width
        for row, text in texts.items():
            lines = text.split()
            for line in lines:
                line.pad_left(width - line.cell_len)
            texts[row] = Text("\n", justify="left").join(lines)
    return laid
