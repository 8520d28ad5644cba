from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from made_up_frames import plain_symmetric, score_matrix, speakers_and_tests
from spkframe.numerics import identification_margins
from spkframe.plugin import Audio, Channels, Pipeline, SpkframeError, TuningFrames
from spkframe_frontend import Filterbank
from spkframe_gaussian import Gmm, Mgm, Symmetric
from spkframe_selection import Ascendant, FixedChannels, KnockOut


@pytest.fixture(scope="module")
def filterbank():
    return Filterbank().apply(Audio(np.zeros(1600, np.float32), 16000)).channels


@pytest.mark.parametrize(
    ("numbers", "share"),
    [
        (tuple(range(1, 25)), 1.0),
        ((1, 2, 3, 4, 6, 8, 9, 13, *range(15, 25)), 0.832),
        ((1, 3, 6, 13, 16, 17, 18, 19, 21, 22, 23, 24), 0.645),
    ],
)
def test_band_shares_are_those_of_table_3(filterbank, numbers, share):
    assert FixedChannels(numbers=numbers).facts(filterbank)["band_share"] == share


def test_overlapping_bands_count_once():
    edges = np.array([[50, 60], [0, 30], [10, 20], [25, 40], [0, 30], [0, 100]])
    assert FixedChannels(count=5).facts(Channels("filterbank", edges))["band_share"] == 0.5


def test_channels_are_numbered_from_one(filterbank):
    assert FixedChannels(first=3, count=15).keep(filterbank).tolist() == list(range(2, 17))
    assert FixedChannels(first=23).keep(filterbank).tolist() == [22, 23]
    assert FixedChannels(numbers=(7, 1, 2)).facts(filterbank)["channels"] == "1-2,7"
    top_of_4 = 1000 * (9 ** (4 / 24) - 1)
    assert FixedChannels(count=4).facts(filterbank)["centre_hz"] == round(top_of_4 / 2)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda channels: FixedChannels(first=22, count=4).keep(channels), "channel 25"),
        (lambda channels: FixedChannels(numbers=(25,)).keep(channels), "channel 25"),
        (lambda _: FixedChannels(numbers=(0, 1)), "at least 1"),
        (lambda _: FixedChannels(numbers=(2, 2)), "twice"),
        (lambda _: FixedChannels(numbers=(2,), count=1), "not both"),
        (lambda _: KnockOut(model=Mgm()), "both model and scorer"),
        (lambda _: KnockOut(model=Gmm(), scorer=Symmetric()), "cannot score"),
        (lambda c: KnockOut(count=3, state={"ranking": np.arange(2)}).keep(c), "only 2"),
    ],
)
def test_mistakes_are_named(filterbank, mistake, message):
    with pytest.raises(SpkframeError, match=message):
        mistake(filterbank)


def test_margins_leave_out_tests_without_a_model():
    scores = np.array([[3.0, 1, 9], [2, 4, 9], [5, 4, 9]])
    targets = np.array([[True, False, False], [False, True, False], [True, False, False]])
    assert identification_margins(scores, targets).tolist() == [3, 0]
    with pytest.raises(SpkframeError, match="two tuning speakers"):
        identification_margins(scores[:1], targets[:1])


class WithoutShortcut(Mgm):
    pass


def fitted(step, model, tuning):
    def try_out(candidates, rest):
        for candidate in candidates:
            sides = (tuning.enrolments, tuning.tests)
            sides = ([candidate.apply(frames, None) for frames in side] for side in sides)
            scores = SimpleNamespace(values=score_matrix(rest.model, rest.scorer, *sides))
            yield SimpleNamespace(scores=scores, targets=tuning.targets)

    rest = Pipeline((step,), model, Symmetric())
    training = SimpleNamespace(rest=rest, tuning_frames=lambda: tuning, try_out=try_out)
    return replace(step, state=step.fit(training))


def plain_merit(tuning, columns):
    margins = []
    for test, targets in zip(tuning.tests, tuning.targets.T, strict=True):
        y = test.values[:, columns]
        mu = np.array([plain_symmetric(x.values[:, columns], y) for x in tuning.enrolments])
        margins.append(mu[~targets].min() - mu[targets][0])
    return np.mean(np.array(margins) > 0), np.mean(margins)


@pytest.mark.parametrize("seed", range(2))
def test_knockout_equals_a_plain_loop(seed):
    tuning = TuningFrames(*speakers_and_tests(seed, speakers=4, tests=8, channels=5))
    steps = [fitted(KnockOut(), model, tuning) for model in (Mgm(), WithoutShortcut())]
    left = set(range(5))
    while left:
        for step in steps:
            assert replace(step, count=len(left)).keep(None).tolist() == sorted(left)
            assert step.state["rates"][len(left) - 1] == plain_merit(tuning, sorted(left))[0]
        if len(left) == 1:
            break
        left.remove(max(left, key=lambda gone: plain_merit(tuning, sorted(left - {gone}))))


@pytest.mark.parametrize("seed", range(2))
def test_ascendant_selection_equals_a_plain_loop(seed):
    tuning = TuningFrames(*speakers_and_tests(seed, speakers=4, tests=8, channels=5))
    chosen = []
    for _ in range(3):
        left = set(range(5)) - set(chosen)
        chosen.append(max(left, key=lambda added: plain_merit(tuning, [*chosen, added])))
    for model in (Mgm(), WithoutShortcut()):
        assert fitted(Ascendant(most=3), model, tuning).state["ranking"].tolist() == chosen
    with_another_model = Ascendant(most=3, model=Mgm(), scorer=Symmetric())
    assert fitted(with_another_model, Gmm(), tuning).state["ranking"].tolist() == chosen


def test_the_default_count_is_the_largest_of_the_best():
    state = {"ranking": np.array([3, 0, 2, 1]), "rates": np.array([0.5, 0.9, 0.9, 0.8])}
    assert KnockOut(state=state).keep(None).tolist() == [0, 2, 3]
