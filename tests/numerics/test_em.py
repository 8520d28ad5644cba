import numpy as np
import pytest
from scipy.special import softmax
from sklearn.mixture import GaussianMixture

from plain_mixtures import log_joint, log_likelihood, random_mixture
from spkframe.numerics import (
    Mixture,
    MixtureScorer,
    fit_mixture,
    fit_mixtures,
    maximize,
    posteriors,
    statistics,
)

both_shapes = pytest.mark.parametrize("full", [False, True])


@both_shapes
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e4, 1), (0, 1e6), (0, 1e-2)])
def test_statistics_match_float64_with_outliers(full, offset, scale):
    rng = np.random.default_rng(0)
    mixture = random_mixture(rng, 4, full=full, offset=offset, scale=scale)
    spread = scale * np.r_[np.full(900, 2), np.geomspace(2, 50, 100)][:, None]
    values = (offset + spread * rng.normal(size=(1000, 5))).astype(np.float32)
    shares, exact = softmax(log_joint(mixture, values), axis=0), values.astype(float)
    np.testing.assert_allclose(posteriors(mixture, values), shares, atol=3e-4)

    totals = statistics(mixture, values[:300]) + statistics(mixture, values[300:])
    np.testing.assert_allclose(totals.counts, shares.sum(axis=1), rtol=1e-4)
    assert totals.log_likelihood == pytest.approx(log_likelihood(mixture, values).sum(), rel=1e-5)
    updated = maximize(totals, 0.01)
    for index, weights in enumerate(shares):
        mean = np.average(exact, axis=0, weights=weights)
        covariance = np.cov(exact.T, aweights=weights, bias=True) + np.diag(0.01 * exact.var(0))
        np.testing.assert_allclose(updated.means[index], mean, rtol=0, atol=1e-3 * scale)
        expected = covariance if full else np.diag(covariance)
        np.testing.assert_allclose(updated.covariances[index], expected, atol=0.01 * scale**2)


@both_shapes
@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_training_follows_scikit_learn_from_the_same_start(full, offset):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(3000, 3)) + rng.choice(2 * rng.normal(size=(4, 3)), 3000)
    values = (offset + values / values.std(axis=0)).astype(np.float32)
    start, trained = (
        fit_mixture(values, 4, np.random.default_rng(2), full=full, iterations=count)
        for count in (0, 10)
    )
    peer = GaussianMixture(
        4,
        covariance_type="full" if full else "diag",
        reg_covar=0.01,
        max_iter=10,
        tol=0,
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=np.linalg.inv(start.covariances) if full else 1 / start.covariances,
    ).fit(values.astype(float))
    np.testing.assert_allclose(trained.weights, peer.weights_, atol=1e-4)
    np.testing.assert_allclose(trained.means, peer.means_, rtol=0, atol=1e-3)
    np.testing.assert_allclose(trained.covariances, peer.covariances_, atol=1e-3)


def test_each_part_is_trained_on_its_own_frames():
    rng = np.random.default_rng(3)
    parts = [rng.normal(mean, 1, (count, 2)) for mean, count in ((0, 400), (1, 50))]
    for part, mixture in zip(parts, fit_mixtures(parts, [3, 2], rng), strict=True):
        assert mixture.weights.sum() == pytest.approx(1)
        np.testing.assert_allclose(mixture.weights @ mixture.means, part.mean(axis=0), atol=1e-5)


def test_a_component_that_no_frame_chooses_is_switched_off():
    values = np.random.default_rng(4).normal(size=(50, 2)).astype(np.float32)
    mixture = Mixture(np.full(2, 0.5), np.array([[0.0, 0], [500, 500]]), np.ones((2, 2)))
    for _ in range(2):
        mixture = maximize(statistics(mixture, values))
    assert mixture.weights.tolist() == pytest.approx([1, 0])
    assert np.isfinite(MixtureScorer([mixture])(values)).all()


@both_shapes
@pytest.mark.parametrize("seed", range(25))
def test_singular_data_never_gives_nan(full, seed):
    rng = np.random.default_rng(seed)
    channels, rank, distinct = rng.integers(1, 25), rng.integers(0, 4), rng.integers(1, 40)
    points = rng.normal(size=(distinct, rank)) @ rng.normal(size=(rank, channels))
    values = rng.choice(points, rng.integers(1, 200)) * 10.0 ** rng.integers(-4, 5)
    values = (values + rng.choice([0, 1e6])).astype(np.float32)
    regularization = rng.choice([1e-6, 0.01])
    mixture = fit_mixture(values, 8, rng, full=full, iterations=4, regularization=regularization)
    variances = np.linalg.eigvalsh(mixture.covariances) if full else mixture.covariances
    assert variances.min() > 0
    tests = np.vstack([values, rng.normal(size=(5, channels))]).astype(np.float32)
    assert np.isfinite(MixtureScorer([mixture])(tests)).all()
