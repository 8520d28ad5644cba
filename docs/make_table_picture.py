"""Writes images/table.svg, the README's first run as a terminal shows it."""

import io
import re
from pathlib import Path

from rich.console import Console

import spkframe

PICTURE = Path(__file__).parent / "images" / "table.svg"


def picture(report: spkframe.Report) -> str:
    console = Console(file=io.StringIO(), width=80, record=True)
    console.print(report)
    svg = console.export_svg(title="spkframe recipe recipes/vqgmm_nist.toml", unique_id="table")
    # Rich would fetch its font from the web. Any monospaced font of the reader's will do.
    svg = re.sub(r"\s*@font-face \{.*?\}|\s*<!--.*?-->", "", svg, flags=re.DOTALL)
    return svg.replace("Fira Code, monospace", "Menlo, Consolas, DejaVu Sans Mono, monospace")


if __name__ == "__main__":
    PICTURE.write_text(picture(spkframe.run_recipe("vqgmm_nist")), encoding="utf-8")
