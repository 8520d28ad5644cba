"""The built-in system's ratios, against hand-worked values."""

import math
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from spkframe import Library, Recognizer
from spkframe.plugin import Scores
from spkframe_ready.builtin_calibration import BuiltinCalibration, BuiltinCohort

CLEAN = {"seconds": 3.0, "bandwidth": 8000.0, "snr": 35.0, "clipping": 0.0}
DAMAGED = {
    "noise": CLEAN | {"snr": 5.0},
    "clipping": CLEAN | {"clipping": 0.2},
    "telephone": CLEAN | {"bandwidth": 3500.0},
}
STEP = BuiltinCalibration(scale=2, offset=-1, length=2, noise=5, clipping=3, telephone=4)


def scores(values, enrolled=CLEAN, tested=CLEAN):
    values = np.array(values, float, ndmin=2)
    models, tests = map(np.arange, values.shape)
    return Scores(
        values,
        models[:, None],
        tests[None],
        models,
        model_quality={name: np.full(len(models), each) for name, each in enrolled.items()},
        test_quality={name: np.full(len(tests), each) for name, each in tested.items()},
    )


@pytest.mark.parametrize("count", [1, 2, 7])
def test_rivals_agree_with_a_loop(count):
    values = np.random.default_rng(count).normal(size=(count, 4))
    found = BuiltinCohort(weight=2, usual=-1).apply(scores(values))
    for row, own in enumerate(values):
        excess = (np.delete(values, row, axis=0) + 1).sum(axis=0)
        np.testing.assert_allclose(found[row], own - 2 * excess / (count + 3))


@pytest.mark.parametrize(("others", "lost"), [(-3, 0), (-1.5, 1), (-1, 2), (4, 2)])
def test_the_penalty_for_alike_voices_saturates(others, lost):
    step = BuiltinCohort(weight=0, penalty=4, alike=(-2, -1))
    found = step.apply(scores([[7], *[[others]] * 4]))
    assert found[0].item() == pytest.approx(7 - lost)


@pytest.mark.parametrize("cause", DAMAGED)
def test_only_shared_damage_is_penalised(cause):
    damaged = DAMAGED[cause]
    assert STEP.apply(scores(5, damaged, damaged)).item() == 9 - getattr(STEP, cause)
    assert STEP.apply(scores(5, CLEAN, damaged)).item() == 9
    assert STEP.apply(scores(5, damaged, CLEAN)).item() == 9
    assert any(cause in doubt for doubt in STEP.doubts(20, damaged))


def test_an_unmeasured_enrolment_may_share_the_tests_noise():
    unmeasured = replace(STEP, measured=False)
    assert unmeasured.apply(scores(5, CLEAN, DAMAGED["noise"])).item() == 4
    assert unmeasured.apply(scores(5)).item() == 9


def test_long_speech_needs_a_higher_score():
    long = CLEAN | {"seconds": 60.0}
    assert [STEP.apply(scores(5, long, each)).item() for each in (CLEAN, long)] == [9, 7]


def test_doubt_keeps_the_sign_and_the_order():
    values, noisy = np.linspace(-6, 6, 50), DAMAGED["noise"]
    plain = STEP.apply(scores(values, {}, {})).ravel()
    doubted = replace(STEP, leniency=0.6).apply(scores(values, noisy, noisy)).ravel()
    np.testing.assert_allclose(plain, 2 * values - 1)
    np.testing.assert_allclose(doubted[plain < 0], plain[plain < 0] / 2)
    assert (np.diff(doubted) > 0).all()
    assert (doubted[plain > 0] > 0).all()


def test_thresholds_and_doubts_follow_the_size():
    step = replace(STEP, thresholds=(1, 2, 3))
    found = [step.threshold(size) for size in (1, 3, 20, 200)]
    assert found == pytest.approx([1, 2, 3, 3 + math.log(10)])
    assert ("too few" in step.doubts(2, CLEAN)[0], step.doubts(20, CLEAN)) == (True, [])


def test_a_library_of_format_1_decides_like_a_new_one(tmp_path):
    stored = Path(__file__).parents[2] / "library/stored/format-1-shipped.h5"
    library = Library(shutil.copy(stored, tmp_path))
    bands = library.recognizer.system.parts, Recognizer("everyday").system.parts
    for old, new in zip(*bands, strict=True):
        assert old.normalizers[-2] == new.normalizers[-2]
        assert old.normalizers[-1] == replace(new.normalizers[-1], measured=False)
        assert [each.scorer.top for each in old.parts] == [each.scorer.top for each in new.parts]
