"""Writing diarizations to a file, in the format that its suffix names."""

from collections.abc import Callable, Sequence
from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe._utils.outputs import Output
from spkframe.conversations import formats
from spkframe.conversations.result import Diarization

LISTS = {".rttm": formats.rttm, ".csv": formats.csv}
"""These can hold several recordings."""
TEXTS: dict[str, Callable[[Diarization], str]] = {
    ".srt": formats.srt,
    ".vtt": formats.webvtt,
    ".textgrid": formats.textgrid,
}
PICTURES = (".png", ".svg", ".pdf")
PAGES = (".html", ".htm")
KIND = "a diarization"


def check_destination(path: str | Path, recordings: int = 1, *, overwrite: bool = False) -> None:
    """Raise whatever `save` would, before any time is spent on the audio."""
    _check_format(Path(path), recordings)
    Output(path, KIND, overwrite).check()


def _check_format(path: Path, recordings: int) -> None:
    suffix = path.suffix.lower()
    if suffix not in (*LISTS, *TEXTS, *PICTURES, *PAGES):
        raise SpkframeError(
            f"{path}: the name does not say which format to write. End it with .rttm, .csv, .srt, "
            ".vtt, .TextGrid, .png, .svg, .pdf or .html."
        )
    if recordings > 1 and suffix not in LISTS:
        raise SpkframeError(
            f"{path}: this format holds one recording, not {recordings}. Write .rttm or .csv, or "
            "give one recording at a time."
        )


def save(results: Sequence[Diarization], path: str | Path, *, overwrite: bool = False) -> None:
    """An RTTM or CSV file can hold several results, and the other formats hold one."""
    _check_format(Path(path), len(results))
    Output(path, KIND, overwrite).write(_content(results, Path(path).expanduser()))


def _content(results: Sequence[Diarization], path: Path) -> str | bytes:
    suffix = path.suffix.lower()
    if suffix in LISTS:
        return LISTS[suffix](results, path.parent)
    if suffix in TEXTS:
        return TEXTS[suffix](results[0])
    if suffix in PICTURES:
        from spkframe.conversations.picture import draw

        return draw(results[0], suffix[1:])
    from spkframe.conversations.page import page

    return page(results[0])
