import json
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve

from library_support import RATE, recipe, voice, write
from spkframe import AudioArray, Library, Recognizer, SpkframeError, diarize, group
from spkframe.engine.pipeline.diarization.sides import sides
from spkframe_diarization import ChannelLevels


def spans(found):
    return [(turn.start, turn.end) for turn in found]


def numbers(found):
    return [int(turn.speaker.removeprefix("speaker ")) for turn in found]


def test_turns_are_found_with_and_without_a_pause_between_them(hum, talk):
    samples = talk((None, 1), (3, 5), (1, 4.3), (None, 2), (1, 3), (2, 6.1), (3, 4), (None, 1))
    found = diarize((samples, RATE), recognizer=hum)
    assert numbers(found) == [1, 2, 2, 3, 1]
    expected = [(1, 6), (6, 10.3), (12.3, 15.3), (15.3, 21.4), (21.4, 25.4)]
    np.testing.assert_allclose(spans(found), expected, atol=0.6)
    assert list(found.speakers.values()) == pytest.approx([9, 7.3, 6.1], abs=1)


def test_a_short_pause_is_part_of_a_turn(hum, talk):
    found = diarize((talk((0, 4), (None, 0.4), (0, 4), (None, 1), (0, 4)), RATE), recognizer=hum)
    np.testing.assert_allclose(spans(found), [(0, 8.4), (9.4, 13.4)], atol=0.02)
    assert numbers(found) == [1, 1]


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_the_number_of_speakers_can_be_fixed(hum, talk, count):
    found = diarize((talk((0, 6), (1, 6), (2, 6)), RATE), speakers=count, recognizer=hum)
    assert len(found.speakers) == count


@pytest.mark.parametrize("count", [0, -1, 1.5, "2"])
def test_a_number_of_speakers_that_makes_no_sense_is_refused(hum, talk, count):
    with pytest.raises(SpkframeError, match="1 or more"):
        diarize((talk((0, 1)), RATE), speakers=count, recognizer=hum)


def test_a_long_recording_keeps_its_speakers_from_start_to_end(hum, talk):
    """It takes several passages and batches, and one person speaks only once."""
    usual = np.tile(talk((0, 0.7), (None, 0.1), (1, 0.7), (None, 0.1)), 130)
    samples = np.r_[usual, talk((2, 8), (None, 0.1)), usual]
    found = diarize((samples, RATE), recognizer=hum, jobs=2)
    assert numbers(found) == [1, 2] * 130 + [3] + [1, 2] * 130


def test_silence_and_a_second_of_speech_get_clear_answers(hum, talk):
    silent = diarize((np.zeros(RATE * 3), RATE), recognizer=hum)
    assert (list(silent), silent.note) == ([], "No speech was found: silent.")
    assert diarize((talk((None, 3)), RATE), recognizer=hum).note.endswith("it is quiet.")
    brief = diarize((talk((0, 1)), RATE), recognizer=hum, speakers=2)
    assert (spans(brief), numbers(brief)) == ([(0, 1)], [1])
    assert "too little speech" in brief.note


@pytest.mark.parametrize(("echo", "as_file"), list(product([0, 0.1], [False, True])))
def test_the_sides_of_a_call_are_heard_apart(hum, talk, tmp_path, echo, as_file):
    second = 7 if echo else 5
    left, right = talk((0, 6), (None, 6)), talk((None, second), (1, 12 - second))
    sound = np.column_stack([left + echo * right, right + echo * left]), RATE
    found = diarize(write(tmp_path / "call.wav", sound) if as_file else sound, recognizer=hum)
    assert [(turn.speaker, turn.channel) for turn in found] == [("speaker 1", 0), ("speaker 2", 1)]
    np.testing.assert_allclose(spans(found), [(0, 6), (second, 12)], atol=0.4)


def test_ordinary_stereo_is_mixed(hum, talk):
    one, other = talk((0, 5), (None, 8)), talk((None, 7), (1, 5), (None, 1))
    stereo = np.column_stack([one + 0.6 * other, other + 0.6 * one])
    found = diarize((stereo, RATE), recognizer=hum)
    assert [(turn.speaker, turn.channel) for turn in found] == [
        ("speaker 1", None),
        ("speaker 2", None),
    ]


def test_speech_that_one_part_of_a_system_refuses_is_not_lost(hum, talk):
    parts = {
        name: {"frontend": ["loud", *extra, "filterbank", "timbre"], "model": "centroid"}
        for name, extra in [("picky", ["gentle"]), ("any", [])]
    }
    either = Recognizer(
        {"systems": parts | {"both": {"fallback": list(parts), "segmenter": "windows"}}},
        only="both",
    )
    samples = talk((0, 30), (1, 20), (0, 20))
    samples[-100] = 1
    assert numbers(diarize((samples, RATE), recognizer=either)) == [1, 2, 1]


def test_a_system_without_embeddings_is_refused(tmp_path):
    with pytest.raises(SpkframeError, match="has no embeddings"):
        diarize(voice(0), recognizer=Recognizer(recipe(tmp_path)))


def test_a_library_names_those_whom_it_knows(default):
    samples = np.concatenate([voice(n, 12, 8)[0] for n in (1, 0)])
    assert list(diarize((samples, RATE), default.path, speakers=2).speakers) == ["s1", "s0"]


