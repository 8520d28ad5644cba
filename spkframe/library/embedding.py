"""A vector for every utterance of some corpora and files, written for other tools."""

import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.files import list_name, replacing
from spkframe._utils.progress import shown_progress
from spkframe.audio import AudioFile, is_audio, walk
from spkframe.corpora import describe_corpus, load_corpus
from spkframe.data.arrays import Floats
from spkframe.data.excerpts import Span
from spkframe.engine.workers import local_workers
from spkframe.library.recognizer import Recognizer
from spkframe.library.sound import PathLike, clip_of
from spkframe.library.vectors import vector_of

FORMAT = b"spkframe embeddings"


@dataclass(frozen=True, eq=False)
class Embeddings:
    vectors: Mapping[str, Floats]
    """[dimension] by utterance name, which for a lone file is its path as given."""
    errors: tuple[str, ...]
    """A message for each utterance that gave none."""


def embed(
    *sources: PathLike, out: PathLike | None = None, recognizer: Recognizer | None = None
) -> Embeddings:
    """Of files, folders and corpora. `out` is an .npz, .h5, or Kaldi .ark with its .scp."""
    write = None if out is None else _writer(Path(out))
    spans: dict[str, Span] = {}
    for name, span in (each for source in sources for each in _utterances(str(source))):
        if (other := spans.setdefault(name, span)) != span:
            raise SpkframeError(
                f"{other.recording} and {span.recording} are both called '{name}'. "
                "Embed their corpora into separate files."
            )
    recognizer = recognizer or Recognizer()
    contents = recognizer.contents

    def vector(span: Span) -> Floats | str:
        try:
            return vector_of(contents, clip_of(span.recording, [(span.start, span.stop)]))
        except AudioError as error:
            return str(error)

    with shown_progress() as progress, local_workers(recognizer.jobs, progress) as workers:
        found = dict(
            zip(spans, workers.map(vector, list(spans.values()), "Embedding"), strict=True)
        )
    vectors = {name: each for name, each in found.items() if not isinstance(each, str)}
    if out is not None and write is not None and vectors:
        write(Path(out), vectors)
    return Embeddings(vectors, tuple(each for each in found.values() if isinstance(each, str)))


def _utterances(source: str) -> Iterator[tuple[str, Span]]:
    path = Path(source)
    if is_audio(path) and not path.is_dir():
        yield source, Span(AudioFile(source))
    elif path.is_dir() and not _is_corpus(source) and (files := walk(path).files):
        yield from ((str(file), Span(AudioFile(file))) for file in files)
    else:
        for each in load_corpus(source).utterances:
            yield each.name, Span(each.recording, each.start, each.end)


def _is_corpus(folder: str) -> bool:
    """Vectors need no speakers, so a folder that does not say who speaks will do."""
    try:
        corpus = describe_corpus(folder)
    except SpkframeError:
        return False
    return not corpus.problems or (Path(folder) / "wav.scp").exists()


def _writer(path: Path) -> Callable[[Path, Mapping[str, Floats]], None]:
    writers = {".npz": _write_npz, ".ark": _write_ark, ".h5": _write_h5}
    if path.suffix.lower() not in writers:
        raise SpkframeError(f"{path}: give a name that ends in .npz, .ark or .h5.")
    if not path.resolve().parent.is_dir():
        raise SpkframeError(f"{path}: there is no folder {path.parent}. Make it first.")
    if (other := _foreign(path)) is not None:
        raise SpkframeError(
            f"{other}: this holds something else than embeddings, so it was left as it is. "
            "Choose another name with --out."
        )
    return writers[path.suffix.lower()]


def _foreign(path: Path) -> Path | None:
    """A file in the way, such as a library or Kaldi's `wav.scp`."""
    index = path.with_suffix(".scp")
    if path.suffix.lower() == ".ark" and index.exists() and not path.exists():
        return index
    if path.suffix.lower() != ".h5" or not path.exists():
        return None
    if not h5py.is_hdf5(path):
        return path
    with h5py.File(path) as file:
        return None if file.attrs.get("format") == FORMAT else path


def _write_npz(path: Path, vectors: Mapping[str, Floats]) -> None:
    # `np.savez` takes names as keywords, and some of those are its own.
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, vector in vectors.items():
            with archive.open(f"{_encodable(name)}.npy", "w") as member:
                np.save(member, vector)


def _write_ark(path: Path, vectors: Mapping[str, Floats]) -> None:
    import kaldiio

    lines = []
    with replacing(path) as partial, partial.open("wb") as file:
        for name, vector in vectors.items():
            key = list_name(name)
            lines.append(f"{key} {path.absolute()}:{file.tell() + len(key.encode()) + 1}\n")
            kaldiio.save_ark(file, {key: vector})
    with replacing(path.with_suffix(".scp")) as partial:
        partial.write_text("".join(lines), encoding="utf-8")


def _write_h5(path: Path, vectors: Mapping[str, Floats]) -> None:
    with replacing(path) as partial, h5py.File(partial, "w") as file:
        file.attrs["format"] = np.bytes_(FORMAT)
        file["names"] = np.array([*map(_encodable, vectors)], h5py.string_dtype())
        file["embeddings"] = np.stack(list(vectors.values()))


def _encodable(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()
