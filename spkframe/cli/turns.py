"""`turns`: working with turns that were found before."""

from pathlib import Path
from typing import Annotated, cast

import typer

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import counted
from spkframe.cli.conversations import OutFiles, Overwrite
from spkframe.cli.options import AsCsv, AsJson, PluginFiles, Renames
from spkframe.cli.printing import print_csv, print_json, print_table, say
from spkframe.cli.transcripts import TranscriptFile, plan_naming


def turns(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="ARCHIVE_OR_TURNS", help="An archive, or an RTTM, CSV or JSON file."
        ),
    ],
    recording: Annotated[
        str | None,
        typer.Option("--recording", metavar="FILE", help="Use only this recording's turns."),
    ] = None,
    rename: Renames = None,
    transcript: TranscriptFile = None,
    clips: Annotated[
        Path | None,
        typer.Option("--clips", metavar="FOLDER", help="Cut out each person's speech."),
    ] = None,
    out: OutFiles = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    plugin: PluginFiles = None,
) -> None:
    """List, rename, cut out or convert turns, without finding them again."""
    from spkframe.conversations.diarization import check_destination

    if overwrite and not out:
        raise SpkframeError("--overwrite is for the files of --out. Add --out, or leave it out.")
    naming, out = plan_naming(transcript, out, overwrite)
    found = spkframe.Turns(source, recording)
    if naming and len(found) != 1:
        found = spkframe.Turns(source, naming.recording_among(found))
    elif naming:
        chosen = Path(str(next(iter(found)).recording))
        naming.note_other_namesake(chosen, spkframe.Turns(source) if recording else ())
    for destination in out:
        check_destination(destination, [each.recording for each in found], overwrite=overwrite)
    for old, new in cast(list[tuple[str, str]], rename or []):
        merged = found.rename(old, new)
        say(f"Merged '{old}' into '{new}'." if merged else f"Renamed '{old}' to '{new}'.")
    if naming:
        naming.deliver(next(iter(found)), as_json, as_csv)
    if naming is None or naming.destinations:
        _print(found, as_json, as_csv)
    for destination in out:
        for path in found.save(destination, overwrite=overwrite):
            say(f"Wrote {path}.")
    if clips is not None:
        say(f"Wrote {counted(len(found.save_clips(clips)), 'clip')} in {clips}.")
    if rename and found.archive is None and not out and not naming:
        say(f"Note: {source} was not changed. To keep the new names, add --out FILE.")


def _print(found: "spkframe.Turns", as_json: bool, as_csv: bool) -> None:
    from spkframe.conversations.turn_files import CSV_HEADER

    if as_json:
        print_json(found.as_dicts())
    elif as_csv:
        print_csv(rows) if (rows := found.as_dicts()) else print(CSV_HEADER, end="")
    else:
        _print_talking_times(found)


def _print_talking_times(found: "spkframe.Turns") -> None:
    from spkframe.conversations.timeline import clock

    seconds, counts = found.speakers, found.recording_counts
    total = sum(seconds.values()) or 1
    rows = ([name, clock(own), f"{own / total:.0%}", counts[name]] for name, own in seconds.items())
    print_table(["Speaker", "Time", "Share", "Recordings"], rows, numbers=(1, 2, 3))
    say(f"{counted(len(seconds), 'speaker')} in {counted(len(found), 'recording')}.")
