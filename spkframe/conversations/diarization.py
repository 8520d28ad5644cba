"""Who speaks when in one recording: the result, and saving it in the format that a name implies."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from spkframe._utils.errors import SpkframeError
from spkframe._utils.outputs import Output
from spkframe._utils.terminal import as_text
from spkframe.conversations import turn_files
from spkframe.conversations.lanes import TerminalLanes, picture
from spkframe.conversations.page.writing import saved_page
from spkframe.conversations.timeline import Timeline
from spkframe.data.recording import Recording

if TYPE_CHECKING:
    from spkframe.conversations.transcripts.transcript import Transcript

TABLES = {".rttm": turn_files.rttm, ".csv": turn_files.csv, ".json": turn_files.json_list}
"""These formats can hold several recordings."""
TIMED_TEXTS = {".srt": turn_files.srt, ".vtt": turn_files.webvtt, ".textgrid": turn_files.textgrid}
PICTURES = (".png", ".svg", ".pdf")
PAGES = (".html", ".htm")
KIND = "a diarization"


@dataclass(frozen=True, eq=False, repr=False)
class Diarization(Timeline):
    """The turns of a recording, in order. It prints, and draws itself in a notebook."""

    next_best_count: int | None = None
    """Where the number of speakers is doubtful, the one that is nearly as likely."""
    transcript: "Transcript | None" = None
    """What was said, with these speakers' names. The page shows it."""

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

    def __rich__(self) -> TerminalLanes:
        return TerminalLanes(self)

    def _repr_png_(self) -> bytes:
        return picture(self, "png")


def check_destination(
    path: str | Path, recordings: Sequence[Recording], *, overwrite: bool = False
) -> None:
    """Raise whatever `save` would, before any time is spent on the audio."""
    for file in dict.fromkeys(_destinations(Path(path), recordings).values()):
        Output(file, KIND, overwrite).check()


def _destinations(path: Path, recordings: Sequence[Recording]) -> dict[Recording, Path]:
    suffix = path.suffix.lower()
    if suffix not in (*TABLES, *TIMED_TEXTS, *PICTURES, *PAGES):
        raise SpkframeError(
            f"{path}: the name does not say which format to write. End it with .rttm, .csv, .json, "
            ".srt, .vtt, .TextGrid, .png, .svg, .pdf or .html."
        )
    return dict.fromkeys(recordings, path) if suffix in TABLES else file_for_each(path, recordings)


def file_for_each(path: Path, recordings: Sequence[Recording]) -> dict[Recording, Path]:
    """With several recordings, `out.srt` becomes `out.NAME.srt` for each."""
    if len(recordings) == 1:
        return {recordings[0]: path}
    files = [path.with_stem(f"{path.stem}.{name}") for name in turn_files.file_names(recordings)]
    return dict(zip(recordings, files, strict=True))


def save(
    diarizations: Sequence[Diarization],
    path: str | Path,
    *,
    overwrite: bool = False,
    among: Sequence[Recording] = (),
) -> list[Path]:
    """Gives the files written. `among` also has the recordings that failed, so that the others'
    files have the same names either way.
    """
    recordings = among or [diarization.recording for diarization in diarizations]
    files = _destinations(Path(path), recordings)
    by_file = defaultdict(list)
    for diarization in diarizations:
        if Path(path).suffix.lower() in PAGES:
            diarization.check_audio()
        by_file[files[diarization.recording]].append(diarization)
    for file, in_file in by_file.items():
        output = Output(file, KIND, overwrite, holds_voices=file.suffix.lower() in PAGES)
        output.write(_content(in_file, file.expanduser()))
    return list(by_file)


def _content(diarizations: Sequence[Diarization], path: Path) -> str | bytes:
    suffix = path.suffix.lower()
    if suffix in TABLES:
        return TABLES[suffix](diarizations, path.parent)
    (diarization,) = diarizations
    if suffix in TIMED_TEXTS:
        return TIMED_TEXTS[suffix](diarization)
    if suffix in PICTURES:
        return picture(diarization, suffix[1:])
    transcript = diarization.transcript
    return saved_page(diarization, None if transcript is None else transcript.lines)
