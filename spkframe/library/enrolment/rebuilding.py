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
from spkframe.data.voiceprint import (
    ID_LENGTH,
    Provenance,
    Voiceprint,
    VoiceprintsByName,
    with_added,
)
from spkframe.engine.execution.workers import Workers
from spkframe.library.enrolment.extraction import extract, extract_intervals
from spkframe.library.inputs import PathLike, distinct_files
from spkframe.voices.people import People
from spkframe.voices.sources import path_digest, spans_digest
from spkframe.voices.system import VoiceSystem

MAX_LISTED_PROBLEMS = 10


@dataclass(frozen=True)
class Original:
    """The audio that a voiceprint was made from."""

    speaker: str
    digest: str
    provenance: Provenance | None

    def __str__(self) -> str:
        return f"{self.digest[:ID_LENGTH]} of '{self.speaker}'"

    @property
    def folder(self) -> str:
        """Where it was enrolled from, if the library remembers."""
        return self.provenance.folder if self.provenance else ""


def find_originals(
    people: VoiceprintsByName, places: Sequence[PathLike]
) -> dict[Original, AudioFile]:
    """Each one's file, from `places` or from where it was enrolled. Raises if any is missing."""
    originals = [
        Original(name, digest, voiceprint.provenance)
        for name, voiceprints in people.items()
        for voiceprint in voiceprints
        for digest in voiceprint.digests
    ]
    wanted = defaultdict(list)
    for original in originals:
        source = original.provenance
        wanted[source.audio_digest if source else original.digest].append(original)
    files: dict[Original, AudioFile] = {}
    for file in map(AudioFile, _candidates(originals, places)):
        if not wanted:
            break
        with suppress(AudioError):
            for digest in (file.digest, spans_digest([Span(file)])):
                files |= dict.fromkeys(wanted.pop(digest, ()), file)
    missing = [
        f"{original}, from {original.folder}" if original.folder else str(original)
        for original in originals
        if original not in files
    ]
    remedy = "Give the folders where they are now after --rebuild, or take"
    _refuse_any(missing, "could not be found", remedy)
    return {original: files[original] for original in originals}


def rebuilt(files: Mapping[Original, AudioFile], system: VoiceSystem, workers: Workers) -> People:
    """Raises `SpkframeError` if any recording would be lost."""

    def attempt(original: Original) -> Voiceprint | str:
        file = files[original]
        try:
            if original.provenance is None:
                return extract(system, (Span(file),), force=False, jobs=1)[0]
            moved = replace(original.provenance, path_digest=path_digest(file.path))
            return extract_intervals(system, original.digest, file, moved)
        except AudioError as error:
            return f"{original} ({error})"

    names, problems = {}, []
    for original, result in zip(files, workers.map(attempt, list(files), "Reading"), strict=True):
        if isinstance(result, str):
            problems.append(result)
        else:
            names[result] = original.speaker
    _refuse_any(problems, "cannot be used", "Take")
    people, failures = People(system).with_voiceprints(with_added({}, names), workers)
    for name, cause in failures.items():
        raise SpkframeError(f"The library was left as it is: '{name}' cannot be enrolled: {cause}.")
    return people


def _candidates(originals: Sequence[Original], places: Sequence[PathLike]) -> Iterator[PathLike]:
    """Files that still have their old paths come first, so that others need not be read."""
    for place in places:
        if not Path(place).exists():
            raise SpkframeError("there is no such file or folder.", place)
    in_old_folders: list[Path] = []
    for folder in sorted({original.folder for original in originals if original.folder}):
        with suppress(OSError):
            in_old_folders += Path(folder).iterdir()
    old_paths = {original.provenance.path_digest for original in originals if original.provenance}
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
