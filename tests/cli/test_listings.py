"""What `--help` and `plugins` list, and in which order."""

import json
import re

import pytest

import spkframe

ONE_CORE = {"turns", "evaluate", "models", "plugins", "new-plugin", "cache"}


def commands_by_heading(cli):
    _, _, _, *sections = cli("--help")[1].split("\n\n")
    return {text.split(":")[0]: re.findall(r"^  (\S+)", text, re.MULTILINE) for text in sections}


def test_help_groups_the_commands_by_job(cli):
    sections = commands_by_heading(cli)
    assert [names[0] for names in sections.values()] == ["enroll", "diarize", "recipe", "models"]
    assert sum(map(len, sections.values())) == 22


def test_every_command_that_uses_several_cores_takes_jobs_alike(cli):
    commands = {name for names in commands_by_heading(cli).values() for name in names}
    for command in commands - ONE_CORE:
        everyday = cli(command, "--help")[1].split("Options for researchers")[0]
        assert re.search(r"--jobs N +Cores to use; all by default", everyday), command


@pytest.mark.parametrize("terminal", [False, True])
def test_plugins_gives_one_line_for_each_step(cli, monkeypatch, terminal):
    monkeypatch.setenv("COLUMNS", "70")
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setattr("sys.stdout.isatty", lambda: terminal)
    *sections, _ = cli("plugins")[1].split("\n\n")
    lines = [line for section in sections for line in section.splitlines()[1:]]
    assert [line.split()[0] for line in lines] == [step.name for step in spkframe.list_steps()]


def test_plugins_gives_options_on_request(cli):
    assert "components" not in cli("plugins", "model")[1]
    assert re.search(r"components +64 ", cli("plugins", "gmm")[1])


def test_steps_for_the_ready_made_systems_come_last(cli):
    heading, *lines = cli("plugins")[1].split("\n\n")[-2].splitlines()
    assert heading == "ONLY FOR THE READY-MADE SYSTEMS"
    assert "quality_only" in [line.split()[0] for line in lines]
    steps = json.loads(cli("plugins", "frontend", "--json")[1])
    assert [steps[0]["ready_made_only"], steps[-1]["ready_made_only"]] == [False, True]
