"""A library works with any system, and scores as the engine does."""

import numpy as np
import pytest

import spkframe
from library_support import QUICK, enrolments, recipe, voice
from spkframe import AudioArray, Corpus, Library, SpkframeError, Utterance
from spkframe.library import decision, hearing, storage

SYSTEMS = """
[defaults]
frontend = ["mfcc", "speech"]
mfcc = { coefficients = 10, low_hz = 200, high_hz = 3600 }
model = "mgm"

[systems.pruned]
frontend = ["filterbank", "speech"]
filterbank.keep = [3, 14]
model = "subbands"
subbands = { model = "mgm", width = 6 }
scorer = "likelihood"
blocks = ["best_other", "prune"]
prune.share = 0.5

[systems.joint]
model = "lvq"
lvq = { codewords = 8, steps_per_codeword = 5 }

[systems.adapted]
model = "gmm_ubm"
gmm_ubm = { components = 4, passes = 0 }
normalizers = ["s_norm"]

[systems.cohort]
normalizers = ["fixed_cohort"]
fixed_cohort = { n = 2, pool = "background" }

[systems.fused]
fuse = ["pruned", "cohort"]
normalizers = ["top_n"]
"""


def utterances(role, speakers, start, seconds):
    return [
        Utterance(f"s{n}", f"s{n}", AudioArray(*voice(n, start, seconds)), role=role)
        for n in speakers
    ]


@pytest.mark.parametrize("system", ["pruned", "adapted", "cohort", "fused"])
def test_scores_are_the_engines(tmp_path, system):
    tests = utterances("test", range(3), 10, 2)
    parts = [*utterances("enroll", range(3), 0, 4), *tests]
    split = Corpus("split", (*parts, *utterances("background", range(4, 8), 0, 3)))
    # The library's own levelling is the only difference, so the engine is given it too.
    path = recipe(tmp_path, SYSTEMS)
    Library(tmp_path / "a.h5", recipe=path, only=system, corpus=split).enroll_folder(split)
    levelled = Corpus("levelled", tuple(map(level, split.utterances)))
    report = spkframe.run_recipe(path, levelled, only=[system], cache=tmp_path / "cache", jobs=1)
    expected = decision.lead(report.experiment.results[0].scores)

    library = Library(tmp_path / "a.h5")
    for column, test in enumerate(tests):
        found = library.identify(test.recording)
        scores = [found.scores[f"s{n}"] for n in range(3)]
        np.testing.assert_allclose(scores, expected[:, column], rtol=0.02, atol=0.02)


def level(utterance):
    audio = hearing.take_of(utterance.recording.samples[:, 0], 16_000).audio
    samples = hearing.Conditioning().apply(audio, None).samples
    recording = AudioArray(samples, 16_000)
    return Utterance(utterance.name, utterance.speaker, recording, role=utterance.role)


def test_a_joint_system_is_refitted_and_forgets(tmp_path):
    def library(name, speakers):
        made = Library(tmp_path / name, recipe=recipe(tmp_path, SYSTEMS), only="joint")
        for each in speakers:
            made.enroll(f"s{each}", voice(each))
        return made

    without, changed = library("a.h5", [0, 1]), library("b.h5", [2, 1, 0])
    models = [
        storage.read(each.path, trusted=False).rosters["narrow"].gallery.panels[0].models[0]
        for each in (without, changed)
    ]
    assert not np.array_equal(models[0]["codebook"], models[1]["codebook"])
    changed.remove("s2")
    left, never = (storage.LIBRARY.read(each.path) for each in (changed, without))
    np.testing.assert_equal(vars(left), vars(never))


def test_enough_speakers_give_a_threshold(tmp_path, cli, quick):
    found = quick.identify(voice(7, 10))
    assert (found.threshold, found.calibrated, found.speaker) == (None, False, found.closest)
    with pytest.raises(SpkframeError, match="no threshold"):
        quick.verify("s0", voice(0, 10))

    library = Library(tmp_path / "six.h5", recipe=recipe(tmp_path))
    library.enroll_folder(enrolments(range(6), 12))
    answers = [library.identify(voice(n, 13, 3)) for n in range(8)]
    assert [each.closest for each in answers[:6]] == [f"s{n}" for n in range(6)]
    assert [each.speaker for each in answers[6:]] == [None, None]
    assert library.verify("s2", voice(2, 0, 12)).accepted
    verified = library.verify("s0", voice(1, 13, 3))
    assert (verified.accepted, verified.llr) == (False, None)


def test_a_calibrated_system_gives_a_ratio(tmp_path):
    path = recipe(tmp_path, QUICK + 'normalizers = ["calibrate"]')
    with pytest.raises(SpkframeError, match="--corpus"):
        Library(tmp_path / "a.h5", recipe=path).enroll("s0", voice(0))
    library = Library(tmp_path / "a.h5", recipe=path, corpus=enrolments(range(2, 8), 18))
    library.enroll("s0", voice(0, 0, 9))
    assert library.verify("s0", voice(0, 10)).llr > 0 > library.verify("s0", voice(1, 10)).llr


def test_rivals_leave_out_the_speaker():
    scores = np.random.default_rng(0).normal(size=(6, 4))
    for count in (1, 3, 9):
        naive = [np.sort(np.delete(scores, n, 0), 0)[-count:].mean(0) for n in range(6)]
        np.testing.assert_allclose(decision.rivals(scores, count), naive)
    assert not decision.rivals(scores[:1], 3).any()
