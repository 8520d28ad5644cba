"""One look for every table that is printed, in a terminal or a pipe."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.table import Column, Table
from rich.text import Text

from spkframe._utils.text import visible

UNLIMITED = 1_000_000
"""A width at which no line is folded."""


def plain(text: object, style: str = "") -> Text:
    """Users' text, which is neither markup nor a command to the terminal."""
    return Text(visible(text), style)


def ruled_table(headings: Sequence[Text], numbers: Container[int] = ()) -> Table:
    """An empty table with a rule under its headings. A cell that has no room folds, uncut."""
    columns = [
        Column(heading, justify="right" if index in numbers else "left", overflow="fold")
        for index, heading in enumerate(headings)
    ]
    return Table(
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
                text = text.rstrip() if index == len(line) else text
                yield Segment(text.replace("─", "-") if options.ascii_only else text, style)
            yield Segment.line()
