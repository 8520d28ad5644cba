"""The sections of `--help`. Typer's own panels need rich, which is slow and folds piped lines."""

import sys
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, cast

from typer.core import TyperCommand, TyperGroup

RESEARCH_OPTIONS = {"--recipe", "--only", "--set", "--corpus", "--plugin", "--trust"}


class CommandsByJob(TyperGroup):
    """Lists each command under the heading that its `rich_help_panel` gives."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))  # So that all the sections line up.
        sections = defaultdict(list)
        for name, command in self.commands.items():
            heading = str(cast(TyperCommand, command).rich_help_panel)
            sections[heading].append((name.ljust(width), command.help or ""))
        _write_sections(sections, formatter)


class VoiceCommand(TyperCommand):
    """Its help lists the options that most users never need in a section of their own."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments, everyday, research = [], [], []
        for parameter in self.get_params(ctx):
            row = parameter.get_help_record(ctx)
            if row is None:
                continue
            if parameter.param_type_name == "argument":
                arguments.append(row)
            elif parameter.opts[0] in RESEARCH_OPTIONS:
                research.append(row)
            else:
                everyday.append(row)
        sections = {
            "Arguments": arguments,
            "Options": everyday,
            "Options for researchers": research,
        }
        _write_sections(sections, formatter)


def _write_sections(sections: Mapping[str, list[tuple[str, str]]], formatter: Any) -> None:
    for heading, rows in sections.items():
        with formatter.section(heading):
            formatter.write_dl(rows)


def help_width() -> int | None:
    """None fits help to the terminal. Help may go to either stream, and no pipe gets it folded."""
    on_terminal = all(stream and stream.isatty() for stream in (sys.stdout, sys.stderr))
    return None if on_terminal else sys.maxsize
