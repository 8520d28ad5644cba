"""Streams, standard input, open files and empty libraries."""

import gc
import io
import json
import re
import sys
from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile
import soxr

from library_support import RATE, voice, write
from spkframe import AudioArray, AudioError, Library, LiveOptions, embed
from spkframe.audio.sources import arriving
from spkframe.library.inputs import as_recording
from spkframe.plugin import LiveRule
from spkframe.recipe.stored import describe, rebuild
from spkframe.voices import live

SPARSE = LiveOptions(hop=1.0, margin=1.0)
"""The built-in system scores these voices close to the default margin."""


def talk():
    return np.concatenate([voice(0, 12, 4)[0], voice(1, 12, 5)[0]])


def encoded(samples, kind="WAV"):
    file = io.BytesIO()
    soundfile.write(file, samples, RATE, format=kind)
    return file


def open_ended(samples, size=b"\xff" * 4):
    """A WAV as a program writes it to a pipe."""
    data = encoded(samples).getvalue()
    return data[:4] + size + data[8:40] + size + data[44:]


class Pipe(io.RawIOBase):
    def __init__(self, data):
        self.source = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.source.readinto(memoryview(buffer)[:1000])


def pipe_in(monkeypatch, data):
    stdin = SimpleNamespace(buffer=io.BufferedReader(Pipe(data)), isatty=lambda: False)
    monkeypatch.setattr(sys, "stdin", stdin)


def test_a_stream_follows_the_speaker_whatever_the_chunks(default):
    integers = (talk() * 32767).astype(np.int16)
    stream = default.stream(RATE)
    whole = stream.changes(integers) + stream.reset()
    first, second = (answer for _, answer in whole if answer.final)
    assert (first.speaker, second.speaker) == ("s0", "s1")
    assert [first.start, first.end, second.start, second.end] == pytest.approx(
        [0, 4, 4, 9], abs=0.6
    )
    assert whole[0].time <= 2
    assert (stream.answer, stream.reset()) == (None, [])
    # After a reset it is as new, and even takes another form of sample.
    fed = [
        stream.feed(each / 32768) for each in np.split(integers, [0, 1, 3, *range(9, 150_000, 777)])
    ]
    assert [each for each in fed if each] == [each.answer for each in whole[:-1]]
    assert (stream.answer.final, stream.answer.end) == (False, pytest.approx(9, abs=0.6))


def test_a_long_turn_ends_with_the_librarys_own_answer(default):
    samples, options = voice(1, 12, 8)[0], LiveOptions(hop=1.0, margin=1000, change=1000)
    once = default.identify((samples, RATE))

    def final(**strictness):
        stream = default.stream(RATE, options=options, **strictness)
        stream.feed(samples)
        return stream.reset()[-1].answer

    turn = final()
    assert (turn.speaker, turn.threshold) == ("s1", once.threshold)
    assert turn.scores == pytest.approx(once.scores, abs=0.3)
    assert final(threshold=99).speaker is None
    rare = default.identify((samples, RATE), false_accept=0.01 / options.chances)
    assert final(false_accept="1%").threshold == rare.threshold


def test_an_uncalibrated_system_follows_a_change_of_voice(quick):
    stream = quick.stream(RATE, threshold=0)
    changes = stream.changes(talk()) + stream.reset()
    assert [answer.speaker for _, answer in changes if answer.final] == ["s0", "s1"]


def test_a_turn_is_named_once_its_speaker_is_enrolled():
    library = Library(recipe="everyday")
    stream = library.stream(RATE, options=SPARSE)
    assert stream.feed(voice(0, 8, 6)[0]).speaker is None
    library.enroll("s0", voice(0, 0, 8))
    answer = stream.feed(voice(0, 14, 2)[0])
    assert (answer.speaker, answer.start) == ("s0", pytest.approx(0, abs=0.5))
    library.remove("s0")
    assert stream.feed(voice(0, 16, 2)[0]).speaker is None


def test_a_rule_that_knows_nothing_of_turns_gives_the_times_of_its_window(default):
    @dataclass(frozen=True)
    class LastSeconds(LiveRule):
        """Judges the last two seconds."""

        name = "last_seconds"

        def follower(self, strictness):
            def follow(audio):
                window = audio.keep_last(2)
                return audio.judge(window, audio.speech(window).quality, strictness)

            return follow

    *_, (time, answer) = default.stream(RATE, options=LastSeconds(hop=3.0)).changes(talk())
    assert (time, answer.closest, answer.start, answer.end, answer.final) == (9, "s1", 7, 9, False)


