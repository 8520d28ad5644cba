"""`cache`: its size, and making it smaller."""

import math
from typing import Annotated

import typer

import spkframe
from spkframe._utils.errors import SpkframeError
from spkframe.cli import options
from spkframe.cli.printing import print_json, say


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete every cached result.")] = False,
    trim: Annotated[
        float | None,
        typer.Option(
            min=0, max=1e9, metavar="GB", help="Keep this much of the latest used results."
        ),
    ] = None,
    cache: options.CacheFolder = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the cache's size, or clear it."""
    from rich.filesize import decimal

    from spkframe._utils.files import cache_folder

    if clear and trim is not None:
        raise SpkframeError("--clear deletes every result, and --trim keeps some. Choose one.")
    if trim is not None and math.isnan(trim):
        raise SpkframeError("--trim needs a number of gigabytes.")
    if clear or trim is not None:
        freed = spkframe.clear_cache(cache, keep_bytes=round((trim or 0) * 1e9))
        say(f"Freed {decimal(freed)}.")
    sizes = spkframe.cache_sizes(cache)
    if as_json:
        print_json({"folder": str(cache_folder(cache)), "bytes": sizes})
        return
    print(cache_folder(cache))
    for name, size in [*sizes.items(), ("total", sum(sizes.values()))]:
        print(f"  {name:<10}{decimal(size):>12}")
