"""`--transcript`, for `diarize` and `turns`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import counted, visible
from spkframe.cli.printing import print_json_or_csv, say, say_notes


@dataclass
class Naming:
    """Each recording's transcript, and where it goes once it has names."""

    transcripts: Mapping[Path, Path]
    destinations: Mapping[Path, Sequence[Path]]
    """Both by the recording's absolute path."""
    overwrite: bool
    is_printed: bool
    """Transcripts that go to no file are printed in place of the turns."""
    only_transcript: "spkframe.Transcript | None"
    """One that was given by itself is read before any other work, and only once."""
    _errors: list[SpkframeError] = field(default_factory=list)
    _printed: dict[Path, list[dict[str, object]]] = field(default_factory=dict)
    """Each transcript's rows, for JSON or CSV."""

    @property
    def is_folder(self) -> bool:
        return self.only_transcript is None

    def deliver(self, diarization: "spkframe.Diarization", as_json: bool, as_csv: bool) -> None:
        """Name the speakers of the recording's transcript, and then save or print it."""
        recording = Path(str(diarization.recording)).absolute()
        if recording not in self.transcripts:
            return
        try:
            named = self._named(diarization, self.transcripts[recording])
            self._save(named, diarization, self.destinations[recording])
        except SpkframeError as error:
            if not self.is_folder:
                raise
            self._errors.append(error)
            return
        if self.is_printed and (as_json or as_csv):
            file = str(diarization.recording)
            self._printed[recording] = [{"file": file, **row} for row in named.as_dicts()]
        elif self.is_printed:
            print(f"# {visible(diarization.recording)}\n\n{named}\n" if self.is_folder else named)

    def finish(self, as_json: bool, as_csv: bool) -> list[SpkframeError]:
        """Prints any JSON or CSV. Gives the errors in a folder, where one stops no other."""
        if self._printed:
            print_json_or_csv([row for rows in self._printed.values() for row in rows], as_json)
        return self._errors

    def _named(self, diarization: "spkframe.Diarization", file: Path) -> "spkframe.Transcript":
        diarization.check_audio(may_be_missing=True)
        transcript = self.only_transcript or spkframe.read_transcript(file)
        named = transcript.with_speakers(diarization)
        spoken = [line for line in named if line.text.strip() and not line.is_withheld]
        if unnamed := sum(line.speaker is None for line in spoken):
            where = f" of {file}" if self.is_folder else ""
            lines = counted(unnamed, "line")
            say_notes(f"no name for {lines}{where}, since nobody speaks at that time.")
        return named

    def _save(
        self, named: "spkframe.Transcript", turns: "spkframe.Diarization", files: Sequence[Path]
    ) -> None:
        from spkframe.conversations.diarization import PAGES

        for file in files:
            saved = replace(turns, transcript=named) if file.suffix.lower() in PAGES else named
            saved.save(file, overwrite=self.overwrite)
            say(f"Wrote {file}.")


def plan_naming(
    given: Path | None,
    recordings: Sequence[Path],
    out: Sequence[Path] | None,
    overwrite: bool,
    others: Sequence[Path] = (),
) -> tuple[Naming | None, list[Path]]:
    """Check all that needs no audio. The list is the files of --out that are left for the turns.

    `others` are further recordings, which a transcript in a folder may be of.
    """
    from spkframe._utils.outputs import Output
    from spkframe.audio import AudioFile
    from spkframe.conversations import diarization
    from spkframe.conversations.transcripts.pairing import note_other_namesake, paired
    from spkframe.conversations.transcripts.transcript import FORMATS, KIND, check_not_replaced

    out = out or ()
    if given is None:
        return None, list(out)
    is_folder = given.expanduser().is_dir()
    only_transcript = None if is_folder else spkframe.read_transcript(given)
    transcripts = paired(given, recordings, others)
    if not is_folder:
        note_other_namesake(given, next(iter(transcripts)), others)

    kinds = dict.fromkeys(FORMATS, KIND) | dict.fromkeys(diarization.PAGES, diarization.KIND)
    transcript_files = [file for file in out if file.suffix.lower() in kinds]
    turn_files = [file for file in out if file not in transcript_files]
    # With a folder, a file's name does not depend on how many transcripts there are so far.
    named_after = list(map(AudioFile, recordings if is_folder else transcripts))
    by_file = [diarization.file_for_each(file, named_after) for file in transcript_files]
    destinations = {
        path.absolute(): [files[AudioFile(path)] for files in by_file] for path in transcripts
    }
    written = [file for files in destinations.values() for file in files]
    check_not_replaced([*written, *turn_files], transcripts.values())
    for file in written:
        Output(file, kinds[file.suffix.lower()], overwrite).check()
    is_printed = not transcript_files
    absolute = {path.absolute(): file for path, file in transcripts.items()}
    naming = Naming(absolute, destinations, overwrite, is_printed, only_transcript)
    return naming, turn_files