def test_a_library_keeps_the_options_of_an_earlier_version(default, tmp_path):
    stored = {"step": "repeated_looks", "enabled": True, "hop": 0.5, "window": 3.0}
    stored |= {"least_speech": 0.8, "margin": 2.5, "chances": 10.0, "hold": 0.0, "patience": 3}
    stored |= {"pause": 1.5, "handover": 0.8}
    described = describe(default.people.system.definition) | {"live_rule": stored}
    rule = rebuild(described, tmp_path, trusted=False).live_rule
    assert rule.pause == 1.5
    assert default.stream(RATE, options=rule).feed(voice(0, 12, 4)[0]).speaker == "s0"


@pytest.mark.parametrize("rate", [8000, 44_100])
def test_silence_and_noise_give_no_answer(default, rate):
    stream = default.stream(rate, options=SPARSE)
    assert stream.feed(np.zeros(3 * rate)) is None
    assert stream.feed(np.random.default_rng(0).normal(0, 0.1, 5 * rate)) is None


def test_audio_is_freed_without_the_garbage_collector(default):
    """The command line seldom runs that, so audio in reference cycles would pile up."""
    narrow = soxr.resample(soxr.resample(voice(0, 12, 3)[0], RATE, 8000), 8000, RATE)
    noise = np.random.default_rng(0).normal(0, 0.01, 4 * RATE)
    gc.collect()
    gc.disable()
    try:
        before = sum(type(each) is AudioArray for each in gc.get_objects())
        stream = default.stream(RATE, options=SPARSE)
        stream.feed(np.r_[narrow, noise, np.zeros(4 * RATE)])
        assert sum(type(each) is AudioArray for each in gc.get_objects()) == before
    finally:
        gc.enable()


def test_a_bad_chunk_is_refused(default):
    stream = default.stream(RATE)
    stream.feed(np.zeros(9))
    for chunk, cause in ((b"ab", "frombuffer"), ([np.nan], "NaN"), ([1, 2], "began with")):
        with pytest.raises(AudioError, match=cause):
            stream.feed(chunk)


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "OGG", "MP3"])
def test_an_open_file_is_read_as_its_path_is(tmp_path, kind):
    memory, path = encoded(voice(0)[0], kind), tmp_path / f"a.{kind}"
    path.write_bytes(memory.getvalue())
    with path.open("rb") as file:
        first, *others = map(as_recording, (path, memory, file))
    for other in others:
        assert other.digest == first.digest
        assert np.array_equal(*(next(each.read([(1, 3)], RATE)) for each in (first, other)))


def test_open_files_are_embedded_and_text_is_refused(default, tmp_path):
    files = [encoded(voice(number, 0, 2)[0]) for number in (0, 1)]
    assert len(embed(*files, recognizer=default.recognizer).vectors) == 2
    with (
        write(tmp_path / "a.wav", voice(0)).open() as text,
        pytest.raises(AudioError, match="'rb'"),
    ):
        default.identify(text)


@pytest.mark.parametrize("size", [b"\xff" * 4, bytes(4), b"\0\0\0\x80"])
def test_a_pipe_is_decoded_as_it_arrives(size):
    pipe = Pipe(open_ended(talk(), size))
    blocks = arriving(io.BufferedReader(pipe))
    first, rate = next(blocks)
    assert rate == RATE
    assert pipe.source.tell() < RATE  # Half a second.
    samples = np.concatenate([first, *(block for block, _ in blocks)])
    np.testing.assert_allclose(samples[:, 0], talk(), atol=1e-4)


def test_a_piped_wav_of_floats_is_read_past_its_stated_size():
    samples, file = voice(0)[0], io.BytesIO()
    soundfile.write(file, samples, RATE, "FLOAT", format="WAV")
    header, _, rest = file.getvalue().partition(b"data")
    guessed = header + b"data" + (4000).to_bytes(4, "little") + rest[4:]
    blocks = arriving(io.BufferedReader(Pipe(guessed)))
    np.testing.assert_allclose(np.concatenate([block[:, 0] for block, _ in blocks]), samples)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("kind", ["FLAC", "OGG", "MP3", "AU"])
def test_other_formats_are_decoded_from_a_pipe(kind):
    stereo = np.column_stack([voice(0)[0], voice(1)[0]])
    file = encoded(stereo, kind)
    blocks = arriving(io.BufferedReader(Pipe(file.getvalue())))
    samples = np.concatenate([block for block, _ in blocks])
    assert len(samples) == pytest.approx(len(stereo), rel=0.05)
    assert samples.std(axis=0) == pytest.approx(stereo.std(axis=0), rel=0.1)


