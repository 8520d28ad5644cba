"""Which transcript is of which recording, by their names."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe._utils.file_kinds import refuse_other_kind
from spkframe._utils.notes import Note, tell, tell_once
from spkframe._utils.text import counted
from spkframe.audio import is_audio
from spkframe.lists import composed

PREFERRED = (".json", ".vtt", ".srt")
"""Whisper writes all of these at once. The first is the likeliest to have word times."""


def paired(
    given: Path, recordings: Iterable[Path], others: Iterable[Path] = ()
) -> dict[Path, Path]:
    """The transcript of each recording that has one. `given` is a transcript, or a folder.

    A folder's transcripts that are of the `others` are passed over.
    """
    given = given.expanduser()
    recordings = list(recordings)
    if given.is_dir():
        refuse_other_kind(given, "folder of transcripts")
        return _paired_in_folder(given, recordings, _Namesakes([*recordings, *others]))
    namesakes = recordings if len(recordings) == 1 else _Namesakes(recordings).of(given)
    if len(namesakes) != 1:
        raise SpkframeError(
            "a transcript is of one recording, and its name does not say which. Add --recording "
            "FILE to `turns`, or name it after the recording.",
            given,
        )
    return {namesakes[0]: given}


def note_other_namesake(transcript: Path, recording: Path, others: Iterable[Path]) -> None:
    """Says so if the transcript is named after one of `others`, or after a file nearby.

    Times cannot show a mix-up of two recordings of one length, but names can.
    """
    candidates = [recording, *others]
    for folder in (recording.parent, transcript.parent):
        candidates += filter(is_audio, folder.glob("*"))
    namesakes = _Namesakes(candidates).of(transcript)
    # The same name with another suffix is the same recording, converted.
    if namesakes and recording.stem not in {path.stem for path in namesakes}:
        wording = (
            "Note: {transcript.name} is named after {other.name}, but gets the speakers of "
            "{recording.name}. Check that it is the right transcript."
        )
        other = min(namesakes)
        tell(Note("namesake", wording, transcript=transcript, other=other, recording=recording))


def _paired_in_folder(
    folder: Path, recordings: list[Path], namesakes: "_Namesakes"
) -> dict[Path, Path]:
    candidates = defaultdict(list)
    for file in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        if is_hidden or file.suffix.lower() not in PREFERRED or not file.is_file():
            continue
        fitting = namesakes.of(file)
        if len(fitting) > 1:
            raise SpkframeError(
                f"it could be of {fitting[0]} or of {fitting[1]}. Put it in a folder that is named "
                "as the recording's is, or add the recording's suffix to its name.",
                file,
            )
        for recording in fitting:
            candidates[recording].append(file)
    if candidates.keys().isdisjoint(recordings):
        raise SpkframeError(
            "no transcript in it is named after a recording, as talk.json is after talk.wav.",
            folder,
        )
    if missing := [recording for recording in recordings if recording not in candidates]:
        wording = "Note: {folder} has no transcript for {count}, such as {example}."
        count = counted(len(missing), "recording")
        tell_once(Note("no_transcript", wording, folder=folder, count=count, example=missing[0]))
    return {path: _best(candidates[path], path) for path in recordings if path in candidates}


def _best(files: list[Path], recording: Path) -> Path:
    """One with nothing added to the recording's name comes first: talk.srt before talk.en.json."""

    def rank(file: Path) -> tuple[bool, int]:
        is_plain = composed(file.stem) in (composed(recording.stem), composed(recording.name))
        return not is_plain, PREFERRED.index(file.suffix.lower())

    best, *others = sorted(files, key=rank)
    if others and rank(others[0]) == rank(best):
        raise SpkframeError(
            f"its transcript could be {best} or {others[0]}. Move one of them away.", recording
        )
    return best


class _Namesakes:
    """Finds the recordings that a transcript is named after, such as talk.wav for talk.en.srt."""

    def __init__(self, recordings: Iterable[Path]) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in dict.fromkeys(recordings):
            for name in {composed(path.stem), composed(path.name)}:
                self._by_name[name].append(path)

    def of(self, transcript: Path) -> list[Path]:
        """Those that match the most of its name. Among several, its folder's name decides."""
        name = composed(transcript.name)
        while name := name.rpartition(".")[0]:
            if recordings := self._by_name.get(name):
                folder = transcript.absolute().parent.name
                near = [path for path in recordings if path.absolute().parent.name == folder]
                return near or recordings
        return []
