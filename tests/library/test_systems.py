"""A library works with any system."""

import copy

import numpy as np
import pytest

from library_support import QUICK, enrolments, recipe, voice
from spkframe import Library, SpkframeError
from spkframe.voices.storage.file import LIBRARY

JOINT = """
[systems.joint]
frontend = ["mfcc", "speech"]
model = "lvq"
lvq = { codewords = 8, steps_per_codeword = 5 }
"""


def test_a_joint_system_is_refitted_and_forgets(tmp_path):
    def library(name, speakers):
        made = Library(tmp_path / name, recipe=recipe(tmp_path, JOINT))
        for each in speakers:
            made.enroll(f"s{each}", voice(each))
        return made

    without, changed = library("a.h5", [0, 1]), library("b.h5", [2, 1, 0])
    models = [
        Library(each.path).recognizer.people.models["mfcc+speech"].gallery.models[0]
        for each in (without, changed)
    ]
    assert not np.array_equal(models[0]["codebook"], models[1]["codebook"])
    changed.remove("s2")
    left, never = (LIBRARY.read(each.path) for each in (changed, without))
    np.testing.assert_equal(vars(left), vars(never))


def test_enough_speakers_give_a_threshold(tmp_path, cli, quick):
    found = quick.identify(voice(7, 10))
    assert (found.threshold, found.calibrated, found.speaker) == (None, False, None)
    assert "cannot tell" in found.notes[-1]
    assert quick.identify(voice(1, 10), threshold=0).speaker == "s1"
    with pytest.raises(SpkframeError, match="no threshold"):
        quick.verify("s0", voice(0, 10))

    library = Library(tmp_path / "six.h5", recipe=recipe(tmp_path))
    library.enroll_folder(enrolments(range(6), 12))
    answers = [library.identify(voice(n, 13, 3)) for n in range(8)]
    assert [each.closest for each in answers[:6]] == [f"s{n}" for n in range(6)]
    assert [each.speaker for each in answers[6:]] == [None, None]
    assert library.verify("s2", voice(2, 0, 12)).accepted
    verified = library.verify("s0", voice(1, 13, 3))
    assert (verified.accepted, verified.llr) == (False, None)


def test_a_calibrated_system_gives_a_ratio(tmp_path):
    path = recipe(tmp_path, QUICK + 'normalizers = ["calibrate"]')
    with pytest.raises(SpkframeError, match="--corpus"):
        Library(tmp_path / "a.h5", recipe=path).enroll("s0", voice(0))
    library = Library(tmp_path / "a.h5", recipe=path, corpus=enrolments(range(2, 8), 18))
    library.enroll("s0", voice(0, 0, 9))
    assert library.verify("s0", voice(0, 10)).llr > 0 > library.verify("s0", voice(1, 10)).llr


def test_an_uncalibrated_score_is_the_lead_over_the_best_other_speaker(quick):
    quick.enroll("s2", voice(2))
    scores = quick.identify(voice(1, 10)).scores
    for name, score in scores.items():
        best_other = max(value for other, value in scores.items() if other != name)
        lead = quick.verify(name, voice(1, 10), threshold=0).score
        assert lead == pytest.approx(score - best_other, abs=1e-5)


def test_a_library_in_memory_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    library = Library(recipe="everyday")
    with pytest.raises(SpkframeError, match="nobody is enrolled"):
        library.speakers()
    library.enroll_folder(enrolments(range(2), 6))
    library.rename("s1", "bob")
    assert library.identify(voice(1, 13)).closest == "bob"
    assert not list(tmp_path.iterdir())


def test_a_copy_of_a_library_in_memory_is_its_own(tmp_path):
    original = Library(recipe=recipe(tmp_path))
    original.enroll("a", voice(0))
    copied = copy.copy(original)
    copied.enroll("b", voice(1))
    copied.remove("a")
    assert [speaker.name for speaker in (*original.speakers(), *copied.speakers())] == ["a", "b"]
