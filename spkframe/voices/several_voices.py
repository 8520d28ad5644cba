"""The score of a test in which several people speak, in a run and in a library alike."""

from collections.abc import Sequence

import numpy as np

from spkframe.data.arrays import Floats, Ints
from spkframe.data.decision import decide
from spkframe.plugin.system import System, calibrator


def closest_voice(scores: Floats, counts: Sequence[int] | Ints) -> Floats:
    """[..., test] the highest of each test's scores [..., voice], given how many voices it has.

    A voice that could not be scored is left out, unless it is the test's first, who speaks most.
    """
    firsts = np.cumsum(counts) - counts
    highest = np.fmax.reduceat(scores, firsts, axis=-1)
    return np.where(np.isnan(scores[..., firsts]), np.float32(np.nan), highest)


def can_choose_grouping(system: System, speakers: int) -> bool:
    """Whether so many enrolled speakers can show that one voice is two people."""
    return speakers > 1 and calibrator(system) is not None


def chosen_grouping(system: System, scores: Sequence[Floats]) -> int:
    """Which grouping of a test counts, from each one's scores [speaker, voice].

    The cautious grouping joins voices that may be one person on several days. The finer one takes
    its place if it names several of the enrolled speakers, and more than the cautious one does.
    """
    rule = calibrator(system)
    # A test whose main voice has no scores has failed, and that must not depend on the grouping.
    has_failed = any(np.isnan(grouping[:, 0]).any() for grouping in scores)
    if rule is None or len(scores) == 1 or has_failed:
        return 0

    def people_named(ratios: Floats) -> int:
        decisions = [
            decide(voice, [rule] * len(voice)) for voice in ratios.T if np.isfinite(voice).all()
        ]
        return len({decision.row for decision in decisions if decision.accepted})

    cautious, finer = map(people_named, scores)
    return 1 if finer > max(cautious, 1) else 0
