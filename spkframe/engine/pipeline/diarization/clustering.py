"""Asking a clusterer who is who, within the number of people that a user allows."""

import math
from numbers import Integral
from typing import NamedTuple

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Ints
from spkframe.plugin.diarization import Clusterer, EmbeddedSpeech


class SpeakerCount(NamedTuple):
    """How many people there may be."""

    fewest: int = 1
    most: float = math.inf

    @classmethod
    def of(cls, speakers: object) -> "SpeakerCount":
        """From None, a number, or a pair (fewest, most)."""
        if speakers is None:
            return cls()
        bounds = speakers if isinstance(speakers, tuple | list) else (speakers, speakers)
        are_counts = all(isinstance(bound, Integral) and int(bound) > 0 for bound in bounds)
        if len(bounds) != 2 or not are_counts:
            raise SpkframeError(f"The number of speakers must be 1 or more, not {speakers!r}.")
        if bounds[0] > bounds[1]:
            raise SpkframeError(f"Give the fewest speakers first: {bounds[1]}, then {bounds[0]}.")
        return cls(int(bounds[0]), int(bounds[1]))


ANY_NUMBER = SpeakerCount()


def clustered(clusterer: Clusterer, speech: EmbeddedSpeech, count: SpeakerCount) -> Ints:
    """[item] labels, within `count` as far as there are items enough."""
    if len(speech) < 2:
        return np.zeros(len(speech), int)
    fewest, most = (int(min(bound, len(speech))) for bound in count)
    labels = np.asarray(clusterer.cluster(speech, fewest, most))
    if labels.shape != (len(speech),) or not fewest <= len(np.unique(labels)) <= most:
        raise SpkframeError(
            f"cluster() of '{clusterer.name}' must give a label for each of the {len(speech)} "
            f"items, with {fewest} to {most} different ones. It gave the shape "
            f"{list(labels.shape)}, with {len(np.unique(labels))}."
        )
    return labels
