"""Every pair of some voices, scored by a system."""

from collections.abc import Sequence

import numpy as np

from spkframe.data.arrays import Floats
from spkframe.engine.enrolled import EnrolledSystem, Features
from spkframe.engine.workers import Workers


def pair_scores(enrolled: EnrolledSystem, voices: Sequence[Features]) -> Floats:
    """[voice, voice] the mean of each one's score on a model of the other; NaN if it has none."""
    nobody, _ = enrolled.with_speakers({}, Workers())
    named = {f"{index:09}": [features] for index, features in enumerate(voices)}
    everyone, _ = nobody.with_speakers(named, Workers())
    scores = np.full((len(voices), len(voices)), np.nan, np.float32)
    if everyone.speakers:
        tests = [everyone.as_test(own) for own in named.values()]
        scores[[*map(int, everyone.speakers)]] = everyone.scores(tests).scores.values
    return (scores + scores.T) / 2
