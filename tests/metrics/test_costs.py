import numpy as np
import pytest
from sklearn.metrics import roc_curve

from spkframe import Costs, SpkframeError
from spkframe.metrics import actual_dcf, measure, min_dcf
from spkframe.trials import Trials


@pytest.mark.parametrize(
    ("name", "miss", "priors", "title"),
    [
        ("nist1996", 10, [0.01], "NIST 1996-2008"),
        ("NIST 2008", 10, [0.01], "NIST 1996-2008"),
        ("SRE10", 1, [0.001], "NIST 2010"),
        ("nist2016", 1, [0.01, 0.005], "NIST 2016"),
        ("VoxSRC", 1, [0.05], "VoxSRC"),
    ],
)
def test_named_costs_follow_their_evaluations(name, miss, priors, title):
    speakers = [str(number) for number in range(30)]
    trials = Trials.every_pair(speakers, [str(n) for n in range(300)], speakers, speakers * 10)
    target = trials.target
    scores = 3 * np.random.default_rng(0).normal(size=target.shape) + 9 * target - 4.5
    false_alarms, hits, _ = roc_curve(target.ravel(), scores.ravel())
    odds = [(1 - prior) / (miss * prior) for prior in priors]
    least = np.mean([(1 - hits + beta * false_alarms).min() for beta in odds])
    actual = np.mean(
        [
            (scores[target] < np.log(beta)).mean() + beta * (scores[~target] >= np.log(beta)).mean()
            for beta in odds
        ]
    )
    costs = Costs.named(name)
    assert costs.name == title
    assert min_dcf(scores, target, costs) == pytest.approx(least)
    assert actual_dcf(scores, target, costs) == pytest.approx(actual)
    estimate = measure(trials, scores, costs, calibrated=True).estimates["actual_dcf"]
    assert estimate.interval.low < actual < estimate.interval.high


def test_other_costs_are_named_by_their_figures():
    assert Costs(miss=2).name == "Cmiss 2, Cfa 1, Ptarget 0.01"
    with pytest.raises(SpkframeError, match=r"Choose from: nist1996.*voxsrc"):
        Costs.named("nist")
