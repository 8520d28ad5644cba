import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from spkframe.plugin import Cohort, CohortScores, Scores, SpkframeError
from spkframe_normalization import AllOthers, FixedCohort, TopBottomN, TopN

MODEL_SPEAKERS = np.array([3, 0, 1, 1, 2, 4, 5, 6, 7, 3])
BACKGROUND_SPEAKERS = np.array([12, 10, 11, 2, 13, 14, 15])  # speaker 2 is also enrolled
TESTS = 23


def matrix(values, speakers, cohorts=()):
    models, tests = np.shape(values)
    model, test = np.arange(models)[:, None], np.arange(tests)[None, :]
    return Scores(np.asarray(values, np.float32), model, test, np.array(speakers), dict(cohorts))


def random_scores(seed):
    rng = np.random.default_rng(seed)
    models, others = len(MODEL_SPEAKERS), len(BACKGROUND_SPEAKERS)
    cohorts = {
        Cohort.BACKGROUND_MODELS: CohortScores(
            rng.integers(5, size=(others, TESTS)) - 50.0, BACKGROUND_SPEAKERS
        ),
        Cohort.ENROLLED_AUDIO: CohortScores(rng.normal(size=(models, models)), MODEL_SPEAKERS),
        Cohort.BACKGROUND_ON_ENROLLED: CohortScores(
            rng.random((models, others)), BACKGROUND_SPEAKERS
        ),
    }
    return matrix(rng.integers(6, size=(models, TESTS)) - 50, MODEL_SPEAKERS, cohorts)


def nearness(step, scores, model, speaker):
    if step.pool == "enrolled":
        values = scores.cohorts[Cohort.ENROLLED_AUDIO].values
        return values[speaker == MODEL_SPEAKERS][:, MODEL_SPEAKERS[model] == MODEL_SPEAKERS].mean()
    return scores.cohorts[Cohort.BACKGROUND_ON_ENROLLED].values[
        model, speaker == BACKGROUND_SPEAKERS
    ][0]


def by_definition(step, scores, model, test):
    pool = CohortScores(scores.values, MODEL_SPEAKERS)
    if step.pool == "background":
        pool = scores.cohorts[Cohort.BACKGROUND_MODELS]
    others = set(pool.speakers) - {MODEL_SPEAKERS[model]}
    means = {speaker: pool.values[pool.speakers == speaker, test].mean() for speaker in others}
    ranked = sorted(others, key=means.get, reverse=True)
    if isinstance(step, TopN):
        others = ranked[: step.n]
    elif isinstance(step, TopBottomN):
        others = {*ranked[: step.n], *ranked[-step.n :]}
    elif isinstance(step, FixedCohort):
        others = sorted(others, key=lambda other: -nearness(step, scores, model, other))[: step.n]
    return scores.values[model, test] - np.mean([means[speaker] for speaker in others])


def steps(pool):
    sized = (TopN, TopBottomN, FixedCohort)
    return [AllOthers(pool=pool)] + [
        kind(pool=pool, n=n) for kind in sized for n in (1, 3, 4, 6, 7, 8, 50)
    ]


@pytest.mark.parametrize("pool", ["enrolled", "background"])
def test_each_way_matches_a_loop_under_ties_and_repeated_speakers(pool):
    for seed, step in enumerate(steps(pool)):
        scores = random_scores(seed)
        before = scores.values.copy()
        expected = [[by_definition(step, scores, m, t) for t in range(TESTS)] for m in range(10)]
        np.testing.assert_allclose(step.apply(scores), expected, atol=1e-4, err_msg=repr(step))
        np.testing.assert_array_equal(scores.values, before)


def test_chosen_pairs_equal_the_same_cells_of_the_matrix():
    full = random_scores(0)
    model, test = np.random.default_rng(1).integers([[10], [TESTS - 6]], size=(2, 40))
    pairs = Scores(full.values[model, test], model, test, MODEL_SPEAKERS, full.cohorts)
    for step in steps("background"):
        np.testing.assert_allclose(step.apply(pairs), step.apply(full)[model, test], atol=1e-5)


@pytest.mark.parametrize("kind", [AllOthers, TopBottomN, FixedCohort])
def test_over_a_million_scores_get_what_a_few_do(kind):
    step, few, copies = kind(pool="background"), random_scores(0), 5000
    if kind is not AllOthers:
        step = replace(step, n=2)
    cohort = few.cohorts[Cohort.BACKGROUND_MODELS]
    tiled = {Cohort.BACKGROUND_MODELS: replace(cohort, values=np.tile(cohort.values, copies))}
    many = matrix(np.tile(few.values, copies), MODEL_SPEAKERS, few.cohorts | tiled)
    expected = np.tile(step.apply(few), copies)
    np.testing.assert_allclose(step.apply(many), expected, atol=1e-5)
    model, test = np.random.default_rng(1).integers([[10], [TESTS * copies]], size=(2, 500))
    pairs = replace(many, values=many.values[model, test], model=model, test=test)
    np.testing.assert_allclose(step.apply(pairs), expected[model, test], atol=1e-5)


def test_top_n_of_a_worked_example():
    normalized = TopN(n=2).apply(matrix([[10], [6], [4], [0]], [0, 1, 2, 3]))
    assert normalized[:, 0].tolist() == [10 - 5, 6 - 7, 4 - 8, 0 - 8]


def test_one_enrolled_speaker_is_refused_with_a_remedy():
    with pytest.raises(SpkframeError, match=r"besides the claimed one.*top_n\.pool"):
        TopN().apply(matrix([[1.0], [2.0]], [7, 7]))


def test_the_note_names_the_pool_and_not_n():
    assert TopN(n=1).notes() == TopN(n=9).notes()
    assert "other enrolled" in TopN().notes()[0]
    assert "background" in str(TopN(pool="background").notes()[0])


def test_temporaries_are_smaller_than_the_scores():
    scores = matrix(np.random.default_rng(0).random((300, 60_000), np.float32), range(300))
    tracemalloc.start()
    TopBottomN().apply(scores)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * scores.values.nbytes  # The result alone is as large as the scores.
