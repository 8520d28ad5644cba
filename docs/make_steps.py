"""Writes reference/steps.md from the built-in steps' docstrings and options."""

import json
from itertools import groupby
from pathlib import Path

from spkframe.plugin.catalogue import OptionInfo, StepInfo, list_steps
from spkframe.plugin.registry import bundled_plugins

PAGE = Path(__file__).parent / "reference" / "steps.md"
HEADINGS = {
    "frontend": "Frontends",
    "selector": "Selectors",
    "model": "Models",
    "scorer": "Scorers",
    "normalizer": "Normalizers",
    "segmenter": "Segmenters",
    "clusterer": "Clusterers",
    "two_channel_rule": "Two-channel rules",
    "enrolment_check": "Enrolment checks",
    "live_rule": "Live rules",
    "analysis": "Analyses",
    "protocol": "Protocols",
    "copy_detector": "Copy detectors",
}
INTRODUCTION = """# Step reference

`spkframe plugins NAME` prints the same text. Every step also has `enabled`, and every step in
`frontend` has `apply_to`; see [recipes](recipes.md#steps). `docs/make_steps.py` writes this
page."""


def option_row(option: OptionInfo) -> str:
    unset = "required" if option.required else "none"
    default = unset if option.default is None else f"`{json.dumps(option.default)}`"
    meaning = f"{option.help} ({option.type})".replace("|", "\\|")
    return f"| `{option.name}` | {default} | {meaning} |"


def heading(step: StepInfo) -> str:
    return "Only for the ready-made systems" if step.ready_made_only else HEADINGS[step.kind]


def page() -> str:
    built_in = bundled_plugins()
    steps = [step for step in list_steps() if step.plugin in built_in and step.kind in HEADINGS]
    parts = [INTRODUCTION]
    for title, steps_under_it in groupby(steps, heading):
        parts.append(f"## {title}")
        for step in steps_under_it:
            parts += [f"### `{step.name}`", step.summary, step.details]
            if step.options:
                header = ["| Option | Default | Meaning |", "| --- | --- | --- |"]
                parts.append("\n".join([*header, *map(option_row, step.options)]))
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
