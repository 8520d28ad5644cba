import numpy as np
import pytest

from made_up_frames import frames_of
from spkframe.plugin import PHONE_CLASSES, UNLABELLED, SpkframeError
from spkframe_selection import Phones, RandomFrames, Stability


def plain_deviations(values, window):
    half = window // 2
    return np.array(
        [
            np.mean(
                (frame - values[max(0, t - half) : t + half + 1].mean(axis=0, dtype=float)) ** 2
            )
            for t, frame in enumerate(values)
        ]
    )


@pytest.mark.parametrize("window", [3, 5, 99])
def test_deviation_follows_equation_6_within_each_take(window):
    values = 500 + np.random.default_rng(0).normal(size=(40, 4))
    frames = frames_of(values, takes=np.repeat([0, 1, 2], [25, 1, 14]))
    parts = np.split(frames.values, [25, 26])
    expected = np.concatenate([plain_deviations(part, window) for part in parts])
    for count in range(1, len(frames)):
        kept = Stability(count=count, window=window).keep(frames, None)
        assert expected[kept].max() <= expected[~kept].min() + 1e-9


def test_stability_keeps_either_end_of_the_ranking():
    frames = frames_of(np.random.default_rng(1).normal(size=(40, 4)))
    ranking = np.argsort(plain_deviations(frames.values, 5))
    stable, unstable = Stability(count=7), Stability(count=7, least_stable=True)
    assert set(np.flatnonzero(stable.keep(frames, None))) == set(ranking[:7])
    assert set(np.flatnonzero(unstable.keep(frames, None))) == set(ranking[-7:])
    assert Stability(count=41).keep(frames, None).all()


def test_random_frames_are_exact_in_number_and_uniform():
    frames, rng = frames_of(np.zeros((20, 2))), np.random.default_rng(2)
    draws = np.array([RandomFrames(count=5).keep(frames, rng) for _ in range(4000)])
    assert (draws.sum(axis=1) == 5).all()
    np.testing.assert_allclose(draws.mean(axis=0), 0.25, atol=0.05)


def test_phones_keeps_the_classes_named():
    labels = [PHONE_CLASSES.index(name) for name in ("nasal", "vowel", "stop", "nasal")]
    frames = frames_of(np.zeros((5, 2)), phones=np.array([*labels, UNLABELLED]))
    kept = Phones(classes=("nasal", "stop")).keep(frames, None)
    assert kept.tolist() == [True, False, True, True, False]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Stability(window=4), "odd"),
        (lambda: Phones(classes=("vowels",)), "Did you mean 'vowel'"),
        (lambda: Phones(classes=()), "empty"),
        (lambda: Phones().keep(frames_of(np.zeros((5, 2))), None), "phone labels"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(SpkframeError, match=message):
        mistake()
