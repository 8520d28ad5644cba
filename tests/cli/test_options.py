"""An option of a command on voices takes effect, or is an error."""

import re

import pytest

import spkframe
from library_support import voice, write
from spkframe import Recognizer, SpkframeError

COMMANDS = [
    ["match", "a.wav", "a.wav"],
    ["embed", "a.wav", "--out", "v.npz"],
    ["group", "a.wav"],
    ["diarize", "a.wav"],
]
USELESS = [
    ["--recipe", "everyday", "--corpus", "nowhere"],
    ["--recipe", "everyday", "--trust"],
    ["--recipe", "voices.h5", "--corpus", "nowhere"],
    ["--recipe", "voices.h5", "--only", "quick"],
    ["--recipe", "voices.h5", "--set", "seed=1"],
    ["--recipe", "recipe.toml", "--set", "protocol.train_seconds=5"],
    ["--recipe", "recipe.toml", "--set", "corpus=nowhere"],
    ["--recipe", "vqgmm_nist", "--only", "gmm", "--set", "vq.codewords=8"],
    ["--only", "quick"],
    ["--set", "seed=1"],
]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda each: each[0])
def test_an_option_that_can_do_nothing_is_named(cli, quick, tmp_path, command):
    write(tmp_path / "a.wav", voice(0))
    for options in USELESS:
        code, output, messages = cli(*command, *options)
        last = [each for each in options if each.startswith("--")][-1]
        assert (code, output, last in messages) == (1, "", True), options


def test_overwrite_needs_a_file(cli):
    code, _, messages = cli("diarize", "a.wav", "--overwrite")
    assert (code, "Add --out" in messages) == (1, True)


@pytest.mark.parametrize("jobs", [0, -1])
def test_jobs_are_checked_wherever_they_are_given(jobs):
    recognizer = Recognizer("everyday", jobs=jobs)
    with pytest.raises(SpkframeError, match="jobs must be"):
        spkframe.diarize(voice(0), recognizer=recognizer)
    with pytest.raises(SpkframeError, match="jobs must be"):
        spkframe.group([voice(0)], recognizer=Recognizer("everyday"), jobs=jobs)


@pytest.mark.parametrize("command", ["enroll", "identify", "match", "diarize", "speakers"])
def test_help_lists_the_researchers_options_apart(cli, command):
    def options(text):
        return set(re.findall(r"^  (--[\w-]+)", text, re.MULTILINE))

    research = {"--recipe", "--only", "--set", "--corpus", "--plugin", "--trust"}
    first, last = cli(command, "--help")[1].split("Options for researchers:")
    assert {"--plugin", "--trust"} <= options(last) <= research
    assert "--jobs" in options(first)
    assert options(first).isdisjoint(research)
