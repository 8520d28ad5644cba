"""`calibrate`: fitting a library's decisions to the user's own people."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe.cli.options import AsCsv, AsJson, Jobs, LibraryFile, PluginFiles, Trust
from spkframe.cli.printing import exit_if_errors, print_csv, print_json, print_table, say


def calibrate(
    library: LibraryFile,
    corpus: Annotated[
        str | None,
        typer.Argument(
            metavar="CORPUS", help="Ten or more speakers: a sub-folder for each, or a manifest."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FOLDER", help="Write a report there.")
    ] = None,
    undo: Annotated[
        bool, typer.Option("--undo", help="Go back to the system's own calibration.")
    ] = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
    trust: Trust = False,
    plugin: PluginFiles = None,
) -> None:
    """Fit a library's decisions to your own labelled recordings."""
    voices = spkframe.Library(library, trust=trust, jobs=jobs)
    if undo:
        if corpus is not None or out or as_json or as_csv:
            raise SpkframeError("--undo fits nothing. Leave out CORPUS, --out, --json and --csv.")
        voices.undo_calibration()
        say(f"{library} has its system's own calibration again.")
        return
    if corpus is None:
        raise SpkframeError("Give a folder with a sub-folder for each speaker, or --undo.")
    found = voices.calibrate(corpus, out=out)
    stages = {"before": found.before, "after": found.after}
    if as_json:
        fields = {name: value for name, value in vars(found).items() if name != "experiment"}
        print_json(fields | {name: asdict(each) for name, each in stages.items()})
    elif as_csv:
        print_csv([{"calibration": name, **asdict(each)} for name, each in stages.items()])
    else:
        rows = (
            [name, f"{each.cllr:.3f}", f"{each.missed:.1%}", f"{each.false_accept:.1%}"]
            for name, each in stages.items()
        )
        headings = ["Calibration", "Cllr", "Known voices missed", "Strangers named"]
        print_table(headings, rows, numbers=(1, 2, 3))
    say(f"Measured on {found.tests:,} tests, with {found.speakers} speakers left out in turn.")
    for note in found.notes:
        say(f"Note: {note}")
    if found.stored:
        say(f"{library} is now calibrated on '{found.population}'. --undo takes that back.")
    else:
        say(f"The fit is no better, so {library} keeps the calibration that it had.")
    if out:
        say(f"The report is {out / 'report.html'}.")
    exit_if_errors(found.errors)
