import json
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from spkframe import SpkframeError, Turns
from spkframe._utils.files import distinct_file_names
from spkframe.corpora import load_corpus

RATE = 8000
CSV = "file,start,end,speaker\na.wav,0,3,Ann Lee\na.wav,2,6,Bob\nb.wav,1,3.5,Ann Lee\n"
ROWS = [
    {"file": "a.wav", "start": 0, "end": 3, "speaker": "Ann Lee"},
    {"file": "a.wav", "start": 2, "end": 6, "speaker": "Bob"},
    {"file": "b.wav", "start": 1, "end": 3.5, "speaker": "Ann Lee"},
]


@pytest.fixture(autouse=True)
def samples(cli):
    """Of both a.wav and b.wav, whose turns are in t.csv."""
    noise = np.random.default_rng(0).integers(-9000, 9000, 6 * RATE, dtype="int16")
    for name in ("a.wav", "b.wav"):
        soundfile.write(name, noise, RATE)
    Path("t.csv").write_text(CSV)
    return noise


def test_talking_time_is_summed_over_recordings(cli):
    assert Turns("t.csv").speakers == {"Ann Lee": 5.5, "Bob": 4}
    assert "Ann Lee 0:06 58% 2" in " ".join(cli("turns", "t.csv")[1].split())
    assert Turns("t.csv", "b").speakers == {"Ann Lee": 2.5}


@pytest.mark.parametrize("suffix", ["csv", "rttm", "json"])
def test_turns_survive_each_format_and_the_loss_of_their_audio(cli, suffix):
    Path("out").mkdir()
    assert cli("turns", "t.csv", "--out", f"out/t.{suffix}")[0] == 0
    assert {each.speaker for each in load_corpus(f"out/t.{suffix}").utterances} == {
        "Ann Lee",
        "Bob",
    }
    Path("a.wav").unlink()
    assert json.loads(cli("turns", f"out/t.{suffix}", "--json")[1]) == ROWS
    assert cli("turns", f"out/t.{suffix}", "--out", "x.TextGrid")[0] == 0
    assert "audio is not at a.wav" in cli("turns", f"out/t.{suffix}", "--clips", "clips")[2]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '[{"start": 1, "end": 3, "speaker": "Ann"}]'),
        ("a.json", '{"segments": [{"start": 1, "end": 3, "speaker": "Ann", "text": "Hi"}]}'),
        ("a.csv", "Speaker;Start;Duration\nAnn;1,0;2\n"),
    ],
)
def test_turns_that_name_no_audio_are_of_the_file_beside_them(name, text):
    Path(name).write_text(text)
    assert Turns(name).as_dicts() == [{"file": "a.wav", "start": 1, "end": 3, "speaker": "Ann"}]
    (each,) = load_corpus(name).utterances
    assert (each.recording.path.name, each.start, each.end) == ("a.wav", 1, 3)


def test_each_recording_gets_its_own_file(cli):
    assert cli("turns", "t.csv", "--out", "x.srt")[0] == 0
    assert Path("x.b.srt").read_text() == "1\n00:00:01,000 --> 00:00:03,500\nAnn Lee\n\n"
    assert "Bob" in Path("x.a.srt").read_text()


def test_file_names_are_safe_and_distinct():
    names = distinct_file_names(["Ann Lee", "ann lee", "../x", "NUL", ".."])
    assert names == ["Ann Lee", "ann lee_2", "%2E.%2Fx", "NUL_", "%2E%2E"]


def test_renaming_merges_and_never_discards_an_edited_file(cli):
    assert "add --merge" in cli("turns", "t.csv", "--rename", "Bob", "Ann Lee")[2]
    _, output, messages = cli("turns", "t.csv", "--rename", "Bob", "Ann Lee", "--merge", "--json")
    assert {row["speaker"] for row in json.loads(output)} == {"Ann Lee"}
    assert "Merged" in messages
    assert "was not changed" in messages
    assert cli("turns", "t.csv", "--rename", "Bob", "Cy", "--out", "t.csv")[0] == 1
    assert "nobody is called" in cli("turns", "t.csv", "--rename", "Bo", "Cy")[2]
    assert "lose" in cli("turns", "t.csv", "--recording", "b", "--out", "t.csv", "--overwrite")[2]
    assert Path("t.csv").read_text() == CSV


