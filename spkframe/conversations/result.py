"""Who speaks when in one recording."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from spkframe._utils.text import counted, visible
from spkframe.data.recording import Recording, Turn

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True, eq=False, repr=False)
class Diarization:
    """The turns of a recording, in order. It prints, and draws itself in a notebook."""

    recording: Recording
    turns: Sequence[Turn]
    note: str = ""
    """A sentence that a reader should know, such as why there are no turns."""

    def __iter__(self) -> Iterator[Turn]:
        return iter(self.turns)

    def __len__(self) -> int:
        return len(self.turns)

    def __getitem__(self, index: int) -> Turn:
        return self.turns[index]

    @property
    def seconds(self) -> float:
        """The length of the recording."""
        return self.recording.info.seconds

    @property
    def speakers(self) -> dict[str, float]:
        """Each one's talking time in seconds, in the order in which they first speak."""
        totals: dict[str, float] = defaultdict(float)
        for turn in self.turns:
            totals[turn.speaker] += turn.end - turn.start
        return {name: round(seconds, 2) for name, seconds in totals.items()}

    @property
    def summary(self) -> str:
        count = counted(len(self.speakers), "speaker") if self.turns else "no speech"
        return f"{visible(self.recording)}: {count} in {clock(self.seconds)}"

    def as_dicts(self) -> list[dict[str, object]]:
        """The turns, with a `channel` from 1 where the sides of a call were diarized apart."""
        return [
            {"start": turn.start, "end": turn.end, "speaker": turn.speaker}
            | ({} if turn.channel is None else {"channel": turn.channel + 1})
            for turn in self.turns
        ]

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the format that the suffix names: rttm, csv, srt, vtt, TextGrid, png, svg, pdf or
        html. Without `overwrite`, it replaces only a file that is as spkframe wrote it.
        """
        from spkframe.conversations.saving import save

        save([self], path, overwrite=overwrite)

    def __repr__(self) -> str:
        from rich.console import Console

        console = Console(color_system=None, force_jupyter=False)
        with console.capture() as capture:
            console.print(self)
        return capture.get().rstrip()

    def __rich__(self) -> "RenderableType":
        from spkframe.conversations.timeline import Timeline

        return Timeline(self)

    def _repr_png_(self) -> bytes:
        from spkframe.conversations.picture import draw

        return draw(self, "png")


def clock(seconds: float) -> str:
    """Such as 4:05, or 1:04:05."""
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )
