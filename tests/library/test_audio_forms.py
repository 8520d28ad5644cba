"""The same speech gives the same decision, however it was saved."""

import tracemalloc

import av
import numpy as np
import pytest
import soxr

from library_support import RATE, enrolments, voice, write
from spkframe import Library
from spkframe.audio import AudioFile
from spkframe.engine.pipeline import takes
from spkframe.voices import hearing

FORMS = [
    ("a.wav", 16_000, "PCM_U8", None),
    ("a.wav", 44_100, "PCM_16", None),
    ("a.wav", 96_000, "PCM_24", None),
    ("a.wav", 22_050, "PCM_32", None),
    ("a.wav", 48_000, "FLOAT", None),
    ("a.wav", 8_000, "ULAW", None),
    ("a.wav", 8_000, "ALAW", None),
    ("a.wav", 8_000, "GSM610", None),
    ("a.flac", 32_000, None, None),
    ("a.mp3", 44_100, None, None),
    ("a.ogg", 16_000, "VORBIS", None),
    ("a.opus", 48_000, "OPUS", "OGG"),
    ("a.aiff", 11_025, None, None),
    ("a.sph", 16_000, "PCM_16", "NIST"),
    ("a.m4a", 48_000, "aac", "av"),
    ("a.webm", 48_000, "libopus", "av"),
]


def saved(folder, samples, name, rate, subtype, container):
    samples = soxr.resample(0.8 * samples / np.abs(samples).max(), RATE, rate).astype(np.float32)
    if container != "av":
        return write(folder / name, (samples, rate), subtype, format=container)
    with av.open(str(folder / name), "w") as file:
        stream = file.add_stream(subtype, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return folder / name


@pytest.mark.parametrize("form", FORMS, ids=lambda form: "-".join(map(str, form[:3])))
def test_every_format_gives_the_same_decision(default, tmp_path, form):
    found = default.identify(saved(tmp_path, voice(1, 13, 5)[0], *form))
    assert found.speaker == "s1"
    assert found.band == "narrow" or form[1] >= 16_000


def test_gain_offset_channels_and_gaps_change_little(default):
    samples = voice(1, 13)[0]
    expected = default.identify((samples, RATE)).score
    for changed in (samples / 100, samples * 30, samples + 0.2, np.stack([samples, samples], 1)):
        assert default.identify((changed, RATE)).score == pytest.approx(expected, abs=0.02)
    clicked = samples / 100
    clicked[20_000:20_050] = np.resize([1, 1, 0, -1, -1], 50)
    for changed in (np.insert(samples, 30_000, np.zeros(RATE)), clicked):
        assert default.identify((changed, RATE)).score == pytest.approx(expected, rel=0.2)


def upsampled(samples):
    return soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)


def test_each_speaker_is_compared_on_the_band_that_both_sides_have():
    library = Library(recipe="everyday")
    library.enroll_folder(enrolments([0, 1, 2], 6))
    library.enroll("s3", (upsampled(voice(3, 0, 6)[0]), RATE))
    assert [each.band for each in library.speakers()] == ["wide"] * 3 + ["narrow"]
    # Sharing a band with a speaker, or not, must not pass for sharing a voice.
    narrow, wide = (
        library.identify((upsampled(voice(0, 13)[0]), RATE)),
        library.identify(voice(3, 13)),
    )
    assert [(each.speaker, each.band) for each in (narrow, wide)] == [
        ("s0", "narrow"),
        ("s3", "narrow"),
    ]
    assert library.identify(voice(1, 13)).band == "wide"


def test_a_system_that_matches_no_bands_names_nobody_across_them():
    library = Library(recipe={"systems": {"a": {"frontend": ["mfcc", "speech"], "model": "mgm"}}})
    library.enroll_folder(enrolments(range(5), 6))
    found = library.identify((upsampled(voice(0, 13)[0]), RATE))
    assert (found.speaker, found.threshold) == (None, None)
    assert "does not match bandwidths" in found.notes[-1]


def test_memory_does_not_follow_the_length(quick, tmp_path, monkeypatch):
    monkeypatch.setattr(hearing, "MAX_CLIP_SECONDS", 20)
    monkeypatch.setattr(hearing, "CLIP_PIECE_SECONDS", 5)
    monkeypatch.setattr(takes, "MAX_TAKE_SECONDS", 10)
    peaks = []
    for repeats in (3, 18):
        path = write(tmp_path / "long.wav", (np.tile(voice(1, 10, 10)[0], repeats), RATE))
        tracemalloc.start()
        assert quick.identify(path).closest == "s1"
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_real_speech_is_named_and_strangers_are_not(speech, tmp_path):
    readers = [
        each
        for each in sorted(speech.glob("LibriSpeech/dev-clean/*/"))
        if len([*each.iterdir()]) > 1
    ]
    library, tests = Library(tmp_path / "a.h5"), {}
    for number, reader in enumerate(readers[:8]):
        first, second, *_ = (sorted(each.glob("*-*-*")) for each in sorted(reader.iterdir()))
        tests[reader.name] = second[0]
        if number < 5:
            library.enroll(reader.name, *first[:4])
    expected = [*list(tests)[:5], None, None, None]
    named = [library.identify(path).speaker for path in tests.values()]
    assert all(name in (truth, None) for name, truth in zip(named, expected, strict=True))
    assert named.count(None) <= 4
    for name, decision in zip(list(tests)[::7], expected[::7], strict=True):
        recording = AudioFile(tests[name])
        samples = next(recording.read([(0, 10)], RATE))
        for form in FORMS:
            assert library.identify(saved(tmp_path, samples, *form)).speaker == decision, form
