"""Any frontend that gives embeddings diarizes, or the answer says why it could not."""

from dataclasses import dataclass

import numpy as np
import pytest
import soxr

from library_support import RATE, voice
from spkframe import AudioError, Library, Recognizer, diarize
from spkframe.numerics import unit
from spkframe.plugin import Analyzer, Channels, Clusterer, Frames, Segmenter, Stretches, option

CHANNELS = Channels.spanning("embedding", 16, 0, 4000)


@dataclass(frozen=True)
class WholeSpectrum(Analyzer):
    """One vector for whatever audio it gets."""

    name = "whole_spectrum"
    gives = "embedding"

    shortest: float = option(0.0, "Seconds")
    raises: bool = option(False, "For shorter audio, in place of giving no frames")
    rate: int = option(RATE, "The only one that it takes")

    def apply(self, audio):
        assert audio.rate == self.rate
        if audio.seconds < self.shortest:
            if self.raises:
                raise AudioError("too short")
            return Frames(np.empty((0, 16), np.float32), CHANNELS, np.empty((0, 2)), np.empty(0))
        powers = np.abs(np.fft.rfft(audio.samples))[: round(4000 * audio.seconds)] ** 2
        levels = np.log([band.mean() for band in np.array_split(powers, 16)], dtype=np.float32)
        times = np.array([[0, audio.seconds]])
        return Frames((levels - levels.mean())[None], CHANNELS, times, np.zeros(1))


@pytest.fixture
def spectrum(hum, register):
    register(WholeSpectrum)

    def recipe(rate=RATE, **options):
        system = {"frontend": ["loud", "whole_spectrum"], "model": "centroid", "sample_rate": rate}
        steps = {"segmenter": "windows", "whole_spectrum": {"rate": rate, **options}}
        return {"systems": {"a": system | steps | {"voices": "closest"}}}

    return recipe


@pytest.mark.parametrize("options", [{}, {"rate": 8000}, {"rate": 22_050}, {"shortest": 0.5}])
def test_an_analyzer_of_whole_clips_diarizes(spectrum, talk, options):
    samples = talk((1, 8), (None, 1), (2, 8), (None, 1), (1, 8), (None, 0.2), (1, 0.3))
    found = diarize((samples, RATE), recognizer=Recognizer(spectrum(**options)))
    assert [turn.speaker for turn in found] == ["speaker 1", "speaker 2", "speaker 1"]
    times = [(turn.start, turn.end) for turn in found]
    np.testing.assert_allclose(times, [(0, 8), (9, 17), (18, 26.5)], atol=0.05)


@pytest.mark.parametrize("raises", [False, True])
@pytest.mark.parametrize("speakers", [None, 2])
def test_a_system_that_refuses_every_stretch_says_so(spectrum, talk, raises, speakers):
    recognizer = Recognizer(spectrum(shortest=2.5, raises=raises))
    audio = talk((1, 8), (None, 1), (2, 8)), RATE
    assert "embed none of" in diarize(audio, recognizer=recognizer, speakers=speakers).note
    longer = {"windows.longest": 6, "windows.shortest": 2.6}
    assert len(diarize(audio, recognizer=recognizer, settings=longer).speakers) == 2


def test_a_system_that_refuses_most_stretches_says_so(spectrum, talk, caplog):
    recipe = spectrum(shortest=1.5)
    audio = talk((1, 1.6), *[(None, 0.5), (2, 1)] * 6), RATE
    assert "embed only 21% of" in diarize(audio, recognizer=Recognizer(recipe)).note
    Library(recipe=recipe).enroll("Ann", audio)
    assert "may go unnoticed" in caplog.text


@pytest.fixture
def handed(register):
    """What the clusterer is handed for some stretches of the first minute."""

    def run(recognizer, audio, times):
        seen = []

        @dataclass(frozen=True)
        class Given(Segmenter):
            name = "given"

            def segment(self, audio):
                return Stretches(np.array(times))

        @dataclass(frozen=True)
        class Spy(Clusterer):
            name = "spy"

            def cluster(self, speech, fewest, most):
                seen.append(speech)
                return np.zeros(len(speech), int)

        register(Given, Spy)
        diarize(audio, recognizer=recognizer, settings={"segmenter": "given", "clusterer": "spy"})
        return seen[0]

    return run


@pytest.mark.parametrize("whole", [True, False])
def test_a_stretch_is_embedded_as_if_its_clean_part_were_cut_out(
    spectrum, hum, talk, handed, whole
):
    recognizer = Recognizer(spectrum()) if whole else hum
    samples = talk((1, 4), (2, 4), (3, 4))
    speech = handed(recognizer, (samples, RATE), [(9, 10.5), (1, 5), (4, 6.5)])
    assert speech.seconds.tolist() == [3, 1.5, 1.5]
    assert speech.links[0, 1] == -1
    for (start, end), vector in zip([(1, 4), (5, 6.5), (9, 10.5)], speech.vectors, strict=True):
        alone = recognizer.embed((samples[int(start * RATE) : int(end * RATE)], RATE))
        np.testing.assert_allclose(vector, unit(alone), atol=0.01)


def test_a_stretch_of_digital_silence_has_no_embedding(hum, talk, handed):
    samples = np.r_[talk((1, 2)), np.zeros(2 * RATE, np.float32), talk((1, 2))]
    speech = handed(hum, (samples, RATE), [(0, 2), (2.5, 3.5), (4, 6)])
    assert speech.times.tolist() == [[0, 2], [4, 6]]


@pytest.mark.parametrize("rate", [RATE, 8000])
def test_groups_of_stretches_get_the_systems_ratios(handed, rate):
    turns = [(0, 0), (1, 0), (0, 10), (1, 10)]
    samples = np.concatenate([soxr.resample(voice(*turn, 4)[0], RATE, rate) for turn in turns])
    times = [(at, at + 2) for at in range(0, 16, 2)]
    speech = handed(Recognizer("everyday"), (samples, rate), times)
    scores = speech.scores(list(np.arange(8).reshape(4, 2)))
    assert min(scores[0, 2], scores[1, 3]) > max(scores[0, 1], scores[2, 3]) + 2
    assert max(scores[0, 1], scores[2, 3]) < speech.threshold
