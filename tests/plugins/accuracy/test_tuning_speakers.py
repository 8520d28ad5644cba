"""How a given split without tune/ sets tuning speakers aside."""

import numpy as np
import pytest

from spkframe import AudioArray
from spkframe.plugin import Corpus, Utterance
from spkframe.runs.given import given_split

SOUND = AudioArray(np.zeros(8000 * 6, np.float32), 8000)


def say(role, speaker, session="a"):
    name = f"{role}-{speaker}-{session}"
    return Utterance(name=name, speaker=speaker, recording=SOUND, session=session, role=role)


@pytest.mark.parametrize(
    ("models", "gallery", "aside"), [(5, 12, 40), (60, 60, 70), (150, 100, 110)]
)
def test_the_tuning_gallery_is_as_large_as_the_real_one(models, gallery, aside):
    utterances = [say("enroll", f"e{n}") for n in range(models)] + [say("test", "e0", "b")]
    utterances += [say("background", f"b{n}") for n in range(240)]
    utterances += [say("background", f"b{n}", "b") for n in range(12)]
    corpus = Corpus("made up", tuple(utterances))
    tuning = given_split(corpus, np.random.default_rng(0), tuning=True).tuning
    enrolled, tested, background = (
        {excerpt.speaker for excerpt in part}
        for part in (tuning.enrolments, tuning.tests, tuning.background)
    )
    assert (len(enrolled), len(enrolled | tested)) == (gallery, aside)
    assert enrolled & tested == {f"b{n}" for n in range(12)}  # targets cross sessions
    assert len(background) == 240 - aside and not background & (enrolled | tested)
