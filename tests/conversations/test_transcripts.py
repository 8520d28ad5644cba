import json
import os
import random
import re

import numpy as np
import pytest

import spkframe
from library_support import RATE, write
from spkframe import Diarization, SpkframeError, read_transcript
from spkframe.audio import AudioFile
from spkframe.lists import Turn

TURNS = [(0, 3, "Ann"), (3, 6, "Bo")]
SRT = """1
00:00:00,500 --> 00:00:02,500 X1:40 X2:600
{\\an8}<i>Is x < y & z?</i>
42

2
00:00:03,250 --> 00:00:05,000
[Laughter] Note: it is.

"""
VTT = """WEBVTT - a title
Language: en

STYLE
::cue { color: red }

intro
00:00:00.500 --> 00:00:02.500 align:start
<c.red>Is</c> <i>x &lt; y &amp; z?</i>

NOTE checked
twice

00:00:03.250 --> 00:00:05.000
It <00:00:04.000>is.

"""


@pytest.fixture
def name(tmp_path):
    """Reads text, bytes or JSON, and names it from turns whose audio is gone."""

    def named(content, turns=TURNS, seconds=None):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / "in").write_bytes(content if isinstance(content, bytes) else content.encode())
        turns = [Turn(*each) for each in turns]
        found = Diarization(AudioFile(tmp_path / "talk.wav"), turns, known_seconds=seconds)
        return read_transcript(tmp_path / "in").with_speakers(found)

    return named


@pytest.fixture
def saved(tmp_path):
    def text(transcript, suffix):
        transcript.save(tmp_path / f"out{suffix}")
        return (tmp_path / f"out{suffix}").read_text(encoding="utf-8")

    return text


def segment(words, start, step=0.5, gap=" "):
    timed = [
        {"word": gap + word, "start": start + step * index, "end": start + step * (index + 1)}
        for index, word in enumerate(words.split())
    ]
    text = "".join(each["word"] for each in timed)
    return {"start": start, "end": timed[-1]["end"], "text": text, "words": timed}


def said(transcript):
    return [(line.speaker, line.text.strip()) for line in transcript]


def test_srt_gains_only_labels(name, saved):
    expected = SRT.replace("<i>", "[Ann]: <i>").replace("[Laughter]", "[Bo]: [Laughter]")
    assert saved(name(SRT), ".srt") == expected
    assert saved(name(expected), ".srt") == expected


def test_webvtt_gains_only_voices(name, saved):
    expected = VTT.replace("<c.red>", "<v Ann><c.red>").replace("It <", "<v Bo>It <")
    assert saved(name(VTT), ".vtt") == expected
    assert saved(name(expected), ".vtt") == expected


def test_subtitles_convert(name, saved):
    assert "<v Ann><i>Is x &lt; y &amp; z?</i>\n42\n" in saved(name(SRT), ".vtt")
    assert "1\n00:00:00,500 --> 00:00:02,500\n[Ann]: Is <i>x < y & z?</i>\n" in saved(
        name(VTT), ".srt"
    )
    last = json.loads(saved(name(VTT), ".json"))["segments"][1]
    assert last == {"id": 1, "start": 3.25, "end": 5, "text": " It is.", "speaker": "Bo"}


