"""`identify`, `verify`, `explain`, `match` and `embed`: questions about recordings."""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, cast

import typer

import spkframe
from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.text import counted, visible
from spkframe.cli.options import (
    AsCsv,
    AsJson,
    AudioFiles,
    CalibratedLibrary,
    FalseAccept,
    Jobs,
    LibraryFile,
    OnlySystem,
    OtherSpeakers,
    PluginFiles,
    Settings,
    SystemRecipe,
    Trust,
    chosen_recognizer,
    refuse_diarizing_settings,
)
from spkframe.cli.printing import exit_if_errors, print_csv, print_json, print_table, say

if TYPE_CHECKING:
    from io import BufferedIOBase

    from spkframe import Identification, Library, Verification

T = TypeVar("T", bound="Identification | Verification")

CANDIDATES = 5
"""How many speakers' scores `identify --json` lists."""

Threshold = Annotated[
    float | None,
    typer.Option("--threshold", metavar="SCORE", help="Use this in place of the library's own."),
]


def identify(
    library: LibraryFile,
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="Recordings, folders, or - for standard input."),
    ],
    live: Annotated[
        bool, typer.Option("--live", help="Print each change of speaker as standard input arrives.")
    ] = False,
    false_accept: FalseAccept = None,
    threshold: Threshold = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """Say who speaks, or that the voice is unknown."""
    voices = spkframe.Library(library, trust=trust, jobs=jobs)
    if live and (files != ["-"] or as_csv):
        raise SpkframeError(
            "--live reads standard input, and prints text or --json. Give - as the only file, "
            "and no --csv."
        )
    if "-" in files and (sys.stdin is None or sys.stdin.isatty()):
        raise SpkframeError("Nothing is piped to standard input. Pipe audio in, or give a file.")
    if live:
        _print_changes(voices, threshold, false_accept, as_json)
        return

    def best(file: Any) -> "Identification":
        audio = sys.stdin.buffer if file == "-" else file
        return _shortened(voices.identify(audio, threshold=threshold, false_accept=false_accept))

    answers = voices.each(best, files)
    if (
        threshold is None
        and not false_accept
        and len(voices)
        and not all(getattr(a, "calibrated", True) for a in answers.values())
    ):
        say(
            "Note: this system is not calibrated. Its threshold comes from enrolled speakers used "
            "as impostors, which takes at least five, and is rough. --threshold replaces it, "
            "and --threshold 0 names the closest speaker."
        )

    def rows(found: "Identification") -> list[list[str]]:
        return [
            [
                voice.label + f" ({voice.seconds:.0f} s)" * (len(found.speakers) > 1),
                *_figures(voice.score, voice.threshold),
                ", ".join([voice.closest_note] * (voice.speaker is None) + [*voice.notes]),
            ]
            for voice in found.speakers
        ]

    _print_answers(answers, ["Speaker", "Score", "Threshold", "Notes"], rows, as_json, as_csv)


def _shortened(found: "Identification") -> "Identification":
    return replace(found, scores=dict(islice(found.scores.items(), CANDIDATES)))


def _print_changes(
    voices: "Library", threshold: float | None, false_accept: str | None, as_json: bool
) -> None:
    from spkframe.audio.sources import arriving

    started = partial(voices.stream, threshold=threshold, false_accept=false_accept)
    stream, form, start, seconds = started(16_000), None, 0.0, 0.0
    for block, rate in arriving(cast("BufferedIOBase", sys.stdin.buffer)):
        if form != (rate, block.shape[1]):  # A broadcast may change either on the way.
            stream, form, start = started(rate), (rate, block.shape[1]), seconds
        seconds += len(block) / rate
        for time, found in stream.changes(block):
            time = round(start + time, 2)
            if as_json:
                line = json.dumps({"time": time} | asdict(_shortened(found)), allow_nan=False)
            else:
                voice = found.speakers[0]
                notes = [voice.closest_note] * (voice.speaker is None) + [*voice.notes]
                line = ", ".join(
                    [f"{time:7.1f} s  {voice.label}: score {voice.score:+.2f}", *notes]
                )
            print(line if as_json else visible(line), flush=True)
    if stream.answer is None:
        say("There was too little speech for an answer.")


def verify(
    library: LibraryFile,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The speaker who is claimed.")],
    files: AudioFiles,
    false_accept: FalseAccept = None,
    threshold: Threshold = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """Accept or reject recordings as one speaker."""
    from spkframe.library.results import likelihood

    voices = spkframe.Library(library, trust=trust, jobs=jobs)
    answers = voices.each(
        lambda file: voices.verify(name, file, threshold=threshold, false_accept=false_accept),
        files,
    )
    calibrated = all(getattr(each, "llr", 0) is not None for each in answers.values())
    if not calibrated:
        say(
            "Note: there is no log-likelihood ratio, because the last of this system's normalizers "
            "does not calibrate it. The score is the lead over the best other speaker."
        )

    def rows(found: "Verification") -> list[list[str]]:
        decision = "accept" if found.accepted else "reject"
        notes = list(found.notes)
        if not found.accepted and found.probability is not None:
            notes.insert(0, likelihood(found.probability, found.prior))
        return [[decision, *_figures(found.score, found.threshold), ", ".join(notes)]]

    headings = ["Decision", "LLR" if calibrated else "Score", "Threshold", "Notes"]
    _print_answers(answers, headings, rows, as_json, as_csv)


def explain(
    library: LibraryFile,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A recording.")],
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="PICTURE.png", help="By default NAME.explain.png, here."),
    ] = None,
    false_accept: FalseAccept = None,
    threshold: Threshold = None,
    jobs: Jobs = None,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """Draw the times and bands that decided."""
    from spkframe.library.explanation import picture_output

    if out is not None:
        picture_output(out)
    voices = spkframe.Library(library, trust=trust, jobs=jobs)
    explanation = voices.explain(file, threshold=threshold, false_accept=false_accept)
    picture = explanation.save(out)
    found, speakers = explanation.identification, explanation.speakers
    share = explanation.weights @ (explanation.balance.mean(axis=0) > 0)
    print(visible(f"{file}: {', '.join(voice.label for voice in found.speakers)}"))
    if len(found.speakers) > 1:
        for voice in found.speakers:
            print(f"  {voice}")
        rival = speakers[1] if len(speakers) > 1 else "anyone else"
        print(visible(f"The audio favours {speakers[0]} over {rival} {share:.0%} of the time."))
    else:
        for name, part in zip(speakers, (share, 1 - share), strict=False):
            score = found.scores[name]
            print(f"  {visible(name)}: score {score:+.2f}, ahead {part:.0%} of the time")
    if len(found.speakers) == 1 and found.speaker is None and found.probability is not None:
        print(visible(f"  {found.speakers[0].closest_note}"))
    print(visible(f"Picture: {picture}"))


