from types import SimpleNamespace

import numpy as np
import pytest

from made_up_frames import frames_of
from spkframe.plugin import PHONE_CLASSES, Blocks, ScoredTest, SpkframeError
from spkframe_pruning import KeptBlocks, KeptPhones, Prune, WinningMargins
from spkframe_selection import StabilityCorrelation
from spkframe_selection.frames import deviations

# The true model (0) wins the first two frames by 2 and 4, and the others win the rest by 1.
SCORES = [[5, 4, 0, 0], [3, 0, 1, -1], [2, -1, 0, 1]]


def scored(scores, frames=None, target=0):
    values = np.array(scores, np.float32)[:, None]
    frames = frames or frames_of(np.zeros((values.shape[2], 2)))
    blocks = Blocks(values, np.zeros((1, 2)), frames.times)
    return ScoredTest(frames, blocks, blocks, target)


def inspecting(*tests, blocks=(Prune(share=0.5),)):  # noqa: B008
    return SimpleNamespace(system=SimpleNamespace(blocks=blocks), map=lambda f: map(f, tests))


def test_winning_margins_are_densities_of_h():
    rng = np.random.default_rng(0)
    leads = np.concatenate([rng.exponential(2, 60000), -rng.exponential(0.5, 20000)])
    tests = scored([leads, 0 * leads]), scored([leads, leads], target=None)
    (chart,) = WinningMargins().charts(inspecting(*tests))
    assert "wins 75.0%" in chart.caption
    for series, scale in zip(chart.series, (2, 0.5), strict=True):
        np.testing.assert_allclose(series.y, np.exp(np.array(series.x) / scale) / scale, atol=0.1)


def test_kept_blocks_counts_the_models_that_keep_each():
    (chart,) = KeptBlocks().charts(inspecting(scored(SCORES)))
    assert chart.series[0].x == (0, 1, 2, 3)
    assert chart.series[0].y == (0, 75, 0, 25)
    with pytest.raises(SpkframeError, match="Add 'prune'"):
        KeptBlocks().charts(inspecting(scored(SCORES), blocks=()))


def test_kept_phones_sets_the_true_model_against_the_others():
    labels = [PHONE_CLASSES.index(name) for name in ("vowel", "nasal", "nasal", "stop")]
    frames = frames_of(np.zeros((4, 2)), phones=np.array(labels))
    true, others = KeptPhones().charts(inspecting(scored(SCORES, frames)))[0].series
    assert true.x == ("vowel", "nasal", "stop")
    assert (true.y, others.y) == ((100, 50, 0), (100, 25, 50))
    with pytest.raises(SpkframeError, match="phone labels"):
        KeptPhones().charts(inspecting(scored(SCORES)))


def test_stability_correlation_is_the_mean_over_tests():
    frames = frames_of(np.random.default_rng(1).normal(size=(50, 3)))
    deviation = deviations(frames, 5)
    tests = [scored([-deviation, deviation], frames, target) for target in (0, 0, 0, 1)]
    (chart,) = StabilityCorrelation().charts(inspecting(*tests))
    assert "is -0.500 ± 1.470" in chart.caption
    assert (np.diff(chart.series[0].y) < 0).all()
