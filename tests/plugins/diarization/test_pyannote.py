"""The default segmenter, and `diarize` with it, on real speech."""

from dataclasses import dataclass

import numpy as np
import pytest
import soundfile

from spkframe import diarize
from spkframe.lists.rttm import read_rttm
from spkframe.metrics.diarization import diarization_error
from spkframe.plugin import Audio, Clusterer
from spkframe_diarization.pyannote import Pyannote

RATE = 16_000

pytestmark = pytest.mark.usefixtures("networks")


@pytest.fixture(scope="module")
def readers(speech):
    """[reader, sample] 12 s of a man and of a woman, equally loud."""

    def read(name):
        files = sorted((speech / "LibriSpeech" / "dev-clean" / name).glob("*/*"))[:4]
        samples = np.concatenate([soundfile.read(file, dtype="float32")[0] for file in files])
        samples = samples[RATE // 2 :][: 12 * RATE]
        return 0.05 * samples / samples.std()

    return np.array([read("1272"), read("1462")])


def seconds_within(times, start, end):
    return np.diff(np.clip(times, start, end)).sum()


def times_by_speaker(diarization):
    return [
        [(t.start, t.end) for t in diarization if t.speaker == name]
        for name in diarization.speakers
    ]


def test_two_readers_who_overlap_are_both_marked(readers):
    samples = np.pad(readers[0], (0, 10 * RATE)) + np.pad(readers[1], (10 * RATE, 0))
    first, second = sorted(times_by_speaker(diarize((samples, RATE), jobs=1)))
    assert min(seconds_within(times, 10, 12) for times in (first, second)) > 1.2
    assert seconds_within(first, 12.5, 22) + seconds_within(second, 0, 9.5) < 0.5


def test_a_voice_that_is_18_db_quieter_is_kept(readers):
    def quiet_voices_seconds(decibels):
        both = readers * np.float32([[1], [10 ** (-decibels / 20)]])
        samples = both.reshape(2, 2, -1).swapaxes(0, 1).ravel()  # They take turns of 6 s.
        _, second = sorted(times_by_speaker(diarize((samples, RATE), jobs=1)))
        return seconds_within(second, 6, 12) + seconds_within(second, 18, 24)

    assert quiet_voices_seconds(18) > 0.9 * quiet_voices_seconds(0) > 7


@pytest.mark.parametrize("gain", [1e-4, 10])
def test_gain_does_not_matter(readers, gain):
    samples = readers[:, : 5 * RATE].ravel()
    usual, scaled = (Pyannote().segment(Audio(samples * factor, RATE)) for factor in (1, gain))
    assert seconds_within(usual.times, 0, 10) > 7
    np.testing.assert_allclose(scaled.times, usual.times, atol=0.02)
    np.testing.assert_allclose(scaled.links, usual.links, atol=0.02)


def test_a_real_meeting_is_counted_and_told_apart(speech):
    diarization = diarize(speech / "talk" / "meeting.flac", jobs=1)
    (reference,) = read_rttm(speech / "talk" / "meeting.rttm").values()
    assert len(diarization.speakers) == 4
    assert diarization_error(list(diarization), reference, collar=0.25).rate < 0.2


def test_the_systems_ratios_reach_the_clusterer(readers, register):
    given = []

    @dataclass(frozen=True)
    class Spy(Clusterer):
        """Keeps what it is given."""

        name = "spy"

        def cluster(self, speech, fewest, most):
            given.append(speech)
            return np.arange(len(speech)) % fewest

    register(Spy)
    diarize((readers.ravel(), RATE), settings={"clusterer": "spy"}, jobs=1)
    (speech,) = given
    halves = speech.times.mean(axis=1) // 6
    margins = speech.scores([np.flatnonzero(halves == n) for n in range(4)]) - speech.threshold
    assert min(margins[0, 1], margins[2, 3]) > 2
    assert margins[:2, 2:].max() < -2
