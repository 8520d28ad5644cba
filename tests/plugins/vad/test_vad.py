import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import fftconvolve, firwin

import spkframe
from library_support import RATE, voice
from spkframe.audio import AudioFile
from spkframe.plugin import Audio, AudioError, SpkframeError
from spkframe_vad import Silero, Vad, Wideband

TIME = np.arange(4 * RATE) / RATE
RULES = Vad(method="rules")
AUTOMATIC = {"systems": {"gmm": {"frontend": ["vad", "mfcc"], "model": "gmm"}}}


@pytest.fixture(params=["rules", "silero"])
def vad(request):
    if request.param == "silero":
        request.getfixturevalue("networks")
    return Vad(method=request.param)


def heard(step, samples, rate=RATE):
    return step.apply(Audio(np.asarray(samples, np.float32), rate), None)


def seconds_between(detected, start, stop):
    return np.diff(np.clip(detected.speech, start, stop)).sum()


def sine(hertz):
    return np.sin(2 * np.pi * hertz * TIME)


def hiss(length=4 * RATE):
    return np.random.default_rng(0).normal(size=length)


def melody(*intervals, vibrato=0.0):
    time = TIME[: RATE // 2] + vibrato * sine(6)[: RATE // 2] / (2 * np.pi * 6)
    notes = [
        sum(np.sin(2 * np.pi * 196 * 2 ** ((key + up) / 12) * n * time) / n
            for up in intervals for n in range(1, 9)) * np.exp(-2 * time)
        for key in (0, 7, 3, 10, 5, 12, 2, 8)
    ]  # fmt: skip
    return np.concatenate(notes)


def like(sound, speech, decibels=0):
    return sound * speech.std() / sound.std() * 10 ** (decibels / 20)


def in_a_room(samples):
    echoes = 0.05 * hiss(RATE // 2) * np.logspace(0, -3, RATE // 2)
    return samples + fftconvolve(samples, echoes)[: len(samples)]


def upsampled(samples):
    return soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)


def by_telephone(samples):
    return fftconvolve(samples, firwin(255, [300, 3400], pass_zero=False, fs=RATE), "same")


def clipped(samples):
    return np.clip(samples, *np.percentile(samples, [5, 95]))


SOUNDS = {
    "noise": hiss,
    "bursts": lambda: hiss() * (TIME % 0.5 < 0.25),
    "hum": lambda: sum(sine(60 * n) / n for n in range(1, 20)),
    "ringing": lambda: (sine(400) + sine(450)) * (TIME % 0.6 < 0.4),
    "beeps": lambda: sine(1000) * (TIME % 0.3 < 0.1),
    "siren": lambda: np.sin(2 * np.pi * (900 * TIME + 80 * sine(0.5))),
    "chords": lambda: melody(0, 4, 7),
    "vibrato": lambda: melody(0, vibrato=0.008),
}


@pytest.mark.parametrize("name", SOUNDS)
def test_other_sounds_neither_count_as_speech_nor_hide_it(vad, name):
    sound, speech = SOUNDS[name](), voice(1, 0, 3)[0]
    with pytest.raises(AudioError, match="no speech"):
        heard(vad, sound)
    detected = heard(vad, np.r_[like(sound, speech, 6), speech])
    # The rules judge a pitch's glide over 1.5 s each way, and only that tells vibrato from a voice.
    assert seconds_between(detected, 0, 2.2 if name == "vibrato" else 3.6) == 0
    assert seconds_between(detected, 4, 7) > 0.8 * heard(vad, speech).quality["seconds"]


def test_speech_is_found_under_music_noise_and_echo(vad):
    speech = voice(2)[0]
    seconds = heard(vad, speech).quality["seconds"]
    under = [speech + like(sound, speech, -10) for sound in (melody(0, 4, 7), hiss())]
    for samples in (*under, in_a_room(speech), by_telephone(speech), clipped(speech)):
        assert heard(vad, samples).quality["seconds"] > 0.7 * seconds


def test_gain_offset_and_rate_do_not_matter(vad):
    speech = voice(3)[0]
    expected = heard(vad, speech)
    assert np.array_equal(expected.samples, speech)
    assert expected.quality["seconds"] == pytest.approx(np.diff(expected.speech).sum())
    for changed in (speech / 1e4, speech * 1e4, speech + 0.2):
        detected = heard(vad, changed)
        np.testing.assert_allclose(detected.speech, expected.speech, atol=0.02)
        assert detected.quality == pytest.approx(expected.quality, rel=0.02)
    for rate in (8000, 44_100):
        quality = heard(vad, soxr.resample(speech, RATE, rate), rate).quality
        assert quality["seconds"] == pytest.approx(expected.quality["seconds"], rel=0.1)
        assert quality["bandwidth"] < 4000 if rate == 8000 else 6000 < quality["bandwidth"] <= 8500


def test_each_turn_of_a_long_take_is_found_where_it_is(vad):
    turns = [np.pad(voice(speaker, 1, 2)[0], (0, 2 * RATE)) for speaker in range(5)]
    samples = np.concatenate(turns)
    detected = heard(vad, samples + like(hiss(len(samples)), samples, -30))
    for start in range(0, 20, 4):
        assert seconds_between(detected, start, start + 2) > 1.2
        assert seconds_between(detected, start + 2.25, start + 3.8) == 0


def test_too_little_is_refused(vad):
    for samples in ([], np.zeros(RATE), voice(0, 1, 0.2)[0], np.pad(voice(0, 1, 0.1)[0], RATE)):
        with pytest.raises(AudioError, match=r"too short|no speech"):
            heard(vad, samples)


def test_padding_and_pauses_are_options():
    samples = np.pad(np.insert(voice(0, 1, 2)[0], RATE, np.zeros(RATE // 2)), RATE)
    tight = heard(Vad(method="rules", padding=0), samples).speech
    assert len(tight) > 1
    whole = [[tight[0, 0], tight[-1, 1]]]
    np.testing.assert_allclose(
        heard(Vad(method="rules", padding=0, min_pause=1), samples).speech, whole
    )
    np.testing.assert_allclose(heard(Vad(method="rules", padding=9), samples).speech, [[0, 4.5]])


def check_bandwidths(speech):
    for samples in (
        speech,
        in_a_room(speech),
        clipped(speech),
        speech + like(hiss(len(speech)), speech, -30),
    ):
        assert heard(RULES, samples).quality["bandwidth"] > 6000
    low, narrow = soxr.resample(speech, RATE, 8000), upsampled(speech)
    narrow /= np.abs(narrow).max()
    companded = np.round(np.log1p(255 * np.abs(narrow)) * 23) / 23
    for samples in (
        by_telephone(speech),
        by_telephone(speech) + like(hiss(len(speech)), speech, -15),
        narrow,
        np.round(narrow * 100),
        np.sign(narrow) * np.expm1(companded),
        np.roll(narrow[: len(narrow) // 4000 * 4000].reshape(-1, 4000), 1000, axis=1).ravel(),
        np.repeat(low, 2),
        np.interp(np.arange(2 * len(low)) / 2, np.arange(len(low)), low),
    ):
        assert 3000 <= heard(RULES, samples).quality["bandwidth"] < 4000


def test_bandwidth_is_that_of_the_speech_and_not_of_the_file():
    check_bandwidths(voice(0, 13)[0])


def test_bandwidth_of_real_speech(speech):
    for folder in ("LibriSpeech/dev-clean", "speechocean762", "an4"):
        speaker = min((speech / folder).glob("*/"))
        files = sorted(
            file for file in speaker.rglob("*") if file.suffix in (".opus", ".ogg", ".flac")
        )
        parts = [soxr.resample(*soundfile.read(file), RATE) for file in files[:3]]
        check_bandwidths(np.concatenate(parts)[: 6 * RATE])


@pytest.mark.parametrize("snr", [5, 15, 25])
def test_the_noise_is_measured(snr):
    speech = voice(4)[0]
    samples = np.pad(speech, RATE) + like(hiss(6 * RATE), speech, -snr)
    assert heard(RULES, samples).quality["snr"] == pytest.approx(snr, abs=3)


def test_clipping_is_measured_even_after_resampling():
    speech = voice(4)[0]
    assert heard(RULES, speech).quality["clipping"] == 0
    for samples in (clipped(speech) / 10, upsampled(clipped(speech))):
        assert heard(RULES, samples).quality["clipping"] == pytest.approx(0.11, abs=0.04)


def test_wideband_refuses_a_call():
    wide, call = (heard(RULES, samples) for samples in (voice(0)[0], by_telephone(voice(0)[0])))
    assert Wideband().apply(wide, None) is wide
    assert Wideband(least_hz=3000).apply(call, None) is call
    with pytest.raises(AudioError, match="narrow band"):
        Wideband().apply(call, None)
    with pytest.raises(SpkframeError, match="Put vad before it"):
        heard(Wideband(), voice(0)[0])


def test_the_cache_is_told_which_detector_listened(tmp_path, monkeypatch):
    monkeypatch.setenv("SPKFRAME_MODELS", str(tmp_path))
    assert Vad().outside_key() == RULES.outside_key()
    with pytest.raises(SpkframeError, match="models --get silero"):
        Vad(method="silero")
    (tmp_path / Silero.file_name()).write_text("damaged")
    assert Vad().outside_key() != RULES.outside_key()
    with pytest.raises(SpkframeError, match="not Silero's network"):
        heard(Vad(), voice(0)[0])


@pytest.mark.parametrize("recipe", ["everyday", AUTOMATIC])
def test_a_librarys_scores_stay_when_silero_arrives(tmp_path, monkeypatch, networks, recipe):
    monkeypatch.setenv("SPKFRAME_MODELS", str(tmp_path))
    spkframe.Library(tmp_path / "voices.h5", recipe=recipe).enroll("ann", voice(0))
    before = spkframe.Library(tmp_path / "voices.h5").verify("ann", voice(1), threshold=0).score
    monkeypatch.setenv("SPKFRAME_MODELS", str(networks))
    assert (
        spkframe.Library(tmp_path / "voices.h5").verify("ann", voice(1), threshold=0).score
        == before
    )


def test_auto_is_settled_once_and_a_stored_auto_is_the_rules(networks):
    assert Vad() == Vad(method="silero")
    assert Vad(**Vad.migrate({"method": "auto"})) == RULES


def test_the_rules_hear_a_lone_word_in_a_low_voice(speech):
    refused = []
    for file in sorted(speech.glob("an4/m*/*")):
        (samples,) = AudioFile(file).read([(0, 10)], 16_000)
        if len(samples) < 26_000:
            try:
                Vad(method="rules").apply(Audio(samples - samples.mean(), 16_000), None)
            except AudioError:
                refused.append(file)
    assert len(refused) <= 3
