"""The enrolment check's verdicts, on voices that are points on a line."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pytest

from spkframe.plugin import Voiceprint
from spkframe_enrolment import LikeTheirOwn


def voice_at(position):
    return Voiceprint({"position": position})


@dataclass
class PeopleOnALine:
    """A test's ratio is 5, less its distance from the nearest of a person's voiceprints."""

    voiceprints: dict
    threshold = 2.0

    def ratios_to(self, model, tests):
        known = [voiceprint.features["position"] for voiceprint in model]
        asked = [voiceprint.features["position"] for voiceprint in tests]
        return 5 - np.abs(np.subtract.outer(asked, known)).min(axis=1)

    def ratios(self, voices):
        tests = [voiceprint for (voiceprint,) in voices]
        return np.array([self.ratios_to(model, tests) for model in self.voiceprints.values()])

    def with_added(self, names):
        voiceprints = {name: list(model) for name, model in self.voiceprints.items()}
        for voiceprint, name in names.items():
            voiceprints[name].append(voiceprint)
        return PeopleOnALine(voiceprints)


def verdicts_for_ann(positions):
    new = {voice_at(position): "Ann" for position in positions}
    verdicts = LikeTheirOwn().verdicts(PeopleOnALine({"Ann": [voice_at(0)]}), new)
    return {voiceprint.features["position"]: verdict for voiceprint, verdict in verdicts.items()}


@pytest.mark.parametrize("stranger", list(permutations([12, 8.5, 6.5])), ids=str)
def test_each_refused_file_counts_against_the_strangers_others(stranger):
    # For Ann they score -7, -3.5 and -1.5. The second matches the first by 1.5, and the third
    # matches only the second, by 3. Ann's own poor file scores -1, and matches none of them.
    assert verdicts_for_ann([*stranger, -6]) == {
        12: "refused",
        8.5: "refused",
        6.5: "refused",
        -6: "doubtful",
    }


def test_doubtful_files_do_not_count_against_each_other():
    assert verdicts_for_ann([8.5, 6.5, 1]) == {8.5: "doubtful", 6.5: "doubtful"}
