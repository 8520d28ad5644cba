"""Selectors that pool embeddings, against plain loops over made-up windows."""

import itertools

import numpy as np
import pytest

from spkframe.data.scores import Cohort
from spkframe.engine.pipeline.features import Batch
from spkframe.engine.pipeline.gallery import Gallery
from spkframe.engine.pipeline.normalization import normalize
from spkframe.engine.pipeline.scoring import Models, SpeechInMemory, raw_scores
from spkframe.plugin import Channels, Frames, Pipeline, SpkframeError
from spkframe.recipe import load_recipe
from spkframe.testing import check_step
from spkframe_embedding import Centroid, Cosine, TakeSum
from spkframe_pruning import BestOther, BestPart, Prune
from spkframe_ready import EnrolledNorm

SIZE = 64


def cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def with_windows(whole, windows):
    """Windows of 1 s, every 0.5 s."""
    starts = np.arange(len(windows)) / 2
    times = np.vstack([[0, starts[-1] + 1], np.column_stack([starts, starts + 1])])
    channels = Channels.spanning("embedding", SIZE, 0, 8000)
    is_window = np.arange(len(times)) > 0
    values = np.vstack([whole, windows])
    return Frames(values, channels, times, np.zeros(len(times)), is_window=is_window)


def scored(voices, test, *blocks, normalizers=()):
    pipeline = Pipeline((), Centroid(), Cosine(), blocks, normalizers)
    models = [{"vector": voice.astype(np.float32)} for voice in voices]
    gallery = Gallery(range(len(voices)), models, [{}] * len(voices))
    speech = SpeechInMemory(["test"], lambda: Batch([test]))
    return raw_scores([pipeline], [Models(gallery)], speech)[0].scores


def made_up(seed, *speaking):
    """Four voices, and a test with a window of each voice that is `speaking`."""
    rng = np.random.default_rng(seed)
    voices = np.linalg.qr(rng.normal(size=(SIZE, 4)))[0].T
    windows = voices[list(speaking)] + rng.normal(0, 0.02, (len(speaking), SIZE))
    return voices, windows, windows.mean(axis=0) + rng.normal(0, 0.01, SIZE)


@pytest.mark.parametrize("seed", range(5))
def test_prune_pools_or_averages_each_models_closest_windows(seed):
    rng = np.random.default_rng(seed)
    voices, windows, whole = (rng.normal(size=(rows, SIZE)) for rows in (6, 7, 1))
    test = with_windows(whole, windows)
    for count in (1, 3, 6):
        closest = [sorted(windows, key=lambda w: -cosine(voice, w))[:count] for voice in voices]
        pooled = [cosine(v, sum(kept)) for v, kept in zip(voices, closest, strict=True)]
        means = [np.mean([cosine(v, w) for w in k]) for v, k in zip(voices, closest, strict=True)]
        for pool, expected in ((True, pooled), (False, means)):
            scores = scored(voices, test, Prune(count=count, pool=pool)).values[:, 0]
            np.testing.assert_allclose(scores, expected, atol=1e-5)


@pytest.mark.parametrize("blocks", [(), (Prune(count=9, pool=True),), (BestPart(),)])
def test_windows_change_nothing_where_none_is_pruned(blocks):
    voices, windows, whole = made_up(0, 0, 0, 0, 0, 0)
    scores = scored(voices, with_windows(whole, windows), *blocks).values[:, 0]
    np.testing.assert_allclose(scores, [cosine(voice, whole) for voice in voices], atol=1e-5)


def test_a_block_normalizer_rescales_the_pooled_score_too():
    voices, windows, whole = made_up(1, 0, 0, 1, 1, 1)
    test = with_windows(whole, windows)
    scores = scored(voices, test, BestOther(), Prune(count=2, pool=True)).values[:, 0]
    on_first_two = [cosine(voice, windows[:2].sum(axis=0)) for voice in voices]
    assert scores[0] == pytest.approx(on_first_two[0] - max(on_first_two[1:]), abs=1e-5)


@pytest.mark.parametrize(("repeats", "allowance"), [(1, 0.05), (4, 0.05 - 2 * 0.015)])
def test_best_part_scores_each_of_two_voices_on_its_own_windows(repeats, allowance):
    voices, windows, whole = made_up(2, *[0] * 2 * repeats, *[1] * 3 * repeats)
    scores = scored(voices, with_windows(whole, windows), BestPart()).values[:, 0]
    first, second = np.split(windows, [2 * repeats])
    parts = [cosine(voices[0], first.sum(axis=0)), cosine(voices[1], second.sum(axis=0))]
    np.testing.assert_allclose(scores[:2], np.add(parts, allowance), atol=1e-5)
    np.testing.assert_allclose(scores[2:], [cosine(v, whole) for v in voices[2:]], atol=1e-5)


def test_one_window_in_twenty_is_no_part():
    voices, windows, whole = made_up(3, 0, *[1] * 19)
    assert scored(voices, with_windows(whole, windows), BestPart()).values[0, 0] < 0.4


def test_the_others_mean_is_taken_on_the_same_part():
    voices, windows, whole = made_up(4, 0, 0, 1, 1, 1)
    step = EnrolledNorm(half_weight_at=3)
    assert Cohort.ENROLLED_MODELS in step.cohorts()
    scores = scored(voices, with_windows(whole, windows), BestPart(), normalizers=(step,))
    kept = [windows[:2].sum(axis=0), windows[2:].sum(axis=0), whole, whole]
    others = [
        np.mean([cosine(voice, speech) for voice in np.delete(voices, row, axis=0)])
        for row, speech in enumerate(kept)
    ]
    expected = scores.values[:, 0] - np.array(others) / 2
    np.testing.assert_allclose(normalize(scores, [step]).values[:, 0], expected, atol=1e-5)


def test_take_sum_leaves_windows_alone():
    _, windows, whole = made_up(5, 0, 1, 2)
    test = with_windows(whole, windows)
    summed = TakeSum().apply(Frames.join([test[:1], test]), None)
    np.testing.assert_allclose(summed.values, [2 * whole, *windows], atol=1e-6)
    assert summed.is_window.tolist() == [False, True, True, True]


def test_windows_survive_the_cache():
    _, windows, whole = made_up(6, 0, 1)
    test = with_windows(whole, windows)
    batch = Batch.unpack(Batch([test[:1], None, test]).pack())
    flags = [frames.is_window.tolist() for frames in itertools.compress(batch.frames, [1, 0, 1])]
    assert flags == [[False], [False, True, True]]


@pytest.mark.parametrize("step", [BestPart(least_score=-1e9), Prune(count=2, pool=True)])
def test_they_keep_the_contract(step):
    check_step(step)


@pytest.mark.parametrize(
    ("prune", "cause"),
    [({"count": 3, "pool": True}, "pools embeddings"), ({"count": 3, "share": 0.5}, "Set one")],
)
def test_options_that_cannot_work_are_refused(prune, cause):
    system = {"frontend": ["mfcc"], "model": "gmm", "blocks": ["prune"], "prune": prune}
    with pytest.raises(SpkframeError, match=cause):
        load_recipe({"systems": {"a": system}})
