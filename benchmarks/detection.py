"""EER and minDCF of many trials, against scikit-learn's ROC curve alone."""

import numpy as np
from harness import Bench, Row
from sklearn.metrics import roc_curve

from spkframe.metrics import det_curve

TRIALS = 10_000_000


def measure(bench: Bench) -> Row:
    rng = np.random.default_rng(0)
    target = rng.random(bench.scaled(TRIALS, least=100_000)) < 0.02
    scores = rng.standard_normal(len(target)) + 3 * target

    def ours() -> tuple[float, float]:
        curve = det_curve(scores, target)
        return curve.eer(), curve.min_dcf()

    seconds, (eer, min_dcf) = bench.time(ours, 2)
    peer_seconds, (false_alarm, hit, _) = bench.time(lambda: roc_curve(target, scores), 2)
    peer_eer = np.interp(0, false_alarm - (1 - hit), false_alarm)
    error = max(abs(eer - peer_eer), abs(min_dcf - (1 - hit + 9.9 * false_alarm).min()))
    if not error < 2e-3:
        raise AssertionError(f"EER or minDCF differs from the ROC curve's by {error}")
    return Row(
        f"EER and minDCF, {len(scores):,} trials",
        "scikit-learn `roc_curve`",
        seconds,
        peer_seconds,
        agreement=f"both within {error:.0e}",
    )
