import pickle
from itertools import pairwise

import numpy as np
import pytest
from scipy import signal

from spkframe.corpora import load_corpus
from spkframe.plugin import PHONE_CLASSES, SpkframeError
from spkframe_synthetic import SyntheticVoices, recording
from spkframe_synthetic.recording import SyntheticSession
from spkframe_synthetic.voice import resonance, setting

load = SyntheticVoices().load


def whole(session, rate=16_000):
    return next(session.read([(0, session.seconds)], rate))


def of_class(session, name):
    spans = [(phone.start, phone.end) for phone in session.phones() if phone.phone_class == name]
    return np.concatenate(
        [part[len(part) // 3 : -len(part) // 3] for part in session.read(spans, 16_000)]
    )


def test_the_corpus_has_the_shape_asked_for_without_any_synthesis(monkeypatch):
    monkeypatch.delattr(recording, "speak")
    corpus = load("synthetic: speakers=4, sessions=3, seconds=20,")
    assert corpus.synthetic and not corpus.is_split
    speakers = {(utterance.speaker, utterance.sex) for utterance in corpus.utterances}
    assert speakers == {("f001", "f"), ("m002", "m"), ("f003", "f"), ("m004", "m")}
    assert len({utterance.name for utterance in corpus.utterances}) == len(corpus.utterances)
    assert all(2 < utterance.end - utterance.start < 5 for utterance in corpus.utterances)
    sessions = {(utterance.recording, utterance.handset): 0 for utterance in corpus.utterances}
    assert len({session.digest for session, _ in sessions}) == 12
    first = [(session.info.seconds, handset) for session, handset in sessions][:3]
    assert first == [(40, "h1"), (20, "h1"), (20, "h2")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("speaker=3", "Did you mean 'speakers'"),
        ("speakers=0", "from 1 to"),
        ("speakers", "whole number"),
        ("seconds=2.5", "whole number"),
        ("seed=-1", "whole number"),
        ("seed=" + "9" * 5000, "whole number"),
        ("seed=1,seed=2", "twice"),
        ("speakers=100000,seconds=600", "limit is 1,000"),
    ],
    ids=range(8),
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(SpkframeError, match=message):
        load(f"synthetic:{options}")


def test_only_its_own_name_is_recognised():
    names = ["synthetic", "synthetic:seed=1", "./synthetic", "synthetic_speech"]
    assert list(map(SyntheticVoices().recognises, names)) == [True, True, False, False]


def test_audio_depends_on_the_seed_and_not_on_the_number_of_speakers():
    few, many, other = (
        load(f"synthetic:seconds=2,{options}").utterances[0].recording
        for options in ("speakers=2", "speakers=9", "speakers=2,seed=1")
    )
    np.testing.assert_array_equal(whole(few), whole(pickle.loads(pickle.dumps(many))))
    assert few.digest == many.digest != other.digest
    assert abs(np.corrcoef(whole(few), whole(other))[0, 1]) < 0.1


def measured(generated):
    """Figures that any change of the samples or labels moves, but another processor does not."""
    figures = []
    for rate in (16_000, 8000):
        samples = whole(generated, rate).astype(float)
        chirp = np.sin(np.arange(len(samples)) ** 2)
        figures += [np.linalg.norm(samples), samples @ chirp / np.linalg.norm(samples)]
    labels = [phone.end * PHONE_CLASSES.index(phone.phone_class) for phone in generated.phones()]
    return [*figures, sum(labels)]


def test_a_digest_always_stands_for_the_same_audio():
    """If the figures change, change `recording.VERSION` too, or caches will serve the old audio."""
    figures_by_digest = {
        "759f97431d2f": [4.3121, -0.0826, 2.9813, 1.0581, 995.3846],
        "1984664303a9": [3.9281, -0.4187, 2.7561, -1.9147, 199.0956],
        "70163307cae4": [5.2304, 1.2221, 3.663, 0.805, 0.0],
    }
    talk = load_corpus("synthetic_conversations:recordings=4,seconds=10").conversations[3]
    for generated in (SyntheticSession(0, 0, 0, 8), SyntheticSession(1, 3, 2, 4), talk.recording):
        pinned = figures_by_digest[generated.digest[:12]]
        assert measured(generated) == pytest.approx(pinned, abs=1e-3)


@pytest.mark.parametrize("rate", [8000, 16_000, 22_050])
def test_any_interval_is_a_slice_of_the_whole(rate):
    session = SyntheticSession(0, 1, 0, 10)
    samples = whole(session, rate)
    assert samples.dtype == np.float32 and len(samples) == 10 * rate
    assert 0.03 < np.abs(samples).max() < 1
    intervals = [(0, 0), (0.123, 7.5), (1, 1.001), (session.edges[1], 9), (9.5, 12), (11, 12)]
    for (start, end), part in zip(intervals, session.read(intervals, rate), strict=True):
        np.testing.assert_array_equal(part, samples[round(start * rate) : round(end * rate)])


def test_labels_tile_the_recording_and_describe_its_sound():
    session = SyntheticSession(0, 0, 0, 20)
    phones = session.phones()
    assert (phones[0].start, phones[-1].end) == (0, 20)
    assert all(first.start < first.end == second.start for first, second in pairwise(phones))
    assert {phone.phone_class for phone in phones} == set(PHONE_CLASSES)

    def centroid(samples):
        hz, power = signal.welch(samples, 16_000)
        return np.average(hz, weights=power)

    vowels = of_class(session, "vowel")
    assert vowels.std() > 20 * of_class(session, "silence").std()
    assert centroid(vowels) < 1200 < 2000 < centroid(of_class(session, "fricative"))


@pytest.mark.parametrize("speaker", [0, 1])
def test_vowels_repeat_at_the_speakers_pitch(speaker):
    session = SyntheticSession(0, speaker, 0, 20)
    vowels = [(p.start, p.end) for p in session.phones() if p.phone_class == "diphthong"]
    pitches = []
    for vowel in session.read(vowels, 16_000):
        cepstrum = np.fft.irfft(
            np.log(np.abs(np.fft.rfft(vowel[500:1300] * np.hanning(800), 2048)))
        )
        pitches.append(16_000 / (45 + cepstrum[45:220].argmax()))
    assert np.median(pitches) == pytest.approx(setting(0, speaker, 0).pitch, rel=0.12)
    assert (np.median(pitches) > 160) == (speaker == 0)


def test_a_resonance_is_scipys_two_pole_filter():
    hz = np.linspace(1, 8000, 50)
    _, response = signal.freqs([700**2], [1, 90, 700**2], hz)
    np.testing.assert_allclose(resonance(hz, 700.0, 90.0), np.abs(response) ** -2)


def test_every_band_tells_speakers_apart_across_sessions():
    sessions = [SyntheticSession(0, who, day, 15) for who in range(12) for day in (0, 1)]
    spectra = np.log([signal.welch(whole(session), 16_000)[1][1:] for session in sessions])
    for band in np.split(spectra, 4, axis=1):
        distances = np.linalg.norm(band[0::2, None] - band[None, 1::2], axis=2)
        assert np.diag(distances).mean() < 0.8 * distances.mean()
