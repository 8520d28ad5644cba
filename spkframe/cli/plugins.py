"""`plugins`, `new-plugin` and `models`: the steps and networks that are installed."""

import json
import shlex
import textwrap
from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

import spkframe
from spkframe.cli import options
from spkframe.cli.printing import (
    print_csv,
    print_json,
    print_json_or_csv,
    print_table,
    show,
    warn_of_broken_plugins,
)

if TYPE_CHECKING:
    from spkframe.plugin.catalogue import OptionInfo, StepInfo


def plugins(
    name: Annotated[str | None, typer.Argument(help="A step, a kind of step, or a plugin.")] = None,
    plugin: options.PluginFiles = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
) -> None:
    """List every step, or explain one with its options."""
    warn_of_broken_plugins()
    steps = spkframe.list_steps(name)
    if as_json:
        print_json([asdict(step) for step in steps])
    elif as_csv:
        print_csv([_csv_row(step) for step in steps])
    elif len(steps) == 1:
        _show_one(steps[0])
    else:
        _show_all(steps)


def new_plugin(
    name: Annotated[str, typer.Argument(help="The folder to create, such as my_model.")],
    kind: Annotated[
        str,
        typer.Option(
            metavar="KIND",
            help="frontend, embedding, selector, model, scorer, normalizer, segmenter or "
            "clusterer.",
        ),
    ] = "model",
) -> None:
    """Start a plugin: a package with a working step, a recipe and tests."""
    folder = shlex.quote(str(spkframe.new_plugin(name, kind)))
    print(f"Created {folder}. Next:\n")
    print(f"  cd {folder}\n  pip install -e '.[test]'\n  spkframe recipe recipe.toml\n  pytest")


def models(
    get: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Download a network, unless it is here already."),
    ] = None,
    plugin: options.PluginFiles = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
) -> None:
    """List the pretrained networks, and which are on this machine."""
    from rich.filesize import decimal

    from spkframe.plugin import Network

    wanted = [Network.named(name) for name in get or ()]  # A wrong name stops every download.
    for network in wanted:
        network.fetch()
    networks = spkframe.list_networks()
    if as_json or as_csv:
        records = [asdict(net) | {"path": str(net.path) if net.path else None} for net in networks]
        print_json_or_csv(records, as_json)
    else:
        rows = [
            (net.name, net.description, decimal(net.bytes), net.licence, net.path or "no")
            for net in networks
        ]
        print_table(["Network", "What it is", "Size", "Licence", "On this machine"], rows, (2,))


def _default(option: "OptionInfo") -> str:
    if option.default is None:
        return "required" if option.required else "none"
    return json.dumps(option.default, separators=(",", ":"), ensure_ascii=False)


def _csv_row(step: "StepInfo") -> dict[str, str]:
    described = {name: getattr(step, name) for name in ("name", "kind", "plugin", "summary")}
    defaults = "  ".join(f"{option.name}={_default(option)}" for option in step.options)
    return described | {"options": defaults}


def _show_all(steps: list["StepInfo"]) -> None:
    """One line for each step. A summary is cut short where the terminal is too narrow for it."""
    from rich.text import Text

    from spkframe._utils.terminal import new_console
    from spkframe.recipe import bundled_recipes

    console = new_console()
    name_width = max(len(step.name) for step in steps) + 2
    summary_width = max(console.width - name_width, 20)
    for heading, steps_under_it in groupby(steps, _heading):
        console.print(heading.upper(), style="bold")
        for step in steps_under_it:
            summary = textwrap.shorten(step.summary, summary_width, placeholder="...")
            console.print(Text.assemble((step.name.ljust(name_width), "cyan"), summary))
        console.print()
    console.print("`spkframe plugins NAME` explains one step, with its options.")
    console.print(f"Bundled recipes: {', '.join(bundled_recipes())}")


def _heading(step: "StepInfo") -> str:
    return "only for the ready-made systems" if step.ready_made_only else step.kind


def _show_one(step: "StepInfo") -> None:
    from rich.table import Column, Table
    from rich.text import Text

    from spkframe._utils.terminal import Trimmed

    show(Text.assemble((step.name, "bold cyan"), f" ({step.kind}, from {step.plugin})\n"))
    show(f"{step.summary}\n\n{step.details}".strip())
    if step.options:
        columns = [Column(heading, overflow="fold") for heading in ("Option", "Default", "Meaning")]
        table = Table(*columns, box=None, pad_edge=False)
        for option in step.options:
            meaning = f"{option.help} ({option.type})"
            table.add_row(Text(option.name), Text(_default(option)), Text(meaning))
        show("")
        show(Trimmed(table))
