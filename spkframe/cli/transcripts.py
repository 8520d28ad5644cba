"""`--transcript`, for `diarize` and `turns`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import counted
from spkframe.cli.printing import print_json_or_csv, say, say_notes


@dataclass(frozen=True)
class Naming:
    """A transcript that was read, and where it goes once it has names."""

    transcript: "spkframe.Transcript"
    destinations: Sequence[Path]
    overwrite: bool

    @property
    def is_printed(self) -> bool:
        """A transcript that goes to no file is printed in place of the turns."""
        return not self.destinations

    def recording_among(self, recordings: Iterable[Path]) -> Path:
        namesakes = self._namesakes(recordings)
        if len(namesakes) != 1:
            raise SpkframeError(
                f"{self.transcript.path}: a transcript is of one recording, and its name does not "
                "say which. Add --recording FILE."
            )
        return namesakes.pop()

    def note_other_namesake(self, recording: Path, others: Iterable[Path] = ()) -> None:
        """Says so if the transcript is named after one of `others`, or after a file nearby.

        Times cannot show a mix-up of two recordings of one length, but names can.
        """
        from spkframe.audio import is_audio

        candidates = [recording, *others]
        for folder in (recording.parent, self.transcript.path.parent):
            candidates += filter(is_audio, folder.glob("*"))
        namesakes = self._namesakes(candidates)
        # The same name with another suffix is the same recording, converted.
        if namesakes and recording.stem not in {path.stem for path in namesakes}:
            say_notes(
                f"{self.transcript.path.name} is named after {min(namesakes).name}, but "
                f"gets the speakers of {recording.name}. Check that it is the right transcript."
            )

    def _namesakes(self, recordings: Iterable[Path]) -> set[Path]:
        """Those whose names match the most of the transcript's: talk.wav for talk.wav.srt."""
        from spkframe.lists import composed

        name = composed(self.transcript.path.name)
        matched_lengths = {}
        for path in recordings:
            for start in (composed(path.stem), composed(path.name)):
                if name.startswith(f"{start}."):
                    matched_lengths[path] = len(start)
        longest = max(matched_lengths.values(), default=0)
        return {path for path, length in matched_lengths.items() if length == longest}

    def deliver(self, diarization: "spkframe.Diarization", as_json: bool, as_csv: bool) -> None:
        """Name the speakers, and then save the transcript or print it."""
        from spkframe.conversations.diarization import PAGES

        named = self.transcript.with_speakers(diarization)
        if unnamed := sum(line.speaker is None for line in named if line.text.strip()):
            say_notes(f"no name for {counted(unnamed, 'line')}, since nobody speaks at that time.")
        for destination in self.destinations:
            is_page = destination.suffix.lower() in PAGES
            saved = replace(diarization, transcript=named) if is_page else named
            saved.save(destination, overwrite=self.overwrite)
            say(f"Wrote {destination}.")
        if self.is_printed and (as_json or as_csv):
            rows = [{"file": str(diarization.recording), **row} for row in named.as_dicts()]
            print_json_or_csv(rows, as_json)
        elif self.is_printed:
            print(named)


def plan_naming(
    path: Path | None, out: Sequence[Path] | None, overwrite: bool
) -> tuple[Naming | None, list[Path]]:
    """Check all that needs no audio. The list is the files of --out that are left for the turns."""
    from spkframe._utils.outputs import Output
    from spkframe.conversations import diarization
    from spkframe.conversations.transcripts.transcript import FORMATS, KIND

    out = out or ()
    if path is None:
        return None, list(out)
    transcript = spkframe.read_transcript(path)
    kinds = dict.fromkeys(FORMATS, KIND) | dict.fromkeys(diarization.PAGES, diarization.KIND)
    transcript_files = [file for file in out if file.suffix.lower() in kinds]
    turn_files = [file for file in out if file not in transcript_files]
    for file in out:
        transcript.check_not_replaced(file)
    for file in transcript_files:
        Output(file, kinds[file.suffix.lower()], overwrite).check()
    return Naming(transcript, transcript_files, overwrite), turn_files
