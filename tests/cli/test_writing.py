"""Every kind of file: when it is new, on a share, in use by another program, on a full disk."""

import errno
import os
import resource
import shutil
import stat
from pathlib import Path

import pytest

import core_support
from core_support import write_recipe
from library_support import voice, write
from spkframe._utils import files

SYSTEM = ("--recipe", "everyday")
COMMANDS = {
    "voices.h5": ("enroll", "out/voices.h5", "--name", "ann", "a.wav", *SYSTEM),
    "archive.h5": ("index", "out/archive.h5", "new.csv", *SYSTEM),
    "page.html": ("turns", "turns.csv", "--out", "out/page.html"),
    "clips": ("turns", "turns.csv", "--clips", "out/clips"),
    "vectors.npz": ("embed", "a.wav", "--out", "out/vectors.npz", *SYSTEM),
    "vectors.ark": ("embed", "a.wav", "--out", "out/vectors.ark", *SYSTEM),
    "vectors.h5": ("embed", "a.wav", "--out", "out/vectors.h5", *SYSTEM),
}
"""By what each writes in the folder `out`. All of these hold voices."""
every_output = pytest.mark.parametrize("name", COMMANDS)


@pytest.fixture(autouse=True)
def inputs(cli):
    Path("out").mkdir()
    change_inputs(0)
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def change_inputs(take):
    write(Path("a.wav"), voice(0, take, 8))
    shutil.copy("a.wav", f"take{take}.wav")
    for name, audio in (("turns.csv", "a.wav"), ("new.csv", f"take{take}.wav")):
        Path(name).write_text(f"file,start,end,speaker\n{audio},0,8,ann\n", encoding="utf-8")


def written():
    paths = [path for path in Path("out").rglob("*") if path.suffix != ".lock"]
    return {path: path.read_bytes() for path in paths if path.is_file()}


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def refuse(monkeypatch, function, code, times=float("inf")):
    """Makes a function of `os` fail for the files in `out`."""
    real, refusals = getattr(os, function), []

    def refusing(path, *arguments, **options):
        if Path(path).resolve().is_relative_to(Path("out").resolve()) and len(refusals) < times:
            refusals.append(path)
            raise OSError(code, os.strerror(code), path)
        return real(path, *arguments, **options)

    monkeypatch.setattr(os, function, refusing)


@every_output
def test_voices_are_for_their_owner_alone_without_any_chmod(cli, monkeypatch, name):
    refuse(monkeypatch, "chmod", errno.EPERM)
    assert cli(*COMMANDS[name])[0] == 0
    assert {mode(path) for path in written()} == {0o600}
    assert all(mode(path) == 0o700 for path in Path("out").rglob("*") if path.is_dir())


def test_other_files_and_the_users_own_choice_keep_their_permissions(cli):
    cli("turns", "turns.csv", "--out", "out/turns.rttm", "--out", "out/page.html", "--clips", "out")
    Path("out/page.html").chmod(0o640)
    assert cli(*COMMANDS["page.html"])[0] == 0
    assert [*map(mode, ("out", "out/turns.rttm", "out/page.html"))] == [0o755, 0o644, 0o640]


def test_only_the_cohorts_of_a_run_are_private_until_they_are_shared(cli, tmp_path, split):
    arguments = ("recipe", write_recipe(tmp_path), "--corpus", split, "--out", "out")
    assert cli(*arguments)[0] == 0
    assert [path.name for path in written() if mode(path) == 0o600] == ["systems.h5"]
    Path("out/systems.h5").chmod(0o640)
    assert cli(*arguments)[0] == 0 and mode("out/systems.h5") == 0o640


@every_output
@pytest.mark.parametrize("code", [errno.EPERM, errno.ENOTSUP])
def test_a_share_without_permissions_takes_a_change(cli, monkeypatch, name, code):
    cli(*COMMANDS[name])
    before = written()
    change_inputs(1)
    refuse(monkeypatch, "chmod", code)
    refuse(monkeypatch, "chown", code)
    assert cli(*COMMANDS[name])[0] == 0
    assert written() != before


@every_output
def test_a_file_in_use_is_waited_for_and_then_named(cli, monkeypatch, name):
    cli(*COMMANDS[name])
    before = written()
    change_inputs(1)
    with monkeypatch.context() as patch:
        patch.setattr(files, "IN_USE_SECONDS", 0)
        refuse(patch, "replace", errno.EACCES)
        code, _, messages = cli(*COMMANDS[name])
    assert code == 1 and written() == before
    assert name in messages and "another program has it open" in messages
    assert "space" not in messages
    refuse(monkeypatch, "replace", errno.EACCES, times=2)
    assert cli(*COMMANDS[name])[0] == 0 and written() != before


def test_another_fault_is_not_blamed_on_free_space(cli, monkeypatch):
    refuse(monkeypatch, "replace", errno.EIO)
    messages = cli(*COMMANDS["voices.h5"])[2]
    assert os.strerror(errno.EIO) in messages and "space" not in messages


@every_output
def test_a_full_disk_gets_one_message_and_the_command_can_be_repeated(cli, name):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    result = core_support.cli(*COMMANDS[name], preexec_fn=limit)
    (error,) = [line for line in result.stderr.splitlines() if "Error" in line]
    assert error.startswith(f"Error: out/{name}") and "Free some space" in error
    assert result.returncode == 1 and "Traceback" not in result.stderr and not written()
    assert cli(*COMMANDS[name])[0] == 0
