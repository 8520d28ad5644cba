"""`enroll`, `speakers` and `calibrate`: making a library of voices, and keeping it in order."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe._utils.file_kinds import kind_of
from spkframe._utils.text import counted
from spkframe.cli import options
from spkframe.cli.printing import (
    exit_if_errors,
    print_csv,
    print_json,
    print_json_or_csv,
    print_table,
    say,
    say_notes,
)
from spkframe.cli.questions import asking_to_merge
from spkframe.cli.system import SystemOptions

LITTLE_SPEECH_SECONDS = 10


def enroll(
    path: options.LibraryFile,
    audio: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FOLDER|FILE...",
            help="A folder with a sub-folder for each speaker, an archive or, with --name, "
            "recordings.",
        ),
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option("--name", metavar="NAME", help="Who speaks in the recordings."),
    ] = None,
    channel: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="With --name, their side of a call.")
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
    recipe: options.SystemRecipe = None,
    only: options.OnlySystem = None,
    settings: options.Settings = None,
    corpus: options.OtherSpeakers = None,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
    plugin: options.PluginFiles = None,
) -> None:
    """Add speakers or recordings to a library."""
    from spkframe.audio import AudioFile
    from spkframe.library.inputs import files_in

    audio = audio or []
    if names and len(names) > 1:
        raise SpkframeError("--name is given more than once. Enrol one person at a time.")
    if not rebuild:
        _check_who_speaks(audio, has_name=bool(names), channel=channel)
    elif names or channel or force:
        raise SpkframeError("--rebuild adds nobody. Leave out --name, --channel and --force.")
    system = SystemOptions(recipe, only, options.parse_settings(settings), corpus)
    if recipe is not None:
        system.refuse_unused_corpus()
    library = spkframe.Library(path, **vars(system), trust=trust, jobs=jobs)

    if rebuild:
        library.rebuild(*audio)
        say(f"Rebuilt {path} with '{library.system}'. It holds {counted(len(library), 'speaker')}.")
        return
    if not names and kind_of(Path(audio[0])) == "spkframe archive":
        enrolment = spkframe.Archive(audio[0]).enroll_in(library, force=force)
    elif not names:
        enrolment = library.enroll_folder(audio[0], force=force)
    elif channel:
        sides = [AudioFile(file, channel - 1) for given in audio for file in files_in(given)]
        enrolment = library.enroll(names[0], *sides, force=force)
    else:
        enrolment = library.enroll(names[0], *audio, force=force)
    _say_enrolled(enrolment, library, path)
    exit_if_errors(enrolment.errors)


def _check_who_speaks(audio: list[str], *, has_name: bool, channel: int | None) -> None:
    """Without --name, the audio must be one corpus, which names its own speakers."""
    from spkframe.audio import is_audio

    if channel and not has_name:
        raise SpkframeError("--channel goes with --name. In a list, use a `channel` column.")
    if not audio:
        raise SpkframeError("Give a folder with a sub-folder for each speaker, or some recordings.")
    is_pattern = "{" in audio[0]  # Such as {speaker}_*.wav, which is a corpus.
    is_corpus = len(audio) == 1 and (is_pattern or not is_audio(audio[0]))
    if not (has_name or is_corpus):
        raise SpkframeError(
            "Say who speaks with --name NAME, or give a folder with a sub-folder for each speaker."
        )


def _say_enrolled(enrolment: "spkframe.Enrolment", library: "spkframe.Library", path: Path) -> None:
    if enrolment.repeated:
        repeated = counted(len(enrolment.repeated), "recording")
        say(f"Skipped {repeated} that the library already had.")
    say_notes(*enrolment.notes)
    if not enrolment.added:
        return
    everyone = library.speakers()
    for speaker in everyone:
        if speaker.name in enrolment.added and speaker.seconds < LITTLE_SPEECH_SECONDS:
            say_notes(f"'{speaker.name}' has {speaker.seconds:.1f} s of speech. Aim for 30 s.")
    say(
        f"Enrolled {counted(sum(enrolment.added.values()), 'recording')} of "
        f"{counted(len(enrolment.added), 'speaker')}. {path} now holds "
        f"{counted(len(everyone), 'speaker')}."
    )


def speakers(
    path: options.LibraryFile,
    remove: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Take this speaker's data out of the file."),
    ] = None,
    rename: options.Renames = None,
    merge: options.Merge = False,
    remove_recording: options.RemovedRecordings = None,
    recordings: Annotated[
        bool, typer.Option("--recordings", help="List each recording, with its id.")
    ] = False,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
    plugin: options.PluginFiles = None,
) -> None:
    """List a library's speakers, or rename or remove some."""
    options.refuse_merge_alone(merge, rename)
    library = spkframe.Library(path, trust=trust, jobs=jobs)
    if remove:
        library.remove(*remove)
        say(f"Removed {', '.join(remove)}.")
    for recording in remove_recording or ():
        owners = library.remove_recording(recording)
        say(f"Removed {recording} from '{owners}'.")
    if rename:
        for change in asking_to_merge(partial(library.rename_all, rename), merge, is_final=True):
            say(change)

    if as_json or as_csv:
        records = library.recordings() if recordings else library.speakers()
        print_json_or_csv([asdict(record) for record in records], as_json)
        return
    if recordings:
        rows = [
            [recording.speaker, recording.id, f"{recording.seconds:.0f} s"]
            for recording in library.recordings()
        ]
        print_table(["Speaker", "Id", "Speech"], rows, numbers=(2,))
    else:
        rows = [
            [speaker.name, str(speaker.recordings), f"{speaker.seconds:.0f} s", speaker.band]
            for speaker in library.speakers()
        ]
        print_table(["Speaker", "Recordings", "Speech", "Band"], rows, numbers=(1, 2))
    say(f"System: {library.system}")


