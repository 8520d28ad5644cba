"""`enroll`, `identify`, `verify`, `explain` and `speakers`: everyday use of a library of voices."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.cli.shared import AsJson, Jobs, PluginFiles, Settings, parse_settings, print_json, say

if TYPE_CHECKING:
    from spkframe.library import Identification, Verification

T = TypeVar("T", "Identification", "Verification")

ADVISED_SECONDS = 10
CANDIDATES = 5

LibraryFile = Annotated[Path, typer.Argument(metavar="LIBRARY.h5", help="The library's file.")]
Files = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Recordings, or folders of them.")
]
Threshold = Annotated[
    float | None,
    typer.Option("--threshold", metavar="SCORE", help="Use this in place of the library's own."),
]
Trust = Annotated[
    bool, typer.Option("--trust", help="Let the library's steps open the files that they name.")
]


def enroll(
    library: LibraryFile,
    audio: Annotated[
        list[str],
        typer.Argument(
            metavar="FOLDER|FILE...",
            help="A folder with a sub-folder for each speaker or, with --name, recordings.",
        ),
    ],
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Who speaks in the recordings.")
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option("--recipe", metavar="RECIPE", help="Make a new library with this system."),
    ] = None,
    only: Annotated[
        str | None,
        typer.Option("--only", metavar="SYSTEM", help="Which of the recipe's systems."),
    ] = None,
    settings: Settings = None,
    corpus: Annotated[
        str | None,
        typer.Option("--corpus", metavar="PATH|NAME", help="Other speakers for it to learn from."),
    ] = None,
    jobs: Jobs = None,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """Add speakers or recordings to a library."""
    from spkframe._utils.text import counted
    from spkframe.audio import is_audio
    from spkframe.library import Library

    if name is None and (len(audio) > 1 or is_audio(audio[0])):
        raise SpkframeError(
            "Say who speaks with --name NAME, or give a folder with a sub-folder for each speaker."
        )
    voices = Library(
        library,
        recipe=recipe,
        only=only,
        settings=parse_settings(settings),
        corpus=corpus,
        trust=trust,
        jobs=jobs,
    )
    result = voices.enroll_folder(audio[0]) if name is None else voices.enroll(name, *audio)
    for error in result.errors:
        say(f"Error: {error}")
    if result.repeated:
        say(f"Skipped {counted(len(result.repeated), 'recording')} that the library already had.")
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
    if result.errors:
        raise typer.Exit(1)


def identify(
    library: LibraryFile,
    files: Files,
    threshold: Threshold = None,
    as_json: AsJson = False,
    jobs: Jobs = None,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """Say who speaks, or that the voice is unknown."""
    from spkframe.library import Library
    from spkframe.library.library import NO_THRESHOLD

    voices = Library(library, trust=trust)
    voices.speakers()
    rows = _each(lambda file: voices.identify(file, threshold=threshold), files, jobs)
    judged = [row for row in rows if "error" not in row]
    if any(row["threshold"] is None for row in judged):
        say(f"Warning: the closest speaker is named, even for a stranger. {NO_THRESHOLD}")
    elif threshold is None and any(not row["calibrated"] for row in judged):
        say(
            "Note: this system is not calibrated, so its threshold comes from enrolled speakers "
            "who play strangers. That is rough, and often strict. --threshold replaces it, and "
            "--threshold 0 names the closest speaker."
        )
    for row in judged:
        row["scores"] = dict(list(row["scores"].items())[:CANDIDATES])

    def cells(row: dict[str, Any]) -> list[str]:
        notes = [f"closest: {row['closest']}"] * (row["speaker"] is None)
        return [_name(row["speaker"]), *_figures(row), ", ".join(notes + _band_note(row))]

    _finish(rows, ["Speaker", "Score", "Threshold", ""], cells, as_json=as_json)


def verify(
    library: LibraryFile,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The speaker who is claimed.")],
    files: Files,
    threshold: Threshold = None,
    as_json: AsJson = False,
    jobs: Jobs = None,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """Accept or reject recordings as one speaker."""
    from spkframe.library import Library

    voices = Library(library, trust=trust)
    voices.speakers()
    rows = _each(lambda file: voices.verify(name, file, threshold=threshold), files, jobs)
    calibrated = all(row.get("llr", 0) is not None for row in rows)
    if not calibrated:
        say(
            "Note: there is no log-likelihood ratio, because the last of this system's normalizers "
            "does not calibrate it. The score is the lead over the best other speaker."
        )

    def cells(row: dict[str, Any]) -> list[str]:
        return ["accept" if row["accepted"] else "reject", *_figures(row), "".join(_band_note(row))]

    headings = ["Decision", "LLR" if calibrated else "Score", "Threshold", ""]
    _finish(rows, headings, cells, as_json=as_json)


def explain(
    library: LibraryFile,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A recording.")],
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="PICTURE.png", help="By default NAME.explain.png, here."),
    ] = None,
    threshold: Threshold = None,
    jobs: Jobs = None,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """Draw the times and bands that decided."""
    from spkframe._utils.text import visible
    from spkframe.library import Library
    from spkframe.library.explanation import check_writable

    out = out or Path(f"{file.stem}.explain.png")
    check_writable(out)
    explanation = Library(library, trust=trust, jobs=jobs).explain(file, threshold=threshold)
    explanation.save(out)
    found, speakers = explanation.identification, explanation.speakers
    share = explanation.weights @ (explanation.balance.mean(axis=0) > 0)
    print(visible(f"{file}: {_name(found.speaker)}"))
    for name, part in zip(speakers, (share, 1 - share), strict=False):
        print(f"  {visible(name)}: score {found.scores[name]:+.2f}, ahead {part:.0%} of the time")
    print(visible(f"Picture: {out}"))


def speakers(
    library: LibraryFile,
    remove: Annotated[
        list[str] | None,
        typer.Option("--remove", metavar="NAME", help="Take this speaker's data out of the file."),
    ] = None,
    as_json: AsJson = False,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """List a library's speakers, or remove some."""
    from spkframe.library import Library

    voices = Library(library, trust=trust)
    if remove:
        voices.remove(*remove)
        say(f"Removed {', '.join(remove)}.")
    listed = voices.speakers()
    if as_json:
        print_json([asdict(each) for each in listed])
    else:
        rows = ([s.name, str(s.recordings), f"{s.seconds:.0f} s", s.band] for s in listed)
        _table(["Speaker", "Recordings", "Speech", "Band"], rows, numbers=(1, 2))
        say(f"System: {voices.system}")


