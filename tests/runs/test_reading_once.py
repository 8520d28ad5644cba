"""A run's copy check and its features share one decoding of each recording."""

from collections import Counter

import pytest

from core_support import assert_same_scores
from spkframe.audio import AudioFile

RECIPE = """
[systems.mgm]
frontend = ["filterbank"]
model = "mgm"

[systems.gmm]
frontend = ["mfcc", "speech"]
model = "gmm"
gmm.components = 2
"""


@pytest.fixture
def decodings(monkeypatch):
    counts, decode = Counter(), AudioFile._decode

    def counted(self, start, stop):
        counts[self.path] += 1
        return decode(self, start, stop)

    monkeypatch.setattr(AudioFile, "_decode", counted)
    # The bandwidth is measured on a few seconds of a few recordings, however many there are.
    monkeypatch.setattr("spkframe.runs.cutting.usual_bandwidth", lambda *_: float("inf"))
    return counts


def test_each_recording_is_decoded_once(run, split, decodings):
    run(RECIPE)
    assert decodings == dict.fromkeys([*split.glob("enroll/*/*"), *split.glob("test/*/*")], 1)


def test_recordings_too_long_to_hold_give_the_same_scores(run, tmp_path, decodings, monkeypatch):
    held = run(RECIPE)
    decodings.clear()
    monkeypatch.setattr("spkframe.runs.copy_check.MOST_HELD_SECONDS", 0)
    assert_same_scores(held, run(RECIPE, cache=tmp_path / "another"))
    assert min(decodings.values()) > 1
