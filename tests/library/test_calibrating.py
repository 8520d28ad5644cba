import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from library_support import enrolments, voice, write
from spkframe import AudioArray, Corpus, Library, SpkframeError, Utterance, cache_sizes
from spkframe.engine.execution.workers import Workers
from spkframe.library.calibration.speech import labelled_speech
from spkframe.plugin import LibraryTrials, Scores
from spkframe_normalization.population import PopulationCalibration
from spkframe_ready.calibration import QualityCalibration


def fitted(people, gap=4.0):
    """On unit Gaussians `gap` apart, whose true ratio is gap * (x - gap / 2)."""
    targets = np.arange(20_000)[None] < 5_000
    values = np.random.default_rng(0).normal(size=targets.shape) + gap * targets
    scores = Scores(values, np.zeros((1, 1), int), np.arange(20_000)[None], np.zeros(1, int))
    trials = [LibraryTrials(scores, targets, ~targets)]
    step = PopulationCalibration.fitted([QualityCalibration()], trials, people)
    return step, step.apply(scores), gap * (values - gap / 2)


def test_the_fit_moves_towards_the_true_ratio_as_people_are_added():
    errors = [np.abs(ours - true).mean() for _, ours, true in map(fitted, (1, 10, 10_000))]
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 0.3


@pytest.mark.parametrize(("rate", "speakers"), [(0.01, 1), (0.03, 20)])
def test_thresholds_are_those_of_the_strangers_true_distribution(rate, speakers):
    true = 4 * (norm.ppf((1 - rate) ** (1 / speakers)) - 2)
    assert fitted(10_000)[0].threshold_for(rate, speakers) == pytest.approx(true, abs=0.5)


def recordings(speakers):
    spoken = [(n, take, AudioArray(*voice(n, take, 3))) for n in speakers for take in (1, 2, 3)]
    return Corpus("ours", tuple(Utterance(f"{n}/{t}", f"s{n}", audio) for n, t, audio in spoken))


def test_no_test_is_an_enrolment_or_a_copy_of_one(default):
    own = enrolments(range(1), 12).utterances[0]
    others = recordings([0, 7]).utterances
    copies = (replace(own, name="part", end=3.0), replace(others[3], name="copy"))
    corpus = Corpus("ours", (own, *others, *copies))
    speech = labelled_speech(default.recognizer.people, corpus, Workers())
    assert [each.name for each in speech.tests] == ["0/1", "0/2", "0/3", "7/3"]
    assert speech.notes[0].kind == "one_session"


def test_a_fit_is_stored_survives_enrolment_and_is_undone(cli, tmp_path):
    library, test = Library(tmp_path / "v.h5", recipe="everyday"), voice(0, 9, 3)
    library.enroll_folder(enrolments(range(2), 6))
    for each in recordings(range(8)).utterances:
        write(tmp_path / "ours" / f"{each.name}.wav", (each.recording.samples, each.recording.rate))
    before, cached = library.identify(test), cache_sizes()
    code, output, _ = cli("calibrate", "v.h5", "ours", "--json", "--out", "report")
    found = json.loads(output)
    assert (code, found["stored"], cache_sizes()) == (0, True, cached)
    assert found["after"]["cllr"] < found["before"]["cllr"]
    rows = json.loads((tmp_path / "report/metrics.json").read_text())["results"]
    assert [row["system"] for row in rows] == ["before", "after"]

    after, stored = library.identify(test), library.path.read_bytes()
    assert after.threshold != before.threshold
    assert "no better" in cli("calibrate", "v.h5", "ours")[2]
    assert library.path.read_bytes() == stored
    library.enroll("new", voice(7, 0, 6))
    library.remove("new")
    assert Library(library.path).population == "ours"
    assert Library(library.path).identify(test).score == pytest.approx(after.score, abs=1e-4)

    assert cli("calibrate", "v.h5", "--undo")[0] == 0
    assert library.identify(test).score == pytest.approx(before.score, abs=1e-4)
    assert "nothing to undo" in cli("calibrate", "v.h5", "--undo")[2]


def test_it_needs_speakers_and_a_calibration(default, quick):
    with pytest.raises(SpkframeError, match="at least 5 speakers"):
        default.calibrate(recordings(range(2)))
    with pytest.raises(SpkframeError, match="no calibration to start from"):
        quick.calibrate(recordings(range(2)))
