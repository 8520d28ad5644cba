import json
import os
import re

import numpy as np
import pytest

import spkframe
from library_support import RATE, write
from made_up_transcripts import SRT, TURNS, said, segment, subtitles
from spkframe import SpkframeError, read_transcript


def test_text_has_a_paragraph_for_each_turn(name, saved):
    segments = [segment("One two.", 0), segment("Three four? Five six.", 2), segment("Seven.", 5)]
    assert saved(name(segments), ".txt") == (
        "[00:00:00] Ann: One two. Three four?\n\n[00:00:03] Bo: Five six. Seven.\n"
    )


def test_only_a_transcript_of_other_audio_is_refused(name):
    def lines(*starts):
        return [segment("a b c d", start) for start in starts]

    turns = [(0, 30, "Ann"), (30, 60, "Bo")]
    with pytest.raises(SpkframeError, match="runs for 89 s, and the recording for 60 s"):
        name(lines(*range(0, 90, 3)), turns, 60)
    with pytest.raises(SpkframeError, match="75% of its text falls where nobody speaks"):
        name(lines(0, 100, 110, 120), turns)
    assert said(name(lines(40), turns, 60)) == [("Bo", "a b c d")]
    assert all(line.speaker for line in name(lines(*range(2, 63, 2)), turns, 60))
    assert [line.speaker for line in name(lines(0, 40, 80), turns, 60)] == ["Ann", "Bo", None]


def invented(texts, start):
    return [
        {"start": start + 3 * at, "end": start + 3 * at + 2, "text": text}
        for at, text in enumerate(texts)
    ]


TALK = [segment("How are you today?", 0.5), segment("Very well, thank you.", 3.5)]
LOOP = [" Do come again."] * 12
VARIED = [f" Here is remark {number}." for number in range(12)]


@pytest.mark.parametrize(("texts", "seconds"), [(LOOP, 60), (LOOP, 20), (LOOP, None), (VARIED, 60)])
def test_lines_invented_in_a_silent_tail_have_no_name(name, texts, seconds):
    named = name(TALK + invented(texts, 10), seconds=seconds)
    assert [line.speaker for line in named] == ["Ann", "Bo"] + [None] * 12


def test_a_repeated_line_has_no_name_even_near_the_last_turn(name):
    named = name(TALK + invented(LOOP, 6.5), seconds=60)
    assert [line.speaker for line in named] == ["Ann", "Bo"] + [None] * 12


def test_lines_invented_during_a_long_wait_have_no_name(name):
    named = name([*TALK, *invented(LOOP, 10), segment("Back now.", 50)], [*TURNS, (50, 51, "Bo")])
    assert [line.speaker for line in named] == ["Ann", "Bo", *[None] * 12, "Bo"]


@pytest.mark.parametrize(
    ("lines", "seconds", "message"),
    [
        (TALK + invented(VARIED, 10), 20, "it runs for 45 s"),
        (TALK + invented(LOOP * 4, 10), 20, "it runs for 153 s"),
        (TALK + invented(VARIED, 10), None, "where nobody speaks"),
        (invented(LOOP, 10), 60, "100% of its text"),
        (invented(VARIED, 5), 60, "where nobody speaks"),
    ],
)
def test_a_silent_tail_does_not_excuse_other_audio(name, lines, seconds, message):
    with pytest.raises(SpkframeError, match=message):
        name(lines, seconds=seconds)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no timed text"),
        ("Just words.", "no timed text"),
        ({"segments": []}, "no timed text"),
        ('{"segments": [', "not valid JSON"),
        ([{"start": 0, "end": 1, "speaker": "A"}], "segment 1 needs a text"),
        ([{"start": float("nan"), "end": 1, "text": "A"}], "segment 1 needs"),
        (SRT.replace("03,250 -->", "03,250 ->"), "line 7: these times"),
        (SRT.replace("00:00:03,250 --> 00:00:05,000", "00:03 -> 00:05"), "line 7: these times"),
        (SRT.replace("\n\n2", "\n2").replace("250 -->", "250 ->"), "line 6: these times"),
        (SRT.replace(" 00:00:05,000", ""), "line 7: these times"),
        ({"text": "Hi", "words": [], "segments": None}, "no timed text"),
        (SRT.replace("Is", "É").encode("cp1252"), "not UTF-8"),
    ],
)
def test_bad_files(name, content, message):
    with pytest.raises(SpkframeError, match=message):
        name(content)


@pytest.fixture
def files(tmp_path):
    for stem in ("talk", "talk.2"):
        write(tmp_path / f"{stem}.wav", (0.1 * np.sin(np.arange(6 * RATE)), RATE))
    rows = ["talk.2.wav,0,6,Cy", "talk.wav,0,3,Ann", "talk.wav,3,6,Bo"]
    (tmp_path / "turns.csv").write_text("\n".join(["file,start,end,speaker", *rows]))
    (tmp_path / "talk.srt").write_text(SRT)
    return "turns", "turns.csv", "--transcript", "talk.srt"


def test_the_json_of_someone_without_words_is_an_empty_list(cli, files, tmp_path):
    (tmp_path / "talk.srt").write_text(subtitles((0, 2, "Hello there.")))
    code, output, _ = cli(*files, "--speaker", "Bo", "--json")
    assert (code, json.loads(output)) == (0, [])


