import numpy as np
import pytest
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

from spkframe.numerics import CodebookScorer, binary_split, kmeans, nearest


@pytest.mark.parametrize("offset", [0, 1e4])
def test_distances_and_kmeans_match_scipy(offset):
    rng = np.random.default_rng(0)
    values = (offset + rng.normal(size=(2500, 4))).astype(np.float32)
    codebooks = [offset + rng.normal(size=(size, 4)) for size in (7, 1, 200)]
    distances = [cdist(values, codebook, "sqeuclidean") for codebook in codebooks]
    expected = [matrix.min(axis=1) for matrix in distances]
    np.testing.assert_allclose(CodebookScorer(codebooks)(values), expected, atol=1e-4)
    np.testing.assert_array_equal(nearest(values, codebooks[2]), distances[2].argmin(axis=1))
    moved = kmeans2(values.astype(float) - offset, codebooks[0] - offset, 3, minit="matrix")[0]
    np.testing.assert_allclose(kmeans(values, codebooks[0], 3) - offset, moved, atol=1e-4)


@pytest.mark.parametrize("size", [1, 2, 5, 37, 43, 64])
def test_splitting_reaches_any_size_with_no_empty_cell(size):
    values = np.random.default_rng(1).normal(size=(500, 3)).astype(np.float32)
    assert len(np.unique(nearest(values, binary_split(values, size)))) == size


def test_the_cell_with_most_distortion_splits_first():
    values = np.repeat([0, 0.2, 100, 110], 10)[:, None].astype(np.float32)
    np.testing.assert_allclose(np.sort(binary_split(values, 3)[:, 0]), [0.1, 100, 110], atol=1e-4)


@pytest.mark.parametrize("distinct", [1, 2, 3, 11])
def test_repeated_frames_get_one_codeword_each(distinct):
    points = np.random.default_rng(2).normal(size=(distinct, 3)).astype(np.float32)
    codebook = binary_split(np.repeat(points, 4, axis=0), 16)
    assert len(codebook) == distinct
    assert cdist(points, codebook).min(axis=1).max() < 1e-5
