"""Copies are found by their sound, and nothing else is."""

import io

import numpy as np
import pytest
import soundfile
import soxr

import spkframe
from spkframe.corpora import load_corpus
from spkframe.plugin import SpkframeError
from spkframe.survey import survey
from spkframe_copies import BandFingerprints

RATE = 16_000
DETECTOR = BandFingerprints()
TIMES = np.arange(8 * RATE) / RATE


@pytest.fixture(scope="module")
def voices():
    """Six recordings of 8 s: two sessions of each of three speakers."""
    corpus = load_corpus("synthetic:speakers=3,sessions=2,seconds=8")
    recordings = dict.fromkeys(utterance.recording for utterance in corpus.utterances)
    return [next(recording.read([(0, 8)], RATE)) for recording in recordings]


def saved(samples, rate, kind, subtype=None):
    file = io.BytesIO()
    soundfile.write(file, soxr.resample(samples, RATE, rate), rate, subtype, format=kind)
    file.seek(0)
    return soxr.resample(soundfile.read(file, dtype="float32")[0], rate, RATE)


def telephone(samples):
    hertz = np.fft.rfftfreq(len(samples), 1 / RATE)
    return np.fft.irfft(np.fft.rfft(samples) * ((hertz > 300) & (hertz < 3400)))


def of(samples):
    return DETECTOR.fingerprint([np.asarray(samples, np.float32)])


