"""Turns drawn as a lane for each speaker, in the terminal or as a picture."""

import colorsys
import io
import textwrap
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from spkframe._utils.terminal import Trimmed, plain, ruled_table
from spkframe._utils.text import shortened, visible
from spkframe.conversations.timeline import Timeline, clock, talk_by_speaker
from spkframe.data.arrays import Floats

MOST_COLUMNS, FEWEST_COLUMNS = 100, 16
"""Of a lane in the terminal."""
FIGURES_WIDTH = 20
"""The terminal columns that a speaker's time and share take."""
LONGEST_NAME = 30
TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200)


@dataclass(frozen=True)
class TerminalLanes:
    timeline: Timeline

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Text(self.timeline.summary, "bold")
        if speakers := self.timeline.speakers:
            name_width = max(cell_len(visible(name)) for name in [*speakers, "Speaker"])
            room = options.max_width - min(name_width, LONGEST_NAME) - FIGURES_WIDTH
            width = min(max(room, FEWEST_COLUMNS), MOST_COLUMNS)
            headings = [Text("Speaker"), Text("Time"), Text("Share"), self._axis(width)]
            table = ruled_table(headings, (1, 2))
            table.columns[3].width = width
            marks = " .:#" if options.ascii_only else " ▂▅█"
            for index, (name, talk) in enumerate(talk_by_speaker(self.timeline).items()):
                style = _colour(index)
                share = f"{speakers[name] / sum(speakers.values()):.0%}"
                lane = Text(self._lane(talk, width, marks), style)
                table.add_row(plain(name, style), clock(speakers[name]), share, lane)
            yield Trimmed(table)
        if self.timeline.note:
            yield plain(self.timeline.note)

    def _axis(self, width: int) -> Text:
        line = ""
        for moment in _ticks(self.timeline.seconds, width // 9):
            column = round(moment / self.timeline.seconds * width)
            label = clock(moment)
            if len(line) <= column <= width - len(label):
                line = f"{line:{column}}{label} "
        return Text(line.rstrip(), "dim not bold")

    def _lane(self, talk: Floats, width: int, marks: str) -> str:
        """Each column's mark is as tall as the share of its time that `talk` covers."""
        starts, ends = talk.T
        edges = np.linspace(0, self.timeline.seconds, width + 1)[:, None]
        talked_by_edge = (np.clip(edges, starts, ends) - starts).sum(axis=1)
        shares = np.diff(talked_by_edge) * width / self.timeline.seconds
        return "".join(marks[level] for level in np.searchsorted([1e-6, 0.3, 0.7], shares))


def picture(timeline: Timeline, kind: str) -> bytes:
    """`kind` is png, svg or pdf."""
    from matplotlib.figure import Figure

    from spkframe.report.plotting import styled

    speakers = timeline.speakers
    lane_count = max(len(speakers), 1)
    output = io.BytesIO()
    with styled():
        figure = Figure((10, 1 + 0.36 * lane_count), dpi=130, layout="constrained")
        axes = figure.add_subplot()
        for lane, name in enumerate(speakers):
            turns = [turn for turn in timeline if turn.speaker == name]
            bars = [(turn.start, turn.end - turn.start) for turn in turns]
            axes.broken_barh(bars, (lane - 0.34, 0.68), color=_colour(lane), linewidth=0.2)
        moments = _ticks(timeline.seconds, 12)
        axes.set_xticks(moments, map(clock, moments))
        axes.set_yticks(range(len(speakers)), map(shortened, speakers))
        axes.set(xlim=(0, timeline.seconds), ylim=(lane_count - 0.5, -0.5))
        # matplotlib wraps only at spaces, which a long path may not have.
        axes.set_title(textwrap.fill(timeline.summary, 100), pad=10)
        total = sum(speakers.values())
        shares = [f"{clock(seconds)} ({seconds / total:.0%})" for seconds in speakers.values()]
        right_axis = axes.secondary_yaxis("right")
        right_axis.set_yticks(range(len(speakers)), shares)
        for side in (axes, right_axis):
            side.tick_params(axis="y", length=0)
            side.spines[["left", "right"]].set_visible(False)
        axes.grid(visible=False, axis="y")
        figure.savefig(output, format=kind)
    return output.getvalue()


def _ticks(seconds: float, most: int) -> range:
    """Round numbers of seconds for an axis, at most about `most` of them."""
    wide_enough = [step for step in TICK_SECONDS if seconds / step <= most]
    return range(0, int(seconds) + 1, min(wide_enough, default=TICK_SECONDS[-1]))


def _colour(index: int) -> str:
    """Okabe and Ito's, which colour-blind readers can tell apart, and then hues far apart."""
    first = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
    if index < len(first):
        return first[index]
    shares = colorsys.hsv_to_rgb(index * 0.618 % 1, 0.55, 0.7)
    return "#" + bytes(round(255 * share) for share in shares).hex()
