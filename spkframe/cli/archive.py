"""`index` and `find`: the same people across many recordings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import counted
from spkframe.cli import options
from spkframe.cli.printing import exit_if_errors, say, say_notes
from spkframe.cli.questions import confirmed
from spkframe.cli.system import SystemOptions

if TYPE_CHECKING:
    from spkframe.conversations.archive.adding.indexing import Indexing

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
    replace: Annotated[
        bool, typer.Option("--replace", help="Let given turns replace all of their recording's.")
    ] = False,
    remove: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Erase this person, and withhold their speech."),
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
    has_indexing_options = replace or count or false_accept is not None or system.any_given
    only_removes = removed and not has_indexing_options
    if not (files or library or only_removes):
        raise SpkframeError("Give the archive, and then the recordings to index.")
    system.refuse_unused_steps("an archive takes no live audio", "live_rule")
    recognizer = system.recognizer(trust, jobs, has_saved_file=True) if system.any_given else None
    archive = spkframe.Archive(path, recognizer=recognizer, trust=trust, jobs=jobs)
    if remove:
        _show_lookalikes(archive, remove)
    if removed:
        from spkframe.conversations.archive.removal import EARLIER_OUTPUTS

        archive.remove(*remove or (), recordings=remove_recording or ())
        say(f"Removed {', '.join(removed)}, for good. {EARLIER_OUTPUTS}")
    if files or library:
        indexing = archive.add(
            files or (), library=library, speakers=count, false_accept=false_accept, replace=replace
        )
        _say_indexed(indexing, archive, is_only_naming=not files)
        exit_if_errors(indexing.errors)


def _show_lookalikes(archive: "spkframe.Archive", names: list[str]) -> None:
    """A removal cannot be undone, so on a terminal it waits for an answer if there are any."""
    from spkframe.conversations.archive.removal import removable

    removed = removable(archive.store.read(), names)
    try:
        pairs = archive.duplicates()
    except SpkframeError as error:
        say_notes(f"other labels of the same person could not be looked for. {error}")
        return
    has_lookalikes = False
    for pair in pairs:
        for name in {pair.first, pair.second} & set(removed):
            if (other := pair.other_than(name)) not in removed:
                has_lookalikes = True
                say_notes(f"'{other}' may be '{name}' too (LLR {pair.llr:+.1f}), and would stay.")
    if has_lookalikes and confirmed("Remove anyway? This cannot be undone.") is False:
        raise SpkframeError("Nothing was removed. Listen to them with `spkframe review`.")


def _say_indexed(
    indexing: "Indexing", archive: "spkframe.Archive", *, is_only_naming: bool
) -> None:
    say_notes(*indexing.notes)
    for change in indexing.changes:
        say(change)
    if indexing.changes:
        say("`spkframe turns --undo` takes that back.")
    elif is_only_naming and not indexing.errors:
        say("The library knows nobody who has only a number.")
    if skipped := set(indexing.known) - set(indexing.unchanged):
        say(f"Skipped {counted(len(skipped), 'recording')} that the archive already had.")
    if indexing.unchanged:
        count = counted(len(indexing.unchanged), "recording")
        say(f"The given turns change nothing in {count}. To take turns out, add --replace.")
    if indexing.added:
        held = archive.store.read()
        say(
            f"Added {counted(len(indexing.added), 'recording')}. {archive.path} now holds "
            f"{len(held.recordings):,}, with {counted(len(held.names()), 'speaker')}. "
            "`spkframe review` shows them."
        )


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
