"""`corpus`: what is in a corpus, and what is wrong with it."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from spkframe._utils.text import counted, visible
from spkframe.cli import options
from spkframe.cli.printing import print_json, print_table, show

if TYPE_CHECKING:
    from spkframe.survey import Survey


def corpus(
    location: Annotated[
        str, typer.Argument(metavar="PATH|NAME", help="A folder, a list, or a corpus's name.")
    ],
    as_json: options.AsJson = False,
    jobs: options.Jobs = None,
) -> None:
    """Show what is in a corpus, and all that is wrong with it."""
    from spkframe.survey import survey

    findings = survey(location, jobs=jobs)
    if as_json:
        print_json(asdict(findings))
    else:
        _show(findings)
    if findings.problems:
        raise typer.Exit(1)


def _show(findings: "Survey") -> None:
    from rich.text import Text

    title = visible(findings.name)
    if findings.synthetic:
        title += " (synthetic voices)"
    show(Text(title, "bold"))
    rows = []
    for name, part in {**findings.parts, "all": findings}.items():
        sessions = "unknown" if part.sessions is None else f"{part.sessions:,}"
        rows.append(
            [name, f"{part.speakers:,}", sessions, f"{part.utterances:,}", f"{part.hours:,.2f}"]
        )
    print_table(["", "Speakers", "Sessions", "Utterances", "Hours"], rows, numbers=range(1, 5))
    for rate, count in findings.sample_rates.items():
        print(f"{counted(count, 'recording')} at {rate:,} Hz")
    if findings.bandwidth and findings.bandwidth < min(findings.sample_rates) / 2:
        print(f"Half or more of them have no sound above {findings.bandwidth:,.0f} Hz")
    if findings.trials is not None:
        print(f"{counted(findings.trials, 'trial')}, {findings.target_trials:,} of them targets")
    if findings.problems:
        show(Text(f"{counted(len(findings.problems), 'problem')}:", "bold red"))
    else:
        show(Text("No problems found.", "green"))
    for problem in findings.problems:
        print(f"- {visible(problem)}")
