"""Cohort normalization and calibration, against hand-worked values."""

import math
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from spkframe import Library, Recognizer, SpkframeError
from spkframe.plugin import LibraryTrials, Scores
from spkframe_ready import EnrolledNorm, QualityCalibration

CLEAN = {"seconds": 3.0, "bandwidth": 8000.0, "snr": 35.0, "clipping": 0.0}
DAMAGED = {
    "noise": CLEAN | {"snr": 5.0},
    "clipping": CLEAN | {"clipping": 0.2},
    "telephone": CLEAN | {"bandwidth": 3500.0},
}
STEP = QualityCalibration(
    gain=2, offset=-1, length=2, shared_noise=5, shared_clipping=3, shared_telephone=4
)
CALIBRATION = QualityCalibration(offset=-10, gain=20, brevity=8, noise=2, clipping=5)


def matrix(values, model_quality=None, test_quality=None):
    values = np.array(values, np.float32)
    models, tests = map(np.arange, values.shape)
    sides = [{k: np.array(v) for k, v in (q or {}).items()} for q in (model_quality, test_quality)]
    return Scores(values, models[:, None], tests[None], models, {}, None, *sides)


def scores(values, enrolled=CLEAN, tested=CLEAN):
    values = np.array(values, float, ndmin=2)
    models, tests = map(np.arange, values.shape)
    return Scores(
        values,
        models[:, None],
        tests[None],
        models,
        model_quality={name: np.full(len(models), measure) for name, measure in enrolled.items()},
        test_quality={name: np.full(len(tests), measure) for name, measure in tested.items()},
    )


@pytest.mark.parametrize("count", [1, 2, 7])
def test_rivals_agree_with_a_loop(count):
    values = np.random.default_rng(count).normal(size=(count, 4))
    actual = EnrolledNorm(others=-2, offset=-2, half_weight_at=4).apply(scores(values))
    for row, row_scores in enumerate(values):
        excess = (np.delete(values, row, axis=0) + 1).sum(axis=0)
        np.testing.assert_allclose(actual[row], row_scores - 2 * excess / (count + 3))


@pytest.mark.parametrize(("others", "lost"), [(-3, 0), (-1.5, 1), (-1, 2), (4, 2)])
def test_the_penalty_for_alike_voices_saturates(others, lost):
    step = EnrolledNorm(others=0, half_weight_at=4, penalty=4, penalty_range=(-2, -1))
    actual = step.apply(scores([[7], *[[others]] * 4]))
    assert actual[0].item() == pytest.approx(7 - lost)


@pytest.mark.parametrize("cause", DAMAGED)
def test_only_shared_damage_is_penalised(cause):
    damaged = DAMAGED[cause]
    assert STEP.apply(scores(5, damaged, damaged)).item() == 9 - getattr(STEP, f"shared_{cause}")
    assert STEP.apply(scores(5, CLEAN, damaged)).item() == 9
    assert STEP.apply(scores(5, damaged, CLEAN)).item() == 9
    assert any(cause in doubt for doubt in STEP.doubts(20, damaged))


def test_an_unmeasured_enrolment_may_share_the_tests_noise():
    unmeasured = replace(STEP, enrolments_measured=False)
    assert unmeasured.apply(scores(5, CLEAN, DAMAGED["noise"])).item() == 4
    assert unmeasured.apply(scores(5)).item() == 9


def test_long_speech_needs_a_higher_score():
    long = CLEAN | {"seconds": 60.0}
    assert [STEP.apply(scores(5, long, quality)).item() for quality in (CLEAN, long)] == [9, 7]


def test_doubt_keeps_the_sign_and_the_order():
    values, noisy = np.linspace(-6, 6, 50), DAMAGED["noise"]
    plain = STEP.apply(scores(values, {}, {})).ravel()
    doubted = replace(STEP, leniency=0.6).apply(scores(values, noisy, noisy)).ravel()
    np.testing.assert_allclose(plain, 2 * values - 1)
    np.testing.assert_allclose(doubted[plain < 0], plain[plain < 0] / 2)
    assert (np.diff(doubted) > 0).all()
    assert (doubted[plain > 0] > 0).all()


def test_thresholds_and_doubts_follow_the_size():
    step = replace(STEP, thresholds=(1, 2, 3), few_speakers=5)
    thresholds = [step.threshold(size) for size in (1, 3, 20, 200)]
    assert thresholds == pytest.approx([1, 2, 3, 3 + math.log(10)])
    assert ("too few" in step.doubts(2, CLEAN)[0], step.doubts(20, CLEAN)) == (True, [])


