"""`index` and `find`: the same people across many recordings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import counted
from spkframe.cli.conversations import Speakers, speaker_range
from spkframe.cli.options import (
    AsCsv,
    AsJson,
    CalibratedLibrary,
    FalseAccept,
    Jobs,
    OnlySystem,
    OtherSpeakers,
    PluginFiles,
    Settings,
    SystemRecipe,
    Trust,
    chosen_recognizer,
)
from spkframe.cli.printing import exit_if_errors, print_csv, print_json, print_table, say

if TYPE_CHECKING:
    from spkframe.conversations.archive.finding import Appearance

SHOWN_TURNS, SHOWN_NEAR_MISSES = 3, 10
ArchiveFile = Annotated[Path, typer.Argument(metavar="ARCHIVE.h5", help="The archive's file.")]


def index(
    archive: ArchiveFile,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE...",
            help="Recordings, folders of them, or corrected turns as RTTM, CSV or JSON.",
        ),
    ] = None,
    library: Annotated[
        Path | None,
        typer.Option("--library", metavar="LIBRARY.h5", help="Name the people whom it knows."),
    ] = None,
    speakers: Speakers = None,
    false_accept: FalseAccept = None,
    remove: Annotated[
        list[str] | None,
        typer.Option("--remove", metavar="NAME", help="Take out this person's voices and turns."),
    ] = None,
    remove_recording: Annotated[
        list[str] | None,
        typer.Option("--remove-recording", metavar="FILE|ID", help="Remove all that came from it."),
    ] = None,
    recipe: SystemRecipe = None,
    only: OnlySystem = None,
    settings: Settings = None,
    corpus: OtherSpeakers = None,
    jobs: Jobs = None,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """Diarize recordings once, and give each person one label in all of them."""
    count, chooses = speaker_range(speakers), any((recipe, only, settings, corpus))
    if not files and (
        library or count or false_accept is not None or chooses or not (remove or remove_recording)
    ):
        raise SpkframeError("Give the archive, and then the recordings to index.")
    recognizer = None
    if chooses:
        recognizer = chosen_recognizer(
            recipe, only, settings, corpus, trust, jobs, with_library=True
        )
    store = spkframe.Archive(archive, recognizer=recognizer, trust=trust, jobs=jobs)
    if remove:
        store.remove(*remove)
    if remove_recording:
        store.remove_recording(*remove_recording)
    if removed := [*(remove or ()), *(remove_recording or ())]:
        say(f"Removed {', '.join(removed)}.")
    if not files:
        return
    result = store.add(files, library=library, speakers=count, false_accept=false_accept)
    for note in result.notes:
        say(f"Note: {note}")
    if result.known:
        say(f"Skipped {counted(len(result.known), 'recording')} that the archive already had.")
    if result.corrected:
        say(f"Replaced the turns of {counted(len(result.corrected), 'recording')}.")
    if result.added:
        held = store.diarizations()
        people = {turn.speaker for each in held for turn in each}
        say(
            f"Added {counted(len(result.added), 'recording')}. {archive} now holds {len(held):,}, "
            f"with {counted(len(people), 'speaker')}. `spkframe turns` lists them."
        )
    exit_if_errors(result.errors)


def find(
    archive: ArchiveFile,
    voice: Annotated[
        str,
        typer.Argument(metavar="CLIP_OR_NAME", help="A clip of the voice, or a name or label."),
    ],
    false_accept: FalseAccept = None,
    library: CalibratedLibrary = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """List the recordings of an archive in which one person speaks."""
    store = spkframe.Archive(archive, trust=trust, jobs=jobs)
    found = store.find(voice, library=library, false_accept=false_accept)
    if as_json:
        print_json([each.as_dict() for each in found])
    elif as_csv and found:
        print_csv([each.as_dict() | {"turns": _intervals(each)} for each in found])
    elif as_csv:
        print("file,speaker,llr,accepted,turns,probability,prior,population,near_miss")
    else:
        _print_appearances(found)


def _intervals(found: "Appearance") -> str:
    return " ".join(f"{turn.start:.2f}-{turn.end:.2f}" for turn in found.turns)


def _print_appearances(found: "list[Appearance]") -> None:
    from spkframe.library.results import likelihood

    accepted, near = [e for e in found if e.accepted], [e for e in found if e.near_miss]
    if shown := accepted + near[:SHOWN_NEAR_MISSES]:
        headings = ["File", "Speaker", "LLR", "Answer", "Time", "Speaks at"]
        print_table(headings, map(_cells, shown), numbers=(2, 4))
    summary = f"Found in {len(accepted):,} of {counted(len(found), 'recording')}."
    if near:
        summary += f" {len(near):,} more came near, but not near enough: listen to check."
    if len(near) > SHOWN_NEAR_MISSES:
        summary += " --csv lists them all."
    if not accepted and found and (best := found[0]).probability is not None:
        summary += (
            f" The closest is {best.speaker} in {best.file}, at {best.llr:+.1f} "
            f"({likelihood(best.probability, best.prior)})."
        )
    if found and found[0].population:
        summary += f" Calibrated on {found[0].population}."
    say(summary)


def _cells(found: "Appearance") -> list[str]:
    from spkframe.conversations.timeline import clock
    from spkframe.library.results import likelihood

    times = ", ".join(clock(turn.start) for turn in found.turns[:SHOWN_TURNS])
    more = len(found.turns) - SHOWN_TURNS
    return [
        found.file,
        found.speaker,
        "" if found.llr is None else f"{found.llr:+.1f}",
        "found"
        if found.accepted
        else f"near miss ({likelihood(found.probability or 0, found.prior)})",
        clock(sum(turn.end - turn.start for turn in found.turns)),
        times + f" and {more} more" * (more > 0),
    ]
