import tracemalloc

import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve, periodogram

from core_support import scores_of
from spkframe.plugin import Audio, AudioError, SpkframeError
from spkframe.testing import check_step
from spkframe_frontend import RecordedNoise, RecordedRoom

RATE = 16_000
SOUND = np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32)
BOTH = pytest.mark.parametrize("cls", [RecordedNoise, RecordedRoom])


def through(step, seed=0):
    return step.apply(Audio(SOUND, RATE), np.random.default_rng(seed)).samples


def write_tone(path, hz, seconds=0.5, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.sin(2 * np.pi * hz * np.arange(seconds * rate) / rate) / 2, rate)


def test_noises_of_any_depth_format_rate_and_length_are_added_at_their_level(tmp_path):
    write_tone(tmp_path / "short.flac", 500, 0.2, 44_100)
    write_tone(tmp_path / "deep/long.wav", 1000, 3, 8000)
    (tmp_path / "ANNOTATIONS").write_text("not audio")
    step, heard = RecordedNoise(folder=tmp_path, snr_db=(7,)), set()
    for seed in range(8):
        added = through(step, seed) - SOUND
        assert 10 * np.log10(np.mean(SOUND**2) / np.mean(added**2)) == pytest.approx(7, abs=0.01)
        assert added[-1000:].std() == pytest.approx(added.std(), rel=0.05)
        heard.add(periodogram(added, RATE)[1].argmax())
    assert heard == {500, 1000}


def test_a_long_and_mostly_silent_file_gives_its_sound_in_little_memory(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.pad(SOUND, (300 * RATE, 0)), RATE)
    step = RecordedNoise(folder=tmp_path, snr_db=(0,))
    through(step)  # The readers are imported.
    tracemalloc.start()
    added = through(step) - SOUND
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6
    np.testing.assert_allclose(added, SOUND, atol=0.005)


def test_a_room_is_its_first_channels_response_without_the_delay(tmp_path):
    response = np.r_[np.zeros(700), -1, SOUND[:2000] * np.logspace(0, -3, 2000)]
    soundfile.write(tmp_path / "a.wav", np.c_[response, response[::-1]], RATE, "FLOAT")
    expected = fftconvolve(SOUND, response[700:] / np.linalg.norm(response))[: len(SOUND)]
    np.testing.assert_allclose(through(RecordedRoom(folder=tmp_path)), expected, atol=1e-5)


def test_a_response_at_another_rate_keeps_its_echos_time(tmp_path):
    response = np.zeros(48_000)
    response[[3000, 7800]] = 0.8, 0.4
    soundfile.write(tmp_path / "a.flac", response, 48_000)
    expected = SOUND + np.pad(SOUND, (1600, 0))[:RATE] / 2
    assert np.corrcoef(through(RecordedRoom(folder=tmp_path)), expected)[0, 1] > 0.96


@BOTH
def test_it_conforms(cls, tmp_path):
    soundfile.write(tmp_path / "a.wav", SOUND, RATE)
    check_step(cls(folder=tmp_path))


@BOTH
def test_a_missing_or_empty_folder_is_refused(cls, tmp_path):
    with pytest.raises(SpkframeError, match="is not a folder"):
        cls(folder=tmp_path / "missing")
    with pytest.raises(SpkframeError, match="there is no audio in"):
        through(cls(folder=tmp_path))


@BOTH
@pytest.mark.parametrize("cause", ["silent", "not audio"])
def test_a_bad_file_is_named_and_the_speech_is_not_blamed(cls, cause, tmp_path):
    soundfile.write(tmp_path / "bad.wav", np.zeros(RATE), RATE)
    if cause == "not audio":
        (tmp_path / "bad.wav").write_text("some words")
    with pytest.raises(SpkframeError, match=rf"bad\.wav.*: {cause}") as raised:
        through(cls(folder=tmp_path))
    assert not isinstance(raised.value, AudioError)


@pytest.mark.parametrize("largest_hashed", [0, 1 << 25])
@pytest.mark.parametrize("place", ["noises", "elsewhere"])
def test_the_cache_follows_the_files(run, tmp_path, monkeypatch, place, largest_hashed):
    monkeypatch.setattr("spkframe.engine.execution.keys.LARGEST_HASHED_BYTES", largest_hashed)
    recipe = """
        [systems.a]
        frontend = ["degrade", "filterbank"]
        model = "mgm"
        degrade.filters = ["recorded_noise"]
        recorded_noise.folder = "noises"
    """
    write_tone(tmp_path / place / "a.wav", 500)
    if place == "elsewhere":
        (tmp_path / "noises").mkdir()
        (tmp_path / "noises/linked").symlink_to(tmp_path / place)
    before = scores_of(run(recipe, jobs=1))["default", "a"]
    write_tone(tmp_path / place / "a.wav", 3000)
    after = scores_of(run(recipe, jobs=1))["default", "a"]
    fresh = scores_of(run(recipe, jobs=1, cache=tmp_path / "fresh"))["default", "a"]
    assert np.array_equal(after, fresh) and not np.array_equal(after, before)
