from dataclasses import replace

import numpy as np
import pytest

from spkframe.plugin import Cohort, CohortScores, Scores, SpkframeError
from spkframe_normalization import AsNorm, SNorm, TNorm, ZNorm


def made_up(cohort_speakers):
    rng, size = np.random.default_rng(0), len(cohort_speakers)
    cohorts = {
        Cohort.BACKGROUND_AUDIO: CohortScores(rng.normal(size=(3, size)), cohort_speakers),
        Cohort.BACKGROUND_MODELS: CohortScores(rng.normal(size=(size, 5)), cohort_speakers),
    }
    return Scores(
        rng.normal(size=(3, 5)), np.arange(3)[:, None], np.arange(5)[None], np.arange(3), cohorts
    )


@pytest.mark.parametrize(
    ("step", "z_share"), [(ZNorm(), 1), (TNorm(), 0), (SNorm(), 0.5), (AsNorm(top=4), 0.5)]
)
def test_against_a_plain_loop_without_the_enrolled_speaker_in_the_cohort(step, z_share):
    scores = made_up(np.arange(2, 12))

    def standard(value, others):
        best = sorted(others[1:], reverse=True)[: step.top]
        return (value - np.mean(best)) / np.std(best)

    expected = np.empty((3, 5))
    for (model, test), value in np.ndenumerate(scores.values):
        z = standard(value, scores.cohorts[Cohort.BACKGROUND_AUDIO].values[model])
        t = standard(value, scores.cohorts[Cohort.BACKGROUND_MODELS].values[:, test])
        expected[model, test] = z_share * z + (1 - z_share) * t
    np.testing.assert_allclose(step.apply(scores), expected)
    model, test = np.array([2, 0, 2]), np.array([4, 1, 0])
    pairs = replace(scores, values=scores.values[model, test], model=model, test=test)
    np.testing.assert_allclose(step.apply(pairs), expected[model, test])


def test_too_small_a_cohort_is_refused():
    with pytest.raises(SpkframeError, match="at least two background"):
        SNorm().apply(made_up(np.arange(4)))
