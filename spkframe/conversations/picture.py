"""A diarization as a picture: a lane for each speaker."""

import io
import textwrap

from matplotlib.figure import Figure

from spkframe._utils.text import visible
from spkframe.conversations.result import Diarization, clock
from spkframe.conversations.timeline import colour, ticks
from spkframe.report.plotting import styled


def draw(result: Diarization, kind: str) -> bytes:
    """`kind` is png, svg or pdf."""
    speakers, output = result.speakers, io.BytesIO()
    with styled():
        figure = Figure((10, 1 + 0.36 * max(len(speakers), 1)), dpi=130, layout="constrained")
        axes = figure.add_subplot()
        for lane, name in enumerate(speakers):
            bars = [(turn.start, turn.end - turn.start) for turn in result if turn.speaker == name]
            axes.broken_barh(bars, (lane - 0.34, 0.68), color=colour(lane), linewidth=0.2)
        lanes, moments = range(len(speakers)), ticks(result.seconds, 12)
        axes.set_xticks(moments, map(clock, moments))
        axes.set_yticks(lanes, [_short(name) for name in speakers])
        axes.set(xlim=(0, result.seconds), ylim=(max(len(speakers), 1) - 0.5, -0.5))
        axes.set_title(textwrap.fill(result.summary, 100), pad=10)
        totals = axes.secondary_yaxis("right")
        total = sum(speakers.values())
        totals.set_yticks(lanes, [f"{clock(s)} ({s / total:.0%})" for s in speakers.values()])
        for side in (axes, totals):
            side.tick_params(axis="y", length=0)
            side.spines[["left", "right"]].set_visible(False)
        axes.grid(visible=False, axis="y")
        figure.savefig(output, format=kind)
    return output.getvalue()


def _short(name: str) -> str:
    text = visible(name)
    return text if len(text) <= 30 else f"{text[:29]}\N{HORIZONTAL ELLIPSIS}"
