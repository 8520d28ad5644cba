"""Every pair of some voices, scored by a system."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from spkframe.data.arrays import Floats
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.enrolled import EnrolledSystem, Features
from spkframe.engine.pipeline.gallery import TooFewModels
from spkframe.plugin.system import calibrator

FEW = 30
"""A calibration may weigh the other models' scores. Among so few, one's own misleads it."""


def pair_scores(enrolled: EnrolledSystem, voices: Sequence[Features]) -> Floats:
    """[voice, voice] the mean of each one's score on a model of the other; NaN if it has none."""
    nobody, _ = enrolled.with_speakers({}, Workers())
    named = {f"{index:09}": [features] for index, features in enumerate(voices)}
    tests = [nobody.as_test(own) for own in named.values()]

    def scored(galleries: Sequence[dict[str, list[Features]]]) -> Floats:
        scores = np.full((len(voices), len(voices)), np.nan, np.float32)
        for models in galleries:
            held, _ = nobody.with_speakers(models, Workers())
            if held.speakers:
                scores[[*map(int, held.speakers)]] = held.scores(tests).scores.values
        return (scores + scores.T) / 2

    if len(voices) <= FEW and calibrator(enrolled.system):
        with suppress(TooFewModels):
            return scored([{name: own} for name, own in named.items()])
    return scored([named])