def match(
    first: Annotated[str, typer.Argument(metavar="A", help="A recording.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another recording.")],
    false_accept: FalseAccept = None,
    library: CalibratedLibrary = None,
    recipe: SystemRecipe = None,
    only: OnlySystem = None,
    settings: Settings = None,
    corpus: OtherSpeakers = None,
    as_json: AsJson = False,
    jobs: Jobs = None,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """Say whether two recordings are of one person."""
    from spkframe.library.results import likelihood

    if library and any((recipe, only, settings, corpus)):
        raise SpkframeError("--library brings its own system. Leave out --recipe and its options.")
    if library:
        recognizer = spkframe.Library(library, trust=trust, jobs=jobs).recognizer
    else:
        recognizer = chosen_recognizer(recipe, only, settings, corpus, trust, jobs)
    refuse_diarizing_settings(settings, "`match` mixes two channels", "two_channel_rule")
    if settings and recognizer.system.voices == "one":
        refuse_diarizing_settings(settings, "this system scores each recording whole")
    found = spkframe.match(first, second, recognizer=recognizer, false_accept=false_accept)
    if as_json:
        print_json(asdict(found))
        return
    if found.voices == (1, 1):
        same, doubtful = "The same person", "Not sure enough to say that they are one person"
    else:
        same, doubtful = "Someone speaks in both", "Not sure enough that someone speaks in both"
    print(same if found.same else doubtful if found.llr > 0 else "Different people")
    for file, voices in zip((first, second), found.voices, strict=True):
        if voices > 1:
            print(visible(f"{file} has {voices} voices."))
    print(f"Log-likelihood ratio {found.llr:+.2f}; one person above {found.threshold:+.2f}.")
    if not found.same and found.probability is not None:
        print(f"One person is {likelihood(found.probability, found.prior)}.")
    if found.population:
        print(visible(f"Calibrated on {found.population}."))
    if found.notes:
        print(f"Limited by: {', '.join(found.notes)}.")


def embed(
    sources: Annotated[
        list[str], typer.Argument(metavar="CORPUS_OR_FILE...", help="Corpora, folders or files.")
    ],
    out: Annotated[
        Path, typer.Option("--out", metavar="FILE", help=".npz, .h5, or Kaldi .ark with its .scp.")
    ],
    recipe: SystemRecipe = None,
    only: OnlySystem = None,
    settings: Settings = None,
    corpus: OtherSpeakers = None,
    jobs: Jobs = None,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """Write a vector for each utterance."""
    refuse_diarizing_settings(settings, "`embed` takes each utterance whole")
    recognizer = chosen_recognizer(recipe, only, settings, corpus, trust, jobs)
    found = spkframe.embed(*sources, out=out, recognizer=recognizer)
    if found.vectors:
        size = len(next(iter(found.vectors.values())))
        say(f"Wrote {counted(len(found.vectors), 'vector')} of {size:,} values to {out}.")
    exit_if_errors(found.errors)


def _print_answers(
    answers: Mapping[str, T | AudioError],
    headings: list[str],
    table_rows: Callable[[T], list[list[str]]],
    as_json: bool,
    as_csv: bool,
) -> None:
    rows = [
        {"file": file} | ({"error": str(each)} if isinstance(each, AudioError) else asdict(each))
        for file, each in answers.items()
    ]
    if as_json:
        print_json(rows)
    elif as_csv:
        print_csv([line for row in rows for line in _csv_rows(row)])
    elif lines := [
        [file, *cells]
        for file, each in answers.items()
        if not isinstance(each, AudioError)
        for cells in table_rows(each)
    ]:
        print_table(["File", *headings], lines, numbers=(2, 3))
    exit_if_errors(row["error"] for row in rows if "error" in row)


def _csv_rows(row: dict[str, Any]) -> list[dict[str, Any]]:
    """A line for each voice in the file."""
    if "error" in row:
        return [row]
    plain = {key: value for key, value in row.items() if key not in ("scores", "speakers")}
    voices = row.get("speakers", [plain])
    return [plain | voice | {"notes": "; ".join(voice["notes"])} for voice in voices]


def _figures(*values: float | None) -> list[str]:
    return ["none" if value is None else f"{value:+.2f}" for value in values]
