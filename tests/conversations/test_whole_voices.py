"""A pipeline that is kept for whole voices hears no stretch until a clusterer asks for a score."""

from dataclasses import dataclass

import numpy as np
import pytest
import soundfile

import spkframe
from library_support import RATE
from made_up_archives import Steep
from spkframe import Archive, AudioError, Library, Recognizer, diarize
from spkframe.engine.pipeline.diarization.cluster_scores import SAMPLE_SECONDS
from spkframe.numerics import unit
from spkframe.plugin import Analyzer, Channels, Clusterer, Frames, option

CHANNELS = Channels.spanning("embedding", 16, 0, 2000)
STRETCH_SECONDS = 1.7
"""At most, from the segmenter `windows`."""


def band_levels(samples):
    """[band] the logs of the powers below 2 kHz, less their mean."""
    powers = np.abs(np.fft.rfft(samples))[: len(samples) // 8] ** 2
    levels = np.log([band.mean() for band in np.array_split(powers, 16)], dtype=np.float32)
    return levels - levels.mean()


@pytest.fixture
def heard():
    """The samples of each call of the slow pipeline."""
    return []


@pytest.fixture
def asked():
    """The speech that the clusterer was handed, and its scores for the two halves of it."""
    return []


@pytest.fixture
def fused(hum, register, heard, asked):
    @dataclass(frozen=True)
    class Slow(Analyzer):
        name = "slow"
        gives = "embedding"

        shortest: float = option(0.0, "Seconds")

        def only_whole_voices(self):
            return True

        def apply(self, audio):
            if audio.seconds < self.shortest:
                raise AudioError("too short")
            heard.append(audio.samples)
            times = np.array([[0, audio.seconds]])
            return Frames(band_levels(audio.samples)[None], CHANNELS, times, np.zeros(1))

    @dataclass(frozen=True)
    class Halves(Clusterer):
        name = "halves"

        asks: bool = option(True, "Whether it asks for the halves' score")

        def cluster(self, speech, fewest, most):
            halves = np.array_split(np.arange(len(speech)), 2)
            asked.append((speech, speech.scores(halves) if self.asks else None))
            return np.zeros(len(speech), int)

    register(Slow, Halves, Steep)

    def recipe(**settings):
        part = {"model": "centroid", "report": False}
        whole = {"fuse": ["quick", "slow"], "normalizers": ["steep"]}
        systems = {
            "quick": part | {"frontend": ["loud", "filterbank", "timbre"]},
            "slow": part | {"frontend": ["loud", "slow"], "slow": settings.pop("slow", {})},
            "fused": whole | {"segmenter": "windows", "clusterer": "halves"} | settings,
        }
        return {"systems": systems}

    return recipe


def tried(recipe, heard):
    """A recognizer that has already tried its steps on made-up audio, as each does once."""
    recognizer = Recognizer(recipe, jobs=1)
    assert recognizer.people.system
    heard.clear()
    return recognizer


def seconds_of(heard):
    return sum(map(len, heard)) / RATE


def test_it_hears_nothing_unless_a_score_is_asked_for(fused, hum, talk, heard, asked):
    audio = talk((1, 6), (2, 6)), RATE
    diarize(audio, recognizer=tried(fused(halves={"asks": False}), heard))
    ((speech, _),) = asked
    assert not heard
    assert speech.vectors.shape[1] == len(hum.embed(audio))


def test_a_score_is_the_whole_systems(fused, talk, asked):
    """It is the mean of the two pipelines' cosines, as a ratio."""
    samples = talk((1, 5), (2, 5))
    diarize((samples, RATE), recognizer=Recognizer(fused()))
    ((speech, scores),) = asked
    slow = unit(np.array([band_levels(samples[a:b]) for a, b in (speech.times * RATE).astype(int)]))
    halves = np.array_split(np.arange(len(speech)), 2)
    cosines = [
        np.dot(*(unit(speech.seconds[rows] @ vectors[rows]) for rows in halves))
        for vectors in (speech.vectors, slow)
    ]
    assert abs(cosines[0] - cosines[1]) > 0.05
    assert scores[0, 1] == pytest.approx(50 * (np.mean(cosines) - 0.8), abs=0.1)


def test_it_hears_a_bounded_sample_and_nothing_twice(fused, talk, heard, asked):
    diarize((talk((1, 40), (2, 40)), RATE), recognizer=tried(fused(), heard))
    ((speech, _),) = asked
    at_first = seconds_of(heard)
    assert 2 * SAMPLE_SECONDS <= at_first <= 2 * (SAMPLE_SECONDS + STRETCH_SECONDS)
    everything = np.arange(len(speech))
    speech.scores([everything, everything[: len(speech) // 2]])
    assert seconds_of(heard) == at_first
    speech.scores(list(everything[:, None]))
    assert len({samples.tobytes() for samples in heard}) == len(heard) == len(speech)


def test_clusters_that_it_refuses_have_no_score(fused, talk, asked):
    diarize((talk((1, 5), (2, 5)), RATE), recognizer=Recognizer(fused(slow={"shortest": 3})))
    assert np.isnan(asked[0][1][0, 1])


def test_it_hears_each_side_of_a_call_by_itself(fused, talk, asked):
    """The halves of the left side are one voice, and those of the right are two."""
    left = talk((1, 5), (None, 5), (1, 5), (None, 5))
    right = talk((None, 5), (2, 5), (None, 5), (3, 5))
    found = diarize((np.column_stack([left, right]), RATE), recognizer=Recognizer(fused()))
    assert {turn.channel for turn in found} == {0, 1}
    assert [scores[0, 1] > 0 for _, scores in asked] == [True, False]


def test_a_run_reads_the_audio_for_stretches_that_it_has_cached(fused, talk, asked, tmp_path):
    (folder := tmp_path / "talks").mkdir()
    soundfile.write(folder / "a.wav", talk((1, 5), (2, 5)), RATE, "FLOAT")
    (folder / "a.rttm").write_text("SPEAKER a 1 0 10 <NA> <NA> ann <NA> <NA>\n")
    for asks in (False, True):
        recipe = fused(halves={"asks": asks}) | {"task": "diarization"}
        spkframe.run_recipe(recipe, folder, cache=tmp_path / "cache", jobs=1)
    diarize(folder / "a.wav", recognizer=Recognizer(fused()))
    (_, unasked), (_, in_run), (_, alone) = asked
    assert unasked is None
    assert in_run[0, 1] == pytest.approx(alone[0, 1])


def test_libraries_archives_and_groups_tell_voices_apart_with_it(fused, talk, tmp_path):
    recognizer = Recognizer(fused(clusterer="linked_ward"), jobs=1)
    both = talk(*[(1, 4), (None, 0.5), (3, 4), (None, 0.5)] * 3)
    clips = [(talk((voice, seconds)), RATE) for seconds in (9, 10) for voice in (1, 3)]
    assert [clip.group for clip in spkframe.group(clips, recognizer=recognizer)] == [1, 2, 1, 2]
    library = Library(recipe=fused(clusterer="linked_ward", voices="closest"), jobs=1)
    library.enroll("Ann", clips[0])
    library.enroll("Bob", clips[1])
    assert {voice.speaker for voice in library.identify((both, RATE)).speakers} == {"Ann", "Bob"}
    soundfile.write(tmp_path / "both.wav", both, RATE)
    archive = Archive(tmp_path / "archive.h5", recognizer=recognizer, jobs=1)
    archive.add([tmp_path / "both.wav"])
    assert len(archive.diarizations()[0].speakers) == 2
