import numpy as np
import pytest

from spkframe.corpora import load_corpus
from spkframe.plugin import Audio
from spkframe_vad import Declip, Vad

RATE = 16_000


def tones(seconds, seed=0):
    """Four, with a peak of 1. They are no harmonics, so their distortion falls between them."""
    rng, times = np.random.default_rng(seed), np.arange(round(seconds * RATE)) / RATE
    samples = sum(np.sin(2 * np.pi * hz * times) for hz in rng.uniform(200, 3000, 4))
    return (samples / np.abs(samples).max()).astype(np.float32)


def declipped(samples, **marks):
    return Declip().apply(Audio(samples, RATE, **marks), None).samples


def error_db(samples, truth):
    return 10 * np.log10(np.square(samples - truth).sum() / np.square(truth).sum())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("limits", [(-0.4, 0.4), (-1, 0.3), (-0.5, 0.3)])
def test_peaks_come_back_and_what_is_known_stays(seed, limits):
    truth = tones(1.03, seed)
    clipped = np.clip(truth, *limits)
    restored = declipped(clipped)
    assert error_db(restored, truth) < error_db(clipped, truth) - 8
    is_inside = (truth > limits[0] / 2) & (truth < limits[1] / 2)
    np.testing.assert_allclose(restored[is_inside], truth[is_inside], atol=1e-6)
    assert (np.abs(restored) >= np.abs(clipped) - 1e-6).all()


def test_each_second_of_long_audio_is_restored_at_any_gain():
    truth = tones(20)
    clipped = np.clip(truth, -0.35, 0.35)
    restored = declipped(clipped * 1e-3) * 1e3
    for seconds in zip(*(x.reshape(-1, RATE) for x in (restored, clipped, truth)), strict=True):
        assert error_db(seconds[0], seconds[2]) < error_db(*seconds[1:]) - 8


def test_a_louder_click_outside_the_speech_does_not_hide_the_clipping():
    truth = tones(1)
    clipped = np.r_[np.clip(truth, -0.3, 0.3), np.zeros(RATE, np.float32)]
    clipped[-100] = 1
    restored = declipped(clipped, speech=np.array([[0.0, 1.0]]))
    assert error_db(restored[:RATE], truth) < error_db(clipped[:RATE], truth) - 8
    assert restored[-100] == pytest.approx(1)


def test_real_speech_is_restored_only_if_it_is_clipped(speech):
    utterance = load_corpus(speech / "LibriSpeech/dev-clean").utterances[0]
    truth = next(utterance.recording.read([(0.5, 3.5)], RATE))
    clean = Vad(method="rules").apply(Audio(truth, RATE), None)
    assert Declip().apply(clean, None) is clean

    limit = np.abs(truth).max() / 5
    clipped = Vad(method="rules").apply(Audio(np.clip(truth, -limit, limit), RATE), None)
    restored = Declip().apply(clipped, None)
    assert error_db(restored.samples, truth) < error_db(clipped.samples, truth) - 3
    assert restored.quality == clipped.quality


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(RATE), tones(1), tones(0.001)])
def test_audio_that_is_not_clipped_stays(samples):
    assert declipped(samples) is samples
