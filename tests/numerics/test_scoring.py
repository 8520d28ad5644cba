import numpy as np
import pytest

from plain_mixtures import log_likelihood, random_mixture
from spkframe.numerics import Mixture, MixtureScorer
from spkframe.numerics.gaussians import densities, in_float_bits


def exponential(exponents):
    terms = np.array([np.ones(len(exponents)), exponents], np.float32)
    rows = in_float_bits(np.array([[0.0, 1.0]]), 0).astype(np.float32)
    return densities(rows, terms, np.empty((2, len(exponents)), np.float32))[0]


def test_the_exponential_keeps_its_stated_error_over_its_whole_range():
    exponents = np.linspace(-85, 85, 200_001, dtype=np.float32)
    np.testing.assert_allclose(exponential(exponents), np.exp(exponents, dtype=float), rtol=1.5e-4)


@pytest.mark.parametrize("count", [1, 7, 1000])
def test_the_exponential_is_zero_below_its_range(count):
    assert not exponential(-np.geomspace(89, 1e25, count)).any()


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (8, 8), (3, 1, 6)])
def test_scores_match_float64(sizes, full, offset):
    rng = np.random.default_rng(0)
    models = [random_mixture(rng, size, full=full, offset=offset) for size in sizes]
    values = (offset + 2 * rng.normal(size=(1500, 5))).astype(np.float32)
    scores = MixtureScorer(models)(values)
    assert scores.dtype == np.float32
    expected = [log_likelihood(model, values) for model in models]
    np.testing.assert_allclose(scores, expected, atol=3e-4, rtol=1e-5)


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("sizes", [[(4, 4), (2, 5, 1), (3,)], [(1, 1, 1), (1, 1)]])
def test_the_best_cell_counts_however_far_away_a_frame_is(sizes, full):
    rng = np.random.default_rng(1)
    models = [[random_mixture(rng, size, full=full) for size in cells] for cells in sizes]
    values = (rng.normal(size=(900, 5)) * np.geomspace(1, 1e5, 900)[:, None]).astype(np.float32)
    expected = [np.max([log_likelihood(cell, values) for cell in cells], 0) for cells in models]
    np.testing.assert_allclose(MixtureScorer(models)(values), expected, atol=3e-4, rtol=1e-5)


def test_a_narrow_component_far_from_the_rest_is_scored_exactly():
    rng = np.random.default_rng(2)
    narrow = Mixture(np.full(2, 0.5), np.full((2, 5), 300.0), np.full((2, 5), 1e-6))
    models = [random_mixture(rng, 2), narrow]
    values = np.vstack([300 + 1e-3 * rng.normal(size=(9, 5)), rng.normal(size=(9, 5))])
    values = values.astype(np.float32)
    expected = [log_likelihood(model, values) for model in models]
    np.testing.assert_allclose(MixtureScorer(models)(values), expected, atol=1e-3, rtol=1e-5)


def test_many_models_and_frames_score_as_a_few_do():
    rng = np.random.default_rng(3)
    models = [random_mixture(rng, 256) for _ in range(40)]
    values = rng.normal(size=(2500, 5)).astype(np.float32)
    apart = [MixtureScorer([model])(values[::7])[0] for model in models]
    np.testing.assert_allclose(MixtureScorer(models)(values)[:, ::7], apart, atol=3e-4)
    assert MixtureScorer(models)(values[:0]).shape == (40, 0)
