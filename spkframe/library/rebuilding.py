"""Enrolling a library's recordings again, with another system."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.text import counted
from spkframe.audio import AudioFile
from spkframe.data.corpus import Span
from spkframe.engine.execution.workers import Workers
from spkframe.library.contents import (
    ID_LENGTH,
    Contents,
    Provenance,
    StoredRecording,
    path_digest,
    spans_digest,
)
from spkframe.library.enrolling import extract, extract_intervals
from spkframe.library.inputs import PathLike, distinct_files

MAX_LISTED_PROBLEMS = 10


@dataclass(frozen=True)
class Original:
    """The audio that a stored recording was made from."""

    speaker: str
    digest: str
    provenance: Provenance | None

    def __str__(self) -> str:
        return f"{self.digest[:ID_LENGTH]} of '{self.speaker}'"


def find_originals(
    recordings: Mapping[str, Sequence[StoredRecording]], places: Sequence[PathLike]
) -> dict[Original, AudioFile]:
    """Each one's file, from `places` or from where it was enrolled. Raises if any is missing."""
    originals = [
        Original(name, digest, each.provenance)
        for name, own in recordings.items()
        for each in own
        for digest in each.digests
    ]
    wanted = defaultdict(list)
    for each in originals:
        wanted[each.provenance.audio_digest if each.provenance else each.digest].append(each)
    found: dict[Original, AudioFile] = {}
    for file in map(AudioFile, _candidates(originals, places)):
        if not wanted:
            break
        with suppress(AudioError):
            for digest in (file.digest, spans_digest([Span(file)])):
                found |= dict.fromkeys(wanted.pop(digest, ()), file)
    missing = [
        f"{e}, from {e.provenance.folder}" if e.provenance and e.provenance.folder else str(e)
        for e in originals
        if e not in found
    ]
    remedy = "Give the folders where they are now after --rebuild, or take"
    _refuse_any(missing, "could not be found", remedy)
    return {each: found[each] for each in originals}


def rebuilt(files: Mapping[Original, AudioFile], empty: Contents, workers: Workers) -> Contents:
    """`empty` with all of the recordings. Raises `SpkframeError` if any would be lost."""

    def extracted(original: Original) -> StoredRecording | str:
        file = files[original]
        try:
            if original.provenance is None:
                return extract(empty, (Span(file),), force=False, jobs=1)[0]
            moved = replace(original.provenance, path_digest=path_digest(file.path))
            return extract_intervals(empty, original.digest, file, moved)
        except AudioError as error:
            return f"{original} ({error})"

    results = list(workers.map(extracted, list(files), "Reading"))
    _refuse_any([each for each in results if isinstance(each, str)], "cannot be used", "Take")
    recordings: dict[str, tuple[StoredRecording, ...]] = {}
    for original, result in zip(files, results, strict=True):
        assert isinstance(result, StoredRecording)
        recordings[original.speaker] = (*recordings.get(original.speaker, ()), result)
    contents, failures = empty.with_recordings(recordings, workers)
    for name, cause in failures.items():
        raise SpkframeError(f"The library was left as it is: '{name}' cannot be enrolled: {cause}.")
    return contents


def _candidates(originals: Sequence[Original], places: Sequence[PathLike]) -> Iterator[PathLike]:
    """Files that still have their old paths come first, so that others need not be read."""
    for place in places:
        if not Path(place).exists():
            raise SpkframeError("there is no such file or folder.", place)
    provenances = [each.provenance for each in originals if each.provenance]
    in_old_folders: list[Path] = []
    for folder in sorted({each.folder for each in provenances if each.folder}):
        with suppress(OSError):
            in_old_folders += Path(folder).iterdir()
    old_paths = {each.path_digest for each in provenances}
    yield from (file for file in in_old_folders if path_digest(file) in old_paths)
    yield from distinct_files(places)
    yield from in_old_folders


def _refuse_any(recordings: Sequence[str], cause: str, remedy: str) -> None:
    if recordings:
        raise SpkframeError(
            f"The library was left as it is, because {counted(len(recordings), 'recording')} "
            f"{cause}: {'; '.join(recordings[:MAX_LISTED_PROBLEMS])}. {remedy} them out with "
            "`spkframe speakers LIBRARY --remove-recording ID`."
        )
