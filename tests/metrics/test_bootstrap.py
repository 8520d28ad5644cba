import tracemalloc

import numpy as np
import pytest
from scipy.stats import t
from sklearn.metrics import roc_curve

from made_up_scores import chosen_pairs, draw_scores, matrix_trials
from spkframe import metrics
from spkframe.data.trials import Trials
from spkframe.metrics import measure


@pytest.fixture(scope="module")
def case():
    trials = matrix_trials(30, 10, 8)
    return trials, draw_scores(trials, 2.5, np.random.default_rng(0))


def test_values_are_those_of_the_plain_functions(case):
    trials, scores = case
    target = trials.target
    strict = target | ~target.any(axis=0)
    estimates = measure(trials, scores, calibrated=True).estimates
    assert {name: estimate.value for name, estimate in estimates.items()} == {
        "id_error": metrics.identification_error(scores, target),
        "eer": metrics.eer(scores, target),
        "eer_unenrolled": metrics.eer(scores[strict], target[strict]),
        "min_dcf": metrics.min_dcf(scores, target),
        "fa_at_10_miss": metrics.fa_at_miss(scores, target),
        "cllr": metrics.cllr(scores, target),
        "min_cllr": metrics.min_cllr(scores, target),
        "actual_dcf": metrics.actual_dcf(scores, target),
    }
    for estimate in estimates.values():
        assert 0 <= estimate.interval.low < estimate.value < estimate.interval.high


def test_a_matrix_and_its_list_agree_and_the_seed_decides(case):
    def intervals(trials, scores, seed):
        estimates = measure(trials, scores, seed=seed).estimates
        return {metric: estimate.interval for metric, estimate in estimates.items()}

    listed = chosen_pairs(*case, np.ones(case[1].shape, bool))
    assert intervals(*case, 1) == intervals(*listed, 1)
    assert intervals(*case, 1) != intervals(*case, 2)


def test_the_spread_is_that_of_resampling_speakers_one_trial_at_a_time(case):
    trials, scores = case
    rng = np.random.default_rng(1)
    test_speaker = np.arange(len(trials.tests)) // 8
    naive = []
    for _ in range(300):
        drawn = rng.multinomial(40, np.full(40, 1 / 40))
        weight = drawn[test_speaker] * np.where(trials.target, 1, drawn[:30, None])
        alarm, hit, _ = roc_curve(
            trials.target.ravel(), scores.ravel(), sample_weight=weight.ravel()
        )
        bits = np.logaddexp(0, np.where(trials.target, -scores, scores)) / np.log(2)
        loss = [np.average(bits[k], weights=weight[k]) for k in (trials.target, ~trials.target)]
        eer = np.interp(0, alarm + hit - 1, alarm)
        naive.append([eer, min(1 - hit + 9.9 * alarm), np.mean(loss)])
    estimates = measure(trials, scores, calibrated=True).estimates
    spread = [estimates[metric].shifts.std() for metric in ("eer", "min_dcf", "cllr")]
    np.testing.assert_allclose(spread, np.std(naive, axis=0), rtol=0.15)


@pytest.mark.parametrize("separation", [2.5, 5.5])
def test_intervals_cover_the_truth_and_equal_systems_seldom_differ(separation):
    rng = np.random.default_rng(0)
    everyone, trials = matrix_trials(1000, 0, 2), matrix_trials(16, 6, 4)
    population = metrics.det_curve(draw_scores(everyone, separation, rng), everyone.target)
    runs = [measure(trials, draw_scores(trials, separation, rng)).estimates for _ in range(80)]
    truths = {
        "id_error": np.mean([run["id_error"].value for run in runs]),
        "eer": population.eer(),
        "eer_unenrolled": population.eer(),
        "min_dcf": population.min_dcf(),
        "fa_at_10_miss": population.fa_at_miss(0.1),
    }
    for metric, truth in truths.items():
        estimates = [run[metric] for run in runs]
        intervals = [estimate.interval for estimate in estimates]
        assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.9
        gaps = [
            estimate.gap_interval(estimates[index - 1], paired=False)
            for index, estimate in enumerate(estimates)
        ]
        assert np.mean([gap.low <= 0 <= gap.high for gap in gaps]) >= 0.9


def test_no_errors_seen_is_no_certainty():
    def highs(speakers):
        trials = matrix_trials(speakers, speakers, 5)
        estimates = measure(trials, trials.target * 1.0).estimates.values()
        assert all(estimate.value == estimate.interval.low == 0 for estimate in estimates)
        return np.array([estimate.interval.high for estimate in estimates])

    assert highs(10).max() == pytest.approx(0.125, abs=0.001)
    assert highs(10).min() > 3 / 950
    assert (highs(100) < highs(10) / 5).all()


def test_when_everything_failed_every_rate_is_one(case):
    trials, scores = case
    measured = measure(trials, np.full_like(scores, -np.inf), calibrated=True)
    assert measured.failed == scores.size
    for metric in ("id_error", "eer", "eer_unenrolled", "fa_at_10_miss"):
        assert measured.estimates[metric].value == 1
        assert measured.estimates[metric].interval.low < 1
    assert measured.estimates["cllr"].interval is None


def test_pairing_finds_a_gap_that_the_intervals_hide(case):
    trials, scores = case
    better = measure(trials, scores + 0.25 * trials.target).estimates["eer"]
    worse = measure(trials, scores).estimates["eer"]
    assert worse.gap_interval(better, paired=True).low > 0
    assert worse.gap_interval(better, paired=False).low < 0


def test_one_lucky_trial_is_no_significant_gap():
    trials = matrix_trials(30, 0, 5)
    perfect = trials.target + np.random.default_rng(0).random(trials.target.shape) / 2
    slip = perfect.copy()
    slip[0, 0] = -1
    ours, theirs = measure(trials, slip).estimates, measure(trials, perfect).estimates
    assert all(ours[m].gap_interval(theirs[m], paired=True).low < 0 for m in ours)


def test_memory_does_not_grow_with_the_square_of_the_speakers():
    count = 20_000
    names = tuple(map(str, range(count)))
    rng = np.random.default_rng(0)
    model = np.tile(np.arange(count), 2)
    test = np.concatenate([np.arange(count), np.roll(np.arange(count), 1)])
    trials = Trials(names, names, names, names, model, test, model == test)
    tracemalloc.start()
    estimate = measure(trials, rng.normal(size=2 * count) + 2 * trials.target).estimates["eer"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    independent = np.sqrt(0.159 * 0.841 / count / 2)
    assert estimate.shifts.std() == pytest.approx(independent, rel=0.35)


@pytest.mark.parametrize("freedom", [1, 2, 3, 10, 500])
def test_few_speakers_widen_an_interval_as_students_t_does(freedom):
    shifts = 1e-3 * t.ppf(np.linspace(0, 1, 10_001)[1:-1], np.inf)
    estimate = metrics.Estimate(0.5, shifts, freedom + 1, 10**20)
    expected = 1e-3 * t.ppf(0.975, freedom) * np.sqrt((freedom + 1) / freedom)
    assert estimate.interval.high - 0.5 == pytest.approx(expected, rel=0.01)
