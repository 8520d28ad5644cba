from dataclasses import replace

import numpy as np
import pytest

from made_up_frames import block_scores, frames_of, plain_symmetric, speakers_and_tests
from spkframe.plugin import AudioError, Blocks, SpkframeError
from spkframe_embedding import Plda
from spkframe_frontend import Dct, Stack
from spkframe_gaussian import Likelihood, Mgm, Symmetric
from spkframe_selection import Ascendant, Stability
from spkframe_subbands import BandWeights, Subbands

CHANNELS = frames_of(np.zeros((1, 24))).channels


def test_the_layouts_of_the_paper():
    assert Subbands(model=Mgm()).columns(CHANNELS).tolist() == np.arange(24).reshape(6, 4).tolist()
    assert Subbands(model=Mgm(), shift=1).columns(CHANNELS)[:, 0].tolist() == list(range(21))
    wrapped = Subbands(model=Mgm(), width=20, shift=1, wrap=True)
    assert wrapped.columns(CHANNELS).shape == (24, 20)
    assert (np.bincount(wrapped.columns(CHANNELS).ravel()) == 20).all()
    np.testing.assert_allclose(
        wrapped.bands(CHANNELS)[[4, 6]], [[4000 / 3, 8000], [2000, 2000 / 3]]
    )


def test_each_band_is_a_sub_block_of_the_full_gaussian():
    enrolments, tests, _ = speakers_and_tests(0)
    model = Subbands(model=Mgm(), width=4, shift=2, wrap=True)
    for test, blocks in zip(
        tests, block_scores(model, Symmetric(), enrolments, tests), strict=True
    ):
        expected = [
            [
                [-plain_symmetric(x.values[:, band], test.values[:, band])]
                for band in ([0, 1, 2, 3], [2, 3, 4, 5], [4, 5, 0, 1])
            ]
            for x in enrolments
        ]
        np.testing.assert_allclose(blocks.values, expected, rtol=1e-3)


def test_dynamic_subbands_stack_each_band():
    def stacked(frames, band):
        values = frames.values[:, band]
        return np.array([values[t : t + 3].ravel() for t in range(len(values) - 2)])

    enrolments, tests, _ = speakers_and_tests(1)
    model = Subbands(model=Mgm(), width=3, frontend=(Stack(frames=3),))
    expected = [
        [
            -plain_symmetric(stacked(x, band), stacked(tests[0], band))
            for band in ([0, 1, 2], [3, 4, 5])
        ]
        for x in enrolments
    ]
    actual = block_scores(model, Symmetric(), enrolments, tests)[0]
    np.testing.assert_allclose(actual.values[:, :, 0], expected, rtol=1e-3)
    by_frame = block_scores(model, Likelihood(), enrolments, tests)[0]
    assert by_frame.values.shape[2] == len(by_frame.times) == len(tests[0]) - 2
    with pytest.raises(AudioError, match="'stack' leaves no frames"):
        block_scores(model, Symmetric(), enrolments, [tests[0][:2]])


def test_each_band_gets_its_own_learned_state():
    enrolments, tests, _ = speakers_and_tests(2)
    state = {"0.0/ranking": np.array([2]), "1.0/ranking": np.array([0])}
    model = Subbands(model=Mgm(), width=3, frontend=(Ascendant(count=1),), state=state)
    single = block_scores(Subbands(model=Mgm(), width=1), Symmetric(), enrolments, tests)[0]
    actual = block_scores(model, Symmetric(), enrolments, tests)[0]
    np.testing.assert_allclose(actual.values, single.values[:, [2, 3]])


def test_a_scorer_that_learns_is_refused():
    enrolments, tests, _ = speakers_and_tests(3)
    with pytest.raises(SpkframeError, match="share one scorer"):
        block_scores(Subbands(model=Mgm(), width=3), Plda(), enrolments, tests)


def test_weights_give_a_weighted_mean():
    values = np.random.default_rng(3).normal(size=(4, 3, 5)).astype(np.float32)
    blocks = Blocks(values, np.zeros((3, 2)), np.zeros((5, 2)))
    weighted = BandWeights(weights=(2, 0, 5)).apply(blocks).values.mean(axis=(1, 2))
    expected = np.average(values.mean(axis=2), axis=1, weights=[2, 0, 5])
    np.testing.assert_allclose(weighted, expected, atol=1e-6)
    with pytest.raises(SpkframeError, match="2 weights for 3 bands"):
        BandWeights(weights=(1, 1)).apply(blocks)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 25}, "only 24 channels"),
        ({"width": 5}, "leave out the highest 4"),
        ({"frontend": (Stability(),)}, "same frames"),
        ({"frontend": (Stack(apply_to=("test",)),)}, "same frames"),
        ({"frontend": (Stack(), Dct())}, "'dct' needs filterbank, not stacked"),
        ({"model": Subbands(model=Mgm())}, "bands of its own"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(SpkframeError, match=message):
        replace(Subbands(model=Mgm()), **options).columns(CHANNELS)
