import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from spkframe.numerics import fit_logistic


@pytest.fixture
def trials():
    """Terms [weight, trial] of unlike scales, of which the third misleads; targets; shares."""
    rng = np.random.default_rng(0)
    targets = rng.random(2000) < 0.2
    terms = rng.normal(size=(3, 2000)) + np.outer([2, 0.5, -1], targets)
    return terms * [[1], [0.05], [8]], targets, rng.uniform(0.1, 2, 2000)


@pytest.mark.parametrize("precision", [1e-6, 30.0])
def test_it_matches_scikit_learn(trials, precision):
    terms, targets, shares = trials
    peer = LogisticRegression(C=1 / precision, solver="newton-cholesky", tol=1e-12)
    peer.fit(terms.T, targets, shares)
    with_offset = np.vstack([terms, np.ones(len(targets))])
    precisions = np.array([precision, precision, precision, 0])
    weights = fit_logistic(with_offset, targets, shares, precisions=precisions)
    np.testing.assert_allclose(weights @ with_offset, peer.decision_function(terms.T), atol=1e-3)


def test_a_prior_centre_is_the_same_as_known_odds(trials):
    centre = np.array([1.0, -2.0, 0.1])
    weights = fit_logistic(*trials, precisions=30.0, centre=centre)
    changes = fit_logistic(*trials, precisions=30.0, known_odds=centre @ trials[0])
    np.testing.assert_allclose(weights, centre + changes, atol=1e-5)


def test_a_weight_held_at_zero_leaves_the_fit_without_its_term(trials):
    terms, targets, shares = trials
    bounded = fit_logistic(terms, targets, shares, precisions=1.0, least=np.array([-9, -9, 0]))
    without = fit_logistic(terms[:2], targets, shares, precisions=1.0)
    np.testing.assert_allclose(bounded, [*without, 0], atol=1e-4)
