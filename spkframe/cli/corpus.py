"""`corpus`: what is in a corpus, and what is wrong with it."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from spkframe._utils.text import counted, visible
from spkframe.cli.options import AsJson
from spkframe.cli.printing import print_json, print_table, show

if TYPE_CHECKING:
    from spkframe.corpora.survey import Survey


def corpus(
    location: Annotated[
        str, typer.Argument(metavar="PATH|NAME", help="A folder, a list, or a corpus's name.")
    ],
    as_json: AsJson = False,
) -> None:
    """Show what is in a corpus, and all that is wrong with it."""
    from rich.progress import Progress

    from spkframe._utils.terminal import new_console
    from spkframe.corpora.survey import survey

    console = new_console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    task = progress.add_task("Reading audio")

    def advance(done: int, total: int) -> None:
        # Started only now, since a download shows a bar of its own.
        progress.start()
        progress.update(task, completed=done, total=total)

    try:
        found = survey(location, advance)
    finally:
        if progress.live.is_started:
            progress.stop()
    if as_json:
        print_json(asdict(found))
    else:
        _show(found)
    if found.problems:
        raise typer.Exit(1)


def _show(found: "Survey") -> None:
    from rich.text import Text

    show(Text(visible(found.name) + " (synthetic voices)" * found.synthetic, "bold"))
    rows = []
    for name, part in {**found.parts, "all": found}.items():
        sessions = "unknown" if part.sessions is None else f"{part.sessions:,}"
        rows.append(
            [name, f"{part.speakers:,}", sessions, f"{part.utterances:,}", f"{part.hours:,.2f}"]
        )
    print_table(["", "Speakers", "Sessions", "Utterances", "Hours"], rows, numbers=range(1, 5))
    for rate, count in found.sample_rates.items():
        print(f"{counted(count, 'recording')} at {rate:,} Hz")
    if found.bandwidth and found.bandwidth < min(found.sample_rates) / 2:
        print(f"Half or more of them have no sound above {found.bandwidth:,.0f} Hz")
    if found.trials is not None:
        print(f"{counted(found.trials, 'trial')}, {found.target_trials:,} of them targets")
    if found.problems:
        show(Text(f"{counted(len(found.problems), 'problem')}:", "bold red"))
    else:
        show(Text("No problems found.", "green"))
    for problem in found.problems:
        print(f"- {visible(problem)}")
