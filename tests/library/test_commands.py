"""The five commands, as someone with a folder of recordings uses them."""

import json
import os
import stat
from pathlib import Path

import numpy as np
import pytest

from library_support import RATE, enrolments, recipe, voice, write
from spkframe import AudioError, Library, SpkframeError


def unusable_files(folder):
    seconds, rng = np.arange(2 * RATE) / RATE, np.random.default_rng(0)
    whole = write(folder / "whole.wav", voice(0, 12)).read_bytes()
    (folder / "whole.wav").unlink()
    for name, content in {"empty": b"", "truncated": whole[:50_000], "text": b"hello" * 99}.items():
        (folder / f"{name}.wav").write_bytes(content)
    sounds = {
        "silent": 0 * seconds,
        "10ms": voice(0, 13, 0.01)[0],
        "nan": np.where(seconds > 1, np.nan, voice(0, 12, 2)[0]),
        "noise": rng.normal(0, 0.1, len(seconds)),
        "tone": 0.3 * np.sin(2 * np.pi * 440 * seconds),
        "beeps": 0.3 * np.sin(2 * np.pi * 900 * seconds) * (seconds % 0.5 < 0.25),
        "click": np.where(seconds == 1, 0.9, 0),
    }
    for name, samples in sounds.items():
        write(folder / f"{name}.wav", (samples, RATE), "FLOAT")
    return sorted(folder.glob("*.wav"))


def test_from_a_folder_to_names(cli, tmp_path):
    for number, name in enumerate(["Ann Lee", "Zoë"]):
        write(tmp_path / f"voices/{name}/a.WAV", voice(number, 0, 10))
        write(tmp_path / f"calls/{number}.flac", voice(number, 14))
    (tmp_path / "voices/Zoë/._a.WAV").write_bytes(b"litter")
    write(tmp_path / "calls/stranger.flac", voice(3, 14))
    cache = sorted(Path(os.environ["SPKFRAME_CACHE"]).rglob("*"))

    assert cli("enroll", "lib.h5", "voices", "--recipe", "everyday")[0] == 0
    assert stat.S_IMODE((tmp_path / "lib.h5").stat().st_mode) == 0o600
    (tmp_path / "lib.h5").rename(tmp_path / "moved.h5")
    code, output, _ = cli("identify", "moved.h5", "calls", "--threshold", 8, "--json")
    rows = json.loads(output)
    assert (code, [row["speaker"] for row in rows]) == (0, ["Ann Lee", "Zoë", None])
    assert rows[0]["file"] == "calls/0.flac"
    assert rows[0]["score"] > rows[2]["score"]
    assert "unknown" in cli("identify", "moved.h5", "calls/stranger.flac", "--threshold", 8)[1]

    rows = json.loads(cli("verify", "moved.h5", "Zoë", "calls/1.flac", "calls/0.flac", "--json")[1])
    assert [row["accepted"] for row in rows] == [True, False]
    assert rows[0]["llr"] > 0 > rows[1]["llr"]
    assert "Did you mean 'Ann Lee'?" in cli("verify", "moved.h5", "ann le", "calls/0.flac")[2]
    assert sorted(Path(os.environ["SPKFRAME_CACHE"]).rglob("*")) == cache


def test_a_stranger_is_unknown_by_default(default):
    assert [default.identify(voice(n, 13, 3)).speaker for n in range(4)] == ["s0", "s1", "s2", None]


def test_unusable_files_get_no_name_and_stop_no_other(cli, default, tmp_path):
    bad = [*unusable_files(tmp_path), tmp_path / "missing.wav"]
    good = write(tmp_path / "good.flac", voice(1, 14))
    code, output, messages = cli("identify", default.path, *bad, good, "--json")
    *failed, last = json.loads(output)
    assert (code, last["speaker"]) == (1, "s1")
    for path, row in zip(bad, failed, strict=True):
        assert row.keys() == {"file", "error"}
        assert row["error"].startswith(f"{path}: ")
        assert row["error"] in messages

    code, _, messages = cli("enroll", "new.h5", "--name", "x", *bad, good)
    assert (code, messages.count("Error: ")) == (1, len(bad))
    assert [each.recordings for each in Library("new.h5").speakers()] == [1]
    assert cli("enroll", "none.h5", "--name", "x", *bad)[0] == 1
    assert not (tmp_path / "none.h5").exists()


def test_a_recording_is_enrolled_once(cli, quick, tmp_path):
    first, copy = (write(tmp_path / name, voice(0, 5)) for name in ("a.wav", "b.wav"))
    assert quick.enroll("s0", first, copy).added == {"s0": 1}
    before = quick.path.read_bytes()
    assert cli("enroll", quick.path, "--name", "s0", first)[0] == 0
    code, _, messages = cli("enroll", quick.path, "--name", "s1", first)
    assert (code, "enrolled as 's0'" in messages) == (1, True)
    assert quick.path.read_bytes() == before
    assert [each.recordings for each in quick.speakers()] == [2, 1]