def test_identify_reads_standard_input(cli, default, monkeypatch):
    pipe_in(monkeypatch, open_ended(voice(1, 12)[0]))
    assert json.loads(cli("identify", default.path, "-", "--json")[1])[0]["speaker"] == "s1"
    pipe_in(monkeypatch, open_ended(talk()))
    lines = cli("identify", default.path, "-", "--live", "--json")[1].splitlines()
    turns = [turn for turn in map(json.loads, lines) if turn["final"]]
    assert [turn["speaker"] for turn in turns] == ["s0", "s1"]
    assert (turns[1]["time"], turns[1]["end"]) == (9, pytest.approx(9, abs=0.5))
    pipe_in(monkeypatch, b"words" * 999)
    assert "Send WAV" in cli("identify", default.path, "-", "--live")[2]
    assert "Give -" in cli("identify", default.path, "a.wav", "--live")[2]


def test_an_interrupted_pipe_finishes_its_turn_in_the_seconds_of_the_input(
    cli, default, monkeypatch
):
    def blocks(_):
        yield np.zeros((80_000, 2)), 8000
        yield voice(0, 12, 3)[0][:, None], RATE
        raise KeyboardInterrupt

    pipe_in(monkeypatch, b"")
    monkeypatch.setattr("spkframe.audio.sources.arriving", blocks)
    last_line = cli("identify", default.path, "-", "--live")[1].splitlines()[-1]
    assert re.match(r" +13.0 s  s0: score \S+, turn from 10.\d s ended at 1[23].\d s", last_line)


def test_an_empty_library_answers_unknown(cli, quick, tmp_path):
    assert (len(quick), "s0" in quick, "s9" in quick) == (2, True, False)
    quick.remove("s0", "s1")
    for library in (quick, Library()):
        assert (len(library), "s0" in library) == (0, False)
        assert library.identify(voice(0)).speaker is None
        assert library.stream(RATE).feed(voice(0)[0]).speaker is None
    code, output, _ = cli("identify", quick.path, write(tmp_path / "a.wav", voice(0)))
    assert (code, "unknown" in output) == (0, True)


def names_after(library, *parts):
    """The stream's answer after each part, which is samples or seconds of silence."""
    stream, names = library.stream(RATE), []
    for part in parts:
        stream.feed(np.zeros(round(part * RATE), np.float32) if np.isscalar(part) else part)
        names.append(stream.answer.speaker)
    return names


@pytest.mark.parametrize("silence", [1, 4])
@pytest.mark.parametrize("speaker", [0, 5])
def test_a_name_ends_with_its_turn_and_one_word_is_unknown(default, silence, speaker):
    """Even the same person's word is too short to judge."""
    owner, word = voice(0, 12, 4)[0], voice(speaker, 17, 0.6)[0]
    names = names_after(default, owner, silence, np.pad(word, (0, 2 * RATE)), owner)
    assert names == ["s0", "s0", None, "s0"]


def test_a_turn_is_judged_without_the_one_before(default):
    owner, other = voice(0, 12, 4)[0], voice(1, 12, 2)[0]
    assert names_after(default, owner, 1, other) == ["s0", "s0", "s1"]


def test_a_word_that_the_system_cannot_score_is_unknown(default, monkeypatch):
    stream = default.stream(RATE)
    assert stream.feed(np.pad(voice(0, 12, 4)[0], (0, 2 * RATE))).speaker == "s0"
    monkeypatch.setattr(live, "judge", Mock(side_effect=AudioError("too few frames")))
    answer = stream.feed(np.pad(voice(5, 17, 0.6)[0], (0, RATE)))
    assert (answer.speaker, answer.closest) == (None, "")
    assert "nobody is enrolled" not in str(answer)


@pytest.mark.parametrize("gap", [1.1, 1.2, 1.3, 1.4, 1.5])
def test_a_turns_first_instant_is_no_evidence_against_the_last_name(default, gap):
    stream = default.stream(RATE)
    samples = np.r_[voice(0, 12, 4)[0], np.zeros(round(gap * RATE)), voice(0, 16, 4)[0]]
    assert all(change.answer.closest for change in stream.changes(samples))
    assert stream.answer.speaker == "s0"


def test_a_stream_that_starts_with_nobody_enrolled_has_the_librarys_rule():
    library = Library(recipe="everyday", settings={"repeated_looks.margin": 1000})
    stream = library.stream(RATE)
    library.enroll("s0", voice(0, 0, 8))
    answer = stream.feed(voice(0, 10, 4)[0])
    assert (answer.closest, answer.speaker) == ("s0", None)
