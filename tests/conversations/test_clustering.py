from itertools import product

import numpy as np
import pytest

from spkframe.engine.pipeline.diarization.clustering import Clusters, Points, seeds
from spkframe.engine.pipeline.diarization.counting import ONE_SITTING


def cloud(rng, labels, shared=0.0, size=100):
    """Unit vectors around a mean for each label, all shifted one way by `shared`."""
    means = rng.standard_normal((labels.max() + 1, size)) + shared * rng.standard_normal(size)
    vectors = means[labels] + rng.standard_normal((len(labels), size))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return Points(vectors.astype(np.float32), rng.uniform(1, 2, len(labels)))


def test_joining_two_clusters_is_as_if_they_had_always_been_one():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=50)
    points = cloud(rng, labels)
    joined = Clusters.of(points, labels).joined(1, 3)
    whole = Clusters.of(points, np.where(labels == 1, 3, labels))
    np.testing.assert_allclose(joined.distinctness(), whole.distinctness(), rtol=1e-4)
    members = np.isin(labels, (1, 3))
    mean = np.average(
        points.vectors[members], axis=0, weights=(points.weights * points.shares)[members]
    )
    np.testing.assert_allclose(joined.means[2], mean, atol=1e-6)


@pytest.mark.parametrize(("count", "shared"), list(product([1, 2, 7], [0, 1])))
def test_voices_are_counted_whether_or_not_the_cosines_are_raised(count, shared):
    rng = np.random.default_rng(count)
    points = cloud(rng, np.repeat(np.arange(4 * count) % count, 5), shared)
    assert len(seeds(points).merged(ONE_SITTING[0])) == count


def test_a_repeated_phrase_is_no_second_voice():
    rng = np.random.default_rng(0)
    once = cloud(rng, np.zeros(20, int))
    order = np.ravel([(0, each) for each in range(1, 20)])
    points = Points(once.vectors[order], once.seconds[order])
    assert points.shares.sum() == pytest.approx(20, abs=1)
    assert len(seeds(points).merged(ONE_SITTING[0])) == 1
