"""`diarize` and `group`: telling voices apart without enrolling them."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import spkframe
from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.text import counted
from spkframe.cli.options import (
    AsCsv,
    AsJson,
    AudioFiles,
    FalseAccept,
    Jobs,
    OnlySystem,
    OtherSpeakers,
    PluginFiles,
    Settings,
    SystemRecipe,
    Trust,
    chosen_recognizer,
    parse_settings,
    refuse_diarizing_settings,
)
from spkframe.cli.printing import exit_if_errors, print_csv, print_json, print_table, say, show
from spkframe.cli.transcripts import TranscriptFile, plan_naming

if TYPE_CHECKING:
    from spkframe.conversations.diarization import Diarization

Speakers = Annotated[
    str | None,
    typer.Option("--speakers", metavar="N|MIN-MAX", help="How many people speak, if you know."),
]
OutFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--out",
        metavar="FILE",
        help="Write .rttm, .csv, .json, .srt, .vtt, .TextGrid, .png, .svg, .pdf or .html. "
        "Repeatable.",
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Let --out discard what a file holds.")
]


def speaker_range(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[-\N{EN DASH}]\s*(\d{1,9})\s*)?", text)
    if not match or not 0 < int(match[1]) <= int(match[2] or match[1]):
        raise typer.BadParameter(
            f"give a number from 1, or a range such as 2-4, not {text!r}.", param_hint="--speakers"
        )
    return int(match[1]), int(match[2] or match[1])


def diarize(
    files: AudioFiles,
    library: Annotated[
        Path | None,
        typer.Option("--library", metavar="LIBRARY.h5", help="Name the people whom it knows."),
    ] = None,
    speakers: Speakers = None,
    false_accept: FalseAccept = None,
    transcript: TranscriptFile = None,
    out: OutFiles = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    recipe: SystemRecipe = None,
    only: OnlySystem = None,
    settings: Settings = None,
    corpus: OtherSpeakers = None,
    jobs: Jobs = None,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """Say who speaks when in a recording."""
    from spkframe.audio import AudioFile
    from spkframe.conversations.diarization import check_destination, save
    from spkframe.library.inputs import distinct_files

    if overwrite and not out:
        raise SpkframeError("--overwrite is for the files of --out. Add --out, or leave it out.")
    count, paths = speaker_range(speakers), distinct_files(files)
    recordings = [AudioFile(path) for path in paths]
    if transcript is not None and len(paths) > 1:
        raise SpkframeError(
            f"--transcript is of one recording, not {len(paths)}. Give one recording at a time."
        )
    naming, out = plan_naming(transcript, out, overwrite)
    if naming:
        naming.note_other_namesake(Path(paths[0]))
    prints_turns = naming is None or bool(naming.destinations)
    for destination in out:
        check_destination(destination, recordings, overwrite=overwrite)
    known = None if library is None else spkframe.Library(library, trust=trust, jobs=jobs)
    recognizer = None
    if known is None or any(each is not None for each in (recipe, only, corpus)):
        recognizer = chosen_recognizer(
            recipe, only, settings, corpus, trust, jobs, with_library=known is not None
        )
    changes = None if recognizer else parse_settings(settings)
    results: dict[str, Diarization] = {}
    errors: dict[str, AudioError] = {}
    for path in paths:
        try:
            found = spkframe.diarize(
                path,
                known,
                speakers=count,
                false_accept=false_accept,
                recognizer=recognizer,
                settings=changes,
                jobs=jobs,
            )
        except AudioError as error:
            errors[path] = error
            continue
        if naming:
            naming.deliver(found, as_json, as_csv)
        if prints_turns and not (as_json or as_csv):
            print(end="\n" * bool(results))
            show(found)
        elif found.note:
            say(f"{path}: {found.note}")
        results[path] = found
    if (as_json or as_csv) and (prints_turns or errors):
        _print_turns(paths, results, errors, as_json)
    for destination in out if results else ():
        for file in save([*results.values()], destination, overwrite=overwrite, among=recordings):
            say(f"Wrote {file}.")
    exit_if_errors(errors.values())


def _print_turns(
    paths: list[str],
    results: "dict[str, Diarization]",
    errors: dict[str, AudioError],
    as_json: bool,
) -> None:
    from spkframe.conversations.turn_files import CSV_HEADER

    rows: list[dict[str, object]] = []
    for path in paths:
        if path in errors:
            rows.append({"file": path, "error": errors[path].cause})
        else:
            file = {} if as_json and len(paths) == 1 else {"file": path}
            rows += [{**file, **turn} for turn in results[path].as_dicts()]
    if as_json:
        print_json(rows)
    elif rows:
        print_csv(rows)
    else:
        print(CSV_HEADER, end="")


def group(
    files: AudioFiles,
    speakers: Speakers = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    recipe: SystemRecipe = None,
    only: OnlySystem = None,
    settings: Settings = None,
    corpus: OtherSpeakers = None,
    jobs: Jobs = None,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """Sort clips by voice, and find how many people they are."""
    count = speaker_range(speakers)
    refuse_diarizing_settings(settings, "`group` mixes two channels", "two_channel_rule")
    recognizer = chosen_recognizer(recipe, only, settings, corpus, trust, jobs)
    members = spkframe.group(files, speakers=count, recognizer=recognizer, jobs=jobs)
    grouped = sorted((each for each in members if each.group), key=lambda each: each.group or 0)
    if as_json or as_csv:
        (print_json if as_json else print_csv)([each.as_dict() for each in members])
    elif grouped:
        print_table(["Group", "File"], ([each.group, each.file] for each in grouped), numbers=(0,))
        say(f"{counted(len(grouped), 'clip')} of {counted(grouped[-1].group or 0, 'speaker')}.")
    for each in members:
        if each.note:
            say(f"Note: {each.file}: {each.note}.")
    exit_if_errors(f"{each.file}: {each.error}." for each in members if each.error)
