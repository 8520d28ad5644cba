import numpy as np
import pytest
from scipy.ndimage import label
from scipy.signal import butter, freqs, periodogram, welch
from scipy.stats import norm, rankdata

from made_up_embeddings import applied
from spkframe.plugin import Audio, SpkframeError
from spkframe_frontend import (
    BandNoise,
    Bursts,
    Clipping,
    Degrade,
    Lfcc,
    Microphone,
    Music,
    Noise,
    Rasta,
    Reverb,
    Warp,
)

RATE = 16_000
TONE = np.sin(np.arange(4 * RATE, dtype=np.float32)) / 10
CLICK = np.eye(1, RATE, 1000, np.float32)[0]


def through(step, samples, seed=0):
    return step.apply(Audio(samples, RATE), np.random.default_rng(seed)).samples


def decibels(samples):
    return 10 * np.log10(np.sum(samples.astype(float) ** 2))


@pytest.mark.parametrize(("color", "per_octave"), [("white", 0), ("pink", -3), ("brown", -6)])
def test_noise_has_its_level_and_slope(color, per_octave):
    added = through(Noise(snr_db=(10,), color=color), TONE) - TONE
    assert decibels(TONE) - decibels(added) == pytest.approx(10, abs=0.01)
    hz, power = welch(added, RATE)
    slope = np.polyfit(np.log2(hz[5:-5]), 10 * np.log10(power[5:-5]), 1)[0]
    assert slope == pytest.approx(per_octave, abs=0.2)


def test_a_range_is_drawn_from_for_each_take():
    tone, step = TONE[:2000], Noise(snr_db=(5, 25))
    ratios = [decibels(tone) - decibels(through(step, tone, seed) - tone) for seed in range(30)]
    assert 5 <= min(ratios) < 10 < 20 < max(ratios) <= 25


@pytest.mark.parametrize("values", [(), (3, 1), (1, 2, 3)])
def test_a_range_that_is_none_is_refused(values):
    with pytest.raises(SpkframeError, match="low, high"):
        Noise(snr_db=values)


def test_a_room_has_its_decay_and_direct_ratio():
    response = through(Reverb(rt60=(0.4,), direct_db=(6,)), CLICK)[1000:]
    assert decibels(response) == pytest.approx(0, abs=0.01)
    assert decibels(response[:1]) - decibels(response[1:]) == pytest.approx(6, abs=0.01)
    assert decibels(response[100:]) - decibels(response[3300:]) == pytest.approx(30, abs=1.5)


def test_a_microphone_has_its_deviation_and_no_delay():
    responses = np.array([through(Microphone(), CLICK[:2000], seed) for seed in range(200)])
    assert (responses.argmax(axis=1) == 1000).all()
    assert np.std(20 * np.log10(abs(np.fft.rfft(responses)))[:, :500]) == pytest.approx(4, abs=0.5)
    np.testing.assert_allclose(through(Microphone(deviation_db=0), TONE), TONE, atol=1e-6)


def test_a_microphones_bass_falls_as_a_butterworth_filters_does():
    response = through(Microphone(deviation_db=0, low_hz=(300,)), CLICK)
    hz = np.array([150, 300, 600, 3000])
    expected = abs(freqs(*butter(2, 300, "highpass", analog=True), hz)[1])
    np.testing.assert_allclose(abs(np.fft.rfft(response))[hz], expected, atol=0.02)


def test_noise_without_ripple_has_a_straight_slope():
    hz, power = welch(through(Noise(ripple_db=0), TONE) - TONE, RATE)
    octaves, level = np.log2(hz[5:-5]), 10 * np.log10(power[5:-5])
    assert np.std(level - np.polyval(np.polyfit(octaves, level, 1), octaves)) < 0.5


def test_band_noise_has_its_level_and_band():
    added = through(BandNoise(low_hz=(1000,), width_hz=500, snr_db=(3,)), TONE) - TONE
    assert decibels(TONE) - decibels(added) == pytest.approx(3, abs=0.01)
    hz, power = periodogram(added, RATE)
    edges = np.interp([0.001, 0.5, 0.999], np.cumsum(power) / power.sum(), hz)
    np.testing.assert_allclose(edges, [1000, 1250, 1500], atol=15)


def test_a_band_above_the_audio_is_refused():
    with pytest.raises(SpkframeError, match="reaches 8,500 Hz"):
        through(BandNoise(low_hz=(100, 7500)), TONE)


@pytest.mark.parametrize(("share", "count"), [(0.01, 1), (0.25, 5), (1, 1)])
def test_bursts_have_their_share_length_and_level(share, count):
    added = through(Bursts(share=share, seconds=0.2, snr_db=(-3,)), TONE) - TONE
    assert np.mean(added != 0) == pytest.approx(share, abs=1e-4)
    assert label(added)[1] == count
    assert decibels(TONE) - decibels(added / np.sqrt(share)) == pytest.approx(-3, abs=0.01)


def test_music_has_its_level_and_is_made_of_tones():
    added = through(Music(snr_db=(8,)), TONE) - TONE
    assert decibels(TONE) - decibels(added) == pytest.approx(8, abs=0.01)
    power = np.sort(periodogram(added[:2000], RATE, "hann")[1])
    assert power[-50:].sum() > 0.9 * power.sum()


def test_clipping_cuts_off_the_share_of_a_sine_that_its_gain_implies():
    clipped = through(Clipping(peak_db=(20 * np.log10(2),)), TONE)
    assert abs(clipped).max() == 1
    assert np.mean(abs(clipped) == 1) == pytest.approx(2 / 3, abs=0.01)
    soft = through(Clipping(peak_db=(0,), soft=True), TONE)
    np.testing.assert_allclose(np.arctanh(soft), 10 * TONE, atol=1e-4)


def test_degrade_applies_its_enabled_filters_in_turn():
    rng, audio = np.random.default_rng(0), Audio(TONE, RATE)
    expected = Noise().apply(Reverb().apply(audio, rng), rng).samples
    step = Degrade(filters=(Reverb(), Microphone(enabled=False), Noise()))
    np.testing.assert_array_equal(through(step, TONE), expected)


def test_lfcc_filters_are_evenly_spaced():
    hz = np.linspace(0, 8200, 42)
    np.testing.assert_allclose(Lfcc().design(hz, 8200).filters, np.eye(42)[:, 1:-1], atol=1e-9)


def test_warping_matches_ranks_in_each_window():
    values = np.random.default_rng(0).integers(8, size=(40, 3))
    expected = []
    for at in range(40):
        window = values[max(0, at - 6) : at + 7]
        expected.append(norm.ppf((rankdata(window, axis=0)[min(at, 6)] - 0.5) / len(window)))
    np.testing.assert_allclose(applied(Warp(width=6), values, "cepstra"), expected, atol=1e-6)


def test_rasta_follows_its_difference_equation_and_ignores_a_fixed_channel():
    values = np.random.default_rng(0).normal(size=(30, 2))
    expected, last = [], 0
    for at in range(-2, 30):
        x = values[np.clip(at + np.arange(-2, 3), 0, 29)]
        last = 0.98 * last + 0.1 * (2 * x[4] + x[3] - x[1] - 2 * x[0])
        expected.append(last)
    np.testing.assert_allclose(applied(Rasta(), values + 9, "cepstra"), expected[2:], atol=1e-5)
