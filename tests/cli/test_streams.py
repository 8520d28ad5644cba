"""What goes to a pipe or a file depends on neither the terminal's width nor the locale."""

import os
import sys

import pytest

import core_support
import spkframe
from core_support import write_recipe
from library_support import voice, write

LONG_NAME = "a name of many words " * 8 + "and more"
LOCALES = {
    "ascii": {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"},
    "code page": {"PYTHONIOENCODING": "cp1252"},
}


@pytest.fixture
def inputs(tmp_path, put):
    write(tmp_path / f"{LONG_NAME}.wav", voice(0, 0, 4))
    put("true.rttm", "SPEAKER talk 1 0 2 <NA> <NA> ann <NA> <NA>\n")
    put("turns.csv", f"file,start,end,speaker\n{LONG_NAME}.wav,0,2,José 你好\n")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["diarize", "--help"],
        ["evaluate"],
        ["plugins", "model"],
        ["plugins", "onnx"],
        ["models"],
        ["evaluate", "true.rttm", "true.rttm"],
        ["diarize", f"{LONG_NAME}.wav", "--recipe", "everyday"],
    ],
    ids=lambda arguments: " ".join(arguments)[:20],
)
@pytest.mark.usefixtures("inputs")
def test_a_pipe_gets_the_same_lines_at_any_width(cli, monkeypatch, arguments):
    monkeypatch.setenv("COLUMNS", "30")
    narrow = cli(*arguments)
    monkeypatch.setenv("COLUMNS", "500")
    assert cli(*arguments) == narrow
    assert any(narrow[1:])


@pytest.mark.parametrize("variables", [{}, {"FORCE_COLOR": "1", "TERM": "dumb"}])
@pytest.mark.usefixtures("inputs")
def test_a_long_sentence_stays_on_one_line(cli, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    printed = cli("diarize", f"{LONG_NAME}.wav", "--recipe", "everyday", "--speakers", "1")[1]
    assert f"{LONG_NAME}.wav: 1 speaker in 0:04" in printed
    assert "a frame scores minus its distance" in cli("plugins", "model")[1].lower()
    assert "Write .rttm, .csv, .json, .srt, .vtt, .TextGrid, .png," in cli("diarize", "-h")[1]


def test_a_report_is_not_folded_for_a_pipe_by_the_command_or_by_python(cli, tmp_path, split):
    recipe = write_recipe(tmp_path, f'title = "{LONG_NAME}"\n{core_support.RECIPE}')
    assert LONG_NAME in cli("recipe", recipe, "--corpus", split)[1].splitlines()
    assert LONG_NAME in str(spkframe.run_recipe(recipe, split)).splitlines()


def test_a_terminal_gets_lines_that_fit(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert max(map(len, cli("diarize", "--help")[1].splitlines())) <= 60
    assert "a frame scores minus its distance to the" not in cli("plugins", "model")[1].lower()


@pytest.mark.parametrize("locale", LOCALES)
@pytest.mark.usefixtures("inputs")
def test_pipes_get_utf8_and_our_csv_is_read_back(tmp_path, put, locale):
    options = {"cwd": tmp_path, "env": os.environ | LOCALES[locale]}
    put("again.csv", core_support.cli("turns", "turns.csv", "--csv", **options).stdout)
    assert [*spkframe.Turns(tmp_path / "again.csv").speakers] == ["José 你好"]
    assert "José 你好" in core_support.cli("turns", "again.csv", **options).stdout
    refused = core_support.cli("turns", "again.csv", "--rename", "nobody", "ann", **options)
    assert "José 你好" in refused.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, every file's name is Unicode")
class TestNamesOfFiles:
    def test_a_csv_finds_audio_whose_name_is_not_utf8(self, cli, tmp_path, put):
        audio = tmp_path / os.fsdecode(b"caf\xe9.wav")
        write(tmp_path / "a.wav", voice(0)).rename(audio)
        put("turns.rttm", "SPEAKER caf%E9 1 0 2 <NA> <NA> ann <NA> <NA>\n")
        put("turns.csv", cli("turns", "turns.rttm", "--csv")[1])
        (result,) = spkframe.Turns("turns.csv")
        assert result.recording.path.samefile(audio)

    @pytest.mark.usefixtures("inputs")
    def test_a_name_that_the_locale_cannot_spell_gets_a_remedy(self, tmp_path):
        arguments, env = ("turns", "turns.csv", "--clips", "clips"), os.environ | LOCALES["ascii"]
        refused = core_support.cli(*arguments, cwd=tmp_path, env=env)
        assert refused.returncode == 1 and "Traceback" not in refused.stderr
        assert "José 你好" in refused.stderr and "PYTHONUTF8=1" in refused.stderr
        remedied = core_support.cli(*arguments, cwd=tmp_path, env=env | {"PYTHONUTF8": "1"})
        assert remedied.returncode == 0 and (tmp_path / "clips/José 你好").is_dir()
