"""Copies are found by their sound, and nothing else is."""

import io

import numpy as np
import pytest
import soundfile
import soxr

from spkframe import AudioArray
from spkframe.corpora import load_corpus
from spkframe.corpora.copies import Copies, without_repeats
from spkframe.corpora.fingerprints import RATE, fingerprint, pack, unpack
from spkframe.corpora.matching import find_matches
from spkframe.plugin import Utterance
from spkframe.survey import survey

TIMES = np.arange(8 * RATE) / RATE


@pytest.fixture(scope="module")
def voices():
    """Six recordings of 8 s: two sessions of each of three speakers."""
    corpus = load_corpus("synthetic:speakers=3,sessions=2,seconds=8")
    recordings = dict.fromkeys(each.recording for each in corpus.utterances)
    return [next(each.read([(0, 8)], RATE)) for each in recordings]


def saved(samples, rate, kind, subtype=None):
    file = io.BytesIO()
    soundfile.write(file, soxr.resample(samples, RATE, rate), rate, subtype, format=kind)
    file.seek(0)
    return soxr.resample(soundfile.read(file, dtype="float32")[0], rate, RATE)


def telephone(samples):
    hertz = np.fft.rfftfreq(len(samples), 1 / RATE)
    return np.fft.irfft(np.fft.rfft(samples) * ((hertz > 300) & (hertz < 3400)))


def of(samples):
    return fingerprint([np.asarray(samples, np.float32)])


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
    copies = [CHANGES[change](each[start:]) for each, start in zip(voices, starts, strict=False)]
    matches = find_matches([of(each) for each in (*voices, *copies)])
    assert {(each.first, each.second) for each in matches} == {(0, 6), (1, 7), (2, 8)}
    for index, start in enumerate(starts):
        offset = max(each.offset for each in matches if each.first == index)
        assert offset == pytest.approx(-start / RATE, abs=0.02)


def test_recordings_that_overlap_at_their_ends_match(voices):
    first, second = np.r_[voices[0], voices[1][: 4 * RATE]], voices[1]
    (match,) = find_matches([of(first), of(second)])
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
        find_matches([of(np.r_[sound, each[: 2 * RATE], sound[:RATE]]) for each in voices[:5]])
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
    found = list(map(of, shows))
    assert find_matches(found) == []
    matches = find_matches([*found, of(saved(shows[0][1234:], 8000, "WAV", "ULAW"))])
    assert {(each.first, each.second) for each in matches} == {(0, len(shows))}


def test_several_noisy_copies_are_not_taken_for_shared_music(voices):
    whole, rng = np.concatenate(voices[:3]), np.random.default_rng(0)
    noisy = [whole + rng.normal(0, whole.std() / n, len(whole)) for n in (10, 15, 20)]
    matches = find_matches([of(each) for each in (whole, *noisy)])
    assert {index for each in matches for index in (each.first, each.second)} == {0, 1, 2, 3}


def test_many_copies_cost_few_matches_and_leave_one(voices):
    recordings = [AudioArray(voices[0][256 * n : 2 * RATE], RATE) for n in range(40)]
    fingerprints = {each: fingerprint(each.read([(0, 2)], RATE)) for each in recordings}
    assert len(find_matches(list(fingerprints.values()))) < 6 * len(recordings)
    utterances = [Utterance(str(n), "ann", each) for n, each in enumerate(recordings)]
    assert without_repeats(utterances, Copies(fingerprints)) == utterances[:1]


def test_the_longer_recording_keeps_shared_audio_unless_the_speakers_differ(voices):
    part, whole = AudioArray(voices[0][5 * RATE :], RATE), AudioArray(voices[0], RATE)
    copies = Copies({each: fingerprint(each.read([(0, 8)], RATE)) for each in (part, whole)})
    original = Utterance("whole", "ann", whole)
    assert without_repeats([Utterance("part", "ann", part), original], copies) == [original]
    (kept,) = without_repeats([Utterance("part", "bob", part), original], copies)
    assert (kept.name, kept.start, kept.end) == ("whole", 0, pytest.approx(5, abs=0.02))


def test_chunks_and_storage_change_nothing(voices):
    whole, chunked = of(voices[0]), fingerprint(np.split(voices[0], [RATE, 5 * RATE]))
    empty, stored = unpack(pack([fingerprint([]), chunked]))
    assert len(empty.codes) == 0 and stored.sounding.tolist() == [True] * 8
    assert np.mean(whole.codes == stored.codes) > 0.99


def test_bandwidth_is_judged_by_the_sound(voices):
    for samples in voices:
        assert of(samples).bandwidth(RATE) == 8000
        assert of(saved(samples, 8000, "WAV")).bandwidth(RATE) == 4000
        assert of(saved(telephone(samples), RATE, "WAV")).bandwidth(RATE) == 3500


def test_real_speakers_who_repeat_their_words_are_no_copies(speech):
    found = survey(speech / "an4")
    assert (found.problems, found.bandwidth) == ((), 8000)
