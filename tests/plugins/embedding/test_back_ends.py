from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import logm, sqrtm, subspace_angles
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

from made_up_embeddings import applied, fitted, frames_of
from spkframe.numerics import embed_chunks
from spkframe.plugin import SpkframeError
from spkframe_embedding import (
    Center,
    Centroid,
    Contrast,
    Cosine,
    Lda,
    LengthNorm,
    LogCovariance,
    Nap,
    Pca,
    Plda,
    Wccn,
)


def population(seed, speakers=30, size=8, rows=None, offset=50.0):
    """Each speaker's rows, and the true covariances between and within speakers."""
    rng = np.random.default_rng(seed)
    voice, session = rng.normal(size=(2, size, size)) * 0.8 ** np.arange(size)[:, None]
    people = [
        offset
        + rng.normal(size=size) @ voice
        + rng.normal(size=(rows or 4 + who % 5, size)) @ session
        for who in range(speakers)
    ]
    return people, voice.T @ voice, session.T @ session


def within(people):
    residuals = np.vstack([rows - rows.mean(axis=0) for rows in people])
    return residuals.T @ residuals / len(residuals)


@pytest.mark.parametrize("count", [1, 100, 359, 361, 9000])
def test_chunks_cover_every_frame_once(count):
    frames = frames_of(np.ones((count, 2)), "cepstra")
    out = embed_chunks(frames, 240, lambda chunks: np.stack([chunk.sum(0) for chunk in chunks]))
    assert out.values[:, 0].sum() == count
    assert len(out) == max(1, round(count / 240))
    assert (out.times[0, 0], out.times[-1, 1]) == (frames.times[0, 0], frames.times[-1, 1])
    assert out.channels.kind == "embedding"


def test_log_covariance_is_the_matrix_logarithm_and_ignores_a_fixed_channel():
    people, _, _ = population(0, speakers=4, size=5, rows=400)
    step = fitted(LogCovariance(prior=3, chunk_frames=200), people, "cepstra")
    halves = [half for rows in people for half in np.split(rows, 2)]
    whitening = np.linalg.inv(sqrtm(within(halves) * (1 + 1e-4 * np.eye(5))))
    np.testing.assert_allclose(step.state["whitening"], whitening, atol=0.02)
    chunk = people[0][:150]
    white = (chunk - chunk.mean(axis=0)) @ step.state["whitening"]
    expected = logm((white.T @ white + 3 * np.eye(5)) / 153)
    (vector,) = applied(step, chunk, "cepstra")
    triangle = (expected * np.where(np.eye(5), 1, 2**0.5))[np.triu_indices(5)]
    np.testing.assert_allclose(vector, triangle, atol=1e-3)
    np.testing.assert_allclose(applied(step, chunk + np.arange(5), "cepstra")[0], vector, atol=1e-3)


def test_center_and_length_norm():
    people, _, _ = population(1)
    centred = applied(fitted(Center(), people), np.vstack(people))
    np.testing.assert_allclose(centred.mean(axis=0), 0, atol=1e-4)
    np.testing.assert_allclose(applied(LengthNorm(), [[3, 4], [0, 0]]), [[0.6, 0.8], [0, 0]])


@pytest.mark.parametrize("seed", range(3))
def test_pca_matches_scikit_learn(seed):
    people, _, _ = population(seed, size=40)
    rows = np.vstack(people)
    ours = applied(fitted(Pca(dimensions=4), people), rows)
    np.testing.assert_allclose(abs(ours), abs(PCA(4).fit_transform(rows)), atol=0.01)
    white = applied(fitted(Pca(dimensions=4, whiten=True), people), rows)
    np.testing.assert_allclose(np.cov(white.T, bias=True), np.eye(4), atol=1e-3)


@pytest.mark.parametrize("soft", [False, True])
def test_nap_removes_or_levels_the_largest_variances_within_speakers(soft):
    people, _, _ = population(2, size=40)
    step = fitted(Nap(rank=3, soft=soft), people)
    before = np.linalg.eigvalsh(within(people))
    after = np.linalg.eigvalsh(within([applied(step, rows) for rows in people]))
    expected = np.sort(np.r_[before[:-3], [before[-3] * soft] * 3])
    np.testing.assert_allclose(after, expected, atol=0.01)


