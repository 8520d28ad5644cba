"""`turns`: working with turns that were found before."""

from pathlib import Path
from typing import Annotated

import typer

import spkframe
from spkframe._utils.text import counted
from spkframe.cli import options
from spkframe.cli.printing import print_table, print_turns, say, say_notes
from spkframe.cli.transcripts import Naming, plan_naming


def turns(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="ARCHIVE_OR_TURNS", help="An archive, or an RTTM, CSV or JSON file."
        ),
    ],
    recording: Annotated[
        str | None, typer.Option(metavar="FILE", help="Use only this recording's turns.")
    ] = None,
    rename: options.Renames = None,
    transcript: options.TranscriptFile = None,
    clips: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Cut out each person's speech.")
    ] = None,
    out: options.OutFiles = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    plugin: options.PluginFiles = None,
) -> None:
    """List, rename, cut out or convert turns, without finding them again."""
    from spkframe.conversations.diarization import check_destination

    options.refuse_overwrite_alone(overwrite, out)
    naming, turn_files = plan_naming(transcript, out, overwrite)
    chosen = _chosen_turns(source, recording, naming)
    recordings = [diarization.recording for diarization in chosen]
    for destination in turn_files:
        check_destination(destination, recordings, overwrite=overwrite)

    for old, new in rename or ():
        merged = chosen.rename(old, new)
        say(f"Merged '{old}' into '{new}'." if merged else f"Renamed '{old}' to '{new}'.")
    if naming:
        [diarization] = chosen
        naming.deliver(diarization, as_json, as_csv)
    if naming is None or not naming.is_printed:
        _print(chosen, as_json, as_csv)
    for destination in turn_files:
        for path in chosen.save(destination, overwrite=overwrite):
            say(f"Wrote {path}.")
    if clips is not None:
        written = chosen.save_clips(clips)
        say(f"Wrote {counted(len(written), 'clip')} in {clips}.")
    if rename and chosen.archive is None and not turn_files and not naming:
        say_notes(f"{source} was not changed. To keep the new names, add --out FILE.")


def _chosen_turns(source: Path, recording: str | None, naming: Naming | None) -> "spkframe.Turns":
    """With a transcript, those of exactly one recording: by default, the one it is named after."""
    chosen = spkframe.Turns(source, recording)
    if naming is None:
        return chosen
    if len(chosen) != 1:
        return spkframe.Turns(source, naming.recording_among(_paths(chosen)))
    others = _paths(spkframe.Turns(source)) if recording else []
    naming.note_other_namesake(_paths(chosen)[0], others)
    return chosen


def _paths(turns: "spkframe.Turns") -> list[Path]:
    return [Path(str(diarization.recording)) for diarization in turns]


def _print(turns: "spkframe.Turns", as_json: bool, as_csv: bool) -> None:
    """Every turn as JSON or CSV, or else a table of talking times."""
    from spkframe.conversations.timeline import clock

    if as_json or as_csv:
        print_turns(turns.as_dicts(), as_json)
        return
    talking_times = turns.speakers
    recording_counts = turns.recording_counts
    total = sum(talking_times.values()) or 1
    rows = [
        [name, clock(seconds), f"{seconds / total:.0%}", recording_counts[name]]
        for name, seconds in talking_times.items()
    ]
    print_table(["Speaker", "Time", "Share", "Recordings"], rows, numbers=(1, 2, 3))
    say(f"{counted(len(rows), 'speaker')} in {counted(len(turns), 'recording')}.")
