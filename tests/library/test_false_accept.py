"""`--false-accept`, and how likely the closest person is."""

import json

import numpy as np
import pytest
from scipy import stats

from library_support import enrolments, recipe, voice, write
from spkframe import Library, SpkframeError, diarize, match
from spkframe.data.decision import Strictness
from spkframe.voices.thresholds import LeadRule
from spkframe_ready import EnrolledNorm, QualityCalibration


def checked_rate(rate):
    return Strictness.of(false_accept=rate).false_accept


def test_a_rate_is_a_share_or_a_percentage():
    assert [*map(checked_rate, (0.01, "0.01", "1%", " 1 % ", "1e-2"))] == [0.01] * 5
    for bad in (0, 1, 5, "100%", "-1%", "nan", "", "0,5%", True):
        with pytest.raises(SpkframeError, match="or 1%"):
            checked_rate(bad)


@pytest.mark.parametrize("speakers", [1, 20, 1000])
@pytest.mark.parametrize("rate", [0.001, 0.05])
def test_the_worst_calibrated_normal_ratios_just_reach_the_rate(rate, speakers):
    means = np.linspace(0.01, 40, 4000)
    threshold = EnrolledNorm().threshold_for(rate, speakers)
    passed = 1 - stats.norm.cdf(threshold, -means, np.sqrt(2 * means)) ** speakers
    assert passed.max() == pytest.approx(rate, rel=1e-3)


@pytest.mark.parametrize("options", [{"margin": 1.2}, {"thresholds": (2.6, 2.7, 3.1)}])
def test_a_looser_rate_lowers_the_threshold_and_more_speakers_raise_it(options):
    step, sizes = QualityCalibration(**options), (1, 3, 20, 1000)
    rates = np.geomspace(1e-9, 0.5, 200)
    table = np.array([[step.threshold_for(rate, size) for size in sizes] for rate in rates])
    assert (np.diff(table, axis=0) < 0).all()
    assert (np.diff(table, axis=1) > 0).all()
    assert all(step.threshold_for(0.05, size) < step.threshold(size) for size in sizes)


def test_an_uncalibrated_threshold_lets_that_share_of_impostors_pass():
    rule = LeadRule(None, lambda: [np.arange(1.0, 100)[None]])
    assert rule.threshold_for(0.05, 2) == 95  # A 100th trial passes 5 times in 100.
    with pytest.raises(SpkframeError, match=r"99 trials show no rate under 2\.03%"):
        rule.threshold_for(0.01, 2)


def test_a_stored_uncalibrated_library_refuses_what_it_cannot_show(tmp_path, quick):
    with pytest.raises(SpkframeError, match="at least 5"):
        quick.identify(voice(0, 10), false_accept=0.5)
    Library(tmp_path / "six.h5", recipe=recipe(tmp_path)).enroll_folder(enrolments(range(6), 12))
    library = Library(tmp_path / "six.h5")
    loose, strict = (library.identify(voice(7, 13), false_accept=r) for r in ("80%", "20%"))
    assert loose.threshold < strict.threshold
    assert strict.probability is None
    with pytest.raises(SpkframeError, match="no rate under"):
        library.verify("s0", voice(0, 13), false_accept="0.1%")


def test_the_commands_take_a_rate_and_state_a_probability(cli, default, tmp_path):
    file, path = write(tmp_path / "stranger.wav", voice(3, 13, 3)), default.path
    (found,) = json.loads(cli("identify", path, file, "--false-accept", "1%", "--json")[1])
    assert found["threshold"] == pytest.approx(stats.norm.ppf(0.99 ** (1 / 3)) ** 2 / 2)
    odds = np.exp(list(found["scores"].values())) / 3
    assert found["probability"] == pytest.approx(odds.max() / (1 + odds.sum()))
    assert found["prior"] == 1 / 6
    assert "prior 17%" in " ".join(cli("identify", path, file)[1].split())

    alone = pytest.approx(stats.norm.ppf(0.99) ** 2 / 2)
    (found,) = json.loads(cli("verify", path, "s0", file, "--false-accept", 0.01, "--json")[1])
    assert found["threshold"] == alone
    assert found["probability"] == pytest.approx(1 / (1 + np.exp(-found["llr"])))
    output = cli("match", file, file, "--library", path, "--false-accept", "1%", "--json")[1]
    assert json.loads(output)["threshold"] == alone
    assert "Give one" in cli("explain", path, file, "--false-accept", "1%", "--threshold", 1)[2]
    assert "--library" in cli("diarize", file, "--false-accept", "1%")[2]


def test_the_rate_decides(default):
    own = voice(1, 13, 3)
    assert (
        default.identify(own).score
        < default.explain(own, false_accept=1e-9).identification.threshold
    )
    assert list(diarize(own, default, false_accept="5%").speakers) == ["s1"]
    assert list(diarize(own, default, false_accept=1e-9).speakers) == ["speaker 1"]
    assert not match(own, voice(1), recognizer=default.recognizer, false_accept=1e-9).same