@pytest.mark.parametrize("label", ["[SPEAKER_00]: ", "(speaker 1)", "<v Speaker0>"])
def test_other_programs_labels_are_replaced(name, label):
    assert said(name(f"WEBVTT\n\n00:01.000 --> 00:02.000\n{label}Hello")) == [("Ann", "Hello")]


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
def test_a_name_stays_text(name, saved, suffix):
    turns = [(0, 6, "<b>A]: &\n\n--> {x}")]
    once = saved(name(SRT, turns), suffix)
    assert "<b>" not in once
    assert [line.text for line in name(once)] == [line.text for line in name(SRT)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows(name, encoding):
    assert name(SRT.replace("\n", "\r\n").encode(encoding)).lines == name(SRT).lines


def test_text_has_a_paragraph_for_each_turn(name, saved):
    segments = [segment("One two.", 0), segment("Three four? Five six.", 2), segment("Seven.", 5)]
    assert saved(name(segments), ".txt") == (
        "[00:00:00] Ann: One two. Three four?\n\n[00:00:03] Bo: Five six. Seven.\n"
    )


def test_whisper_is_split_and_keeps_its_keys(name, saved):
    whole = segment("How are you? Very well", 1.5) | {"id": 7, "tokens": [1, 2], "seek": 0}
    document = json.loads(
        saved(name({"text": "x", "segments": [whole], "language": "en"}), ".json")
    )
    first, second = document.pop("segments")
    assert document == {"text": "x", "language": "en"}
    words = [each | {"speaker": "Ann"} for each in whole["words"][:3]]
    assert first == whole | {"end": 3, "text": " How are you?", "words": words, "speaker": "Ann"}
    words = [each | {"speaker": "Bo"} for each in whole["words"][3:]]
    changes = {"start": 3, "text": " Very well", "words": words, "speaker": "Bo", "tokens": []}
    assert second == whole | changes


def test_faster_whisper_without_words_or_with_tuples(name):
    timed = segment("a b c d", 2)
    timed["words"] = [[each["start"], each["end"], each["word"], 0.9] for each in timed["words"]]
    plain = {"start": 4, "end": 6, "text": " e", "words": None}
    assert said(name([timed, plain])) == [("Ann", "a b"), ("Bo", "c d"), ("Bo", "e")]


def test_whisperx(name, saved):
    whole = segment("It cost 20. 30 is too much", 1.5) | {"speaker": "SPEAKER_00"}
    whole["words"] = [each | {"word": each["word"].strip()} for each in whole["words"]]
    whole["words"][2:4] = [{"word": "20."}, {"word": "30", "speaker": "SPEAKER_00"}]
    whole["chars"] = [{"char": each} for each in whole["text"]]
    named = name({"segments": [whole], "word_segments": whole["words"]})
    assert said(named) == [("Ann", "It cost 20."), ("Bo", "30 is too much")]
    document = json.loads(saved(named, ".json"))
    assert [each["speaker"] for each in document["word_segments"]] == ["Ann"] * 3 + ["Bo"] * 4
    for each in document["segments"]:
        assert "".join(one["char"] for one in each["chars"]) == each["text"]


def whisper_cpp(tokens):
    """Tokens of 400 ms from 1.8 s, as bytes, since they may be parts of characters."""

    def entry(text, start, end):
        return {
            "offsets": {"from": start, "to": end},
            "text": text.decode(errors="surrogateescape"),
        }

    timed = [entry(each, 1800 + 400 * at, 2200 + 400 * at) for at, each in enumerate(tokens)]
    whole = entry(b"".join(tokens), 1800, 1800 + 400 * len(tokens))
    whole["tokens"] = [entry(b"[_BEG_]", 0, 0), *timed, {"text": "[_TT_250]"}]
    text = json.dumps({"result": {}, "transcription": [whole]}, ensure_ascii=False)
    return text.encode(errors="surrogateescape")


def test_whisper_cpp_is_cut_between_words(name, saved):
    named = name(whisper_cpp([b" So", b" won", b"der", b"ful", b" I", b" agree", b"."]))
    assert said(named) == [("Ann", "So wonderful"), ("Bo", "I agree.")]
    second = json.loads(saved(named, ".json"))["transcription"][1]
    assert second["offsets"] == {"from": 3400, "to": 4600}
    assert second["timestamps"] == {"from": "00:00:03,400", "to": "00:00:04,600"}
    assert [each["text"] for each in second["tokens"]] == [" I", " agree", ".", "[_TT_250]"]


def test_whisper_cpp_without_tokens_or_with_half_characters(name, saved):
    plain = {"transcription": [{"offsets": {"from": 3500, "to": 5000}, "text": " Hi"}]}
    assert said(name(plain)) == [("Bo", "Hi")]
    data = "你好很高兴".encode()
    named = name(whisper_cpp([data[:3], data[3:5], data[5:6], data[6:8], data[8:12], data[12:]]))
    assert said(named) == said(name(saved(named, ".json"))) == [("Ann", "你好"), ("Bo", "很高兴")]


def test_whisper_cpp_with_a_segment_for_each_token(name):
    tokens = json.loads(whisper_cpp([b" So", b" won", b"der", b"ful", b".", b" Yes", b"!"]))
    named = name({"transcription": tokens["transcription"][0]["tokens"][1:-1]})
    assert str(named) == "[00:00:01] Ann: So wonderful.\n\n[00:00:03] Bo: Yes!"


def test_a_segment_that_ends_before_it_starts_is_kept(name, saved):
    whole = {"start": 4, "end": 1, "text": " Hi"}
    assert json.loads(saved(name([whole]), ".json")) == [whole | {"speaker": "Bo"}]


def test_a_language_without_spaces(name):
    named = name([segment("你 好 吗 ？ 「 很 好 」", 1.5, gap=""), segment("谢 谢", 5.5, gap="")])  # noqa: RUF001
    assert str(named) == "[00:00:01] Ann: 你好吗？\n\n[00:00:03] Bo: 「很好」谢谢"  # noqa: RUF001


@pytest.mark.parametrize(
    ("words", "start", "turns", "expected"),
    [
        ("a b c d", 1.5, TURNS, ["Ann"]),
        ("a b c d", 2.5, TURNS, ["Bo"]),
        ("a b c? Yes.", 1.5, TURNS, ["Ann", "Bo"]),
        ("a b c d e f", 0, [(0, 1, "Ann"), (1, 2, "Bo"), (2, 3, "Ann")], ["Ann", "Bo", "Ann"]),
        ("a b c d e f", 0, [(0, 3, "Ann"), (1, 2, "Bo")], ["Ann"]),
        ("a b c d e f", 0, [(0, 2, "Ann"), (1, 3, "Bo")], ["Ann", "Bo"]),
        ("oh yes", 1, [(0, 9, "Ann"), (1, 2, "Bo")], ["Bo"]),
        ("a b", 7, TURNS, ["Bo"]),
    ],
)
def test_strays_overlaps_and_pauses(name, words, start, turns, expected):
    assert [line.speaker for line in name([segment(words, start)], turns)] == expected


def test_a_change_in_an_overlap_falls_between_sentences(name):
    named = name([segment("a b c. D e f", 0)], [(0, 2.5, "Ann"), (1, 3, "Bo")])
    assert said(named) == [("Ann", "a b c."), ("Bo", "D e f")]


@pytest.mark.parametrize("seed", range(40))
def test_no_word_is_lost_changed_or_moved(name, saved, seed):
    rng = random.Random(seed)
    pool = [
        "the",
        "a",
        "42",
        "No.",
        "Zoë,",
        "x<y",
        "R&D",
        "-->",
        "?",
        "你",
        "好。",
        "(so",
        "😀",
        "\\N",
    ]
    segments = []
    for start in range(0, 24, 4):
        words = " ".join(rng.choices(pool, k=rng.randint(1, 12)))
        segments.append(segment(words, start, 0.3, rng.choice([" ", " ", "", "\n"])))
        for word in segments[-1]["words"]:
            if rng.random() < 0.2:
                del word["start"], word["end"]
            elif rng.random() < 0.1:
                word["start"] = word["end"] = rng.uniform(0, 24)
            elif rng.random() < 0.1:
                word["word"] = "corrected"
    turns = [(at, at + rng.uniform(0.2, 2.5), rng.choice("ABC")) for at in range(24)]
    named, text = name({"segments": segments}, turns), "".join(each["text"] for each in segments)
    after = json.loads(saved(named, ".json"))["segments"]
    assert "".join(each["text"] for each in after) == text
    words = [word for each in after for word in each["words"]]
    assert all(word.pop("speaker") in "ABC" for word in words)
    assert words == [word for each in segments for word in each["words"]]
    times = [each[key] for each in after for key in ("start", "end")]
    assert times == sorted(times)
    for suffix in (".srt", ".vtt"):
        again = name(saved(named, suffix), turns)
        assert [line.text.split() for line in again] == [line.text.split() for line in named]
    assert re.sub(r"\[[\d:]+\] [ABC]:|\s", "", saved(named, ".txt")) == "".join(text.split())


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
        (SRT.replace(":05,000", ":01,000"), "line 7: it ends before"),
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
