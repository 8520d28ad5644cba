import base64
import csv
import io
import re

import av
import numpy as np
import pytest

from library_support import RATE, write
from spkframe import Diarization, SpkframeError
from spkframe.audio import AudioFile
from spkframe.lists import Turn, read_rttm

NAME = '=<b>"Zoë" & [red]$x$ -->'
TURNS = (Turn(0.5, 1.25, NAME), Turn(1.25, 2.0, "speaker 1"), Turn(2.5, 3.0, NAME))


@pytest.fixture
def found(tmp_path):
    tone = 0.3 * np.sin(2 * np.pi * 440 * np.arange(4 * RATE) / RATE)
    return Diarization(AudioFile(write(tmp_path / "my talk.wav", (tone, RATE))), TURNS)


def saved(found, path):
    found.save(path)
    return path.read_text(encoding="utf-8")


def test_rttm_reads_back(found, tmp_path):
    lines = saved(found, tmp_path / "a.rttm").splitlines()
    assert {len(line.split()) for line in lines} == {10}
    assert read_rttm(tmp_path / "a.rttm") == {"my talk": list(TURNS)}


def test_csv_holds_no_formula_and_finds_the_audio(found, tmp_path):
    (tmp_path / "out").mkdir()
    rows = list(csv.reader(io.StringIO(saved(found, tmp_path / "out" / "a.csv"))))
    assert rows[:2] == [
        ["file", "start", "end", "speaker"],
        ["../my talk.wav", "0.5", "1.25", f"'{NAME}"],
    ]


def test_subtitles_hold_no_markup(found, tmp_path):
    srt, vtt = (saved(found, tmp_path / name) for name in ("a.srt", "a.vtt"))
    assert "\n\n2\n00:00:01,250 --> 00:00:02,000\nspeaker 1\n\n" in srt
    assert "\n\n00:00:01.250 --> 00:00:02.000\n<v speaker 1>speaker 1\n" in vtt
    assert [(text.count("-->"), "<b>" in text) for text in (srt, vtt)] == [(3, False)] * 2


def test_each_tier_of_a_textgrid_covers_the_recording(found, tmp_path):
    tier = saved(found, tmp_path / "a.TextGrid").split("item [")[2]
    intervals = re.findall(r'xmin = (\S+)\s+xmax = (\S+)\s+text = "(.*)"', tier)
    edges, quoted = [0, 0.5, 1.25, 2.5, 3, 4], NAME.replace('"', '""')
    assert [(float(a), float(b), text) for a, b, text in intervals] == list(
        zip(edges, edges[1:], ["", quoted, "", quoted, ""], strict=False)
    )


def test_the_page_holds_its_audio_and_names_as_text(found, tmp_path):
    page = saved(found, tmp_path / "a.html")
    assert "<b>" not in page
    assert "http:" not in page
    encoded = re.search(r'octet-stream">([^<]*)', page)[1]
    with av.open(io.BytesIO(base64.b64decode(encoded))) as file:
        frames = list(file.decode(audio=0))
    samples, rate = np.hstack([frame.to_ndarray()[0] for frame in frames]), frames[0].sample_rate
    assert len(samples) / rate == pytest.approx(4, abs=0.2)
    assert np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples) == pytest.approx(440, abs=1)


def test_it_prints_and_draws_itself(found):
    assert re.search(re.escape(NAME) + r" +0:01 +62%", repr(found))
    assert found._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("suffix", ["rttm", "csv", "srt", "vtt", "TextGrid", "svg", "html"])
def test_no_turns_can_be_saved(found, tmp_path, suffix):
    assert "speaker 1" not in saved(Diarization(found.recording, ()), tmp_path / f"a.{suffix}")


def test_only_an_unedited_file_of_ours_is_replaced(found, tmp_path):
    path, shorter = tmp_path / "a.rttm", Diarization(found.recording, TURNS[:1])
    found.save(path)
    edited = saved(shorter, path).replace("0.500", "0.400")
    path.write_text(edited, encoding="utf-8")
    with pytest.raises(SpkframeError, match="has been edited"):
        found.save(path)
    assert path.read_text(encoding="utf-8") == edited
    found.save(path, overwrite=True)
    assert read_rttm(path) == {"my talk": list(TURNS)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.wav", "--out", "a.wav"], "which format"),
        (["a.wav", "--out", "nowhere/a.csv"], "no folder"),
    ],
)
def test_a_bad_destination_is_refused_before_any_audio_is_read(cli, arguments, message):
    code, _, messages = cli("diarize", *arguments)
    assert code == 1
    assert message in messages


def test_overlapping_turns_are_whole_in_every_format(found, tmp_path):
    turns = (Turn(0.0, 3.0, "Ann"), Turn(1.0, 2.0, "Bo"))
    both = Diarization(found.recording, turns)
    rttm, table, srt, vtt, grid, svg = (
        saved(both, tmp_path / f"a.{suffix}")
        for suffix in ("rttm", "csv", "srt", "vtt", "TextGrid", "svg")
    )
    assert read_rttm(tmp_path / "a.rttm") == {"my talk": list(turns)}, rttm
    assert [tuple(row.values()) for row in both.as_dicts()] == [(0, 3, "Ann"), (1, 2, "Bo")]
    assert table.splitlines()[1:] == ["my talk.wav,0.0,3.0,Ann", "my talk.wav,1.0,2.0,Bo"]
    for text in (srt, vtt):
        cues = re.findall(r":0(\d).000 --> 00:00:0(\d).000\n.*(Ann|Bo)", text)
        assert cues == [("0", "3", "Ann"), ("1", "2", "Bo")]
    intervals = re.findall(r'xmin = (\S+)\s+xmax = (\S+)\s+text = "(.+)"', grid)
    assert intervals == [("0.0", "3.0", "Ann"), ("1.0", "2.0", "Bo")]
    assert "0:03 (75%)" in svg and "0:01 (25%)" in svg
    ann, bo = (
        {at for at, mark in enumerate(line) if mark in "█#"}
        for line in repr(both).splitlines()[-2:]
    )
    assert bo < ann and len(bo) == pytest.approx(len(ann) / 3, abs=2)


def test_one_person_on_both_sides_at_once_counts_once(found):
    turns = (Turn(0, 3, "Ann", channel=0), Turn(2, 4, "Ann", channel=1))
    assert Diarization(found.recording, turns).speakers == {"Ann": 4}
