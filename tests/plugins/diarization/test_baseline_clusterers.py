"""The baselines against scikit-learn, and against plain sums."""

from itertools import product

import numpy as np
import pytest
from sklearn.cluster import AgglomerativeClustering, SpectralClustering
from sklearn.metrics import adjusted_rand_score, silhouette_score

from spkframe.numerics import unit
from spkframe.plugin import EmbeddedSpeech
from spkframe_diarization.baselines import Agglomerative, Spectral, Vbx, _posteriors
from spkframe_diarization.score_linkage import ScoreLinkage, _silhouette

PEOPLE = np.repeat([0, 1, 2, 3, 1, 0, 3, 2], 8)


def items(noise, seconds=1.5):
    rng = np.random.default_rng(0)
    vectors = unit(np.eye(32)[PEOPLE] + rng.normal(0, noise, (len(PEOPLE), 32)))
    return EmbeddedSpeech(vectors.astype(np.float32), np.zeros(len(PEOPLE)) + seconds)


def average_linkage(vectors, count=None, distance=None):
    options = {"metric": "cosine", "linkage": "average", "distance_threshold": distance}
    return AgglomerativeClustering(count, **options).fit_predict(vectors)


@pytest.mark.parametrize("threshold", [0.1, 0.25, 0.4])
def test_agglomerative_is_average_linkage(threshold):
    speech, step = items(0.3), Agglomerative(threshold=threshold, min_cluster=0, min_seconds=0)
    expected = average_linkage(speech.vectors, distance=1 - threshold)
    assert adjusted_rand_score(step.cluster(speech, 1, len(speech)), expected) == 1


def test_small_clusters_and_short_items_join_the_nearest():
    speech = items(0.05, np.where(PEOPLE == 3, 0.1, 1.5))
    for options, count in [((0, 0), 4), ((0, 2), 3), ((0.5, 0), 3)]:
        step = Agglomerative(threshold=0.5, min_seconds=options[0], min_cluster=options[1])
        labels = step.cluster(speech, 1, len(speech))
        assert len(set(labels)) == count
        assert adjusted_rand_score(labels[PEOPLE < 3], PEOPLE[PEOPLE < 3]) == 1


def test_spectral_finds_the_count_and_agrees_with_scikit_learn():
    speech = items(0.15)
    other = SpectralClustering(4, affinity="precomputed", random_state=0)
    expected = other.fit_predict(np.maximum(speech.vectors @ speech.vectors.T, 0))
    assert adjusted_rand_score(Spectral(neighbours=0.2).cluster(speech, 1, 64), expected) == 1


def test_vbx_drops_needless_speakers():
    labels = Vbx(fa=0.3, fb=4, loop=0.8, max_speakers=12).cluster(items(0.15), 1, 64)
    assert adjusted_rand_score(labels, PEOPLE) == 1


@pytest.mark.parametrize("loop", [0, 0.6, 0.99])
def test_vbx_posteriors_are_sums_over_every_path(loop):
    logs, priors = np.random.default_rng(0).normal(0, 2, (5, 3)), np.array([0.5, 0.3, 0.2])
    shares, drawn = np.zeros((5, 3)), np.zeros(3)
    for path in map(np.array, product(range(3), repeat=5)):
        fresh = np.r_[priors[path[0]], (1 - loop) * priors[path[1:]]]
        steps = fresh + np.r_[0, loop * (path[1:] == path[:-1])]
        weight = steps.prod() * np.exp(logs[range(5), path].sum())
        shares[range(5), path] += weight
        np.add.at(drawn, path, weight * fresh / steps)
    posteriors, new_priors = _posteriors(logs, priors, loop)
    np.testing.assert_allclose(posteriors, shares / shares.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(new_priors, drawn / drawn.sum())


def test_score_linkage_is_average_linkage_on_scores():
    vectors = items(0.3).vectors[::4]
    speech = EmbeddedSpeech(
        vectors, np.ones(16), scores=lambda _: 10 * vectors @ vectors.T, threshold=3
    )
    labels = ScoreLinkage(margin=-1).cluster(speech, 1, 16)
    assert adjusted_rand_score(labels, average_linkage(vectors, distance=0.8)) == 1
    distances = np.maximum(1 - vectors @ vectors.T, 0) * (1 - np.eye(16))
    expected = silhouette_score(distances, labels, metric="precomputed")
    assert _silhouette(distances, labels) == pytest.approx(expected, abs=1e-6)