def calibrate(
    path: options.LibraryFile,
    corpus: Annotated[
        str | None,
        typer.Argument(
            metavar="CORPUS", help="Ten or more speakers: a sub-folder for each, or a manifest."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write a report there.")
    ] = None,
    undo: Annotated[
        bool, typer.Option("--undo", help="Go back to the system's own calibration.")
    ] = False,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
    plugin: options.PluginFiles = None,
) -> None:
    """Fit a library's decisions to your own labelled recordings."""
    library = spkframe.Library(path, trust=trust, jobs=jobs)
    if undo:
        if corpus is not None or out or as_json or as_csv:
            raise SpkframeError("--undo fits nothing. Leave out CORPUS, --out, --json and --csv.")
        library.undo_calibration()
        say(f"{path} has its system's own calibration again.")
        return
    if corpus is None:
        raise SpkframeError("Give a folder with a sub-folder for each speaker, or --undo.")
    fit = library.calibrate(corpus, out=out)
    _print_calibration(fit, as_json, as_csv)
    say(f"Measured on {fit.tests:,} tests, with {fit.speakers} speakers left out in turn.")
    say_notes(*fit.notes)
    if fit.stored:
        say(f"{path} is now calibrated on '{fit.population}'. --undo takes that back.")
    else:
        say(f"The fit is no better, so {path} keeps the calibration that it had.")
    if out:
        say(f"The report is {out / 'report.html'}.")
    exit_if_errors(fit.errors)


def _print_calibration(fit: "spkframe.Calibration", as_json: bool, as_csv: bool) -> None:
    stages = {"before": fit.before, "after": fit.after}
    if as_json:
        fields = {name: value for name, value in vars(fit).items() if name != "experiment"}
        print_json(fields | {stage: asdict(rates) for stage, rates in stages.items()})
    elif as_csv:
        print_csv([{"calibration": stage, **asdict(rates)} for stage, rates in stages.items()])
    else:
        rows = [
            [stage, f"{rates.cllr:.3f}", f"{rates.missed:.1%}", f"{rates.false_accept:.1%}"]
            for stage, rates in stages.items()
        ]
        headings = ["Calibration", "Cllr", "Known voices missed", "Strangers named"]
        print_table(headings, rows, numbers=(1, 2, 3))
