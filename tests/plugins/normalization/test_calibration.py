from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from spkframe.metrics import cllr, min_cllr
from spkframe.plugin import Outcome, Scores, SpkframeError
from spkframe_normalization import Calibrate, Weigh


def trials(seed, gaps, tests=3000):
    """Unit Gaussians `gaps` apart, whose true log-likelihood ratio is gap * (x - gap / 2)."""
    targets = np.arange(10)[:, None] == np.arange(tests) % 10
    parts = np.random.default_rng(seed).normal(size=(len(gaps), *targets.shape))
    parts += np.reshape(gaps, (-1, 1, 1)) * targets
    model, test = np.arange(10)[:, None], np.arange(tests)[None]
    fused = parts if len(gaps) > 1 else None
    return Outcome(Scores(parts.mean(axis=0), model, test, np.arange(10), parts=fused), targets)


def fitted(step, outcome):
    return replace(step, state=step.fit(SimpleNamespace(tuning_scores=lambda: outcome)))


@pytest.mark.parametrize("prior", [0.1, 0.5])
def test_it_finds_the_true_ratio_at_any_prior(prior):
    step, unseen = fitted(Calibrate(prior=prior), trials(0, [2])), trials(1, [2])
    np.testing.assert_allclose([*step.state["weights"], *step.state["offset"]], [2, -2], atol=0.1)
    ratios = step.apply(unseen.scores)
    assert cllr(ratios, unseen.targets) - min_cllr(ratios, unseen.targets) < 0.01


def test_fusion_matches_scikit_learn():
    outcome = trials(2, [2, 0.5])
    inputs = outcome.scores.parts.reshape(2, -1).T
    peer = LogisticRegression(C=1e9, class_weight="balanced").fit(inputs, outcome.targets.ravel())
    ours = fitted(Calibrate(), outcome).apply(outcome.scores)
    np.testing.assert_allclose(ours.ravel(), peer.decision_function(inputs), atol=0.05)


def test_few_trials_without_errors_claim_no_certainty():
    outcome = trials(3, [100], tests=10)
    assert 0 < fitted(Calibrate(), outcome).apply(outcome.scores).max() < 5


def test_misleading_tuning_trials_do_not_reverse_the_order():
    assert fitted(Calibrate(), trials(4, [-2], tests=50)).state["weights"][0] > 0


def test_fixed_weights():
    scores = trials(5, [1, 2], tests=10).scores
    expected = 0.75 * scores.parts[0] + 0.25 * scores.parts[1]
    np.testing.assert_allclose(Weigh(weights=(3, 1)).apply(scores), expected)
    with pytest.raises(SpkframeError, match="3 weights but gets 2"):
        Weigh(weights=(1, 1, 1)).apply(scores)