def test_a_diarizers_label_is_someone_else_in_each_recording():
    Path("t.csv").write_text(CSV.replace("Ann Lee", "speaker 1"))
    turns = Turns("t.csv")
    assert turns.speakers == {"Bob": 4, "speaker 1 of a": 3, "speaker 1 of b": 2.5}
    turns.rename("speaker 1 of b", "Bob", merge=True)
    assert turns.speakers == {"Bob": 6.5, "speaker 1": 3}


def test_one_persons_turns_follow_a_renaming_by_any_of_their_labels():
    Path("t.csv").write_text(CSV.replace("Ann Lee", "speaker 1"))
    theirs = Turns("t.csv").of_speaker("speaker 1 of a")
    theirs.rename("speaker 1", "Ann")
    assert theirs.speakers == {"Ann": 3}
    theirs.rename(" Ann ", "Anne")
    assert theirs.speakers == {"Anne": 3}


def test_a_full_label_still_means_its_person_when_the_namesake_is_renamed(cli):
    Path("t.csv").write_text(CSV.replace("Ann Lee", "speaker 1"))
    renaming = ("--rename", "speaker 1 of b", "Cy")
    output = cli("turns", "t.csv", *renaming, "--speaker", "speaker 1 of a", "--json")[1]
    assert json.loads(output) == [ROWS[0] | {"speaker": "speaker 1"}]


def test_clips_are_a_corpus_without_the_overlaps(samples):
    Turns("t.csv").save_clips("clips")
    utterances = load_corpus("clips").utterances
    expected = {("Ann Lee", "a"): (0, 2), ("Ann Lee", "b"): (1, 3.5), ("Bob", "a"): (3, 6)}
    assert [(each.speaker, each.session) for each in utterances] == list(expected)
    for each, (start, end) in zip(utterances, expected.values(), strict=True):
        clip = soundfile.read(each.recording.path, dtype="int16")[0]
        np.testing.assert_allclose(clip, samples[start * RATE : int(end * RATE)], atol=1)


def test_clips_of_a_call_hold_one_side_and_keep_its_overlaps(samples):
    soundfile.write("a.wav", np.column_stack([samples, samples // 4]), RATE)
    Path("t.csv").write_text("file,start,end,speaker,channel\na.wav,0,3,Ann,1\na.wav,2,6,Bob,2\n")
    clip = soundfile.read(Turns("t.csv").save_clips("clips")[1], dtype="int16")[0]
    np.testing.assert_allclose(clip, samples[2 * RATE :] // 4, atol=1)


def test_clips_replace_only_their_own():
    first, *_, last = Turns("t.csv").save_clips("clips")
    Turns("t.csv").save_clips("clips")
    first.unlink()
    last.write_text("mine")
    with pytest.raises(SpkframeError, match="left as it is"):
        Turns("t.csv").save_clips("clips")
    assert last.read_text() == "mine"
    assert not first.exists()


@pytest.mark.parametrize("way", ["flag", "yes", "no"])
def test_a_library_merges_only_once_that_is_confirmed(cli, quick, monkeypatch, way):
    seconds = sum(each.seconds for each in quick.speakers())
    monkeypatch.setattr(sys.stdin, "isatty", lambda: way != "flag")
    monkeypatch.setattr("typer.confirm", lambda *_, **__: way == "yes")
    code, *_ = cli("speakers", quick.path, "--rename", "s0", "s1", *["--merge"] * (way == "flag"))
    assert (code, len(quick.speakers())) == ((1, 2) if way == "no" else (0, 1))
    assert quick.speakers()[-1].name == "s1"
    assert sum(each.seconds for each in quick.speakers()) == pytest.approx(seconds, abs=0.02)
