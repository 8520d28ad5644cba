import numpy as np
import pytest
from scipy.signal import butter, correlate, sosfilt, welch

from spkframe.plugin import Audio, SpkframeError
from spkframe_frontend import Codec

FORMATS = ("mp3", "aac", "opus", "g711", "g726", "gsm")


def sound(rate, high_hz=2000):
    noise = np.random.default_rng(0).normal(0, 0.1, rate - 7)
    return sosfilt(butter(8, (200, high_hz), "band", fs=rate, output="sos"), noise).astype("f4")


def coded(samples, rate, **options):
    audio = Codec(**options).apply(Audio(samples, rate), np.random.default_rng(0))
    assert (audio.rate, audio.samples.shape) == (rate, samples.shape)
    return audio.samples


def snr_db(samples, rate, **options):
    return 10 * np.log10(samples.var() / (coded(samples, rate, **options) - samples).var())


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100])
@pytest.mark.parametrize("name", FORMATS)
def test_it_changes_the_sound_without_delay(name, rate):
    samples = sound(rate)
    heard = coded(samples, rate, format=name)
    lag = correlate(heard, samples).argmax() - (len(samples) - 1)
    assert abs(lag) <= rate // 16_000 * (name == "opus")  # Opus shifts phases a little.
    assert 0.7 < np.corrcoef(heard, samples)[0, 1] < 0.99999


@pytest.mark.parametrize(
    ("name", "low", "high"), [("mp3", 8, 64), ("aac", 8, 48), ("opus", 6, 64), ("g726", 16, 40)]
)
def test_a_higher_bit_rate_loses_less(name, low, high):
    worse, better = (snr_db(sound(8000), 8000, format=name, kbps=kbps) for kbps in (low, high))
    assert better > worse + 6


@pytest.mark.parametrize("gain", [1, 100])
def test_g711_has_the_textbook_noise_even_beyond_full_scale(gain):
    assert snr_db(gain * sound(8000), 8000, format="g711") == pytest.approx(37.5, abs=1)


def test_a_telephone_codec_leaves_nothing_above_4_khz():
    hz, power = welch(coded(sound(16_000, 7000), 16_000, format="gsm"), 16_000)
    assert power[hz > 4200].sum() < 1e-5 * power.sum()


@pytest.mark.parametrize(
    ("name", "kbps", "message"),
    [
        ("mp3", 20, "8, 16, 24"),
        ("opus", 12_000, "6 to 256"),
        ("g711", 32, "64"),
        ("aac", 0, "8"),
    ],
)
def test_a_bit_rate_that_the_codec_lacks_is_refused(name, kbps, message):
    with pytest.raises(SpkframeError, match=f"{name} takes {message}"):
        Codec(format=name, kbps=kbps)


def test_a_bit_rate_that_does_not_suit_the_sample_rate_is_refused():
    with pytest.raises(SpkframeError, match="aac at 8,000 Hz takes 8 to 48 kbit/s, not 64"):
        coded(sound(8000), 8000, format="aac", kbps=64)
