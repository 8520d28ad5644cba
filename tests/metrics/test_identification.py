from itertools import permutations

import numpy as np
import pytest

from made_up_scores import chosen_pairs, draw_scores, matrix_trials
from spkframe._utils.errors import SpkframeError
from spkframe.metrics import identification_error, identification_errors, measure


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


def test_a_model_that_failed_altogether_costs_only_its_own_speakers_tests():
    scores = [[2, 0, 0, 0], [1, 1, 1, -1], [-np.inf] * 4]
    target = [[1, 0, 0, 0], [0, 1, 0, 1], [0, 0, 1, 0]]
    np.testing.assert_equal(identification_errors(scores, target), [0, 0, 1, 1])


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
    found = measure(*chosen_pairs(trials, scores, keep)).estimates["id_error"].value
    assert found == identification_error(scores, trials.target) > 0
    keep[3, 0] = False
    assert "id_error" not in measure(*chosen_pairs(trials, scores, keep)).estimates


def test_one_enrolled_speaker_is_no_identification():
    trials = matrix_trials(enrolled=1)
    estimates = measure(trials, draw_scores(trials, 2, np.random.default_rng(0))).estimates
    assert "id_error" not in estimates
    assert estimates["eer"].interval is None
