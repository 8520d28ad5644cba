from itertools import permutations

import numpy as np
import pytest

from made_up_scores import chosen_pairs, draw_scores, matrix_trials
from spkframe._utils.errors import SpkframeError
from spkframe.data.trials import Trials
from spkframe.metrics import Costs, identification_error, identification_errors, measure


@pytest.mark.parametrize("seed", range(5))
def test_ties_count_as_the_mean_over_every_order_of_the_models(seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(0, 3, (4, 30))
    # Two models belong to one speaker, and speaker 3 is a stranger.
    target = np.array([0, 0, 1, 2])[:, None] == rng.integers(0, 4, 30)
    enrolled = np.flatnonzero(target.any(axis=0))
    wrong = [
        not target[order[scores[order, test].argmax()], test]
        for order in map(list, permutations(range(4)))
        for test in enrolled
    ]
    assert identification_error(scores, target) == pytest.approx(np.mean(wrong))


def test_a_test_with_any_failed_trial_is_an_error():
    scores = [[2, -np.inf, 2, -np.inf, 0], [1, 1, -np.inf, -np.inf, 0]]
    target = [[1, 1, 1, 1, 0], [0, 0, 0, 0, 0]]
    np.testing.assert_equal(identification_errors(scores, target), [0, 1, 1, 1, np.nan])


def test_a_model_that_failed_altogether_leaves_no_identification_error():
    trials = Trials.every_pair("ab", "12345", "ab", "aaaab")
    scores = np.array([[0, 0, 0, 1, 0], [1, 1, 1, 0, 1]], float)
    assert measure(trials, scores).estimates["id_error"].value == 0.6
    scores[1] = -np.inf
    assert "id_error" not in measure(trials, scores).estimates
    assert identification_error(scores, trials.target) == 1


@pytest.mark.parametrize("seed", range(24))
def test_a_failure_never_improves_a_figure(seed):
    rng = np.random.default_rng(seed)
    trials = Trials.every_pair("abcdef", [str(n) for n in range(40)], "abcdef", "abcdefgh" * 5)
    scores = (rng.normal(size=trials.target.shape) + seed % 4 * trials.target).round(seed % 2)
    # What is most wrong fails, since leaving that out would help most.
    wrong = np.where(trials.target, -scores, scores)
    worst_model, worst_test = np.unravel_index(wrong.argmax(), wrong.shape)
    failing = [np.s_[worst_model], np.s_[:, worst_test], wrong > np.quantile(wrong, 0.9)][seed % 3]
    failed = scores.copy()
    failed[failing] = -np.inf
    keep = np.ones(scores.shape, bool) if seed < 12 else rng.random(scores.shape) < 0.8
    costs = Costs.named(["voxsrc", "nist2016"][seed % 2])
    before, after = (
        measure(*chosen_pairs(trials, values, keep), costs, calibrated=True).estimates
        for values in (scores, failed)
    )
    assert len(after) >= 7
    for name, estimate in after.items():
        assert estimate.value >= before[name].value - 1e-12, name
        if estimate.interval:
            assert estimate.interval.low <= estimate.value <= estimate.interval.high, name
            assert estimate.interval.high >= before[name].value, name


def test_nobody_to_identify_is_named():
    with pytest.raises(SpkframeError, match="enrolled"):
        identification_error([[1.0], [2.0]], [[0], [0]])
    with pytest.raises(SpkframeError, match="model, test"):
        identification_error([1.0, 2.0], [1, 0])


def test_a_list_has_an_identification_error_only_if_enrolled_tests_meet_every_model():
    trials = matrix_trials()
    scores = draw_scores(trials, 2, np.random.default_rng(0))
    keep = np.ones(scores.shape, bool)
    keep[:3, -1] = False
    error = measure(*chosen_pairs(trials, scores, keep)).estimates["id_error"].value
    assert error == identification_error(scores, trials.target)
    assert error > 0
    keep[3, 0] = False
    assert "id_error" not in measure(*chosen_pairs(trials, scores, keep)).estimates


def test_one_enrolled_speaker_is_no_identification():
    trials = matrix_trials(enrolled=1)
    estimates = measure(trials, draw_scores(trials, 2, np.random.default_rng(0))).estimates
    assert "id_error" not in estimates
    assert estimates["eer"].interval is None
