"""`diarize` and `group`: telling voices apart without enrolling them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import spkframe
from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.text import counted
from spkframe.cli import options
from spkframe.cli.printing import (
    exit_if_errors,
    print_json_or_csv,
    print_table,
    print_turns,
    say,
    say_notes,
    show,
)
from spkframe.cli.system import SystemOptions
from spkframe.cli.transcripts import Naming, plan_naming


def diarize(
    files: options.AudioFiles,
    library: options.NamingLibrary = None,
    speakers: options.Speakers = None,
    false_accept: options.FalseAccept = None,
    transcript: options.TranscriptFile = None,
    out: options.OutFiles = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    recipe: options.SystemRecipe = None,
    only: options.OnlySystem = None,
    settings: options.Settings = None,
    corpus: options.OtherSpeakers = None,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
    plugin: options.PluginFiles = None,
) -> None:
    """Say who speaks when in a recording."""
    from spkframe.audio import AudioFile
    from spkframe.conversations.diarization import check_destination, save
    from spkframe.library.inputs import distinct_files

    options.refuse_overwrite_alone(overwrite, out)
    count = options.parse_speakers(speakers)
    paths = distinct_files(files)
    recordings = [AudioFile(path) for path in paths]
    if transcript is not None and len(paths) > 1 and not transcript.expanduser().is_dir():
        raise SpkframeError(
            f"--transcript is of one recording, not {len(paths)}. Give a folder of transcripts."
        )
    naming, turn_files = plan_naming(transcript, list(map(Path, paths)), out, overwrite)
    for destination in turn_files:
        check_destination(destination, recordings, overwrite=overwrite)
    system = SystemOptions(recipe, only, options.parse_settings(settings), corpus)
    diarize_file = partial(
        _with_system(system, library, trust, jobs), speakers=count, false_accept=false_accept
    )

    diarizations, errors = _diarize_files(diarize_file, paths, naming, as_json, as_csv)
    if naming:
        errors += naming.finish(as_json, as_csv)
    if diarizations:
        for destination in turn_files:
            for file in save(diarizations, destination, overwrite=overwrite, among=recordings):
                say(f"Wrote {file}.")
    exit_if_errors(errors)


def _with_system(
    system: SystemOptions, library_path: Path | None, trust: bool, jobs: int | None
) -> "Callable[..., spkframe.Diarization]":
    """`spkframe.diarize` with its system, which is the library's unless a recipe is chosen."""
    system.refuse_unused_steps("`diarize` enrols nobody", "enrolment_check", "live_rule")
    if library_path is None:
        return partial(spkframe.diarize, recognizer=system.recognizer(trust, jobs), jobs=jobs)
    library = spkframe.Library(library_path, trust=trust, jobs=jobs)
    if system.recipe is None and system.only is None and system.corpus is None:
        return partial(spkframe.diarize, library=library, settings=system.settings, jobs=jobs)
    recognizer = system.recognizer(trust, jobs, has_saved_file=True)
    return partial(spkframe.diarize, library=library, recognizer=recognizer, jobs=jobs)


def _diarize_files(
    diarize_file: "Callable[[str], spkframe.Diarization]",
    paths: list[str],
    naming: Naming | None,
    as_json: bool,
    as_csv: bool,
) -> "tuple[list[spkframe.Diarization], list[SpkframeError]]":
    """Text is printed as each file is done, and JSON or CSV at the end."""
    prints_turns = naming is None or not naming.is_printed
    diarizations: list[spkframe.Diarization] = []
    errors: list[SpkframeError] = []
    rows: list[dict[str, object]] = []
    for path in paths:
        try:
            diarization = diarize_file(path)
        except AudioError as error:
            errors.append(error)
            rows.append({"file": path, "error": error.cause})
            continue
        if naming:
            naming.deliver(diarization, as_json, as_csv)
        if prints_turns and not (as_json or as_csv):
            if diarizations:
                print()
            show(diarization)
        elif diarization.note:
            say(f"{path}: {diarization.note}")
        diarizations.append(diarization)
        if as_json and len(paths) == 1:
            rows += diarization.as_dicts()
        else:
            rows += [{"file": path, **turn} for turn in diarization.as_dicts()]
    if (as_json or as_csv) and (prints_turns or (errors and not diarizations)):
        print_turns(rows, as_json)
    return diarizations, errors


def group(
    files: options.AudioFiles,
    speakers: options.Speakers = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    recipe: options.SystemRecipe = None,
    only: options.OnlySystem = None,
    settings: options.Settings = None,
    corpus: options.OtherSpeakers = None,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
    plugin: options.PluginFiles = None,
) -> None:
    """Sort clips by voice, and find how many people they are."""
    count = options.parse_speakers(speakers)
    system = SystemOptions(recipe, only, options.parse_settings(settings), corpus)
    system.refuse_unused_steps("`group` mixes two channels", "two_channel_rule")
    system.refuse_unused_steps("`group` takes no live audio", "live_rule")
    recognizer = system.recognizer(trust, jobs)
    clips = spkframe.group(files, speakers=count, recognizer=recognizer, jobs=jobs)
    rows = [(clip.group, clip.file) for clip in clips if clip.group]
    rows.sort(key=lambda row: row[0])
    if as_json or as_csv:
        print_json_or_csv([clip.as_dict() for clip in clips], as_json)
    elif rows:
        print_table(["Group", "File"], rows, numbers=(0,))
        people = max(number for number, _ in rows)
        say(f"{counted(len(rows), 'clip')} of {counted(people, 'speaker')}.")
    for clip in clips:
        if clip.note:
            say_notes(f"{clip.file}: {clip.note}.")
    exit_if_errors(f"{clip.file}: {clip.error}." for clip in clips if clip.error)
