"""`enroll` and `speakers`: making a library of voices, and keeping it in order."""

import sys
from dataclasses import asdict
from typing import Annotated, cast

import typer

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import counted, visible
from spkframe.cli.options import (
    AsCsv,
    AsJson,
    Jobs,
    LibraryFile,
    OnlySystem,
    OtherSpeakers,
    PluginFiles,
    Renames,
    Settings,
    SystemRecipe,
    Trust,
    parse_settings,
    refuse_unused_corpus,
)
from spkframe.cli.printing import exit_if_errors, print_csv, print_json, print_table, say

ADVISED_SECONDS = 10


def enroll(
    library: LibraryFile,
    audio: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FOLDER|FILE...",
            help="A folder with a sub-folder for each speaker or, with --name, recordings.",
        ),
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option("--name", metavar="NAME", help="Who speaks in the recordings."),
    ] = None,
    channel: Annotated[
        int | None,
        typer.Option("--channel", min=1, metavar="N", help="With --name, their side of a call."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Also add audio that sounds like someone else.")
    ] = False,
    rebuild: Annotated[
        bool,
        typer.Option(
            "--rebuild", help="Enrol its recordings again, with the best system or --recipe."
        ),
    ] = False,
    recipe: SystemRecipe = None,
    only: OnlySystem = None,
    settings: Settings = None,
    corpus: OtherSpeakers = None,
    jobs: Jobs = None,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """Add speakers or recordings to a library."""
    from spkframe.audio import AudioFile, is_audio
    from spkframe.library.inputs import files_in

    name, audio = names[0] if names else None, audio or []
    if names and len(names) > 1:
        raise SpkframeError("--name is given more than once. Enrol one person at a time.")
    if rebuild:
        if names or channel or force:
            raise SpkframeError("--rebuild adds nobody. Leave out --name, --channel and --force.")
    elif channel and name is None:
        raise SpkframeError("--channel goes with --name. In a list, use a `channel` column.")
    elif not audio:
        raise SpkframeError("Give a folder with a sub-folder for each speaker, or some recordings.")
    elif name is None and (len(audio) > 1 or (is_audio(audio[0]) and "{" not in audio[0])):
        raise SpkframeError(
            "Say who speaks with --name NAME, or give a folder with a sub-folder for each speaker."
        )
    if recipe is not None:
        refuse_unused_corpus(recipe, only, settings, corpus)
    voices = spkframe.Library(
        library,
        recipe=recipe,
        only=only,
        settings=parse_settings(settings),
        corpus=corpus,
        trust=trust,
        jobs=jobs,
    )
    if rebuild:
        voices.rebuild(*audio)
        held = counted(len(voices.speakers()), "speaker")
        say(f"Rebuilt {library} with '{voices.system}'. It holds {held}.")
        return
    if name is None:
        result = voices.enroll_folder(audio[0], force=force)
    elif channel:
        files = [AudioFile(file, channel - 1) for path in audio for file in files_in(path)]
        result = voices.enroll(name, *files, force=force)
    else:
        result = voices.enroll(name, *audio, force=force)
    if result.repeated:
        say(f"Skipped {counted(len(result.repeated), 'recording')} that the library already had.")
    for note in result.notes:
        say(f"Note: {note}")
    if result.added:
        everyone = voices.speakers()
        for each in everyone:
            if each.name in result.added and each.seconds < ADVISED_SECONDS:
                say(f"Note: '{each.name}' has {each.seconds:.1f} s of speech. Aim for 30 s.")
        say(
            f"Enrolled {counted(sum(result.added.values()), 'recording')} of "
            f"{counted(len(result.added), 'speaker')}. {library} now holds "
            f"{counted(len(everyone), 'speaker')}."
        )
    exit_if_errors(result.errors)


def speakers(
    library: LibraryFile,
    remove: Annotated[
        list[str] | None,
        typer.Option("--remove", metavar="NAME", help="Take this speaker's data out of the file."),
    ] = None,
    rename: Renames = None,
    merge: Annotated[
        bool, typer.Option("--merge", help="Let --rename merge two speakers without asking.")
    ] = False,
    remove_recording: Annotated[
        list[str] | None,
        typer.Option("--remove-recording", metavar="FILE|ID", help="Remove all that came from it."),
    ] = None,
    recordings: Annotated[
        bool, typer.Option("--recordings", help="List each recording, with its id.")
    ] = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """List a library's speakers, or rename or remove some."""
    from spkframe.lists import composed

    if merge and not rename:
        raise SpkframeError("--merge goes with --rename OLD NEW. Add that, or leave it out.")
    voices = spkframe.Library(library, trust=trust)
    if remove:
        voices.remove(*remove)
        say(f"Removed {', '.join(remove)}.")
    for recording in remove_recording or ():
        say(f"Removed {recording} from '{voices.remove_recording(recording)}'.")
    for old, new in cast(list[tuple[str, str]], rename or []):
        both = {composed(name).strip() for name in (old, new)}
        joins = len(both & {each.name for each in voices.speakers()}) == 2
        voices.rename(old, new, merge=joins and (merge or _confirms_merging(old, new)))
        say(f"Merged '{old}' into '{new}'." if joins else f"Renamed '{old}' to '{new}'.")
    if as_json or as_csv:
        rows = [asdict(each) for each in (voices.recordings() if recordings else voices.speakers())]
        (print_json if as_json else print_csv)(rows)
        return
    if recordings:
        cells = ([each.speaker, each.id, f"{each.seconds:.0f} s"] for each in voices.recordings())
        print_table(["Speaker", "Id", "Speech"], cells, numbers=(2,))
    else:
        listed = ([s.name, s.recordings, f"{s.seconds:.0f} s", s.band] for s in voices.speakers())
        print_table(["Speaker", "Recordings", "Speech", "Band"], listed, numbers=(1, 2))
    say(f"System: {voices.system}")


def _confirms_merging(old: str, new: str) -> bool:
    question = f"'{new}' is already enrolled. Merge '{old}' into them? This cannot be undone."
    return sys.stdin.isatty() and typer.confirm(visible(question), err=True)
