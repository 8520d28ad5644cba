import numpy as np
import pytest
import scipy.signal

from spkframe.plugin import Audio, SpkframeError
from spkframe_frontend import Level, Telephone


@pytest.mark.parametrize(("rate", "lowered"), [(8000, 8000), (16_000, 8000), (44_100, 8820)])
@pytest.mark.parametrize("count", [1, 31, 20_001])
def test_the_telephone_is_scipys_filter_without_delay(rate, lowered, count):
    audio = Audio(np.random.default_rng(0).standard_normal(count, np.float32), rate)
    length = 2 * round(0.005 * rate) + 1
    taps = scipy.signal.firwin(
        length, [300, 3400], window=("kaiser", 5), pass_zero=False, scale=False, fs=rate
    )
    expected = scipy.signal.convolve(audio.samples, taps, "same")
    same, lower = (Telephone(downsample=flag).apply(audio, None) for flag in (False, True))
    assert (same.rate, lower.rate) == (rate, lowered)
    np.testing.assert_allclose(same.samples, expected, atol=1e-5)
    np.testing.assert_allclose(lower.samples, expected[:: rate // lowered], atol=1e-5)


def test_the_telephone_has_its_stated_response():
    impulse = Audio(scipy.signal.unit_impulse(16_000, "mid", np.float32), 16_000)
    db = 20 * np.log10(np.abs(np.fft.rfft(Telephone().apply(impulse, None).samples)) + 1e-12)
    np.testing.assert_allclose(db[[300, 3400]], -6, atol=0.1)
    np.testing.assert_allclose(db[470:3230], 0, atol=0.1)
    assert max(db[:130].max(), db[3570:].max()) < -50
    assert "simulated" in str(Telephone().notes()[0])


def test_only_some_speech_cannot_be_downsampled():
    with pytest.raises(SpkframeError, match="two sample rates"):
        Telephone(downsample=True, apply_to=("test",))


@pytest.mark.parametrize("gain", [1e-6, 1, 3e4])
def test_level_ignores_gain_and_pauses(gain):
    speech = np.random.default_rng(1).standard_normal(3200, np.float32)
    audio = Audio(gain * np.r_[speech, speech / 1000, np.zeros(999, np.float32)], 16_000)
    levelled = Level(db=-20).apply(audio, None).samples
    assert np.mean(levelled[:3200] ** 2) == pytest.approx(0.01, rel=1e-4)
    assert levelled.dtype == np.float32


def test_level_leaves_silence_alone():
    assert not Level().apply(Audio(np.zeros(100, np.float32), 16_000), None).samples.any()
