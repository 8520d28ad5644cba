"""`review` and `turns`: working with turns that were found before."""

import re
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

import typer

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import counted
from spkframe.cli import options
from spkframe.cli.printing import (
    exit_if_errors,
    print_json_or_csv,
    print_table,
    print_turns,
    say,
    say_notes,
)
from spkframe.cli.questions import asking_to_merge
from spkframe.cli.transcripts import Naming, plan_naming

Assignments = Annotated[
    list[Any] | None,  # Of four strings each, which typer cannot declare.
    typer.Option(
        "--assign",
        click_type=cast(Any, (str, str, str, str)),
        metavar="RECORDING START END NAME",
        help="Give that time, in seconds or as 1:05.5, to someone. Repeatable.",
    ),
]


def review(
    source: options.ArchiveOrTurns,
    transcript: options.TranscriptFile = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="By default, any free one.")
    ] = 0,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the page's address.")
    ] = False,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
    plugin: options.PluginFiles = None,
) -> None:
    """Name people, correct turns, search and export, on a page in the browser."""
    spkframe.review(
        source, transcript=transcript, port=port, browser=not no_browser, trust=trust, jobs=jobs
    )


def turns(
    source: options.ArchiveOrTurns,
    recording: Annotated[
        str | None, typer.Option(metavar="FILE", help="Use only this recording's turns.")
    ] = None,
    speaker: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use only this person's turns and words.")
    ] = None,
    rename: options.Renames = None,
    merge: options.Merge = False,
    assign: Assignments = None,
    undo: Annotated[
        int,
        typer.Option(
            "--undo",
            count=True,
            metavar="",
            show_default=False,
            help="Take back the last edit. Repeatable.",
        ),
    ] = 0,
    transcript: options.TranscriptFile = None,
    clips: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Cut out each person's speech.")
    ] = None,
    out: options.OutFiles = None,
    overwrite: options.Overwrite = False,
    times: Annotated[
        bool, typer.Option("--times", help="Print talking times, also with --csv or --json.")
    ] = False,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    plugin: options.PluginFiles = None,
) -> None:
    """List, edit, cut out or convert turns, without finding them again."""
    from spkframe.audio import AudioFile
    from spkframe.conversations.diarization import check_destination

    options.refuse_overwrite_alone(overwrite, out)
    options.refuse_merge_alone(merge, rename)
    if undo and (rename or assign):
        raise SpkframeError("--undo goes without --rename and --assign. Give them afterwards.")
    assignments = [(file, _seconds(a), _seconds(b), name) for file, a, b, name in assign or ()]
    chosen = spkframe.Turns(source, recording)
    others = spkframe.Turns(source).recordings if recording and transcript else []
    naming, turn_files = plan_naming(transcript, chosen.recordings, out, overwrite, others)
    if naming and naming.is_printed and times:
        raise SpkframeError("--times and --transcript both print. Add --out for the transcript.")
    if naming and not naming.is_folder and len(chosen) > 1:
        chosen = spkframe.Turns(source, next(iter(naming.transcripts)))
    for destination in turn_files:
        check_destination(destination, list(map(AudioFile, chosen.recordings)), overwrite=overwrite)

    for _ in range(undo):
        say(f"Took back this edit: {' '.join(chosen.undo())}")
    if rename or assignments:
        changes = asking_to_merge(partial(chosen.edit, rename or (), assignments), merge)
        say("\n".join(changes) or "Nothing changed.")
    if speaker is not None:
        chosen = chosen.of_speaker(speaker)
    errors = _deliver(naming, chosen, as_json, as_csv) if naming else []
    if naming is None or not naming.is_printed:
        _print(chosen, times, as_json, as_csv)
    _write(chosen, turn_files, clips, overwrite)
    if (rename or assignments) and chosen.archive is None and not turn_files and not naming:
        say_notes(f"{source} was not changed. To keep the edit, add --out FILE.")
    exit_if_errors(errors)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"(\d{1,9}:){0,2}\d{1,9}(\.\d*)?|\.\d+", text.strip()):
        raise SpkframeError(f"--assign takes times such as 65.5 or 1:05.5, not {text!r}.")
    seconds = 0.0
    for field in text.split(":"):
        seconds = seconds * 60 + float(field)
    return round(seconds, 3)


def _deliver(
    naming: Naming, turns: "spkframe.Turns", as_json: bool, as_csv: bool
) -> list[SpkframeError]:
    for diarization in turns:
        naming.deliver(diarization, as_json, as_csv)
    return naming.finish(as_json, as_csv)


def _write(turns: "spkframe.Turns", files: list[Path], clips: Path | None, overwrite: bool) -> None:
    for destination in files:
        for path in turns.save(destination, overwrite=overwrite):
            say(f"Wrote {path}.")
    if clips is not None:
        say(f"Wrote {counted(len(turns.save_clips(clips)), 'clip')} in {clips}.")


def _print(turns: "spkframe.Turns", times: bool, as_json: bool, as_csv: bool) -> None:
    """A table of talking times. JSON and CSV have every turn, unless `times` are asked for."""
    from spkframe.conversations.timeline import clock

    if (as_json or as_csv) and times:
        print_json_or_csv(list(map(asdict, turns.talking_times())), as_json)
    elif as_json or as_csv:
        print_turns(turns.as_dicts(), as_json)
    else:
        rows = [
            [time.speaker, clock(time.seconds), f"{time.share:.0%}", time.recordings]
            for time in turns.talking_times()
        ]
        print_table(["Speaker", "Time", "Share", "Recordings"], rows, numbers=(1, 2, 3))
        say(f"{counted(len(rows), 'speaker')} in {counted(len(turns), 'recording')}.")
