import numpy as np
import pytest
from scipy.spatial.distance import cdist

from made_up_frames import enrolled, frames_of, score_matrix, speakers_and_tests
from plain_mixtures import log_likelihood
from spkframe.numerics import Mixture, binary_split
from spkframe.plugin import AudioError
from spkframe_gaussian import Gmm, Likelihood
from spkframe_vq import Lvq, Vq, Vqgmm

RULES = ["lvq1", "olvq1", "lvq2.1", "lvq3"]
MODELS = [
    Gmm(components=2),
    Gmm(components=2, covariance="full"),
    Vqgmm(cells=2, components=2),
    Vqgmm(cells=3, components=1, covariance="full"),
    Vq(codewords=5),
    *(Lvq(codewords=5, rule=rule) for rule in RULES),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_every_model_identifies_distinct_speakers(model):
    enrolments, tests, targets = speakers_and_tests(0, spread=4, offset=1000)
    scores = score_matrix(model, Likelihood(), enrolments, tests)
    np.testing.assert_array_equal(scores.argmax(axis=0), targets.argmax(axis=0))


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_constant_or_scarce_frames_give_finite_scores(model):
    enrolments, tests, _ = speakers_and_tests(1, speakers=2)
    enrolments = [frames_of(np.full((40, 6), 3)), enrolments[0][:5], enrolments[1]]
    assert np.isfinite(score_matrix(model, Likelihood(), enrolments, tests)).all()


@pytest.mark.parametrize("model", [Gmm(), Vqgmm()])
def test_mixtures_shrink_to_the_speech_there_is(model):
    frames = speakers_and_tests(2)[0][0]
    assert 1 < len(enrolled(model, [frames[:50]])[0]["weights"]) <= 10
    with pytest.raises(AudioError, match="at least 5 frames"):
        enrolled(model, [frames[:4]])


def test_vqgmm_scores_the_best_of_mixtures_trained_cell_by_cell():
    enrolments, tests, _ = speakers_and_tests(3)
    model, values = Vqgmm(cells=3, components=2), enrolments[4].values
    speaker = enrolled(model, [enrolments[4]])[0]
    assert speaker["sizes"].tolist() == [2, 2, 2]
    cells = cdist(values, binary_split(values, 3)).argmin(axis=1)
    expected = []
    for cell in range(3):
        mixture = Mixture.from_arrays({k: v[2 * cell : 2 * cell + 2] for k, v in speaker.items()})
        np.testing.assert_allclose(mixture.centre, values[cells == cell].mean(axis=0), atol=1e-4)
        expected.append(log_likelihood(mixture, tests[0].values))
    scores = model.log_likelihood(speaker, tests[0].values)
    np.testing.assert_allclose(scores, np.max(expected, axis=0), atol=3e-4)


def test_a_vqgmm_of_one_cell_is_a_gmm():
    enrolments, tests, _ = speakers_and_tests(4)
    np.testing.assert_array_equal(
        score_matrix(Vqgmm(cells=1, components=4), Likelihood(), enrolments, tests),
        score_matrix(Gmm(components=4), Likelihood(), enrolments, tests),
    )


@pytest.mark.parametrize("squared", [False, True])
def test_a_codebook_scores_minus_the_distance(squared):
    enrolments, tests, _ = speakers_and_tests(5)
    model = Vq(codewords=7, squared=squared)
    speaker = enrolled(model, enrolments)[0]
    expected = -(cdist(tests[0].values, speaker["codebook"]).min(axis=1) ** (1 + squared))
    np.testing.assert_allclose(model.log_likelihood(speaker, tests[0].values), expected, rtol=1e-4)


def plain_lvq(rule, words, owners, values, labels):
    words, own_rates = words.copy(), np.full(len(words), 0.3)
    for step, (x, label) in enumerate(zip(values, labels, strict=True)):
        distances = np.linalg.norm(words - x, axis=1)
        first, second = np.argsort(distances)[:2]
        signs, a = np.where(owners == label, 1, -1), 0.03 * (1 - step / len(values))
        moves = {}
        if rule == "lvq1":
            moves = {first: signs[first] * a}
        elif rule == "olvq1":
            moves = {first: signs[first] * own_rates[first]}
            own_rates[first] = min(0.3, own_rates[first] / (1 + moves[first]))
        elif signs[first] != signs[second] and distances[first] / distances[second] > 0.7 / 1.3:
            moves = {first: signs[first] * a, second: signs[second] * a}
        elif rule == "lvq3" and signs[first] == signs[second] == 1:
            moves = {first: 0.1 * a, second: 0.1 * a}
        for word, share in moves.items():
            words[word] += share * (x - words[word])
    return words


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("rule", RULES)
def test_lvq_matches_a_plain_loop(rule, offset):
    rng = np.random.default_rng(6)
    owners, labels = np.repeat(np.arange(3), 4), rng.integers(0, 3, 400)
    words = offset + owners[:, None] + rng.normal(size=(12, 3))
    values = offset + labels[:, None] + rng.normal(size=(400, 3))
    trained = Lvq(rule=rule).train(words, owners, values, labels)
    assert np.abs(trained - words).max() > 0.1
    expected = plain_lvq(rule, words, owners, values, labels)
    np.testing.assert_allclose(trained, expected, rtol=0, atol=1e-8)


def test_segments_average_their_frames_and_a_batch_scores_as_single_tests():
    enrolments, tests, _ = speakers_and_tests(7)
    model, tests = Gmm(components=2), [tests[5], tests[0][:4]]
    speakers = enrolled(model, enrolments)
    long, short = Likelihood(segment_frames=10).against(model, speakers)(tests)
    all_frames, few = (Likelihood().against(model, speakers)([test])[0].values for test in tests)
    assert all_frames.shape == (5, 1, 35)
    expected = [
        all_frames[..., :10].mean(2),
        all_frames[..., 10:20].mean(2),
        all_frames[..., 20:].mean(2),
    ]
    np.testing.assert_allclose(long.values, np.stack(expected, axis=2), atol=1e-4)
    np.testing.assert_allclose(long.times, [[0, 0.12], [0.1, 0.22], [0.2, 0.37]])
    np.testing.assert_allclose(short.values, few.mean(axis=2, keepdims=True), atol=1e-4)
    assert long.values.dtype == np.float32
