"""`--transcript`, for `diarize` and `turns`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe._utils.outputs import Output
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
    overwrite: bool
    is_printed: bool
    """No file of --out takes it, so it is printed in place of the turns."""

    def recording_among(self, recordings: Sequence[object]) -> int:
        """Of several, the one that it is named after: talk.wav for talk.json or talk.wav.srt."""
        name = self.transcript.path.name
        paths = [Path(str(each)) for each in recordings]
        fits = [
            max((len(each) for each in (path.stem, path.name) if name.startswith(f"{each}.")), default=0)
            for path in paths
        ]
        if not fits or fits.count(max(fits)) > 1:
            raise SpkframeError(
                f"{self.transcript.path}: a transcript is of one recording, and its name does not "
                f"say which of these {len(paths)}. Name it after the recording, as talk.json is "
                "after talk.wav, or give one recording."
            )
        return fits.index(max(fits))

    def deliver(self, result: "Diarization", as_json: bool, as_csv: bool) -> "Diarization":
        """Save or print the named transcript. The result gains it, for its page."""
        named = self.transcript.with_speakers(result)
        if unnamed := sum(line.speaker is None for line in named if line.text.strip()):
            say(f"Note: no name for {counted(unnamed, 'line')}, since nobody speaks at that time.")
        for destination in self.destinations:
            named.save(destination, overwrite=self.overwrite)
            say(f"Wrote {destination}.")
        if self.is_printed and (as_json or as_csv):
            rows = [{"file": str(result.recording), **row} for row in named.as_dicts()]
            (print_json if as_json else print_csv)(rows)
        elif self.is_printed:
            print(named)
        return replace(result, transcript=named)


def plan_naming(
    path: Path | None, out: Sequence[Path] | None, overwrite: bool
) -> tuple[Naming | None, list[Path]]:
    """Check all that needs no audio. The list is the files of --out that are left for the turns."""
    from spkframe.conversations.diarization import PAGES
    from spkframe.conversations.transcripts.transcript import FORMATS, KIND

    out = out or ()
    if path is None:
        return None, list(out)
    transcript = spkframe.read_transcript(path)
    for destination in out:
        transcript.check_not_replaced(destination)
    own = [each for each in out if each.suffix.lower() in FORMATS]
    for destination in own:
        Output(destination, KIND, overwrite).check()
    is_printed = not own and not any(each.suffix.lower() in PAGES for each in out)
    return Naming(transcript, own, overwrite, is_printed), [each for each in out if each not in own]
