"""Enrolling a library's recordings again, with another system."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.text import counted
from spkframe.audio import AudioFile
from spkframe.data.corpus import Span
from spkframe.engine.execution.workers import Workers
from spkframe.library.contents import (
    ID_LENGTH,
    Contents,
    SpeakerList,
    StoredRecording,
    spans_digest,
)
from spkframe.library.extraction import extract, source_of
from spkframe.library.inputs import PathLike, files_in
from spkframe.library.provenance import place_digest

LISTED_PROBLEMS = 10


def located(roster: SpeakerList, places: Sequence[PathLike]) -> dict[str, AudioFile]:
    """The file of each recording's digest, from `places` or from where it was enrolled."""
    wanted: dict[str, list[str]] = {}
    for own in roster.recordings.values():
        for source in own:
            for key in source.digests:
                wanted.setdefault(source.provenance.audio if source.provenance else key, []).append(
                    key
                )
    found: dict[str, AudioFile] = {}
    for file in map(AudioFile, _candidates(roster, places)):
        if not wanted:
            break
        with suppress(AudioError):
            for known_by in (file.digest, spans_digest([Span(file)])):
                found |= dict.fromkeys(wanted.pop(known_by, ()), file)
    _refuse(
        [
            f"{key[:ID_LENGTH]} of '{name}'"
            + (
                f", from {source.provenance.folder}"
                if source.provenance and source.provenance.folder
                else ""
            )
            for name, own in roster.recordings.items()
            for source in own
            for key in source.digests
            if key not in found
        ],
        "could not be found",
        "Give the folders where they are now after --rebuild, or take",
    )
    return found


def rebuilt(
    roster: SpeakerList, files: dict[str, AudioFile], empty: Contents, workers: Workers
) -> Contents:
    """`empty` with all of the recordings. Raises `SpkframeError` if any would be lost."""
    listed = [
        (name, key, source.provenance)
        for name, own in roster.recordings.items()
        for source in own
        for key in source.digests
    ]

    def again(number: int) -> StoredRecording | str:
        name, key, origin = listed[number]
        try:
            if origin is None:
                return extract(empty, (Span(files[key]),), force=False, jobs=1)[0]
            moved = replace(origin, place=place_digest(files[key].path))
            return source_of(empty, key, files[key], moved)
        except AudioError as error:
            return f"{key[:ID_LENGTH]} of '{name}' ({error})"

    results = list(workers.map(again, range(len(listed)), "Reading"))
    _refuse([each for each in results if isinstance(each, str)], "cannot be used", "Take")
    sources: dict[str, tuple[StoredRecording, ...]] = dict.fromkeys(roster.recordings, ())
    for (name, _, _), result in zip(listed, results, strict=True):
        assert isinstance(result, StoredRecording)
        sources[name] += (result,)
    contents, failures = empty.with_recordings(sources, workers)
    for name, cause in failures.items():
        raise SpkframeError(f"The library was left as it is: '{name}' cannot be enrolled: {cause}.")
    return contents


def _candidates(roster: SpeakerList, places: Sequence[PathLike]) -> Iterator[PathLike]:
    """The files that are still in their places come first, so that others need not be read."""
    for place in places:
        if not Path(place).exists():
            raise SpkframeError(f"{place}: there is no such file or folder.")
    origins = [
        each.provenance for own in roster.recordings.values() for each in own if each.provenance
    ]
    beside: list[Path] = []
    for folder in sorted({each.folder for each in origins if each.folder}):
        with suppress(OSError):
            beside += Path(folder).iterdir()
    known = {each.place for each in origins}
    yield from (file for file in beside if place_digest(file) in known)
    yield from (file for place in places for file in files_in(place))
    yield from beside


def _refuse(recordings: Sequence[str], cause: str, remedy: str) -> None:
    if recordings:
        raise SpkframeError(
            f"The library was left as it is, because {counted(len(recordings), 'recording')} "
            f"{cause}: {'; '.join(recordings[:LISTED_PROBLEMS])}. {remedy} them out with "
            "`spkframe speakers LIBRARY --remove-recording ID`."
        )
