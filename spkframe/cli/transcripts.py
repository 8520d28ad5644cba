"""`--transcript`, for `diarize` and `turns`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import counted
from spkframe.cli.printing import print_csv, print_json, say

if TYPE_CHECKING:
    from spkframe.conversations.diarization import Diarization
    from spkframe.conversations.transcripts.transcript import Transcript

TranscriptFile = Annotated[
    Path | None,
    typer.Option(
        "--transcript",
        metavar="FILE",
        help="Put the names to SRT, WebVTT or Whisper's JSON. --out then writes it as .srt, .vtt, "
        ".json or .txt.",
    ),
]


@dataclass(frozen=True)
class Naming:
    """A transcript that was read, and where it goes once it has names."""

    transcript: "Transcript"
    destinations: Sequence[Path]
    """Without any, it is printed in place of the turns."""
    overwrite: bool

    def recording_among(self, results: Iterable["Diarization"]) -> Path:
        namesakes = self._namesakes(Path(str(result.recording)) for result in results)
        if len(namesakes) != 1:
            raise SpkframeError(
                f"{self.transcript.path}: a transcript is of one recording, and its name does not "
                "say which. Add --recording FILE."
            )
        return namesakes.pop()

    def note_other_namesake(self, recording: Path, others: Iterable["Diarization"] = ()) -> None:
        """Times cannot show a mix-up of two recordings of one length, but names can."""
        from spkframe.audio import is_audio

        known = [recording, *(Path(str(result.recording)) for result in others)]
        for folder in (recording.parent, self.transcript.path.parent):
            known += filter(is_audio, folder.glob("*"))
        namesakes = self._namesakes(known)
        # The same name with another suffix is the same recording, converted.
        if namesakes and recording.stem not in {path.stem for path in namesakes}:
            say(
                f"Note: {self.transcript.path.name} is named after {min(namesakes).name}, but "
                f"gets the speakers of {recording.name}. Check that it is the right transcript."
            )

    def _namesakes(self, recordings: Iterable[Path]) -> set[Path]:
        """Those that it is named after: talk.wav for talk.json or talk.wav.srt."""
        from spkframe.lists import composed

        name, fits = composed(self.transcript.path.name), []
        for path in recordings:
            spellings = (composed(path.name), composed(path.stem))
            fits += [(len(start), path) for start in spellings if name.startswith(f"{start}.")]
        longest = max((length for length, _ in fits), default=0)
        return {path for length, path in fits if length == longest}

    def deliver(self, result: "Diarization", as_json: bool, as_csv: bool) -> None:
        """Name the speakers, and then save the transcript or print it."""
        from spkframe.conversations.diarization import PAGES

        named = self.transcript.with_speakers(result)
        if unnamed := sum(line.speaker is None for line in named if line.text.strip()):
            say(f"Note: no name for {counted(unnamed, 'line')}, since nobody speaks at that time.")
        for destination in self.destinations:
            is_page = destination.suffix.lower() in PAGES
            saved = replace(result, transcript=named) if is_page else named
            saved.save(destination, overwrite=self.overwrite)
            say(f"Wrote {destination}.")
        if not self.destinations and (as_json or as_csv):
            rows = [{"file": str(result.recording), **row} for row in named.as_dicts()]
            (print_json if as_json else print_csv)(rows)
        elif not self.destinations:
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
    own = [each for each in out if each.suffix.lower() in kinds]
    for destination in out:
        transcript.check_not_replaced(destination)
    for destination in own:
        Output(destination, kinds[destination.suffix.lower()], overwrite).check()
    return Naming(transcript, own, overwrite), [each for each in out if each not in own]
