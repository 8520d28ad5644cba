from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from made_up_embeddings import applied, fitted, frames_of
from spkframe.plugin import SpkframeError
from spkframe_ubm import GmmUbm, IVector, Supervector

CENTRES = 20 + 8 * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1.0]])
LOADINGS = 0.4 * np.random.default_rng(0).normal(size=(4, 3, 2))


def voices(seed, speakers=40, frames=400):
    """Four Gaussians, whose means each speaker moves by two hidden factors."""
    rng = np.random.default_rng(seed)
    means = CENTRES + (LOADINGS @ rng.normal(size=(2, speakers))).transpose(2, 0, 1)
    return [
        centres[rng.integers(4, size=frames)] + rng.normal(size=(frames, 3)) for centres in means
    ]


def log_densities(ubm, means, values):
    """[frame, component]."""
    by_component = norm.logpdf(values[:, None], means, np.sqrt(ubm.covariances)).sum(axis=2)
    return np.log(ubm.weights) + by_component


def plain_statistics(ubm, values):
    shares = softmax(log_densities(ubm, ubm.means, values), axis=1)
    return shares.sum(axis=0), shares.T @ values


def map_means(ubm, values, relevance):
    counts, sums = plain_statistics(ubm, values)
    return (sums + relevance * ubm.means) / (counts + relevance)[:, None]


def test_the_background_model_has_the_moments_of_all_the_speech():
    people = voices(1)
    ubm = fitted(GmmUbm(components=4), people, "cepstra").ubm
    np.testing.assert_allclose(ubm.weights @ ubm.means, np.vstack(people).mean(axis=0), atol=1e-3)
    assert len(fitted(GmmUbm(), voices(1, 2, 50), "cepstra").ubm) == 5


@pytest.mark.parametrize("share", [0, 0.75])
@pytest.mark.parametrize("top", [1, 3, 99])
def test_top_c_scores_match_a_plain_loop(top, share):
    people = voices(2)
    model = fitted(GmmUbm(components=8, top=top, background_share=share), people, "cepstra")
    ubm, test = model.ubm, np.vstack([people[0][:50], [[90, -40, 0]]])
    speakers = [model.enroll(frames_of(rows, "cepstra"), None) for rows in people[:3]]
    background = log_densities(ubm, ubm.means, test)
    chosen = background >= np.sort(background, axis=1)[:, [-min(top, 8)]]
    expected = [
        logsumexp(
            np.hstack([log_densities(ubm, map_means(ubm, rows, 8), test), background]),
            axis=1,
            b=np.hstack([(1 - share) * chosen, share * chosen]),
        )
        - logsumexp(background, axis=1, b=chosen)
        for rows in people[:3]
    ]
    ours = model.log_likelihoods(speakers)(test.astype(np.float32))
    np.testing.assert_allclose(ours, expected, atol=2e-3, rtol=1e-3)


def test_a_model_stored_without_a_background_share_scores_as_it_did():
    people = voices(2)
    textbook = fitted(GmmUbm(components=4, background_share=0), people, "cepstra")
    stored = GmmUbm(components=4, state=textbook.ubm.arrays())
    speaker, test = stored.enroll(frames_of(people[0], "cepstra"), None), people[1]
    np.testing.assert_array_equal(
        stored.log_likelihood(speaker, test), textbook.log_likelihood(speaker, test)
    )


def test_a_supervector_is_the_scaled_shift_of_the_map_means():
    people = voices(3)
    step = fitted(Supervector(components=4, chunk_frames=200), people, "cepstra")
    ubm = step.ubm
    scale = np.sqrt(ubm.weights[:, None] / ubm.covariances)
    expected = [(map_means(ubm, x, 2) - ubm.means) * scale for x in np.split(people[0], 2)]
    ours = applied(step, people[0], "cepstra")
    np.testing.assert_allclose(ours, np.reshape(expected, (2, -1)), atol=1e-3)


@pytest.fixture(scope="module")
def extractor():
    step = IVector(components=4, dimensions=2, chunk_frames=200, iterations=10, passes=10)
    return fitted(step, voices(4, speakers=100), "cepstra")


def test_an_ivector_is_the_posterior_mean(extractor):
    ubm, chunk = extractor.ubm, voices(5, 1, 60)[0]
    counts, sums = plain_statistics(ubm, chunk)
    deviations = np.sqrt(ubm.covariances).ravel()
    t = extractor.state["loadings"].reshape(12, 2) * deviations[:, None]
    # As a Gaussian conditional, which shares no algebra with the precision form.
    observed = (sums / counts[:, None] - ubm.means).ravel()
    noise = np.diag(deviations**2 / np.repeat(counts, 3))
    expected = t.T @ np.linalg.solve(t @ t.T + noise, observed)
    np.testing.assert_allclose(applied(extractor, chunk, "cepstra")[0], expected, atol=2e-3)


def test_training_finds_the_hidden_factors(extractor):
    ubm = extractor.ubm
    order = np.linalg.norm(CENTRES[:, None] - ubm.means, axis=2).argmin(axis=1)
    learned = (extractor.state["loadings"] * np.sqrt(ubm.covariances)[:, :, None])[order]
    assert subspace_angles(learned.reshape(12, 2), LOADINGS.reshape(12, 2)).max() < 0.1
    vectors = np.vstack([applied(extractor, rows, "cepstra") for rows in voices(4, speakers=100)])
    np.testing.assert_allclose(vectors.T @ vectors / len(vectors), np.eye(2), atol=0.1)


def test_a_size_that_would_exhaust_memory_is_refused():
    with pytest.raises(SpkframeError, match="Lower one"):
        replace(IVector(), components=2048, dimensions=600)
