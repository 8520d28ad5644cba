"""A diarization in the terminal: a lane for each speaker, and their talking time."""

import colorsys
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from spkframe._utils.terminal import Trimmed, plain, ruled_table
from spkframe._utils.text import visible
from spkframe.conversations.result import Diarization, clock

MOST_COLUMNS, FEWEST_COLUMNS = 100, 16
FIGURES_WIDTH = 20
TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200)


@dataclass(frozen=True)
class Timeline:
    result: Diarization

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Text(self.result.summary, "bold")
        if speakers := self.result.speakers:
            names = min(30, max(cell_len(visible(name)) for name in [*speakers, "Speaker"]))
            width = min(
                max(options.max_width - names - FIGURES_WIDTH, FEWEST_COLUMNS), MOST_COLUMNS
            )
            headings = [Text("Speaker"), Text("Time"), Text("Share"), self._axis(width)]
            table = ruled_table(headings, (1, 2))
            table.columns[3].width = width
            for index, (name, seconds) in enumerate(speakers.items()):
                lane = self._lane(name, width, " .:#" if options.ascii_only else " ▂▅█")
                share = f"{seconds / sum(speakers.values()):.0%}"
                style = colour(index)
                table.add_row(plain(name, style), clock(seconds), share, Text(lane, style))
            yield Trimmed(table)
        if self.result.note:
            yield plain(self.result.note)

    def _axis(self, width: int) -> Text:
        line = ""
        for moment in ticks(self.result.seconds, width // 9):
            column, label = round(moment / self.result.seconds * width), clock(moment)
            if len(line) <= column <= width - len(label):
                line = f"{line:{column}}{label} "
        return Text(line.rstrip(), "dim not bold")

    def _lane(self, name: str, width: int, marks: str) -> str:
        """Each mark is as tall as the share of its stretch in which the speaker talks."""
        spans = np.array([(turn.start, turn.end) for turn in self.result if turn.speaker == name])
        edges = np.linspace(0, self.result.seconds, width + 1)[:, None]
        talked = (np.clip(edges, *spans.T) - spans[:, 0]).sum(axis=1)
        shares = np.diff(talked) * width / self.result.seconds
        return "".join(marks[level] for level in np.searchsorted([1e-6, 0.3, 0.7], shares))


def ticks(seconds: float, most: int) -> range:
    """Round moments from the start, at most about `most` of them."""
    step = next((each for each in TICK_SECONDS if seconds / each <= most), TICK_SECONDS[-1])
    return range(0, int(seconds) + 1, step)


def colour(index: int) -> str:
    """Okabe and Ito's, which colour-blind readers can tell apart, and then hues far apart."""
    first = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
    if index < len(first):
        return first[index]
    shares = colorsys.hsv_to_rgb(index * 0.618 % 1, 0.55, 0.7)
    return "#" + bytes(round(255 * share) for share in shares).hex()
