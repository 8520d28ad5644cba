"""The words of someone who was removed are in no output, and go to nobody else."""

import json
from pathlib import Path

import numpy as np
import pytest

from library_support import write
from spkframe import Diarization, read_transcript
from spkframe.audio import AudioFile
from spkframe.conversations.page.audio import RATE, audible, silenced
from spkframe.data.intervals import with_pauses
from spkframe.data.turns import times_of
from spkframe.lists import Turn

TURNS = [Turn(0, 2, "Ann"), Turn(6, 8, "Ann")]
WITHHELD = np.array([[2.5, 5.0]])
WORDS = [(" Why?", 0.5, 1.5), (" Secret", 2.6, 3.4), (" secret.", 3.5, 4.9), (" Thanks.", 6.2, 7)]
TEXT = "".join(word for word, _, _ in WORDS)
TIMED = [{"word": word, "start": start, "end": end} for word, start, end in WORDS]
SEGMENT = {"start": 0.5, "end": 7, "text": TEXT}
TOKENS = [{"text": w, "offsets": {"from": a * 1000, "to": b * 1000}} for w, a, b in WORDS]
LAYOUTS = {
    "whisper": {"text": TEXT, "segments": [SEGMENT | {"words": TIMED, "tokens": [31337]}]},
    "whisperx": {
        "segments": [SEGMENT | {"words": TIMED, "translation": "secret"}],
        "word_segments": TIMED,
        "summary": "A secret",
    },
    "openai": {"text": TEXT, "segments": [SEGMENT], "words": TIMED},
    "words alone": {"text": TEXT, "words": TIMED},
    "list": [SEGMENT | {"words": TIMED}],
    "cpp": {
        "transcription": [{"offsets": {"from": 500, "to": 7000}, "text": TEXT, "tokens": TOKENS}]
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("is_removed", [True, False])
def test_no_format_keeps_them(put, saved, tmp_path, layout, is_removed):
    turns = Diarization(AudioFile("gone.wav"), TURNS, withheld=WITHHELD)
    if not is_removed:
        turns = Diarization(turns.recording, [*TURNS, Turn(2.5, 5, "Bob")]).limited_to("Ann")
    named = read_transcript(put("in.json", json.dumps(LAYOUTS[layout]))).with_speakers(turns)
    gap = "[00:00:02] [withheld]\n\n" if is_removed else ""
    assert str(named) == f"[00:00:00] Ann: Why?\n\n{gap}[00:00:06] Ann: Thanks."
    for suffix in (".txt", ".srt", ".vtt", ".json"):
        written = saved(named, suffix).lower()
        assert "thanks" in written and "secret" not in written and "31337" not in written
    again = read_transcript(tmp_path / "out.json")
    assert [line.text.strip() for line in again] == [line.text.strip() for line in named]


def test_a_line_without_word_times_goes_if_it_reaches_into_withheld_time(put):
    lines = [(0, 3, "Why? Secret"), (5.1, 5.3, "secret"), (6, 8, "Thanks.")]
    segments = [{"start": start, "end": end, "text": text} for start, end, text in lines]
    turns = Diarization(AudioFile("gone.wav"), TURNS, withheld=WITHHELD)
    named = read_transcript(put("in.json", json.dumps(segments))).with_speakers(turns)
    assert [(line.speaker, line.text.strip()) for line in named] == [
        (None, "[withheld]"),
        ("Ann", "Thanks."),
    ]


def test_subtitles_lose_whatever_could_quote_them(put, saved):
    cues = ["WEBVTT secret", "secret 1\n00:00.500 --> 00:01.500\nWhy?", "NOTE a secret"]
    text = "\n\n".join([*cues, "00:03.000 --> 00:04.000\nSecret\n"])
    turns = Diarization(AudioFile("gone.wav"), TURNS, withheld=WITHHELD)
    written = saved(read_transcript(put("in.vtt", text)).with_speakers(turns), ".vtt")
    assert "Why?" in written and "secret" not in written.lower()


def test_the_sound_is_silent_up_to_the_middle_of_each_pause(tmp_path):
    audio = AudioFile(write(tmp_path / "a.wav", (np.full(20 * RATE, 0.5), RATE)))
    withheld = with_pauses(np.array([[2.5, 5.0], [7.5, 9]]), times_of(TURNS), 3)
    samples = np.concatenate(
        list(audible(audio, silenced(Diarization(audio, TURNS, withheld=withheld))))
    )
    edges = np.flatnonzero(np.diff(samples == 0)) + 1
    np.testing.assert_allclose(edges / RATE, [2.25, 5.5, 7.5, 12])
    only = Diarization(audio, [*TURNS, Turn(1, 5, "Bob")]).limited_to("Ann")
    np.testing.assert_allclose(silenced(only), [[2, 5.5]])


def test_a_folder_gives_each_recording_its_best_transcript(cli, put):
    stems = ("2023/talk", "2024/talk", "solo", "bad", "none")
    put("turns.csv", "file,start,end,speaker\n" + "".join(f"{s}.wav,0,9,Ann\n" for s in stems))
    for name in ("2023/talk.json", "2024/talk.en.json", "solo.json", "solo.srt", "solo.en.json"):
        put(f"texts/{name}", json.dumps([{"start": 0, "end": 1, "text": name}]))
    put("texts/bad.json", "{")
    code, output, message = cli("turns", "turns.csv", "--transcript", "texts", "--json")
    assert [row["text"] for row in json.loads(output)] == [
        "2023/talk.json",
        "2024/talk.en.json",
        "solo.json",
    ]
    assert code == 1 and "bad.json: not valid JSON" in message and "such as none.wav" in message
    cli("turns", "turns.csv", "--transcript", "texts", "--out", "named.txt")
    assert "2024/talk.en.json" in Path("named.2024_talk.txt").read_text()
    put("texts/talk.json", "[]")
    assert "could be of" in cli("turns", "turns.csv", "--transcript", "texts")[2]