def _each(
    judge: Callable[[str], T], given: Sequence[str], jobs: int | None
) -> list[dict[str, Any]]:
    from spkframe._utils.progress import shown_progress
    from spkframe.engine.workers import local_workers
    from spkframe.library.library import audio_in

    def row(file: str) -> dict[str, Any]:
        try:
            return {"file": file} | asdict(judge(file))
        except AudioError as error:
            return {"file": file, "error": str(error)}

    files = [str(file) for each in given for file in audio_in(each)]
    with shown_progress() as progress, local_workers(jobs, progress) as workers:
        return list(workers.map(row, files, "Listening"))


def _finish(
    rows: list[dict[str, Any]],
    headings: list[str],
    cells: Callable[[dict[str, Any]], list[str]],
    *,
    as_json: bool,
) -> None:
    errors = [row["error"] for row in rows if "error" in row]
    if as_json:
        print_json(rows)
    elif judged := [[row["file"], *cells(row)] for row in rows if "error" not in row]:
        _table(["File", *headings], judged, numbers=(2, 3))
    for error in errors:
        say(f"Error: {error}")
    if errors:
        raise typer.Exit(1)


def _name(speaker: str | None) -> str:
    """A speaker who is really called that is put in quotes."""
    return {None: "unknown", "unknown": '"unknown"'}.get(speaker, speaker or "")


def _figures(row: dict[str, Any]) -> list[str]:
    return ["none" if row[key] is None else f"{row[key]:+.2f}" for key in ("score", "threshold")]


def _band_note(row: dict[str, Any]) -> list[str]:
    return ["narrow band"] * (row["band"] == "narrow")


def _table(headings: list[str], rows: Iterable[list[str]], numbers: tuple[int, ...]) -> None:
    """A line for each row, however long, so that no name is cut and `grep` works."""
    from rich.cells import cell_len

    from spkframe._utils.text import visible

    lines = [[visible(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = enumerate(zip(line, gaps, strict=True))
        print("  ".join(g + c if i in numbers else c + g for i, (c, g) in cells).rstrip())
