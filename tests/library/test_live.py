"""Streams, standard input, open files and empty libraries."""

import io
import json
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile

from library_support import RATE, voice, write
from spkframe import AudioError, Library, LiveOptions, embed
from spkframe.audio.sources import arriving
from spkframe.library.inputs import as_recording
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
    whole = default.stream(RATE, options=SPARSE).changes(integers)
    assert [each.answer.speaker for each in whole] == ["s0", "s1"]
    assert whole[0].time <= 3
    assert 4 < whole[1].time <= 7
    stream = default.stream(RATE, options=SPARSE)
    fed = [
        stream.feed(each / 32768) for each in np.split(integers, [0, 1, 3, *range(9, 150_000, 777)])
    ]
    assert [each for each in fed if each] == [each.answer for each in whole]
    assert sum(map(len, stream._feed.held)) <= 4 * RATE


def test_a_look_is_the_librarys_own_answer_with_a_stricter_threshold(default):
    samples, options = voice(1, 12, 3)[0], LiveOptions(hop=3.0, patience=1)
    once = default.identify((samples, RATE))
    look = default.stream(RATE, options=options).feed(samples)
    assert look.scores == pytest.approx(once.scores)
    assert look.threshold == pytest.approx(once.threshold + options.margin)
    assert default.stream(RATE, threshold=99, options=options).feed(samples).speaker is None
    rare = default.identify((samples, RATE), false_accept=0.01 / options.chances)
    look = default.stream(RATE, false_accept="1%", options=options).feed(samples)
    assert look.threshold == rare.threshold


@pytest.mark.parametrize("rate", [8000, 44_100])
def test_silence_and_noise_give_no_answer(default, rate):
    stream = default.stream(rate, options=SPARSE)
    assert stream.feed(np.zeros(3 * rate)) is None
    assert stream.feed(np.random.default_rng(0).normal(0, 0.1, 5 * rate)) is None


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
    assert [name for line in lines if (name := json.loads(line)["speaker"])] == ["s0", "s1"]
    pipe_in(monkeypatch, b"words" * 999)
    assert "Send WAV" in cli("identify", default.path, "-", "--live")[2]
    assert "Give -" in cli("identify", default.path, "a.wav", "--live")[2]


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