def test_a_library_of_format_1_decides_like_a_new_one(tmp_path):
    stored = Path(__file__).parents[2] / "library/stored/format-1-shipped.h5"
    library = Library(shutil.copy(stored, tmp_path))
    bands = library.recognizer.system.parts, Recognizer("everyday").system.parts
    for old, new in zip(*bands, strict=True):
        assert old.normalizers[-2] == new.normalizers[-2]
        assert old.normalizers[-1] == replace(new.normalizers[-1], enrolments_measured=False)
        assert [part.scorer.top for part in old.parts] == [part.scorer.top for part in new.parts]


def test_enrolled_norm_agrees_with_a_loop():
    values = np.random.default_rng(4).normal(size=(5, 3))
    actual = EnrolledNorm(offset=0.1, gain=0.2, others=-1.2).apply(matrix(values))
    for (model, test), raw in np.ndenumerate(values):
        others = np.delete(values[:, test], model).mean()
        wanted = raw + (0.1 + 0.2 * raw - 1.2 * others) * 4 / 6
        assert actual[model, test] == pytest.approx(wanted, abs=1e-5)


def test_enrolled_norm_leaves_a_lone_speaker_alone():
    assert EnrolledNorm(offset=1, gain=1).apply(matrix([[0.5, -2]])).tolist() == [[0.5, -2]]


def test_calibration_allows_for_brevity_and_for_damage_on_one_side_only():
    quality = {"seconds": [600, 3.5], "snr": [40, 15], "clipping": [0, 0.04]}
    ratios = CALIBRATION.apply(matrix(np.full((2, 2), 0.5), quality, quality))
    one_side = 8 / 2 + 2 * 0.5 + 5 * 0.2
    assert ratios.ravel() == pytest.approx([8 / math.sqrt(10.5), one_side, one_side, 8 / 2])


def test_a_missing_measure_earns_no_allowance():
    ratios = CALIBRATION.apply(matrix([[0.5]], {"seconds": [np.nan]}))
    assert ratios.item() == pytest.approx(8 / math.sqrt(10.5))


def test_the_threshold_grows_with_the_library():
    assert QualityCalibration(margin=1).threshold(98) == pytest.approx(math.log(100) + 1)


class NormalScores:
    """Tuning libraries of `size`, whose strangers score N(0, 0.1) and targets N(0.3, 0.1).

    `shared` is the deviation of an amount that is added to all of a test's scores.
    """

    def __init__(self, size, shared=0.0, tests=40_000):
        rng = np.random.default_rng(0)
        targets = np.arange(size)[:, None] == rng.integers(2 * size, size=tests)
        values = rng.normal(0.3 * targets, 0.1) + rng.normal(0, shared, tests)
        strangers = np.broadcast_to(~targets.any(axis=0), targets.shape)
        self.library = LibraryTrials(matrix(values), targets, strangers)

    def tuning_libraries(self, sizes):
        return [self.library]


def test_a_learned_calibration_gives_the_ratio_of_two_normal_distributions():
    step = QualityCalibration(learn=True)
    step = replace(step, state=step.fit(NormalScores(1)))
    values = np.array([[0.0, 0.15, 0.3]])
    ratios = 0.3 / 0.1**2 * (values - 0.15)
    np.testing.assert_allclose(step.apply(matrix(values)), ratios, atol=0.25)
    lowered = replace(step, offset=-1).apply(matrix(values))
    np.testing.assert_allclose(lowered, step.apply(matrix(values)) - 1, atol=1e-5)


def test_a_learned_norm_takes_off_what_a_tests_scores_share():
    step = EnrolledNorm(learn=True)
    step = replace(step, state=step.fit(NormalScores(10, shared=0.2, tests=8000)))
    before, raised = step.apply(matrix(np.zeros((10, 1)) + np.array([0, 0.1])))[0]
    after = step.apply(matrix(np.eye(10, 1) * 0.1))[0, 0]
    # Given nine others, the shared amount is expected to be this share of their mean.
    explained = 0.2**2 / (0.2**2 + 0.1**2 / 9)
    assert (raised - before) / (after - before) == pytest.approx(1 - explained, abs=0.05)


def test_learning_needs_strangers():
    training = NormalScores(1, tests=10)
    training.library = replace(training.library, strangers=np.zeros((1, 10), bool))
    with pytest.raises(SpkframeError, match="two tuning speakers"):
        QualityCalibration(learn=True).fit(training)
