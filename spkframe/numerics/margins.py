"""How clearly each test is identified: the criterion of steps that are tuned on speakers."""

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Bools, Floats


def identification_margins(scores: Floats, targets: Bools) -> Floats:
    """[test] the true speaker's score less the best other's, from [model, test] matrices.

    A test is identified where its margin is above zero. Tests with no true model, or with no
    other, are left out.
    """
    # Targets are sparse, so they are gathered rather than masked.
    model, test = np.divmod(np.flatnonzero(targets), scores.shape[1])
    true = np.full(scores.shape[1], -np.inf)
    np.maximum.at(true, test, scores[model, test])
    others = scores.copy()
    others[model, test] = -np.inf
    rival = others.max(axis=0, initial=-np.inf)
    judged = np.isfinite(true) & np.isfinite(rival)
    if not judged.any():
        raise SpkframeError(
            "Tuning needs at least two tuning speakers, with enrolments and tests. "
            "Set more speakers aside for tuning, or give the option that is being tuned."
        )
    margins: Floats = true[judged] - rival[judged]
    return margins
