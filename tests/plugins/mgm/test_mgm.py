import numpy as np
import pytest
from scipy.stats import multivariate_normal

from made_up_frames import (
    block_scores,
    frames_of,
    gaussian,
    plain_mu,
    plain_symmetric,
    score_matrix,
    speakers_and_tests,
)
from spkframe.plugin import AudioError, TuningFrames
from spkframe_gaussian import Asymmetric, Gmm, Likelihood, Mgm, Symmetric

MEASURES = [(Asymmetric(), plain_mu), (Symmetric(), plain_symmetric)]


@pytest.mark.parametrize(("scorer", "plain"), MEASURES)
@pytest.mark.parametrize(("channels", "offset"), [(1, 0), (6, 0), (6, 1000)])
def test_measures_follow_their_equations(scorer, plain, channels, offset):
    enrolments, tests, _ = speakers_and_tests(1, channels=channels, offset=offset)
    expected = [[-plain(x.values, y.values) for y in tests] for x in enrolments]
    actual = score_matrix(Mgm(), scorer, enrolments, tests)
    np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=1e-5)


def test_frame_scores_are_the_gaussian_density():
    enrolments, tests, _ = speakers_and_tests(2, offset=100)
    blocks = block_scores(Mgm(), Likelihood(), enrolments, tests)[0]
    expected = [
        multivariate_normal(*gaussian(x.values)).logpdf(tests[0].values) for x in enrolments
    ]
    np.testing.assert_allclose(blocks.values[:, 0], expected, rtol=1e-3)


def test_the_asymmetric_measure_ranks_as_the_likelihood_does():
    enrolments, tests, _ = speakers_and_tests(3)
    measure = score_matrix(Mgm(), Asymmetric(), enrolments, tests)
    likelihood = score_matrix(Mgm(), Likelihood(), enrolments, tests)
    np.testing.assert_allclose(
        np.diff(measure, axis=0), np.diff(likelihood, axis=0) * 2 / 6, atol=1e-3
    )


def test_tests_of_one_length_score_as_they_do_among_others():
    enrolments, tests, _ = speakers_and_tests(9)
    alike = [test[:30] for test in tests]
    among_others = score_matrix(Mgm(), Symmetric(), enrolments, [*alike, tests[-1]])[:, :-1]
    np.testing.assert_allclose(
        score_matrix(Mgm(), Symmetric(), enrolments, alike), among_others, 1e-6
    )


def test_the_symmetric_measure_is_symmetric_and_zero_on_itself():
    enrolments, _, _ = speakers_and_tests(4)
    scores = score_matrix(Mgm(), Symmetric(), enrolments, enrolments)
    np.testing.assert_allclose(scores, scores.T, atol=1e-6)
    np.testing.assert_allclose(scores.diagonal(), 0, atol=1e-6)


@pytest.mark.parametrize("scorer", [Asymmetric(), Symmetric(), Likelihood()])
def test_singular_covariances_give_finite_scores(scorer):
    noise = np.random.default_rng(5).normal(size=(50, 6))
    singular = [noise[:2], noise[:6], np.full((50, 6), -23.0), noise[:, [0, 0, 1, 1, 2, 2]]]
    excerpts = [frames_of(values) for values in singular]
    scores = score_matrix(Mgm(), scorer, excerpts, [*excerpts, frames_of(noise[:1])])
    assert np.isfinite(scores).all()
    assert scores[:, :4].argmax(axis=0).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(("count", "share"), [(6, 0.1), (7, 1e-6)])
def test_regularisation_is_as_stated(count, share):
    frames = frames_of(100 * np.random.default_rng(6).normal(size=(count, 6)))
    covariance = gaussian(frames.values)[1]
    added = Mgm().enroll(frames, None)["covariance"] - covariance
    np.testing.assert_allclose(added, share * np.diag(covariance.diagonal()), atol=1e-9)


def test_one_frame_cannot_be_enrolled():
    with pytest.raises(AudioError, match="at least 2 frames"):
        Mgm().enroll(frames_of(np.ones((1, 4))), None)


@pytest.mark.parametrize("scorer", [Asymmetric(), Symmetric()])
@pytest.mark.parametrize("repeated_channel", [False, True])
def test_downdates_equal_enrolling_afresh(scorer, repeated_channel):
    enrolments, tests, targets = speakers_and_tests(7, offset=50)
    if repeated_channel:  # too ill-conditioned for float32
        twice = np.array([0, 1, 2, 3, 4, 0])
        enrolments, tests = ([f.with_channels(twice) for f in side] for side in (enrolments, tests))
    subsets = scorer.subset_scores(Mgm(), TuningFrames(enrolments, tests, targets))
    columns = np.array([0, 2, 3, 5])
    for index, scores in enumerate(subsets.without_each(columns)):
        rest = np.delete(columns, index)
        sides = ([frames.with_channels(rest) for frames in side] for side in (enrolments, tests))
        expected = score_matrix(Mgm(), scorer, *sides)
        np.testing.assert_allclose(scores, expected, atol=2e-5)
        np.testing.assert_allclose(subsets.on(rest), expected, atol=1e-6)
    assert index == 3
    fresh = scorer.subset_scores(Mgm(), TuningFrames(enrolments, tests, targets))
    subsets.on(np.arange(6))
    np.testing.assert_allclose(subsets.on(columns[:2]), fresh.on(columns[:2]), atol=1e-6)


def test_the_shortcut_is_refused_where_it_would_differ():
    enrolments, tests, targets = speakers_and_tests(8)
    assert Symmetric().subset_scores(Gmm(), TuningFrames(enrolments, tests, targets)) is None
    short = TuningFrames(enrolments, [test[:6] for test in tests], targets)
    assert Symmetric().subset_scores(Mgm(), short) is None
