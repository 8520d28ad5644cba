"""Who speaks when in one recording: the result, how it is drawn, and how it is saved."""

import colorsys
import io
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.outputs import Output
from spkframe._utils.terminal import Trimmed, as_text, plain, ruled_table
from spkframe._utils.text import counted, visible
from spkframe.conversations import turn_files
from spkframe.conversations.page import page
from spkframe.data.arrays import Floats
from spkframe.data.intervals import merged
from spkframe.data.recording import Recording, Turn

if TYPE_CHECKING:
    from spkframe.conversations.transcripts.transcript import Transcript

MOST_COLUMNS, FEWEST_COLUMNS = 100, 16
"""Of a lane in the terminal."""
FIGURES_WIDTH = 20
"""The terminal columns that a speaker's time and share take."""
TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200)
TABLES = {".rttm": turn_files.rttm, ".csv": turn_files.csv, ".json": turn_files.json_list}
"""These formats can hold several recordings."""
SUBTITLES = {".srt": turn_files.srt, ".vtt": turn_files.webvtt}
PICTURES = (".png", ".svg", ".pdf")
PAGES = (".html", ".htm")
KIND = "a diarization"


@dataclass(frozen=True, eq=False, repr=False)
class Diarization:
    """The turns of a recording, in order. It prints, and draws itself in a notebook."""

    recording: Recording
    turns: Sequence[Turn]
    note: str = ""
    """A sentence that a reader should know, such as why there are no turns."""
    next_best_count: int | None = None
    """Where the number of speakers is doubtful, the one that is nearly as likely."""
    transcript: "Transcript | None" = None
    """What was said, with these speakers' names. The page shows it."""
    known_seconds: float | None = None
    """The recording's length, where it is known without the audio."""

    def __iter__(self) -> Iterator[Turn]:
        return iter(self.turns)

    def __len__(self) -> int:
        return len(self.turns)

    def __getitem__(self, index: int) -> Turn:
        return self.turns[index]

    @property
    def seconds(self) -> float:
        """The length of the recording or, if its audio is gone, the end of the last turn."""
        try:
            return self.known_seconds or self.recording.info.seconds
        except AudioError:
            if not self.turns:
                raise
            return max(turn.end for turn in self.turns)

    @property
    def speakers(self) -> dict[str, float]:
        """Each one's talking time in seconds, in the order in which they first speak.

        Time in which two speak at once counts for both.
        """
        return {name: round(float(np.diff(own).sum()), 2) for name, own in _times(self).items()}

    @property
    def summary(self) -> str:
        count = counted(len(self.speakers), "speaker") if self.turns else "no speech"
        return f"{visible(self.recording)}: {count} in {clock(self.seconds)}"

    def as_dicts(self) -> list[dict[str, object]]:
        """The turns, with a `channel` from 1 where the sides of a call were diarized apart."""
        return [turn_files.as_row(turn, turn.channel) for turn in self.turns]

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the format that the suffix names: rttm, csv, json, srt, vtt, TextGrid, png, svg,
        pdf or html. Without `overwrite`, it replaces only a file that is as spkframe wrote it.
        """
        save([self], path, overwrite=overwrite)

    def __repr__(self) -> str:
        return as_text(self)

    def __rich__(self) -> RenderableType:
        return _Timeline(self)

    def _repr_png_(self) -> bytes:
        return _picture(self, "png")


def _times(result: Diarization) -> dict[str, Floats]:
    """[interval, 2] s for each speaker. Time on both sides of a call at once counts once."""
    turns = defaultdict(list)
    for turn in result:
        turns[turn.speaker].append((turn.start, turn.end))
    return {name: merged(np.array(own, float)) for name, own in turns.items()}


def check_destination(
    path: str | Path, recordings: Sequence[Recording], *, overwrite: bool = False
) -> None:
    """Raise whatever `save` would, before any time is spent on the audio."""
    for each in dict.fromkeys(_destinations(Path(path), recordings).values()):
        Output(each, KIND, overwrite).check()


def _destinations(path: Path, recordings: Sequence[Recording]) -> dict[Recording, Path]:
    """If the format cannot hold them all, `out.srt` becomes `out.NAME.srt` for each."""
    suffix = path.suffix.lower()
    if suffix not in (*TABLES, *SUBTITLES, ".textgrid", *PICTURES, *PAGES):
        raise SpkframeError(
            f"{path}: the name does not say which format to write. End it with .rttm, .csv, .json, "
            ".srt, .vtt, .TextGrid, .png, .svg, .pdf or .html."
        )
    if len(recordings) == 1 or suffix in TABLES:
        return dict.fromkeys(recordings, path)
    names = zip(recordings, turn_files.file_names(recordings), strict=True)
    return {each: path.with_stem(f"{path.stem}.{name}") for each, name in names}


def save(
    results: Sequence[Diarization],
    path: str | Path,
    *,
    overwrite: bool = False,
    among: Sequence[Recording] = (),
) -> list[Path]:
    """Gives the files written. `among` also has the recordings that failed, so that the others'
    files have the same names either way.
    """
    destinations = _destinations(Path(path), among or [each.recording for each in results])
    files = defaultdict(list)
    for each in results:
        files[destinations[each.recording]].append(each)
    for file, own in files.items():
        output = Output(file, KIND, overwrite, holds_voices=file.suffix.lower() in PAGES)
        output.write(_content(own, file.expanduser()))
    return list(files)


def _content(results: Sequence[Diarization], path: Path) -> str | bytes:
    suffix = path.suffix.lower()
    if suffix in TABLES:
        return TABLES[suffix]([(each.recording, each.turns) for each in results], path.parent)
    (result,) = results
    if suffix in SUBTITLES:
        return SUBTITLES[suffix](result.turns)
    if suffix == ".textgrid":
        return turn_files.textgrid(result.turns, result.seconds)
    if suffix in PICTURES:
        return _picture(result, suffix[1:])
    return page(result)


@dataclass(frozen=True)
class _Timeline:
    """For the terminal: a lane for each speaker, and their talking time."""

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
                style = _colour(index)
                table.add_row(plain(name, style), clock(seconds), share, Text(lane, style))
            yield Trimmed(table)
        if self.result.note:
            yield plain(self.result.note)

    def _axis(self, width: int) -> Text:
        line = ""
        for moment in _ticks(self.result.seconds, width // 9):
            column, label = round(moment / self.result.seconds * width), clock(moment)
            if len(line) <= column <= width - len(label):
                line = f"{line:{column}}{label} "
        return Text(line.rstrip(), "dim not bold")

    def _lane(self, name: str, width: int, marks: str) -> str:
        """Each mark is as tall as the share of its stretch in which the speaker talks."""
        spans = _times(self.result)[name]
        edges = np.linspace(0, self.result.seconds, width + 1)[:, None]
        talked = (np.clip(edges, *spans.T) - spans[:, 0]).sum(axis=1)
        shares = np.diff(talked) * width / self.result.seconds
        return "".join(marks[level] for level in np.searchsorted([1e-6, 0.3, 0.7], shares))


def _picture(result: Diarization, kind: str) -> bytes:
    """A lane for each speaker. `kind` is png, svg or pdf."""
    from matplotlib.figure import Figure

    from spkframe.report.plotting import styled

    speakers, output = result.speakers, io.BytesIO()
    with styled():
        figure = Figure((10, 1 + 0.36 * max(len(speakers), 1)), dpi=130, layout="constrained")
        axes = figure.add_subplot()
        for lane, name in enumerate(speakers):
            bars = [(turn.start, turn.end - turn.start) for turn in result if turn.speaker == name]
            axes.broken_barh(bars, (lane - 0.34, 0.68), color=_colour(lane), linewidth=0.2)
        lanes, moments = range(len(speakers)), _ticks(result.seconds, 12)
        axes.set_xticks(moments, map(clock, moments))
        axes.set_yticks(lanes, [_shortened(name) for name in speakers])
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


def _shortened(name: str) -> str:
    text = visible(name)
    return text if len(text) <= 30 else f"{text[:29]}\N{HORIZONTAL ELLIPSIS}"


def clock(seconds: float) -> str:
    """Such as 4:05, or 1:04:05."""
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )


def _ticks(seconds: float, most: int) -> range:
    """Round numbers of seconds for an axis, at most about `most` of them."""
    step = next((each for each in TICK_SECONDS if seconds / each <= most), TICK_SECONDS[-1])
    return range(0, int(seconds) + 1, step)


def _colour(index: int) -> str:
    """Okabe and Ito's, which colour-blind readers can tell apart, and then hues far apart."""
    first = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
    if index < len(first):
        return first[index]
    shares = colorsys.hsv_to_rgb(index * 0.618 % 1, 0.55, 0.7)
    return "#" + bytes(round(255 * share) for share in shares).hex()
