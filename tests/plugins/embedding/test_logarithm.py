import numpy as np
import pytest

from spkframe_embedding.covariance import log_scatter


@pytest.mark.parametrize("seed", range(40))
def test_it_is_the_logarithm_by_eigenvalues_at_any_size_and_condition(seed):
    rng = np.random.default_rng(seed)
    count, size = rng.integers(1, 300), rng.integers(1, 60)
    floor, spread = rng.choice([0.01, 1, 20]), 10 ** rng.uniform(-3, 3)
    rows = (rng.standard_normal((count, size)) * rng.uniform(0.1, 2, size) * spread).astype("f4")
    exact = rows.astype(np.float64)
    values, axes = np.linalg.eigh(exact.T @ exact + floor * np.eye(size))
    expected = (axes * np.log(values)) @ axes.T
    np.testing.assert_allclose(log_scatter(rows, floor), expected, atol=5e-4)


def test_rows_of_zeros_leave_the_floor():
    logarithm = log_scatter(np.zeros((5, 3), np.float32), 20)
    np.testing.assert_allclose(logarithm, np.log(20) * np.eye(3), atol=1e-5)
