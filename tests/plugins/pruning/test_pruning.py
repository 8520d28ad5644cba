from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from made_up_frames import block_scores, enrolled, frames_of, gaussian, speakers_and_tests
from spkframe.plugin import Blocks, SpkframeError
from spkframe_gaussian import Likelihood, Mgm
from spkframe_pruning import BestOther, ChannelNoise, Prune, PrunedTraining
from spkframe_subbands import Subbands


def blocks_of(values):
    values = np.asarray(values, np.float32)
    values.flags.writeable = False
    return Blocks(values, np.zeros((values.shape[1], 2)), np.zeros((values.shape[2], 2)))


def plain_h(scores):
    """Equations 12 and 13."""
    return np.array(
        [np.delete(scores, model, axis=0).max(axis=0) - row for model, row in enumerate(scores)]
    )


def plain_pruning(scores, count):
    """Equation 14, negated so that higher is better."""
    return [-np.mean(sorted(h.ravel())[:count]) for h in plain_h(scores)]


@pytest.mark.parametrize("seed", range(20))
def test_best_other_and_prune_equal_plain_loops_also_under_ties(seed):
    rng = np.random.default_rng(seed)
    shape = (rng.integers(2, 7), rng.integers(1, 4), rng.integers(1, 9))
    blocks = blocks_of(rng.integers(-2, 2, shape) if seed % 2 else rng.normal(size=shape))
    normalized = BestOther().apply(blocks)
    np.testing.assert_array_equal(normalized.values, -plain_h(blocks.values))
    total = shape[1] * shape[2]
    for count in range(1, total + 1):
        prune = Prune(share=count / total)
        kept, expected = prune.keep(normalized), plain_pruning(blocks.values, count)
        assert (kept.sum(axis=(1, 2)) == count).all()
        np.testing.assert_allclose(prune.reduce(normalized), expected, atol=1e-6)
        np.testing.assert_allclose(normalized.values.mean((1, 2), where=kept), expected, atol=1e-6)


def test_many_blocks_are_pruned_a_few_models_at_a_time():
    blocks = blocks_of(np.random.default_rng(0).normal(size=(20, 24, 300)))
    expected = np.sort(blocks.values.reshape(20, -1))[:, -4500:].mean(axis=1)
    np.testing.assert_allclose(Prune(share=0.625).reduce(blocks), expected, atol=1e-6)
    np.testing.assert_array_equal(Prune(share=1e-9).reduce(blocks), blocks.values.max(axis=(1, 2)))


@pytest.mark.parametrize("segment", [1, 5, 30])
def test_time_frequency_pruning_follows_equations_11_to_14(segment):
    enrolments, tests, _ = speakers_and_tests(1)
    test, bands = tests[0], [(first + np.arange(4)) % 6 for first in range(6)]
    frame_scores = [
        [multivariate_normal(*gaussian(x.values[:, b])).logpdf(test.values[:, b]) for b in bands]
        for x in enrolments
    ]
    scores = np.reshape(frame_scores, (5, 6, -1, segment)).mean(axis=3)
    model = Subbands(model=Mgm(), width=4, shift=1, wrap=True)
    blocks = block_scores(model, Likelihood(segment_frames=segment), enrolments, tests)[0]
    actual = Prune(share=0.5).reduce(BestOther().apply(blocks))
    np.testing.assert_allclose(actual, plain_pruning(scores, scores[0].size // 2), atol=1e-3)


def test_the_tuned_share_drops_the_blocks_that_mislead():
    # The true model wins 30% of each test's blocks, and all the rest are far worse for it.
    tests = [np.zeros((2, 1, 100)) for _ in range(2)]
    for true, values in enumerate(tests):
        values[true, 0] = np.repeat([1.0 + true, -100], [30, 70])

    def try_out(candidates):
        for candidate in candidates:
            values = np.array([candidate.reduce(blocks_of(test)) for test in tests]).T
            yield SimpleNamespace(scores=SimpleNamespace(values=values), targets=np.eye(2) > 0)

    assert Prune().learns_from() == {"tuning"}
    assert not Prune(share=0.5).learns_from()
    tuned = replace(Prune(), state=Prune().fit(SimpleNamespace(try_out=try_out)))
    assert tuned.facts(None)["share"] <= 0.3


def test_pruned_training_equals_a_plain_loop():
    enrolments, _, _ = speakers_and_tests(2)
    densities = [multivariate_normal(*gaussian(x.values)) for x in enrolments]
    model = PrunedTraining(model=Mgm(), share=0.7)
    for row, speaker in enumerate(enrolled(model, enrolments)):
        values = enrolments[row].values
        h = plain_h(np.array([density.logpdf(values) for density in densities]))[row]
        mean, covariance = gaussian(values[np.argsort(h)[: round(0.7 * len(values))]])
        np.testing.assert_allclose(speaker["mean"], mean)
        np.testing.assert_allclose(speaker["covariance"], covariance, rtol=1e-5)
    assert enrolled(model, enrolments[:1])[0]["count"] == len(enrolments[0])


@pytest.mark.parametrize(("count", "snr_db"), [(2, 20), (3, 10)])
def test_channel_noise_adds_the_stated_power_to_random_channels(count, snr_db):
    rng = np.random.default_rng(3)
    frames = frames_of(rng.normal(size=(2000, 8)) - np.arange(8))
    noisy = ChannelNoise(count=count, snr_db=snr_db).apply(frames, rng)
    changed = noisy.values != frames.values
    assert (changed.sum(axis=1) == count).all()
    np.testing.assert_allclose(changed.mean(axis=0), count / 8, atol=0.04)
    power = np.exp(frames.values.astype(float))
    expected = np.log(power + changed * power.mean(axis=0) / 10 ** (snr_db / 10))
    np.testing.assert_allclose(noisy.values, expected, atol=1e-5)
    assert ChannelNoise().apply_to == ("test",)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Prune(share=150), "half is 0.5"),
        (lambda: Prune(share=0), "above 0"),
        (lambda: BestOther().apply(blocks_of(np.zeros((1, 2, 3)))), "at least two"),
        (lambda: ChannelNoise().apply(frames_of(np.zeros((4, 2))), None), "only 2 channels"),
        (
            lambda: enrolled(
                PrunedTraining(model=Subbands(model=Mgm(), width=3)), speakers_and_tests(0)[0]
            ),
            "model of 'subbands' instead",
        ),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(SpkframeError, match=message):
        mistake()
