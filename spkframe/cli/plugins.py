"""`plugins`, `new-plugin` and `models`: the steps and networks that are installed."""

import json
import shlex
from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from spkframe.cli.options import AsCsv, AsJson, PluginFiles
from spkframe.cli.printing import print_csv, print_json, print_table, show, warn_of_broken_plugins

if TYPE_CHECKING:
    from spkframe.plugin.catalogue import OptionInfo, StepInfo


def plugins(
    name: Annotated[str | None, typer.Argument(help="A step, a kind of step, or a plugin.")] = None,
    plugin: PluginFiles = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """List every step, with its options and defaults."""
    from spkframe.plugin.catalogue import list_steps

    warn_of_broken_plugins()
    steps = list_steps(name)
    if as_json:
        print_json([asdict(step) for step in steps])
    elif as_csv:
        print_csv([_row(step) for step in steps])
    elif len(steps) == 1:
        _show_one(steps[0])
    else:
        _show_all(steps)


def new_plugin(
    name: Annotated[str, typer.Argument(help="The folder to create, such as my_model.")],
    kind: Annotated[
        str,
        typer.Option(
            "--kind",
            metavar="KIND",
            help="frontend, embedding, selector, model, scorer, normalizer, segmenter or "
            "clusterer.",
        ),
    ] = "model",
) -> None:
    """Start a plugin: a package with a working step, a recipe and tests."""
    from spkframe.plugin.scaffold import new_plugin

    folder = shlex.quote(str(new_plugin(name, kind)))
    print(f"Created {folder}. Next:\n")
    print(f"  cd {folder}\n  pip install -e '.[test]'\n  spkframe recipe recipe.toml\n  pytest")


def models(
    get: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Download a network, unless it is here already."),
    ] = None,
    plugin: PluginFiles = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """List the pretrained networks, and which are on this machine."""
    from rich.filesize import decimal

    from spkframe.plugin.pretrained import Network, list_networks

    for network in [Network.named(name) for name in get or ()]:
        network.fetch()
    networks = list_networks()
    records = [asdict(each) | {"path": each.path and str(each.path)} for each in networks]
    if as_json or as_csv:
        (print_json if as_json else print_csv)(records)
    else:
        rows = [
            (n.name, n.description, decimal(n.bytes), n.licence, str(n.path or "no"))
            for n in networks
        ]
        print_table(("Network", "What it is", "Size", "Licence", "On this machine"), rows, {2})


def _default(option: "OptionInfo") -> str:
    if option.default is None:
        return "required" if option.required else "none"
    return json.dumps(option.default, separators=(",", ":"), ensure_ascii=False)


def _defaults(step: "StepInfo") -> str:
    return "  ".join(f"{each.name}={_default(each)}" for each in step.options)


def _row(step: "StepInfo") -> dict[str, str]:
    described = {name: getattr(step, name) for name in ("name", "kind", "plugin", "summary")}
    return described | {"options": _defaults(step)}


def _show_all(steps: list["StepInfo"]) -> None:
    from rich.table import Column, Table
    from rich.text import Text

    from spkframe._utils.terminal import Trimmed
    from spkframe.recipe import bundled_recipes

    width = max(len(step.name) for step in steps)
    for kind, group in groupby(steps, lambda step: step.kind):
        table = Table.grid(
            Column(width=width, style="cyan"), Column(overflow="fold"), padding=(0, 2)
        )
        for step in group:
            options = _defaults(step)
            lines = [Text(step.summary), *([Text(options, "dim")] if options else [])]
            table.add_row(Text(step.name), Text("\n").join(lines))
        show(Text(kind.upper(), "bold"))
        show(Trimmed(table))
        show("")
    show("`spkframe plugins NAME` explains one. Bundled recipes: " + ", ".join(bundled_recipes()))


def _show_one(step: "StepInfo") -> None:
    from rich.table import Column, Table
    from rich.text import Text

    from spkframe._utils.terminal import Trimmed

    show(Text.assemble((step.name, "bold cyan"), f" ({step.kind}, from {step.plugin})\n"))
    show("\n\n".join(filter(None, [step.summary, step.details])))
    if step.options:
        columns = (Column(each, overflow="fold") for each in ("Option", "Default", "Meaning"))
        table = Table(*columns, box=None, pad_edge=False)
        for each in step.options:
            table.add_row(*map(Text, (each.name, _default(each), f"{each.help} ({each.type})")))
        show("")
        show(Trimmed(table))
