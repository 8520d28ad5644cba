"""The one way to find the audio in a folder."""

import errno
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from spkframe._utils.errors import AudioError
from spkframe.audio.sources import AudioFile, is_audio

# What archivers, Windows and network drives leave behind.
SYSTEM_FOLDERS = frozenset(
    {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
)
# What people keep beside their audio. Any other file might be a recording.
NEVER_AUDIO = re.compile(
    r""".*\.(
        txt|md|rst|tex|bib|rtf|pdf|docx?|odt|xlsx?|ods|pptx?|odp|html?|css|xml|log|ini|cfg|conf
        |csv|tsv|tbl|jsonl?|ya?ml|toml|lst|list|scp|ndx|trn|key|trials|scores|parquet|db|sqlite
        |lab|phn|wrd|textgrid|eaf|rttm|uem|ctm|stm|trs|srt|vtt|cue|m3u8?|pls
        |jpe?g|png|gif|bmp|tiff?|svg|webp|heic|ico|md5|sha1|sha256|lnk|url|lock|dvc
        |py|pyc|ipynb|sh|bat|pl|m|r|js|np[yz]|mat|ark|pkl|pt|h5|onnx
    )|readme|licen[cs]e|copying|notice|authors|changelog|makefile|prompts|\w*sums|icon\r
    |text|segments|trials|(utt|spk|reco)2\w+""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Listing:
    """Paths start with the folder as it was given, in an order that no file system changes."""

    audio: tuple[Path, ...]
    """The files that are audio by their suffix, and any others that a reader takes."""
    passed_over: Mapping[Path, str]
    """What might be audio and cannot be read, each with a message that names it and the cause."""

    @property
    def files(self) -> list[Path]:
        """Both kinds. Reading one that was passed over fails with its message."""
        return sorted([*self.audio, *self.passed_over], key=lambda path: _order(str(path)))


def walk(folder: str | os.PathLike[str]) -> Listing:
    """The audio at any depth. Hidden files and folders are skipped, and links are followed."""
    audio, passed_over = [], {}
    for path, named_as_audio in _candidates(Path(folder), ()):
        try:
            if named_as_audio or AudioFile(path).info:
                audio.append(path)
        except AudioError as error:
            passed_over[path] = str(error)
    return Listing(tuple(audio), passed_over)


def children(folder: Path) -> list[os.DirEntry[str]]:
    """A folder's own entries, in order, without the hidden ones."""
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".")]
    kept = [entry for entry in visible if entry.name not in SYSTEM_FOLDERS]
    return sorted(kept, key=lambda entry: _order(entry.name))


def _order(path: str) -> list[str]:
    return unicodedata.normalize("NFC", path).split(os.sep)  # noqa: PTH206


def _candidates(folder: Path, above: tuple[Path, ...]) -> Iterator[tuple[Path, bool]]:
    """Each file that might be audio, and whether its name says so. `above` led to this folder."""
    real = folder.resolve()
    if any(visited.is_relative_to(real) for visited in above):
        return  # A link that leads back up.
    try:
        entries = children(folder)
    except OSError:
        if not above:
            raise
        yield folder, False
        return
    recordings = {entry.name for entry in entries if is_audio(entry.name)}
    # Labels and features are named after their recording, such as `a.f0` or `a.wav.pk`.
    taken_stems = recordings | {name.rpartition(".")[0] for name in recordings}
    for entry in entries:
        path = folder / entry.name
        try:
            is_folder = entry.is_dir()
        except OSError as error:
            if error.errno == errno.ELOOP:
                continue  # A link to itself holds nothing.
            is_folder = False
        if is_folder:
            yield from _candidates(path, (*above, real))
        elif entry.name in recordings:
            yield path, True
        elif path.stem not in taken_stems and not NEVER_AUDIO.fullmatch(path.name):
            yield path, False
