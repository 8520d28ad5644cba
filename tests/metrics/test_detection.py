import numpy as np
import pytest
from llreval.cllr import cllr as their_cllr
from llreval.cllr import min_cllr as their_min_cllr
from llreval.pav_rocch import PAV
from scipy.stats import norm
from sklearn.metrics import roc_curve

from spkframe import metrics
from spkframe._utils.errors import SpkframeError
from spkframe.metrics import Costs, inputs

ALL = [metrics.eer, metrics.min_dcf, metrics.fa_at_miss, metrics.min_cllr, metrics.actual_dcf]


def sample(seed):
    """Small or large, with many ties or none, in either precision."""
    rng = np.random.default_rng(seed)
    target = np.append(rng.random(rng.choice([3, 30, 600])) < rng.uniform(0.05, 0.6), [True, False])
    scores = rng.normal(size=len(target)) * 2 + rng.uniform(0, 4) * target
    return scores.round(rng.choice([0, 1, 9])).astype(rng.choice(["f4", "f8"])), target


def crossing(x, y):
    """The y where the polyline leaves x <= 0."""
    last = max(index for index in range(len(x)) if x[index] <= 0)
    return y[last] + (y[last + 1] - y[last]) * -x[last] / (x[last + 1] - x[last])


@pytest.mark.parametrize("seed", range(40))
def test_figures_match_scikit_learns_roc(seed):
    scores, target = sample(seed)
    false_alarm, hit, _ = (a[::-1] for a in roc_curve(target, scores, drop_intermediate=False))
    miss = np.round(1 - hit, 12)
    assert metrics.eer(scores, target) == pytest.approx(crossing(miss - false_alarm, false_alarm))
    assert metrics.fa_at_miss(scores, target) == pytest.approx(crossing(miss - 0.1, false_alarm))
    assert metrics.min_dcf(scores, target) == pytest.approx(min(miss + 9.9 * false_alarm))
    costs = Costs(miss=3, false_alarm=1, p_target=0.5)
    assert metrics.min_dcf(scores, target, costs) == pytest.approx(min(3 * miss + false_alarm))


@pytest.mark.parametrize("seed", range(20))
def test_calibration_matches_llreval(seed):
    scores, target = sample(seed)
    exact = scores.astype(float)
    assert metrics.cllr(scores, target) == pytest.approx(their_cllr(exact[target], exact[~target]))
    least = their_min_cllr(PAV(exact, target.astype(int)))
    assert metrics.min_cllr(scores, target) == pytest.approx(least, abs=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_actual_dcf_matches_llreval(seed):
    from llreval.bayes_error_rate import fast_Bayes_error_rate

    scores, target = sample(seed)
    log_odds = np.array([np.log(0.1 / 0.99)])
    error = fast_Bayes_error_rate(scores.astype(float), target.astype(int), log_odds)
    assert metrics.actual_dcf(scores, target) == pytest.approx(error[0] / (0.1 / 1.09))


@pytest.mark.parametrize("seed", range(5))
def test_each_point_is_what_its_threshold_gives(seed):
    scores, target = sample(seed)
    curve = metrics.det_curve(scores, target)
    accepted = scores >= curve.thresholds[:, None]
    np.testing.assert_allclose(curve.miss, 1 - accepted[:, target].mean(axis=1), atol=1e-12)
    np.testing.assert_allclose(curve.false_alarm, accepted[:, ~target].mean(axis=1))


def test_gaussian_scores_over_several_blocks_give_the_closed_form():
    rng = np.random.default_rng(0)
    target = rng.random((5, inputs.BLOCK // 2)) < 0.05
    scores = rng.standard_normal(target.shape, np.float32) + np.float32(2) * target
    curve = metrics.det_curve(scores, target)
    assert curve.eer() == pytest.approx(norm.sf(1), abs=0.002)
    assert curve.fa_at_miss(0.1) == pytest.approx(norm.sf(2 + norm.ppf(0.1)), abs=0.004)


def test_extremes():
    target = [1, 1, 0, 0, 0]
    assert [metric([9, 8, 1, 2, 0], target) for metric in ALL] == [0, 0, 0, 0, 0]
    assert [metric([0] * 5, target) for metric in ALL] == pytest.approx([0.5, 1, 0.9, 1, 1])
    assert metrics.eer([0, 1, 7, 8, 9], target) == 1
    assert metrics.eer([np.inf, 5, 1, 2, 0], target) == 0
    assert metrics.cllr([0] * 5, target) == pytest.approx(1)


def test_a_failed_trial_is_an_error_of_its_kind():
    target = np.arange(8) < 4
    scores = np.array([-np.inf, 9, 9, 9, -np.inf, 0, 0, 0])
    assert metrics.eer(scores, target) == 0.25
    assert metrics.actual_dcf(scores, target) == pytest.approx(0.25 + 9.9 * 0.25)
    assert metrics.min_dcf(scores, target) == pytest.approx(0.25 + 9.9 * 0.25)
    assert metrics.fa_at_miss(scores, target) == 1
    assert metrics.cllr(scores, target) == np.inf
    assert metrics.eer(np.full(8, -np.inf), target) == 1


@pytest.mark.parametrize("seed", range(30))
def test_failures_never_improve_a_figure(seed):
    scores, target = sample(seed)
    failed = scores.copy()
    rng = np.random.default_rng(seed)
    failed[rng.choice(len(scores), rng.integers(1, 4))] = -np.inf
    for metric in [*ALL, metrics.cllr]:
        assert metric(failed, target) >= metric(scores, target) - 1e-12


@pytest.mark.parametrize("metric", [*ALL, metrics.cllr])
@pytest.mark.parametrize(
    ("scores", "target", "cause"),
    [
        ([1, 2], [0, 0], "no target"),
        ([], [], "no target"),
        ([1, 2], [1, 1], "no non-target"),
        ([1, np.nan], [1, 0], "NaN"),
        ([1, 2, 3], [1, 0], "shape"),
        ([1, 2], [1, -1], "labels"),
    ],
)
def test_bad_input_is_named(metric, scores, target, cause):
    with pytest.raises(SpkframeError, match=cause):
        metric(scores, target)
