"""`identify`, `verify`, `explain`, `match` and `embed`: questions about recordings."""

import sys
from dataclasses import asdict
from io import BufferedIOBase
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Annotated, cast

import typer

import spkframe
from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.text import counted
from spkframe.cli import options
from spkframe.cli.printing import exit_if_errors, print_json, say, say_notes
from spkframe.cli.system import SystemOptions

Threshold = Annotated[
    float | None, typer.Option(metavar="SCORE", help="Use this in place of the library's own.")
]


def identify(
    path: options.LibraryFile,
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="Recordings, folders, or - for standard input."),
    ],
    live: Annotated[
        bool, typer.Option("--live", help="Print each turn's speaker as standard input arrives.")
    ] = False,
    false_accept: options.FalseAccept = None,
    threshold: Threshold = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
    plugin: options.PluginFiles = None,
) -> None:
    """Say who speaks, or that the voice is unknown."""
    from spkframe.cli.answers import print_answers, with_listed_scores

    library = spkframe.Library(path, trust=trust, jobs=jobs)
    if live and (files != ["-"] or as_csv):
        raise SpkframeError(
            "--live reads standard input, and prints text or --json. Give - as the only file, "
            "and no --csv."
        )
    if "-" in files and (sys.stdin is None or sys.stdin.isatty()):
        raise SpkframeError("Nothing is piped to standard input. Pipe audio in, or give a file.")
    if live:
        _identify_live(library, threshold, false_accept, as_json)
        return

    def identify_file(file: str | PathLike[str]) -> spkframe.Identification:
        audio = sys.stdin.buffer if file == "-" else file
        answer = library.identify(audio, threshold=threshold, false_accept=false_accept)
        return with_listed_scores(answer)

    answers = library.each(identify_file, files)
    judged = [answer for answer in answers.values() if not isinstance(answer, AudioError)]
    uses_own_threshold = threshold is None and not false_accept and len(library) > 0
    if uses_own_threshold and not all(answer.calibrated for answer in judged):
        say_notes(
            "this system is not calibrated. Its threshold comes from enrolled speakers used "
            "as impostors, which takes at least five, and is rough. --threshold replaces it, "
            "and --threshold 0 names the closest speaker."
        )
    print_answers(answers, ["File", "Speaker", "Score", "Threshold", "Notes"], as_json, as_csv)


def _identify_live(
    library: "spkframe.Library", threshold: float | None, false_accept: str | None, as_json: bool
) -> None:
    from spkframe.audio.sources import arriving
    from spkframe.cli.answers import print_changes

    # This one hears nothing. It refuses an unusable library or option before any audio comes.
    library.stream(16_000, threshold=threshold, false_accept=false_accept)
    has_answered, seconds_heard = False, 0.0
    blocks = arriving(cast(BufferedIOBase, sys.stdin.buffer))
    # A broadcast may change its rate or its channels on the way, and each part needs a stream.
    for (rate, _), part in groupby(blocks, lambda block: (block[1], block[0].shape[1])):
        stream = library.stream(rate, threshold=threshold, false_accept=false_accept)
        stream_start = seconds_heard
        try:
            for block, _ in part:
                seconds_heard += len(block) / rate
                print_changes(stream.changes(block), stream_start, as_json)
        finally:  # Ctrl-C is how a microphone's input ends.
            answer, last_changes = stream.answer, stream.reset()
            has_answered |= bool(answer or last_changes)
            print_changes(last_changes, stream_start, as_json)
    if not has_answered:
        say("There was too little speech for an answer.")


def verify(
    path: options.LibraryFile,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The speaker who is claimed.")],
    files: options.AudioFiles,
    false_accept: options.FalseAccept = None,
    threshold: Threshold = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
    plugin: options.PluginFiles = None,
) -> None:
    """Accept or reject recordings as one speaker."""
    from spkframe.cli.answers import print_answers

    library = spkframe.Library(path, trust=trust, jobs=jobs)
    answers = library.each(
        lambda file: library.verify(name, file, threshold=threshold, false_accept=false_accept),
        files,
    )
    judged = [answer for answer in answers.values() if not isinstance(answer, AudioError)]
    score = "LLR"
    if any(answer.llr is None for answer in judged):
        score = "Score"
        say_notes(
            "there is no log-likelihood ratio, because the last of this system's normalizers "
            "does not calibrate it. The score is the lead over the best other speaker."
        )
    print_answers(answers, ["File", "Decision", score, "Threshold", "Notes"], as_json, as_csv)


def explain(
    path: options.LibraryFile,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A recording.")],
    out: Annotated[
        Path | None, typer.Option(metavar="PICTURE.png", help="By default NAME.explain.png, here.")
    ] = None,
    false_accept: options.FalseAccept = None,
    threshold: Threshold = None,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
    plugin: options.PluginFiles = None,
) -> None:
    """Draw the times and bands that decided."""
    from spkframe.cli.answers import print_explanation
    from spkframe.library.explaining.explanation import picture_output

    if out is not None:
        picture_output(out)  # It refuses a name that cannot be written, before the work.
    library = spkframe.Library(path, trust=trust, jobs=jobs)
    explanation = library.explain(file, threshold=threshold, false_accept=false_accept)
    picture = explanation.save(out)
    print_explanation(explanation, file, picture)


def match(
    first: Annotated[str, typer.Argument(metavar="A", help="A recording.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another recording.")],
    false_accept: options.FalseAccept = None,
    library: options.CalibratedLibrary = None,
    recipe: options.SystemRecipe = None,
    only: options.OnlySystem = None,
    settings: options.Settings = None,
    corpus: options.OtherSpeakers = None,
    as_json: options.AsJson = False,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
    plugin: options.PluginFiles = None,
) -> None:
    """Say whether two recordings are of one person."""
    from spkframe.cli.answers import print_match

    system = SystemOptions(recipe, only, options.parse_settings(settings), corpus)
    if library and system.any_given:
        raise SpkframeError("--library brings its own system. Leave out --recipe and its options.")
    if library:
        recognizer = spkframe.Library(library, trust=trust, jobs=jobs).recognizer
    else:
        recognizer = system.recognizer(trust, jobs)
    system.refuse_unused_steps("`match` mixes two channels", "two_channel_rule")
    system.refuse_unused_steps("`match` enrols nobody", "enrolment_check", "live_rule")
    if settings and recognizer.system.voices == "one":
        system.refuse_unused_steps("this system scores each recording whole")
    answer = spkframe.match(first, second, recognizer=recognizer, false_accept=false_accept)
    if as_json:
        print_json(asdict(answer))
    else:
        print_match(answer, first, second)


def embed(
    sources: Annotated[
        list[str], typer.Argument(metavar="CORPUS_OR_FILE...", help="Corpora, folders or files.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help=".npz, .h5, or Kaldi .ark with its .scp.")
    ],
    recipe: options.SystemRecipe = None,
    only: options.OnlySystem = None,
    settings: options.Settings = None,
    corpus: options.OtherSpeakers = None,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
    plugin: options.PluginFiles = None,
) -> None:
    """Write a vector for each utterance."""
    system = SystemOptions(recipe, only, options.parse_settings(settings), corpus)
    system.refuse_unused_steps("`embed` takes each utterance whole")
    embeddings = spkframe.embed(*sources, out=out, recognizer=system.recognizer(trust, jobs))
    if vectors := list(embeddings.vectors.values()):
        say(f"Wrote {counted(len(vectors), 'vector')} of {len(vectors[0]):,} values to {out}.")
    exit_if_errors(embeddings.errors)
