"""Says what a file is, and which command takes it, when it was given in place of another kind."""

import os
import re
from contextlib import suppress
from pathlib import Path

from spkframe._utils.errors import SpkframeError

KINDS = {
    "spkframe library": "a library of voices. `spkframe speakers`, `enroll`, `identify` and "
    "`verify` take it first, and other commands as --library.",
    "spkframe archive": "an archive of recordings. `spkframe review`, `turns`, `find` and `index` "
    "take it first.",
    "spkframe run": "a run's results. `spkframe compare` takes this file, or the run's folder.",
    "run folder": "a run's folder. `spkframe compare` takes it.",
    "spkframe fitted systems": "the systems that a run fitted. `spkframe enroll` and others take "
    "the run's folder as --recipe.",
    "spkframe system": "a fitted system. Once a plugin registers it, `spkframe enroll` and others "
    "take its name as --recipe.",
    "spkframe embeddings": "embeddings for other tools. `spkframe recipe` takes them as --corpus "
    "if `spkframe embed` writes them as .npz or .ark.",
    "stored embeddings": "stored embeddings. `spkframe recipe` takes them as --corpus.",
    "spkframe cache entry": "an entry of the cache, which no command takes. `spkframe cache` shows "
    "or clears the cache.",
    "recording": "audio. `spkframe diarize` takes it, and so do `enroll`, `identify` and `index` "
    "after a library or an archive.",
}
"""What each kind is, and what takes it. An HDF5 file's key is its attribute `format`."""

_HDF5 = b"\x89HDF\r\n\x1a\n"
_NPZ_OR_ARK = re.compile(rb"PK\x03\x04.*\.npy|\S+ \0B[FD][VM] ", re.DOTALL)
_USUAL_AUDIO = re.compile(
    rb"RIFF....(WAVE|AVI )|FORM....AIF|fLaC[\0\x80]|OggS\0|NIST_1A\n|caff\0|\.snd\0"
    rb"|ID3[\2-\4]|\xff[\xe3\xf3\xfb]"  # MP3, with and without a tag
    rb"|\0...ftyp|\x1a\x45\xdf\xa3",  # MP4 and WebM
    re.DOTALL,
)


def refuse_other_kind(
    path: str | os.PathLike[str], wanted: str, error: type[SpkframeError] = SpkframeError
) -> None:
    """Raises `error` if `path` is one of the `KINDS`, other than `wanted`.

    `wanted` is a key of `KINDS`, or any other noun, such as "corpus". Whatever is not recognised
    passes, so that the caller can say what is wrong with it.
    """
    kind = kind_of(Path(path))
    if kind in KINDS and kind != wanted:
        raise error(f"this is not a {wanted}, but {KINDS[kind]}", path)


def kind_of(path: Path) -> str | None:
    """By content, since most kinds end in .h5. A pipe is left unread."""
    with suppress(OSError, ValueError, KeyError, TypeError, RuntimeError):  # Missing or damaged.
        if path.is_file():
            return _kind_of_file(path)
        if (path / "run.h5").is_file():
            return "run folder"
    return None


def _kind_of_file(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(512)
    if start.startswith(_HDF5):
        import h5py

        with h5py.File(path, "r", locking=False) as root:
            name = root.attrs.get("format")
        return name.decode() if isinstance(name, bytes) else None
    if _NPZ_OR_ARK.match(start):
        return "stored embeddings"
    return "recording" if _USUAL_AUDIO.match(start) else None