CHANGES = {
    "quiet and inverted": lambda samples: -samples / 50,
    "mp3": lambda samples: saved(samples, 44_100, "MP3"),
    "vorbis": lambda samples: saved(samples, 22_050, "OGG"),
    "u-law": lambda samples: saved(samples, 8_000, "WAV", "ULAW"),
    "telephone": telephone,
    "two seconds": lambda samples: samples[: 2 * RATE],
    "edited": lambda samples: np.delete(samples, np.s_[3 * RATE : 4 * RATE + 77]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_trimmed_copy_is_found_with_its_offset(voices, change):
    starts = np.random.default_rng(0).integers(RATE, size=3)
    copies = [CHANGES[change](voice[start:]) for voice, start in zip(voices, starts, strict=False)]
    matches = DETECTOR.find_copies([of(samples) for samples in (*voices, *copies)])
    assert {(match.first, match.second) for match in matches} == {(0, 6), (1, 7), (2, 8)}
    for index, start in enumerate(starts):
        offset = max(match.offset for match in matches if match.first == index)
        assert offset == pytest.approx(-start / RATE, abs=0.02)


def test_recordings_that_overlap_at_their_ends_match(voices):
    first, second = np.r_[voices[0], voices[1][: 4 * RATE]], voices[1]
    (match,) = DETECTOR.find_copies([of(first), of(second)])
    assert (match.start, match.offset) == pytest.approx((8, -8), abs=0.02)


@pytest.mark.parametrize("shared", ["silence", "hum", "ringing", "noise", "announcement"])
def test_a_sound_that_recordings_have_in_common_makes_no_copy(voices, shared):
    sound = {
        "silence": np.zeros(len(TIMES)),
        "hum": sum(np.sin(2 * np.pi * 50 * n * TIMES) / n for n in range(1, 40)) / 50,
        "ringing": np.sin(2 * np.pi * 440 * TIMES) * (TIMES % 0.5 < 0.25) / 20,
        "noise": np.random.default_rng(0).normal(0, 0.02, len(TIMES)),
        "announcement": voices[5][: 3 * RATE],
    }[shared]
    assert (
        DETECTOR.find_copies(
            [of(np.r_[sound, voice[: 2 * RATE], sound[:RATE]]) for voice in voices[:5]]
        )
        == []
    )


def music(seconds):
    rng, times = np.random.default_rng(0), TIMES[: RATE // 4]
    notes = [
        sum(np.sin(2 * np.pi * hertz * k * times) / k for k in range(1, 9)) * np.exp(-6 * times)
        + 0.3 * rng.normal(size=len(times)) * np.exp(-30 * times)
        for hertz in 220 * 2 ** (rng.integers(24, size=4 * seconds) / 12)
    ]
    return np.concatenate(notes) / 10


@pytest.mark.parametrize(
    ("seconds", "layouts"),
    [(5, "msm msm"), (5, "sm sm ms ms"), (40, "ms ms ms"), (40, "sm ms sms"), (20, "msm msm")],
)
def test_shared_music_makes_no_copy_and_hides_none(voices, seconds, layouts):
    tune = music(seconds)
    shows = [
        np.concatenate([tune if part == "m" else voice[: 4 * RATE] for part in layout])
        for voice, layout in zip(voices, layouts.split(), strict=False)
    ]
    fingerprints = list(map(of, shows))
    assert DETECTOR.find_copies(fingerprints) == []
    matches = DETECTOR.find_copies([*fingerprints, of(saved(shows[0][1234:], 8000, "WAV", "ULAW"))])
    assert {(match.first, match.second) for match in matches} == {(0, len(shows))}


def test_several_noisy_copies_are_not_taken_for_shared_music(voices):
    whole, rng = np.concatenate(voices[:3]), np.random.default_rng(0)
    noisy = [whole + rng.normal(0, whole.std() / n, len(whole)) for n in (10, 15, 20)]
    matches = DETECTOR.find_copies([of(samples) for samples in (whole, *noisy)])
    assert {index for match in matches for index in (match.first, match.second)} == {0, 1, 2, 3}


def test_many_copies_cost_few_matches(voices):
    fingerprints = [of(voices[0][256 * n : 2 * RATE]) for n in range(40)]
    matches = DETECTOR.find_copies(fingerprints)
    assert len(matches) < 6 * len(fingerprints)
    assert {match.second for match in matches} == set(range(1, 40))


def test_chunks_change_nothing(voices):
    chunked = DETECTOR.fingerprint(np.split(voices[0], [RATE, 5 * RATE]))
    assert np.mean(of(voices[0])["codes"] == chunked["codes"]) > 0.99


def write(folder, files):
    for name, samples in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, samples, RATE)
    return folder


def notes_of_a_run(corpus, **copies):
    recipe = {
        "protocol": {"name": "sentences", "train_sentences": 1},
        "copies": copies,
        "systems": {"plain": {"frontend": ["mfcc"], "model": "vq"}},
    }
    return " ".join(spkframe.run_recipe(recipe, corpus=str(corpus)).notes)


@pytest.fixture
def folders(tmp_path, voices):
    files = {f"{'abc'[at // 2]}/{at}.wav": voice for at, voice in enumerate(voices)}
    return write(tmp_path / "corpus", files)


def test_the_longer_recording_keeps_shared_audio_unless_the_speakers_differ(folders, voices):
    write(folders, {"a/part.wav": voices[0][5 * RATE :], "b/part.wav": voices[4][5 * RATE :]})
    notes = notes_of_a_run(folders)
    assert "Left out as copies of other audio: a/part.wav, b/part.wav." in notes
    assert "a copy of other audio: c/4.wav (by 3.0 s)." in notes


def test_segments_that_overlap_are_shortened(folders):
    rows = [f"{'abc'[at // 2]}/{at}.wav,{'abc'[at // 2]},0,4" for at in range(6)]
    rows += ["a/0.wav,a,3,8", "a/0.wav,a,1,2"]
    (folders / "list.csv").write_text("\n".join(["path,speaker,start,end", *rows]))
    notes = notes_of_a_run(folders / "list.csv")
    assert "Left out as copies of other audio: a/0.wav@1-2." in notes
    assert "a copy of other audio: a/0.wav@3-8 (by 1.0 s)." in notes


def test_a_recipe_sets_the_detectors_options_or_turns_it_off(folders, voices):
    overlapping = np.r_[voices[0][4 * RATE :], voices[1][::-1]]
    write(folders, {"a/overlapping.wav": overlapping, "b/equal.wav": voices[2]})
    assert "a/0.wav (by 4.0 s)" in notes_of_a_run(folders)
    for copies in ({"min_overlap_seconds": 5}, {"name": "none"}):
        notes = notes_of_a_run(folders, **copies)
        assert "a/0.wav" not in notes and "copies of other audio: b/equal.wav" in notes


@pytest.mark.parametrize(
    ("copies", "message"),
    [
        ({"name": "band_fingerprint"}, "Did you mean 'band_fingerprints'"),
        ({"name": "none", "min_share": 0.5}, "has no options"),
        ({"min_share": 2}, "min_share must be at most 1"),
    ],
)
def test_a_mistake_in_the_copies_table_is_named(copies, message):
    with pytest.raises(SpkframeError, match=message):
        notes_of_a_run("synthetic", **copies)


@pytest.mark.parametrize(
    ("change", "hertz"),
    [(np.copy, 8000), (lambda samples: saved(samples, 8000, "WAV"), 4000), (telephone, 3500)],
)
def test_bandwidth_is_judged_by_the_sound(tmp_path, voices, change, hertz):
    files = {f"{at}/a.wav": change(voice) for at, voice in enumerate(voices)}
    assert survey(write(tmp_path, files)).bandwidth == hertz


def test_real_speakers_who_repeat_their_words_are_no_copies(speech):
    surveyed = survey(speech / "an4")
    assert (surveyed.problems, surveyed.bandwidth) == ((), 8000)
