"""Speech is found once, and a frontend runs only if its features are needed."""

import math

import numpy as np
import pytest

from library_support import RATE, voice
from spkframe import Library, Recognizer, match
from spkframe.data.intervals import thinned, total_seconds
from spkframe_ready.conditioning import Conditioning
from spkframe_vad.steps import Vad


@pytest.fixture
def calls(monkeypatch):
    """The steps that have been applied, of those that detect speech and start a frontend."""
    applied = []
    for cls in (Vad, Conditioning):

        def counted(step, audio, rng, apply=cls.apply):
            applied.append(getattr(step, "band", "vad"))
            return apply(step, audio, rng)

        monkeypatch.setattr(cls, "apply", counted)
    return applied


@pytest.mark.parametrize("seconds", [3, 12])
def test_identify_and_verify_find_the_speech_once(default, calls, seconds):
    assert default.identify(voice(0, 8, seconds)).closest == "s0"
    default.verify("s0", voice(0, 8, seconds))
    assert calls.count("vad") == 2
    assert "narrow" not in calls


def test_enroll_finds_the_speech_once(default, calls):
    library = Library(recipe="everyday")
    library.enroll("first", voice(0, 0, 3))
    calls.clear()
    library.enroll("second", voice(1, 0, 12))
    assert calls.count("vad") == 1


def test_match_of_wide_speech_needs_no_narrow_features(calls):
    recognizer = Recognizer("everyday")
    assert recognizer.threshold is not None
    calls.clear()
    match(voice(0), voice(0, 8), recognizer=recognizer)
    assert sorted(calls) == ["vad"] * 2 + ["wide"] * 4
    call = (voice(0, 8)[0][::2], RATE // 2)
    assert "narrow band" in match(voice(0), call, recognizer=recognizer).notes


@pytest.mark.parametrize("seed", range(5))
def test_thinning_keeps_pieces_from_all_over(seed):
    edges = np.cumsum(np.random.default_rng(seed).uniform(1, 40, 60)).tolist()
    intervals = list(zip(edges[::2], edges[1::2], strict=True))
    assert thinned(intervals, total_seconds(intervals), 8, math.floor) == intervals
    pieces = thinned(intervals, 100, 8, math.floor)
    assert total_seconds(pieces) == pytest.approx(100, rel=0.25)
    assert (pieces[0][0], pieces[-1][1]) == (edges[0], edges[-1])
    for start, end in pieces:
        assert end - start <= 8
        assert any(first <= start and end <= last for first, last in intervals)
