"""`index` and `find`: the same people across many recordings."""

from pathlib import Path
from typing import Annotated

import typer

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import counted
from spkframe.cli import options
from spkframe.cli.printing import exit_if_errors, say, say_notes
from spkframe.cli.system import SystemOptions

ArchiveFile = Annotated[Path, typer.Argument(metavar="ARCHIVE.h5", help="The archive's file.")]


def index(
    path: ArchiveFile,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE...",
            help="Recordings, folders of them, or corrected turns as RTTM, CSV or JSON.",
        ),
    ] = None,
    library: options.NamingLibrary = None,
    speakers: options.Speakers = None,
    false_accept: options.FalseAccept = None,
    remove: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Take out this person's voices and turns."),
    ] = None,
    remove_recording: options.RemovedRecordings = None,
    recipe: options.SystemRecipe = None,
    only: options.OnlySystem = None,
    settings: options.Settings = None,
    corpus: options.OtherSpeakers = None,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
    plugin: options.PluginFiles = None,
) -> None:
    """Diarize recordings once, and give each person one label in all of them."""
    count = options.parse_speakers(speakers)
    system = SystemOptions(recipe, only, options.parse_settings(settings), corpus)
    removed = [*(remove or ()), *(remove_recording or ())]
    has_indexing_options = library or count or false_accept is not None or system.any_given
    only_removes = removed and not has_indexing_options
    if not files and not only_removes:
        raise SpkframeError("Give the archive, and then the recordings to index.")
    system.refuse_unused_steps("an archive takes no live audio", "live_rule")
    recognizer = system.recognizer(trust, jobs, has_saved_file=True) if system.any_given else None
    archive = spkframe.Archive(path, recognizer=recognizer, trust=trust, jobs=jobs)
    if remove:
        archive.remove(*remove)
    if remove_recording:
        archive.remove_recording(*remove_recording)
    if removed:
        say(f"Removed {', '.join(removed)}.")
    if not files:
        return

    indexing = archive.add(files, library=library, speakers=count, false_accept=false_accept)
    say_notes(*indexing.notes)
    if indexing.known:
        say(f"Skipped {counted(len(indexing.known), 'recording')} that the archive already had.")
    if indexing.corrected:
        say(f"Replaced the turns of {counted(len(indexing.corrected), 'recording')}.")
    if indexing.added:
        held = archive.diarizations()
        people = {turn.speaker for diarization in held for turn in diarization}
        say(
            f"Added {counted(len(indexing.added), 'recording')}. {path} now holds {len(held):,}, "
            f"with {counted(len(people), 'speaker')}. `spkframe turns` lists them."
        )
    exit_if_errors(indexing.errors)


def find(
    path: ArchiveFile,
    voice: Annotated[
        str,
        typer.Argument(metavar="CLIP_OR_NAME", help="A clip of the voice, or a name or label."),
    ],
    false_accept: options.FalseAccept = None,
    library: options.CalibratedLibrary = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
    plugin: options.PluginFiles = None,
) -> None:
    """List the recordings of an archive in which one person speaks."""
    from spkframe.cli.answers import print_appearances

    archive = spkframe.Archive(path, trust=trust, jobs=jobs)
    appearances = archive.find(voice, library=library, false_accept=false_accept)
    print_appearances(appearances, as_json, as_csv)