def test_voices_with_one_name_are_one_person_and_strangers_are_numbered(
    hum, talk, quick, monkeypatch
):
    def by_start(people, clip, asked, purpose):
        start = clip.intervals[0][0]
        return SimpleNamespace(closest="s0", accepted=start < 8, score=start)

    quick.rename("s1", "speaker 1")
    monkeypatch.setattr("spkframe.voices.judging.judge", by_start)
    sound = talk((0, 5), (1, 5), (2, 5)), RATE
    assert [turn.speaker for turn in diarize(sound, quick, recognizer=hum)] == ["s0", "speaker 2"]
    three = diarize(sound, quick, recognizer=hum, speakers=3)
    assert list(three.speakers) == ["speaker 2", "s0", "speaker 3"]


@pytest.mark.parametrize(("suffix", "folder"), [("rttm", "."), ("rttm", "out"), ("csv", "out")])
def test_an_edited_list_of_turns_enrols(cli, tmp_path, suffix, folder):
    write(tmp_path / "my talk.wav", (np.concatenate([voice(n, 0, 8)[0] for n in (1, 6)]), RATE))
    (tmp_path / "out").mkdir()
    turns = tmp_path / folder / f"turns.{suffix}"
    options = ["--recipe", "everyday"]
    assert cli("diarize", "my talk.wav", "--speakers", 2, "--out", turns, *options)[0] == 0
    text = turns.read_text().replace("%201", " 1").replace("%202", " 2")
    turns.write_text(text.replace("speaker 1", "Ann Lee").replace("speaker 2", "Bo"))
    assert cli("enroll", "voices.h5", turns, *options)[0] == 0
    library = Library("voices.h5")
    assert [library.identify(voice(n, 12, 6)).closest for n in (1, 6)] == ["Ann Lee", "Bo"]


def test_the_command_goes_on_past_a_bad_file(cli, tmp_path):
    write(tmp_path / "a.wav", voice(0, 0, 3))
    code, output, _ = cli("diarize", "a.wav", "--json", "--recipe", "everyday")
    assert (code, set(json.loads(output)[0])) == (0, {"start", "end", "speaker"})
    code, output, messages = cli("diarize", "b.wav", "a.wav", "--json", "--recipe", "everyday")
    first, second, *_ = json.loads(output)
    assert (code, first["file"], second["file"]) == (1, "b.wav", "a.wav")
    assert first["error"] == "no such file."
    assert "b.wav: no such file" in messages


def test_real_readers_are_counted_and_told_apart(speech, networks):
    readers = sorted((speech / "LibriSpeech" / "dev-clean").iterdir())[:3]
    parts = [
        np.concatenate(
            [soundfile.read(file)[0] for file in sorted(min(each.iterdir()).iterdir())[:4]]
        )
        for each in readers
    ]
    samples = np.concatenate([part[at * RATE :][: 5 * RATE] for at in (0, 5) for part in parts])
    found = diarize((samples, RATE))
    longest = [
        max(found, key=lambda turn: min(turn.end, at + 5) - max(turn.start, at))
        for at in range(0, 30, 5)
    ]
    assert (numbers(longest), len(found.speakers)) == ([1, 2, 3] * 2, 3)


def test_a_calibrated_system_that_needs_several_speakers_still_diarizes_and_groups(hum, talk):
    system = {
        "frontend": ["loud", "filterbank", "timbre"],
        "model": "centroid",
        "normalizers": ["top_n", "quality_calibration"],
        "segmenter": "windows",
    }
    recognizer = Recognizer({"systems": {"a": system}}, jobs=1)
    samples = talk((0, 6), (None, 1), (1, 6), (None, 1), (0, 6))
    assert numbers(diarize((samples, RATE), recognizer=recognizer)) == [1, 2, 1]
    clips = [(talk((voice, 2 + voice)), RATE) for voice in (0, 1, 0)]
    assert [each.group for each in group(clips, recognizer=recognizer, speakers=2)] == [1, 2, 1]


def test_one_short_sentence_is_one_speaker(speech, networks):
    files = sorted(speech.glob("LibriSpeech/dev-other/*/*/*-000[0-2].*"))
    short = [file for file in files if soundfile.info(file).duration < 4]
    recognizer = Recognizer(jobs=1)
    assert len(short) > 10
    assert {len(diarize(file, recognizer=recognizer).speakers) for file in short} == {1}


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(("delay", "gain"), [(0.04, 0.5), (0.3, 1.0)])
def test_a_loudspeakers_echo_is_left_out_of_the_mix(delay, gain, swapped):
    near = np.pad(voice(0, 0, 6)[0], (0, 9 * RATE))
    far = np.pad(voice(1, 0, 6)[0], (8 * RATE, RATE))
    room = 0.03 * np.random.default_rng(0).normal(size=4800) * np.logspace(0, -3, 4800)
    room[0] = 1
    echo = gain * fftconvolve(far, np.pad(room, (round(delay * RATE), 0)))[: len(far)]
    channels = [far, near + echo] if swapped else [near + echo, far]
    (side,) = sides(AudioArray(np.column_stack(channels), RATE), ChannelLevels())
    mix = next(side.read([(0, 15)], RATE))
    voices = np.column_stack([near, far])
    weights = np.linalg.lstsq(voices, mix)[0]
    assert weights.min() > 0.45
    assert np.square(mix - voices @ weights).sum() < 0.05 * np.square(echo / 2).sum()
