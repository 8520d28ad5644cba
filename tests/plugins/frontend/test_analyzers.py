import numpy as np
import pytest
import scipy.fft
import soxr

from spkframe.numerics import frequency_points
from spkframe.plugin import Audio, SpkframeError
from spkframe_frontend import BandCepstra, Dct, Filterbank, Mfcc

FOOTNOTE_1 = [
    *(47, 147, 257, 378, 510, 655, 813, 987, 1178, 1386, 1615, 1866),
    *(2141, 2442, 2772, 3133, 3529, 3964, 4440, 4961, 5533, 6159, 6845, 7597),
]
ANALYZERS = [Mfcc(), Filterbank(), BandCepstra(low_hz=3000)]


def noise(seconds=0.5, rate=16_000):
    return Audio(0.1 * np.random.default_rng(0).standard_normal(int(seconds * rate), "f"), rate)


def tone(hz, rate=16_000):
    return Audio(np.sin(2 * np.pi * hz * np.arange(rate // 4) / rate).astype(np.float32), rate)


def plain_spectra(samples, length, preemphasis):
    samples = samples.astype(float)
    samples = samples - preemphasis * np.r_[0, samples[:-1]]
    starts, window = range(0, len(samples) - length + 1, 160), np.hamming(length)
    spectra = [scipy.fft.rfft(samples[at : at + length] * window, 512) for at in starts]
    return 2 * np.abs(spectra) ** 2 / (512 * (window**2).sum())


def test_the_filterbank_is_that_of_paper_a():
    centres = frequency_points((np.arange(24) + 0.5) / 24, 0, 8000, "fant")
    np.testing.assert_allclose(centres, FOOTNOTE_1, atol=1)
    audio, points = noise(3), [0, *centres, 8000]
    filters = [np.interp(np.arange(257) * 31.25, points[k : k + 3], [0, 1, 0]) for k in range(24)]
    frames = Filterbank().apply(audio)
    expected = np.log(plain_spectra(audio.samples, 504, 0) @ np.transpose(filters))
    np.testing.assert_allclose(frames.values, expected, atol=1e-3)
    ends = 1000 * (9 ** (np.arange(25) / 24) - 1)
    np.testing.assert_allclose(frames.channels.edges, np.column_stack([ends[:-1], ends[1:]]))


def test_a_tone_at_a_centre_of_footnote_1_peaks_in_its_channel():
    peaks = [Filterbank().apply(tone(hz)).values.mean(axis=0).argmax() for hz in FOOTNOTE_1]
    assert peaks == list(range(24))


def test_keep_takes_channels_of_the_whole_filterbank():
    whole, part = Filterbank().apply(noise()), Filterbank(keep=(3, 17)).apply(noise())
    np.testing.assert_allclose(part.values, whole.values[:, 2:17], atol=1e-5)
    np.testing.assert_array_equal(part.channels.edges, whole.channels.edges[2:17])


@pytest.mark.parametrize("rate", [8000, 16_000])
def test_mfccs_match_kaldi(rate):
    kaldi = pytest.importorskip("kaldi_native_fbank")
    options, audio = kaldi.MfccOptions(), noise(rate=rate)
    options.frame_opts.samp_freq, options.frame_opts.dither = rate, 0
    options.frame_opts.window_type, options.frame_opts.remove_dc_offset = "hamming", False
    options.mel_opts.num_bins, options.mel_opts.low_freq, options.mel_opts.high_freq = 26, 300, 3400
    options.num_ceps, options.cepstral_lifter = 20, 0
    options.frame_opts.preemph_coeff = 0
    peer = kaldi.OnlineMfcc(options)
    peer.accept_waveform(rate, audio.samples)
    expected = [peer.get_frame(index)[1:] for index in range(peer.num_frames_ready)]
    # Kaldi's triangles are straight in mel, not in Hz.
    np.testing.assert_allclose(
        Mfcc(low_hz=300, high_hz=3400, preemphasis=0).apply(audio).values, expected, atol=0.05
    )


def test_linear_cepstra_with_c0_match_their_equation():
    audio, points = noise(), np.linspace(100, 7000, 22)
    filters = [np.interp(np.arange(257) * 31.25, points[k : k + 3], [0, 1, 0]) for k in range(20)]
    powers = plain_spectra(audio.samples, 400, 0.97) @ np.transpose(filters)
    step = Mfcc(low_hz=100, high_hz=7000, filters=20, coefficients=12, c0=True, spacing="linear")
    expected = scipy.fft.dct(np.log(powers), norm="ortho")[:, :13]
    np.testing.assert_allclose(step.apply(audio).values, expected, atol=1e-3)


def test_band_cepstra_match_their_equation():
    audio = noise()
    spectra = plain_spectra(audio.samples, 400, 0.97)
    floored = spectra[:, 96:] + 1e-9 * spectra.sum(axis=1, keepdims=True)
    frames = BandCepstra(low_hz=3000, high_hz=8000).apply(audio)
    expected = scipy.fft.dct(np.log(floored), norm="ortho")[:, 1:21]
    np.testing.assert_allclose(frames.values, expected, atol=1e-3)
    assert frames.channels.band == (3000, 8000)


def test_the_dct_of_a_subband_spans_that_subband():
    band = Filterbank().apply(noise()).with_channels(np.arange(4, 10))
    cepstra = Dct().apply(band, None)
    expected = scipy.fft.dct(band.values, norm="ortho")
    np.testing.assert_allclose(cepstra.values, expected[:, 1:], atol=1e-4)
    np.testing.assert_allclose(Dct(c0=True).apply(band, None).values, expected, atol=1e-4)
    assert cepstra.channels.band == band.channels.band
    with pytest.raises(SpkframeError, match="at least 7 channels"):
        Dct(coefficients=6).apply(band, None)


def test_frames_carry_their_times_and_energy():
    frames = Mfcc().apply(tone(1000))
    np.testing.assert_allclose(frames.times[[0, -1]], [[0, 0.025], [0.22, 0.245]])
    np.testing.assert_allclose(frames.energy, 10 * np.log10(0.5), atol=1e-3)


@pytest.mark.parametrize("window", ["hamming", "hann"])
@pytest.mark.parametrize("gain", [1e-5, 32768])
def test_cepstra_of_upsampled_audio_are_tame_and_ignore_gain(window, gain):
    samples, step = soxr.resample(noise(rate=8000).samples, 8000, 16_000), Mfcc(window=window)
    plain, scaled = (step.apply(Audio(samples * factor, 16_000)).values for factor in (1, gain))
    np.testing.assert_allclose(scaled, plain, atol=5e-3)
    assert np.abs(plain).max() < 40


@pytest.mark.parametrize("step", ANALYZERS, ids=lambda step: step.name)
def test_silence_is_finite_and_short_audio_gives_no_frames(step):
    silence = step.apply(Audio(np.zeros(1000, np.float32), 16_000))
    assert np.isfinite(silence.values).all() and np.isfinite(silence.energy).all()
    for count in (0, 1, 399):
        frames = step.apply(Audio(np.ones(count, np.float32), 16_000))
        assert frames.values.shape == (0, len(silence.channels))


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        (Mfcc, {"high_hz": 9000}, "ends at 8000 Hz"),
        (Mfcc, {"low_hz": 400, "high_hz": 300}, "must be below"),
        (Mfcc, {"coefficients": 30}, "at least 31 filters"),
        (Mfcc, {"filters": 400}, "fewer filters"),
        (Filterbank, {"keep": (3, 25)}, "from 1 to 24"),
        (BandCepstra, {"high_hz": 300}, "Widen the band"),
    ],
)
def test_impossible_settings_are_refused(step, options, message):
    with pytest.raises(SpkframeError, match=message):
        step(**options).apply(noise())
