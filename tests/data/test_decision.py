import math

import numpy as np
import pytest

from spkframe.data.decision import Strictness, decide
from spkframe.voices.thresholds import LeadRule, Thresholds
from spkframe_ready.calibration import QualityCalibration

RULE = QualityCalibration(margin=0.0)


@pytest.mark.parametrize("people", [1, 2, 20])
def test_the_probability_follows_bayes_rule(people):
    ratios = np.random.default_rng(people).normal(0, 3, people)
    decision = decide(ratios, [RULE] * people)
    joint = np.exp(ratios) * 0.5 / people
    assert decision.prior == pytest.approx(0.5 / people)
    assert decision.probability == pytest.approx(joint.max() / (joint.sum() + 0.5))
    assert (decision.row, decision.threshold) == (ratios.argmax(), math.log(people + 2))
    assert decision.accepted == (ratios.max() > math.log(people + 2))


def test_a_claim_is_decided_among_one_whoever_is_closer():
    decision = decide(np.array([9.0, math.log(4)]), [RULE] * 2, claimed=1)
    assert (decision.row, decision.accepted, decision.prior) == (1, True, 0.5)
    assert decision.probability == pytest.approx(4 / 5)


def test_other_candidates_raise_the_threshold_and_lower_the_prior():
    decision = decide(np.array([math.log(9)]), [RULE], candidates=9)
    assert (decision.accepted, decision.prior) == (False, 0.1)
    assert decision.probability == pytest.approx(0.5)


def test_the_rule_is_that_of_the_closest_person_who_could_be_compared():
    lenient = QualityCalibration(margin=-9.0)
    assert decide(np.array([np.nan, 0.0]), [RULE, lenient]).accepted
    assert not decide(np.array([0.0, np.nan]), [RULE, lenient]).accepted
    assert not decide(np.array([np.nan]), [lenient]).accepted


def test_without_a_calibration_the_lead_decides():
    rules = [LeadRule(Thresholds(identify=3.0, verify=1.0), leads=list)] * 3
    scores = np.array([-7.0, -5.0, -9.0])
    decision = decide(scores, rules)
    assert (decision.score, decision.accepted, decision.probability) == (2.0, False, None)
    assert decide(scores, rules, claimed=1).accepted
    assert decide(scores, rules, Strictness(threshold=0.0)).accepted
    assert decide(scores, rules, claimed=0).score == -2.0
