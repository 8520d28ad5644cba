"""The two calls that diarization needs of a system: embeddings of spans, and scores of pairs."""

from dataclasses import dataclass

import numpy as np
import pytest
import soxr

from library_support import RATE, voice
from spkframe import AudioArray, Recognizer
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.embeddings import embed_spans
from spkframe.numerics import unit
from spkframe.plugin import Analyzer, Channels, Frames


@dataclass(frozen=True)
class WholeSpectrum(Analyzer):
    """One vector for whatever audio it gets."""

    name = "whole_spectrum"
    gives = "embedding"

    def apply(self, audio):
        bands = np.array_split(np.abs(np.fft.rfft(audio.samples)) ** 2, 16)
        levels = np.log([band.mean() for band in bands])
        channels = Channels.spanning("embedding", 16, 0, audio.rate / 2)
        return Frames(
            [levels - levels.mean()], channels, np.array([[0, audio.seconds]]), np.zeros(1)
        )


@pytest.mark.parametrize("frontend", [["whole_spectrum"], ["loud", "filterbank", "timbre"]])
def test_a_span_is_embedded_as_if_it_were_cut_out(hum, talk, register, frontend):
    register(WholeSpectrum)
    recognizer = Recognizer({"systems": {"a": {"frontend": frontend, "model": "centroid"}}})
    samples = talk((1, 40), (2, 30), (3, 5))
    spans = [(71.0, 72.5), (1.0, 3.0), (2.0, 3.5), (59.5, 61.5), (41.0, 42.0)]
    found = embed_spans(recognizer.contents.enrolled, AudioArray(samples, RATE), spans, Workers())
    for (start, end), each in zip(spans, found, strict=True):
        alone = recognizer.embed((samples[int(start * RATE) : int(end * RATE)], RATE))
        np.testing.assert_allclose(each.vector, unit(alone), atol=0.01)


def test_a_span_without_speech_has_no_embedding(hum, talk):
    recording = AudioArray(talk((1, 2), (None, 2), (1, 2)), RATE)
    found = embed_spans(hum.contents.enrolled, recording, [(0, 2), (2.5, 3.5), (4, 6)], Workers())
    assert [each is None for each in found] == [False, True, False]


@pytest.mark.parametrize("rate", [RATE, 8000])
def test_sets_of_spans_get_the_calibrated_scores_of_their_audio(rate):
    recognizer, turns = Recognizer("everyday"), [(0, 0), (1, 0), (0, 10), (1, 10)]
    parts = [soxr.resample(voice(*turn, 4)[0], RATE, rate) for turn in turns]
    enrolled, spans = recognizer.contents.enrolled, [(at, at + 2.0) for at in range(0, 16, 2)]
    found = embed_spans(enrolled, AudioArray(np.concatenate(parts), rate), spans, Workers())
    scores = enrolled.pair_scores([[e.frames for e in found[at : at + 2]] for at in (0, 2, 4, 6)])
    assert min(scores[0, 2], scores[1, 3]) > max(scores[0, 1], scores[2, 3]) + 2

    whole = [
        embed_spans(enrolled, AudioArray(each, rate), [(0, 4)], Workers()) for each in parts[:2]
    ]
    expected = recognizer.compare((parts[0], rate), (parts[1], rate))
    scores = enrolled.pair_scores([[each.frames] for (each,) in whole])
    assert scores[0, 1] == pytest.approx(expected, abs=1e-3)