def test_names_stay_text(cli, quick, tmp_path):
    names = ["a/b", "..", "[bold]x", "<script>", "=1+1", "007", "$x^$", "\x1b[2J", "名前", "\udcff"]
    for number, name in enumerate(names):
        quick.enroll(name, voice(2 + number % 6, 4 * (number // 6), 3))
    listed = json.loads(cli("speakers", quick.path, "--json")[1])
    assert {each["name"] for each in listed} == {"s0", "s1", *names}
    table = cli("speakers", quick.path)[1]
    assert "[bold]x" in table
    assert "\x1b" not in table
    assert cli("explain", quick.path, write(tmp_path / "x.wav", voice(2, 4, 1)))[0] == 0
    assert cli("speakers", quick.path, "--remove", "a/b", "--remove", "..")[0] == 0
    assert len(quick.speakers()) == len(names)
    assert quick.verify("007", voice(7, 9)).name == "007"


def test_accents_have_one_spelling(quick):
    quick.enroll("Zoe\u0308", voice(2))
    quick.enroll("Zo\u00eb ", voice(2, 4))
    assert {each.name: each.recordings for each in quick.speakers()}["Zo\u00eb"] == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["identify", "no.h5", "a.wav"], "no such library"),
        (["enroll", "voices.h5", "a.wav"], "--name"),
        (["enroll", "voices.h5", "--name", " ", "a.wav"], "name must be"),
        (["enroll", ".", "--name", "x", "a.wav"], "not a file"),
        (["enroll", "no/x.h5", "--name", "x", "a.wav"], "no folder"),
        (["enroll", "x.h5", "--name", "x", "a.wav", "--set", "seed=1"], "--recipe"),
        (["enroll", "x.h5", "--name", "x", "a.wav", "--recipe", "mgm"], "--only"),
        (["identify", "voices.h5", "a.wav", "--threshold", "nan"], "finite"),
        (["speakers", "voices.h5", "--remove", "s0", "--remove", "s9"], "not enrolled"),
        (["explain", "voices.h5", "a.wav", "--out", "voices.h5"], ".png"),
    ],
)
def test_a_mistake_gets_one_message(cli, quick, tmp_path, arguments, cause):
    write(tmp_path / "a.wav", voice(0, 5, 1))
    before = quick.path.read_bytes()
    code, output, messages = cli(*arguments)
    assert (code, output, messages.count("\n")) == (1, "", 1)
    assert cause in messages
    assert quick.path.read_bytes() == before


def test_a_library_keeps_its_system(quick, tmp_path):
    Library(quick.path, recipe=recipe(tmp_path)).enroll("s2", voice(2))
    other = Library(quick.path, recipe=recipe(tmp_path), settings={"mfcc.coefficients": 9})
    with pytest.raises(SpkframeError, match="other settings"):
        other.enroll("s3", voice(3))


def test_everyone_can_be_removed(quick):
    quick.remove("s0", "s1")
    assert quick.identify(voice(0)).speaker is None
    quick.enroll("s2", voice(2))
    assert quick.identify(voice(2, 8)).closest == "s2"


def test_arrays_need_a_rate(quick):
    with pytest.raises(SpkframeError, match=r"\(samples, rate\)"):
        quick.identify(voice(0)[0])
    with pytest.raises(AudioError, match="silent"):
        quick.identify((np.zeros(RATE), RATE))


def test_speakers_are_renamed_and_recordings_taken_back(cli, quick, tmp_path):
    test, before = voice(0, 13), quick.identify(voice(0, 13)).scores
    files = [write(tmp_path / f"{n}.wav", voice(2, 4 * n)) for n in range(2)]
    assert cli("enroll", quick.path, "--name", "s0", *files)[0] == 0
    assert quick.identify(test).scores != before
    listed = json.loads(cli("speakers", quick.path, "--recordings", "--json")[1])
    for which in (files[0], listed[2]["id"]):
        assert cli("speakers", quick.path, "--remove-recording", which)[0] == 0
    assert quick.identify(test).scores == before
    assert "not enrolled" in cli("speakers", quick.path, "--remove-recording", files[0])[2]

    assert "add --merge" in cli("speakers", quick.path, "--rename", "s0", "s1")[2]
    output = cli("speakers", quick.path, "--rename", "s0", "=z", "--csv")[1]
    assert [line.split(",")[0] for line in output.splitlines()] == ["name", "'=z", "s1"]
    assert quick.identify(test).scores == {"=z": before["s0"], "s1": before["s1"]}


def test_someone_else_joins_a_name_only_by_force():
    library = Library(recipe="everyday")
    library.enroll_folder(enrolments(range(3), 7))
    assert library.enroll("s0", voice(0, 8, 7)).added == {"s0": 1}
    refused = library.enroll("s0", voice(5, 0, 7))
    assert (refused.added, "does not sound like 's0'" in refused.errors[0]) == ({}, True)
    assert library.enroll("s0", voice(5, 0, 7), force=True).added == {"s0": 1}
    assert "'twin' sounds like 's1'" in library.enroll("twin", voice(1, 8, 7)).notes[0]


def test_an_answer_says_what_limited_it(default):
    samples, rng = voice(1, 13)[0], np.random.default_rng(0)
    changed = {
        "little speech": samples[:RATE],
        "noise": samples + rng.normal(0, samples.std() / 2, len(samples)),
        "clipping": np.clip(samples, -samples.std(), samples.std()),
    }
    clean = default.identify((samples, RATE)).notes
    for note, audio in changed.items():
        assert note in set(default.identify((audio, RATE)).notes) - set(clean)


def test_folders_are_walked_in_one_way(cli, quick, tmp_path):
    write(tmp_path / "ann/1.wav", voice(2)), write(tmp_path / "ann/.Trash/2.wav", voice(3))
    assert quick.enroll("ann", tmp_path / "ann").added == {"ann": 1}
    (tmp_path / "calls").mkdir(), (tmp_path / "calls/linked").symlink_to(tmp_path / "ann")
    lines = cli("identify", quick.path, "calls", "--csv")[1].splitlines()
    assert [line.split(",")[0] for line in lines] == ["file", "calls/linked/1.wav"]