def test_turns_prints_or_writes_it(cli, files, tmp_path):
    text = "[00:00:00] Ann: Is x < y & z? 42\n\n[00:00:03] Bo: [Laughter] Note: it is.\n"
    assert cli(*files)[:2] == (0, text)
    assert "] Di: " in cli(*files, "--rename", "Bo", "Di")[1]
    assert [row["speaker"] for row in json.loads(cli(*files, "--json")[1])] == ["Ann", "Bo"]
    assert cli(*files, "--out", "a.txt", "--out", "a.rttm", "--out", "a.html")[0] == 0
    assert (tmp_path / "a.txt").read_text() == text
    assert len((tmp_path / "a.rttm").read_text().splitlines()) == 2
    (tmp_path / "talk.2.en.srt").write_text(SRT)
    assert "] Cy: " in cli(*files[:3], "talk.2.en.srt")[1]
    (tmp_path / "other.srt").write_text(SRT)
    assert "Add --recording" in cli(*files[:3], "other.srt")[2]


def test_diarize_takes_it(cli, files, tmp_path, monkeypatch):
    found = spkframe.Turns(tmp_path / "turns.csv").of("talk.wav")
    monkeypatch.setattr(spkframe, "diarize", lambda *_, **__: found)
    options = ("--transcript", "talk.srt", "--recipe", "everyday")
    assert cli("diarize", "talk.wav", *options)[:2] == cli(*files)[:2]
    assert "one recording, not 2" in cli("diarize", "talk.wav", "talk.2.wav", *options)[2]


def test_a_note_counts_the_lines_without_a_name(cli, files, tmp_path):
    (tmp_path / "talk.json").write_text(json.dumps(TALK + invented(LOOP[:8], 10)))
    code, _, message = cli(*files[:3], "talk.json")
    assert code == 0 and "no name for 8 lines" in message


@pytest.mark.parametrize(
    ("file", "namesake"),
    [
        ("talk.2.srt", "talk.2.wav"),
        ("friday.en.srt", "friday.mp3"),
        ("talk.srt", None),
        ("talk.mp3.srt", None),
        ("captions.srt", None),
    ],
)
def test_a_transcript_named_after_another_recording_is_pointed_out(
    cli, files, tmp_path, monkeypatch, file, namesake
):
    turns = spkframe.Turns(tmp_path / "turns.csv").of("talk.wav")
    monkeypatch.setattr(spkframe, "diarize", lambda *_, **__: turns)
    for other in ("friday.mp3", "talk.mp3"):
        (tmp_path / other).touch()
    (tmp_path / file).write_text(SRT)
    for command in (
        ("turns", "turns.csv", "--recording", "talk.wav"),
        ("diarize", "talk.wav", "--recipe", "everyday"),
    ):
        code, text, message = cli(*command, "--transcript", file)
        assert code == 0 and "] Ann: " in text
        assert re.findall(r"named after (\S+),", message) == ([namesake] if namesake else [])


def test_the_other_recording_may_be_known_only_by_its_turns(cli, files, tmp_path):
    (tmp_path / "talk.2.wav").unlink()
    (tmp_path / "talk.2.srt").write_text(SRT)
    assert "named after talk.2.wav" in cli(*files[:3], "talk.2.srt", "--recording", "talk")[2]


@pytest.mark.parametrize("marks", ["\u202b\u202c", "\u2067\u2069", "\u200f\u200e"])
def test_direction_marks_stay_in_every_output(cli, files, tmp_path, marks):
    text = f"{marks[0]}\u05db\u05df?{marks[1]}"
    (tmp_path / "talk.srt").write_text(subtitles((0, 2, text)), encoding="utf-8")
    for suffix in (".txt", ".srt", ".vtt", ".json", ".html"):
        assert cli(*files, "--out", f"named{suffix}")[0] == 0
        written = (tmp_path / f"named{suffix}").read_text(encoding="utf-8")
        assert (json.dumps(f" {text}") if suffix == ".html" else text) in written
    assert text in cli(*files)[1]
    assert text in cli(*files, "--csv")[1]
    assert json.loads(cli(*files, "--json")[1])[0]["text"] == text


@pytest.mark.parametrize("options", [(), ("--csv",), ("--json",)])
def test_words_cannot_command_a_terminal(cli, files, tmp_path, options):
    (tmp_path / "talk.srt").write_text(subtitles((0, 2, "a\x1b[2J\x9b0m\x07b")), encoding="utf-8")
    printed = cli(*files, *options)[1]
    assert "[2J" in printed and printed.replace("\n", "").isprintable()


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
@pytest.mark.parametrize("out", ["link.srt", "link.csv"])
def test_the_input_is_never_replaced(cli, files, tmp_path, link, out):
    out = tmp_path / (out if link else "talk.srt")
    if link is os.symlink and os.name == "nt":
        pytest.skip("needs a privilege")
    if link:
        link(tmp_path / "talk.srt", out)
    code, _, message = cli(*files, "--out", out, "--overwrite")
    assert code and "never replaced" in message
    with pytest.raises(SpkframeError, match="never replaced"):
        read_transcript(tmp_path / "talk.srt").save(out, overwrite=True)
    assert (tmp_path / "talk.srt").read_text() == SRT