def test_nap_never_removes_everything():
    people, _, _ = population(2, size=8)
    assert len(fitted(Nap(rank=100), people).state["directions"]) == 4


def test_wccn_whitens_within_speakers():
    people, _, _ = population(3, size=4)
    step = fitted(Wccn(shrinkage=0), people)
    np.testing.assert_allclose(within([applied(step, r) for r in people]), np.eye(4), atol=0.01)


def test_lda_matches_scikit_learn():
    people, _, _ = population(4, size=5)
    labels = np.repeat(np.arange(len(people)), [len(rows) for rows in people])
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit(np.vstack(people), labels).scalings_
    ours = fitted(Lda(dimensions=2, shrinkage=0), people).state["basis"]
    assert subspace_angles(ours, theirs[:, :2]).max() < 0.01
    assert fitted(Lda(), people[:3]).state["basis"].shape == (5, 2)


@pytest.mark.parametrize("step", [Nap(), Lda(), Wccn(), Plda()], ids=lambda step: step.name)
def test_one_embedding_a_speaker_is_refused(step):
    with pytest.raises(SpkframeError, match="several embeddings"):
        fitted(step, population(0, rows=1)[0])


def test_long_embeddings_are_sent_to_pca():
    with pytest.raises(SpkframeError, match="Put pca before it"):
        fitted(Lda(), list(np.random.default_rng(0).normal(size=(2, 4, 3000))))


def scores(model, scorer, enrolments, tests):
    speakers = [model.enroll(frames_of(rows), None) for rows in enrolments]
    blocks = model.compare(scorer, speakers)([frames_of(rows) for rows in tests])
    return np.array([test_blocks.values.mean(axis=(1, 2)) for test_blocks in blocks]).T


def test_cosine_blocks_average_to_the_cosine_of_the_means():
    people, _, _ = population(5, speakers=5, offset=0)
    means = np.array([rows.mean(axis=0) for rows in people])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    ours = scores(Centroid(), Cosine(), people[:2], people[2:])
    np.testing.assert_allclose(ours, means[:2] @ means[2:].T, atol=1e-5)


@pytest.mark.parametrize(("speakers", "pieces"), [(1, 1), (5, 1), (20, 1), (2, 3), (5, 3)])
def test_contrast_is_ridge_regression(speakers, pieces):
    people = np.random.default_rng(6).normal(size=(speakers, 6, 8))
    step, frames = Contrast(pieces=pieces, regularization=0.3), [frames_of(x) for x in people]
    models = step.refine([step.enroll(enrolment, None) for enrolment in frames], frames, None)
    rows = people.reshape(speakers * pieces, -1, 8).mean(axis=1)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    owners = np.repeat(np.eye(speakers), pieces, axis=0)
    expected = Ridge(0.3, fit_intercept=False).fit(rows, owners).coef_
    np.testing.assert_allclose([m["vector"] for m in models], np.atleast_2d(expected), atol=1e-5)


def covariances(plda):
    back = np.linalg.inv(plda.state["basis"])
    return back.T @ np.diag(plda.state["variances"]) @ back, back.T @ back


def test_plda_reaches_the_closed_form_of_a_balanced_design():
    people, _, _ = population(7, speakers=400, size=3, rows=4)
    between, noise = covariances(fitted(Plda(shrinkage=0, iterations=300), people))
    expected_noise = within(people) * 4 / 3
    spread = np.cov(np.array([rows.mean(axis=0) for rows in people]).T, bias=True)
    np.testing.assert_allclose(noise, expected_noise, atol=0.01)
    np.testing.assert_allclose(between, spread - expected_noise / 4, atol=0.01)


def test_plda_scores_are_ratios_of_joint_densities():
    people, _, _ = population(8, size=3)
    plda = fitted(replace(Plda(), shrinkage=0.1), people)
    between, noise = covariances(plda)
    mean, total = plda.state["mean"], between + noise
    pair = multivariate_normal(np.r_[mean, mean], np.block([[total, between], [between, total]]))
    alone = multivariate_normal(mean, total)
    points = [rows.mean(axis=0) for rows in people[:3]]
    expected = [
        [pair.logpdf(np.r_[a, b]) - alone.logpdf(a) - alone.logpdf(b) for b in points]
        for a in points
    ]
    np.testing.assert_allclose(
        scores(Centroid(), plda, people[:3], people[:3]), expected, atol=1e-3
    )
