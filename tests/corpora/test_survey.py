import json

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from spkframe.cli import app
from spkframe.survey import Part, survey


def copy(source, target):
    target.parent.mkdir(exist_ok=True)
    soundfile.write(target, *soundfile.read(source, dtype="int16"))


def test_a_sound_corpus_is_counted(make):
    root = make("enroll/al/x/1.wav", "enroll/bo/x/1.wav", "test/al/y/1.wav")
    soundfile.write(root / "test/al/y/2.flac", np.sin(np.arange(44100)), 44100)
    result = CliRunner().invoke(app, ["corpus", str(root), "--json"])
    found = json.loads(result.stdout)
    assert (result.exit_code, found["problems"]) == (0, [])
    assert (found["speakers"], found["sessions"], found["utterances"]) == (2, 3, 4)
    assert found["hours"] == pytest.approx(2.5 / 3600)
    assert found["sample_rates"] == {"8000": 3, "44100": 1}
    assert survey(root).parts["test"] == Part(1, 1, 2, 1.5 / 3600)


def test_every_problem_is_reported_at_once_as_plain_text(make, put):
    root = make("al/1.wav", "al/2.wav", "[bold]x/1.wav", "loose.wav")
    put("[bold]x/empty.wav", b"")
    put("al/\x1b[2Jtext.mp3", "words")
    put("al/cut.wav", (root / "al/1.wav").read_bytes()[:5000])
    soundfile.write(root / "al/silent.wav", np.full(8000, 0.1), 8000)
    soundfile.write(root / "al/short.wav", np.sin(np.arange(80)), 8000)
    soundfile.write(root / "al/nan.wav", np.full(8000, np.nan), 8000, "FLOAT")
    copy(root / "al/1.wav", root / "bo/1.flac")
    copy(root / "al/2.wav", root / "al/3.wav")
    result = CliRunner().invoke(app, ["corpus", str(root)])
    assert result.exit_code == 1
    for part in (
        *("9 problems", "'loose.wav'", "[bold]x/empty.wav: empty", r"\x1b[2Jtext.mp3: not audio"),
        *("cut.wav: truncated", "silent.wav: silent", "short.wav: too short", "nan.wav: has NaN"),
        *("under two speakers, 'al' and 'bo'", "3.wav) are the same audio. Remove one"),
    ):
        assert part in result.stdout


def test_segments_are_checked_against_their_audio_and_each_other(tmp_path, put):
    samples = np.concatenate([np.sin(np.arange(24000)), np.zeros(16000)])
    soundfile.write(tmp_path / "a.wav", samples, 8000)
    rows = ("enroll,0,1", "test,1,2", "test,0.5,1.5", "test,3,5", "test,6,7")
    text = "path,speaker,role,start,end\n" + "".join(f"a.wav,al,{row}\n" for row in rows)
    silent, late, shared, _ = survey(put("list.csv", text)).problems
    assert "'a.wav@3-5' is silent" in silent
    assert "'a.wav@6-7' goes past its end" in late
    assert "test 'a.wav@0.5-1.5'" in shared
    assert "enroll utterance 'a.wav@0-1'" in shared


def test_audio_on_both_sides_matters_only_within_a_trial(make, put):
    root = make("a/1.wav", "a/2.wav", "b/1.wav")
    trials = "1 a/1.wav a/2.wav\n0 a/2.wav b/1.wav\n"
    assert survey(put("trials", trials)).problems == ()
    copy(root / "a/1.wav", root / "a/3.flac")
    [problem] = survey(put("trials", trials + "1 a/1.wav a/3.flac\n")).problems
    assert "The test 'a/3.flac'" in problem
