"""Nothing damages a library, and a library from someone else does no harm."""

import json
import os
import random
import resource
import signal
import stat
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import h5py
import pytest

from core_support import command
from library_support import QUICK, recipe, voice, write
from spkframe import Library, SpkframeError
from spkframe._utils.hdf5 import Document, Format
from spkframe.plugin import FrameFilter, option
from spkframe.plugin.registry import Registration, registry

LIBRARY = Format("library", 3)
KILLS = int(os.environ.get("SPKFRAME_KILLS", "2"))
CHURN = """
import sys, spkframe
library = spkframe.Library(sys.argv[1])
while True:
    library.enroll("passing", sys.argv[2])
    print(flush=True)
    library.remove("passing")
"""


def names(library):
    return {each.name for each in library.speakers()}


def visible_and_partial(folder):
    return {path.name for path in folder.iterdir() if path.suffix != ".lock"}


@pytest.mark.parametrize("stop", [signal.SIGKILL] * KILLS + [signal.SIGINT])
def test_a_writer_may_be_stopped_at_any_moment(quick, tmp_path, stop):
    sound = write(tmp_path / "a.wav", voice(2, 0, 1))
    expected, files = quick.identify(voice(0, 9, 2)), visible_and_partial(tmp_path)
    arguments = [sys.executable, "-c", CHURN, quick.path, sound]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as writer:
        assert writer.stdout.readline()
        time.sleep(random.uniform(0, 0.15))
        writer.send_signal(stop)
    assert names(quick) - {"passing"} == {"s0", "s1"}
    quick.enroll("passing", sound)
    quick.remove("passing")
    assert quick.identify(voice(0, 9, 2)) == expected
    assert visible_and_partial(tmp_path) == files


def test_removal_also_clears_what_a_killed_writer_left(quick, tmp_path, monkeypatch):
    unfinished, rename = [], Path.replace
    monkeypatch.setattr(
        Path, "replace", lambda old, new: unfinished.append(old) or rename(old, new)
    )
    quick.enroll("a secret name", voice(2))
    features = quick.recognizer.features(voice(2)).values[9].tobytes()
    assert features in quick.path.read_bytes()
    unfinished[-1].write_bytes(quick.path.read_bytes())
    quick.remove("a secret name")
    left = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert features not in left
    assert b"a secret name" not in left


def test_a_full_disk_changes_nothing(quick, tmp_path):
    sound = write(tmp_path / "a.wav", voice(2))
    before, files = quick.path.read_bytes(), visible_and_partial(tmp_path)
    result = subprocess.run(
        command("enroll", quick.path, "--name", "new", sound),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (len(before), len(before))),
    )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "free space" in result.stderr
    assert (quick.path.read_bytes(), visible_and_partial(tmp_path)) == (before, files)


def test_two_enrolments_at_once_both_last(tmp_path):
    path, link, system = tmp_path / "new.h5", tmp_path / "link.h5", recipe(tmp_path)
    link.symlink_to(path)
    sounds = [write(tmp_path / f"{n}.wav", voice(n)) for n in range(2)]
    writers = [
        subprocess.Popen(command("enroll", place, "--recipe", system, "--name", sound.stem, sound))
        for place, sound in zip((path, link), sounds, strict=True)
    ]
    assert [writer.wait(120) for writer in writers] == [0, 0]
    assert names(Library(path)) == {"0", "1"}
    assert link.is_symlink()


def test_an_owner_who_shared_the_file_keeps_it_shared(quick):
    quick.path.chmod(0o640)
    quick.remove("s1")
    assert stat.S_IMODE(quick.path.stat().st_mode) == 0o640


def edited(change):
    def edit(path):
        document = LIBRARY.read(path)
        meta, arrays = json.loads(json.dumps(document.meta)), dict(document.arrays)
        change(meta["system"], arrays)
        LIBRARY.write(path, Document(meta, arrays))

    return edit


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[data.index(LIBRARY.read(path).arrays["0/features/values"].tobytes())] ^= 1
    path.write_bytes(data)


def link_outside(path):
    path.with_name("outside.h5").write_bytes(path.read_bytes())
    with h5py.File(path, "r+") as file:
        del file["arrays"]
        file["arrays"] = h5py.ExternalLink("outside.h5", "arrays")


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (flip_a_bit, "checksum"),
        (lambda path: path.write_text("my notes"), "not a spkframe library"),
        (lambda path: Format("run", 1).write(path, Document({}, {})), "not a spkframe library"),
        (lambda path: Format("library", 99).write(path, Document({}, {})), "newer"),
        (lambda path: Format("library", 1).write(path, Document({}, {})), "damaged"),
        (link_outside, "link"),
        (edited(lambda system, _: system["model"].update(step="gone")), "no installed plugin"),
        (edited(lambda system, _: system["model"].update(novel=1)), "Upgrade"),
        (edited(lambda system, _: system.update(model=system["scorer"])), "no installed plugin"),
        (edited(lambda _, arrays: arrays.clear()), "damaged"),
    ],
)
def test_a_file_that_cannot_be_used_is_left_alone(cli, quick, tmp_path, harm, cause):
    harm(quick.path)
    before, sound = quick.path.read_bytes(), write(tmp_path / "a.wav", voice(2, 0, 1))
    listing = [["speakers"]] * (cause not in ("no installed plugin", "Upgrade"))
    for verb, *rest in (["enroll", "--name", "x", sound], ["identify", sound], *listing):
        code, _, messages = cli(verb, quick.path, *rest)
        assert (code, cause in messages, str(quick.path) in messages) == (1, True, True)
    assert quick.path.read_bytes() == before


@dataclass(frozen=True)
class Scaled(FrameFilter):
    """Multiplies by the number in a file."""

    name = "scaled"
    file: Path | None = option(None, "Holds the number")

    def apply(self, frames, rng):
        return frames.with_values(frames.values * float(self.file.read_text()))


def test_steps_open_other_files_only_if_trusted(tmp_path, monkeypatch):
    monkeypatch.setitem(registry().entries, "scaled", Registration(Scaled, "test"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gain.txt").write_text("2")
    recipe(tmp_path, QUICK.replace('"speech"', '"scaled"') + 'scaled.file = "gain.txt"')
    (tmp_path / "elsewhere").mkdir()
    path = tmp_path / "elsewhere/a.h5"
    Library(path, recipe="recipe.toml").enroll("s0", voice(0))
    with pytest.raises(SpkframeError, match=r"gain\.txt.*--trust"):
        Library(path).identify(voice(0, 9))
    assert Library(path, trust=True).identify(voice(0, 9)).closest == "s0"


def test_a_protected_library_is_left_alone(cli, quick):
    quick.path.chmod(0o444)
    before = quick.path.read_bytes()
    code, _, messages = cli("speakers", quick.path, "--remove", "s0")
    assert (code, "write-protected" in messages) == (1, True)
    assert (quick.path.read_bytes(), stat.S_IMODE(quick.path.stat().st_mode)) == (before, 0o444)


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="only Linux has files with no name")
def test_a_library_being_written_has_no_name(quick, tmp_path, monkeypatch):
    files, seen = visible_and_partial(tmp_path), []
    monkeypatch.setattr(os, "fsync", lambda _: seen.append(visible_and_partial(tmp_path)))
    quick.remove("s1")
    assert seen == [files]
