"""The one console, and one look for every table that is printed, in a terminal or a pipe."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import cast

from rich import box
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.measure import measure_renderables
from rich.segment import Segment
from rich.table import Column, Table
from rich.text import Text

from spkframe._utils.text import visible

UNLIMITED = 1_000_000
"""A width at which no line is folded."""
FOLDED_WIDTH = 5
"""A column of text folds into no less than this."""
COLUMN_GAP = 2


def new_console(*, stderr: bool = False, quiet: bool = False) -> Console:
    """It folds lines to fit a terminal or a notebook, and never for a pipe or a file."""
    console = Console(stderr=stderr, quiet=quiet, markup=False, emoji=False, highlight=False)
    # Not `is_terminal`, which FORCE_COLOR makes true of a pipe.
    if not (console.file.isatty() or console.is_jupyter):
        console.size = (UNLIMITED, console.height)
    return console


def as_text(renderable: RenderableType) -> str:
    """Without colours, and to fit standard output, where it will most likely be printed."""
    console = Console(width=new_console().width, force_terminal=False, force_jupyter=False)
    with console.capture() as capture:
        console.print(renderable)
    return capture.get().rstrip()


def plain(text: object, style: str = "") -> Text:
    """Users' text, which is neither markup nor a command to the terminal."""
    return Text(visible(text), style)


class RuledTable(Table):
    """Where a table has too little room, rich would cut figures and drop whole columns.

    This one stays as wide as it must be, and its lines continue below, as in a terminal.
    """

    def needed_width(self, console: Console, fold_at: int = UNLIMITED) -> int:
        """With each column of text folded at `fold_at` letters."""
        options, total = console.options.update_width(UNLIMITED), -COLUMN_GAP
        for column in self.columns:
            widest = measure_renderables(console, options, [column.header, *column.cells]).maximum
            total += column.width or max(1, widest if column.no_wrap else min(widest, fold_at))
            total += COLUMN_GAP
        return total

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        room = options.max_width
        width = max(room, self.needed_width(console, FOLDED_WIDTH))
        segments = super().__rich_console__(console, options.update_width(width))
        for line in Segment.split_lines(cast("Iterable[Segment]", segments)):
            for piece in Segment.divide(line, range(room, width + room, room)):
                if any(segment.text.strip() for segment in piece):
                    yield from (*piece, Segment.line())


def ruled_table(headings: Sequence[Text], numbers: Container[int] = ()) -> RuledTable:
    """An empty table with a rule under its headings.

    The columns `numbers` are aligned right and never fold. Text folds where it has no room.
    """
    columns = [
        Column(heading, justify="right", no_wrap=True)
        if index in numbers
        else Column(heading, overflow="fold")
        for index, heading in enumerate(headings)
    ]
    return RuledTable(
        *columns,
        box=box.Box("    \n    \n ── \n    \n    \n    \n    \n    \n"),
        border_style="dim",
        show_edge=False,
        pad_edge=False,
        padding=(0, 1, 0, 0),
    )


@dataclass(frozen=True)
class Trimmed:
    """Renders without the spaces with which rich fills its lines, and in ASCII where it must."""

    renderable: RenderableType

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        unicode = options.copy()
        unicode.encoding = "utf-8"
        for line in console.render_lines(self.renderable, unicode, pad=False):
            while line and not line[-1].text.strip():
                line.pop()
            for index, (text, style, _) in enumerate(line, 1):
                shown = text.rstrip() if index == len(line) else text
                yield Segment(shown.replace("─", "-") if options.ascii_only else shown, style)
            yield Segment.line()
