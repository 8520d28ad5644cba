"""A file that is given in place of another kind is named, with a command that takes it."""

import shlex
import shutil
from pathlib import Path

import pytest

import spkframe
from core_support import write_recipe, write_split
from library_support import enrolments, recipe, voice, write
from spkframe import AudioError, SpkframeError
from spkframe._utils.file_kinds import KINDS
from spkframe._utils.hdf5 import Document
from spkframe.engine.execution.store import ENTRY
from spkframe_ready import Everyday

FILES = {
    "voices.h5": "spkframe library",
    "archive.h5": "spkframe archive",
    "run": "run folder",
    "run/run.h5": "spkframe run",
    "run/systems.h5": "spkframe fitted systems",
    "system.h5": "spkframe system",
    "vectors.h5": "spkframe embeddings",
    "vectors.npz": "stored embeddings",
    "vectors.ark": "stored embeddings",
    "entry.h5": "spkframe cache entry",
    "a.wav": "recording",
}
LIBRARY, ARCHIVE, AUDIO = {"voices.h5"}, {"archive.h5"}, {"a.wav"}
CORPUS = {"vectors.npz", "vectors.ark", "a.wav"}
"""One recording is no corpus, but its message says how to make one."""
PLACES = {
    "enroll {} --name ann a.wav": LIBRARY,
    "identify {} a.wav": LIBRARY,
    "verify {} s0 a.wav": LIBRARY,
    "explain {} a.wav": LIBRARY,
    "speakers {}": LIBRARY,
    "calibrate {} split": LIBRARY,
    "match a.wav a.wav --library {}": LIBRARY,
    "diarize a.wav --library {}": LIBRARY,
    "index archive.h5 a.wav --library {}": LIBRARY,
    "find archive.h5 a.wav --library {}": LIBRARY,
    "index {} a.wav": ARCHIVE,
    "find {} a.wav": ARCHIVE,
    "turns {}": ARCHIVE,
    "review {}": ARCHIVE,
    "enroll voices.h5 --name ann {}": AUDIO,
    "identify voices.h5 {}": AUDIO,
    "verify voices.h5 s0 {}": AUDIO,
    "explain voices.h5 {}": AUDIO,
    "match {} a.wav --recipe everyday": AUDIO,
    "diarize {} --recipe everyday": AUDIO,
    "group {} --recipe everyday": AUDIO,
    "index archive.h5 {}": AUDIO,
    "find archive.h5 {}": AUDIO,
    "enroll voices.h5 {}": CORPUS | ARCHIVE,
    "corpus {}": CORPUS,
    "embed {} --out new.npz --recipe everyday": CORPUS,
    "recipe recipe.toml --corpus {}": CORPUS,
    "recipe diarization --corpus {}": set(),
    "evaluate {} run/trials/default.txt": set(),
    "evaluate run/scores/default/plain.txt {}": set(),
    "turns turns.csv --transcript {}": set(),
    "recipe {}": {"run"},
    "compare {}": {"run", "run/run.h5"},
    "enroll new.h5 split --recipe {}": {"run"},
    "match a.wav a.wav --recipe {}": {"run", "voices.h5"},
}
"""A command with a place for a file, and the files that are not refused there."""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    audio = write(folder / "a.wav", voice(0))
    spkframe.Library(folder / "voices.h5", recipe=recipe(folder)).enroll_folder(
        enrolments(range(2), 4)
    )
    built_in = spkframe.Recognizer("everyday")
    (folder / "turns.csv").write_text("file,start,end,speaker\na.wav,0,4,ann\n", encoding="utf-8")
    spkframe.Archive(folder / "archive.h5", recognizer=built_in).add(folder / "turns.csv")
    for name in ("vectors.h5", "vectors.npz", "vectors.ark"):
        spkframe.embed(audio, out=folder / name, recognizer=built_in)
    split = write_split(folder / "split")
    spkframe.run_recipe(write_recipe(folder), split, only=["plain"], out=folder / "run", jobs=1)
    shutil.copy(Everyday.file, folder / "system.h5")
    ENTRY.write(folder / "entry.h5", Document({}, {}))
    return folder


@pytest.mark.parametrize("command", PLACES)
def test_a_command_says_what_it_was_given(cli, folder, monkeypatch, command):
    monkeypatch.chdir(folder)
    for name in FILES.keys() - PLACES[command]:
        code, _, messages = cli(*shlex.split(command.format(name)))
        assert code == 1, name
        assert f"{name}: this is not a " in messages, messages
        assert messages.endswith(f", but {KINDS[FILES[name]]}\n"), messages
        assert messages.count("\n") == 1


def test_every_kind_is_tried():
    assert set(FILES.values()) == set(KINDS)


def test_python_gets_the_same_words(folder):
    with pytest.raises(SpkframeError, match="but an archive"):
        spkframe.Library(folder / "archive.h5").speakers()
    with pytest.raises(AudioError, match="but a library") as refused:
        spkframe.Library(folder / "voices.h5").identify(folder / "voices.h5")
    assert refused.value.file == str(folder / "voices.h5")


@pytest.mark.parametrize("suffix", ["flac", "ogg", "mp3", "aiff", "caf", "au", "nist"])
def test_audio_is_known_in_the_usual_formats(tmp_path, suffix):
    with pytest.raises(SpkframeError, match="but audio"):
        spkframe.Library(write(tmp_path / f"a.{suffix}", voice(0, 0, 1))).speakers()


def test_a_damaged_file_of_the_right_kind_is_called_damaged(cli, folder):
    Path("cut.h5").write_bytes((folder / "voices.h5").read_bytes()[:-100])
    Path("cut.wav").write_bytes((folder / "a.wav").read_bytes()[:20])
    assert "damaged" in cli("speakers", "cut.h5")[2]
    assert "damaged" in cli("identify", folder / "voices.h5", "cut.wav")[2]


def test_a_corpus_with_a_run_in_its_folder_is_still_a_corpus(cli, folder, split):
    shutil.copy(folder / "run/run.h5", split)
    assert cli("corpus", split, "--jobs", 1)[0] == 0
