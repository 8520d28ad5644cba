"""A vector for every utterance of some corpora and files, written for other tools."""

import os
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import h5py
import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.hdf5 import unfailing
from spkframe._utils.outputs import Output
from spkframe._utils.progress import shown_progress
from spkframe._utils.signals import uninterrupted
from spkframe.audio import AudioFile, is_audio, walk
from spkframe.corpora import describe_corpus, load_corpus
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Span
from spkframe.data.voiceprint import ID_LENGTH
from spkframe.engine.execution.workers import local_workers
from spkframe.library.inputs import PathLike, as_recording, is_open_file
from spkframe.library.recognizer import Recognizer, vector_of
from spkframe.lists.write import as_field
from spkframe.voices.hearing import clip_of

FORMAT = b"spkframe embeddings"
KIND = "embeddings"


@dataclass(frozen=True, eq=False)
class Embeddings:
    vectors: Mapping[str, Floats]
    """[dimension] by utterance name, which for a lone file is its path as given."""
    errors: tuple[str, ...]
    """A message for each utterance that gave none."""


def embed(
    *sources: PathLike | BinaryIO, out: PathLike | None = None, recognizer: Recognizer | None = None
) -> Embeddings:
    """Of files, folders and corpora. `out` is an .npz, .h5, or Kaldi .ark with its .scp."""
    path = None if out is None else Path(out).expanduser()
    if path is not None:
        _check_destination(path)
    spans: dict[str, Span] = {}
    for name, span in chain.from_iterable(map(_utterances, sources)):
        other = spans.setdefault(name, span)
        if other != span:
            raise SpkframeError(
                f"{other.recording} and {span.recording} are both called '{name}'. "
                "Embed their corpora into separate files."
            )
    recognizer = recognizer or Recognizer()
    system = recognizer.people.system

    def vector(span: Span) -> Floats | str:
        try:
            return vector_of(system, clip_of(span.recording, [(span.start, span.stop)]))
        except AudioError as error:
            return str(error)

    with shown_progress() as progress, local_workers(recognizer.jobs, progress) as workers:
        results = list(workers.map(vector, list(spans.values()), "Embedding"))
    named = zip(spans, results, strict=True)
    vectors = {name: result for name, result in named if not isinstance(result, str)}
    if path is not None and vectors:
        _WRITERS[path.suffix.lower()](path, vectors)
    errors = tuple(result for result in results if isinstance(result, str))
    return Embeddings(vectors, errors)


def _utterances(given: PathLike | BinaryIO) -> Iterator[tuple[str, Span]]:
    """Each one's name and audio. An open file that has no name is called by its digest."""
    if is_open_file(given):
        recording, name = as_recording(given), getattr(given, "name", None)
        yield name if isinstance(name, str) else recording.digest[:ID_LENGTH], Span(recording)
        return
    source = str(given)
    path = Path(source)
    if is_audio(path) and not path.is_dir():
        yield source, Span(AudioFile(source))
    elif path.is_dir() and not _is_corpus(source) and (files := walk(path).files):
        yield from ((str(file), Span(AudioFile(file))) for file in files)
    else:
        for utterance in load_corpus(source).utterances:
            yield utterance.name, Span(utterance.recording, utterance.start, utterance.end)


def _is_corpus(folder: str) -> bool:
    """Vectors need no speakers, so a folder that does not say who speaks will do."""
    try:
        corpus = describe_corpus(folder)
    except SpkframeError:
        return False
    return not corpus.problems or (Path(folder) / "wav.scp").exists()


def _output(path: Path) -> Output:
    """An embedding identifies a person, as a library does."""
    return Output(path, KIND, holds_voices=True)


def _check_destination(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise SpkframeError(f"{path}: give a name that ends in .npz, .ark or .h5.")
    _output(path).check()
    if path.suffix.lower() == ".ark":
        _output(path.with_suffix(".scp")).check()


def _write_npz(path: Path, vectors: Mapping[str, Floats]) -> None:
    # `np.savez` takes names as keywords, and some of those are its own.
    with _output(path).writing() as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, vector in vectors.items():
            with archive.open(f"{_encodable(name)}.npy", "w") as member:
                np.save(member, vector)


def _write_ark(path: Path, vectors: Mapping[str, Floats]) -> None:
    import kaldiio

    _check_destination(path)  # Both again, so that neither is replaced alone.
    with (
        uninterrupted(),
        _output(path.with_suffix(".scp")).writing() as partial_index,
        _output(path).writing() as partial,
        partial_index.open("wb") as index,
        partial.open("wb") as file,
    ):
        location = os.fsencode(path.absolute())
        for name, vector in vectors.items():
            key = as_field(name)
            offset = file.tell() + len(key.encode()) + 1
            index.write(b"%s %s:%d\n" % (key.encode(), location, offset))
            kaldiio.save_ark(file, {key: vector})


def _write_h5(path: Path, vectors: Mapping[str, Floats]) -> None:
    with (
        _output(path).writing() as partial,
        partial.open("rb+") as stream,
        unfailing(stream) as sink,
        h5py.File(sink, "w") as file,
    ):
        file.attrs["format"] = np.bytes_(FORMAT)
        file["names"] = np.array(list(map(_encodable, vectors)), h5py.string_dtype())
        file["embeddings"] = np.stack(list(vectors.values()))


_WRITERS = {".npz": _write_npz, ".ark": _write_ark, ".h5": _write_h5}


def _encodable(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()
