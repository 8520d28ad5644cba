"""`models`."""

from dataclasses import asdict
from typing import Annotated

import typer

from spkframe._utils.errors import SpkframeError
from spkframe.cli.shared import AsCsv, AsJson, PluginFiles, print_csv, print_json, print_table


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

    if as_json and as_csv:
        raise SpkframeError("--json and --csv cannot go together. Give one.")
    for network in [Network.named(name) for name in get or ()]:
        network.fetch()
    networks = list_networks()
    records = [asdict(each) | {"path": each.path and str(each.path)} for each in networks]
    if as_json:
        print_json(records)
    elif as_csv:
        print_csv(records)
    else:
        rows = [
            (n.name, n.description, decimal(n.bytes), n.licence, str(n.path or "no"))
            for n in networks
        ]
        print_table(("Network", "What it is", "Size", "Licence", "On this machine"), rows, {2})
