"""A recipe can measure an enrolment check and a live rule, and a library keeps their options."""

from types import SimpleNamespace

import numpy as np
import pytest

from library_support import RATE, enrolments, voice
from spkframe import AudioArray, Corpus, Library, SpkframeError, Utterance, run_recipe
from spkframe.data.recording import Turn
from spkframe.plugin import Conversation
from spkframe.testing import check_step
from spkframe_enrolment import LikeTheirOwn
from spkframe_live import RepeatedLooks

READY = {"ready": "everyday", "voices": "one"}


def corpus(*, with_stranger):
    speech = [(n, n, start, "enroll") for n in range(3) for start in (0, 5)]
    speech += [(n, n, 12, "test") for n in range(3)]
    if with_stranger:
        speech.append((0, 1, 16, "enroll"))
    return Corpus(
        "voices",
        tuple(
            Utterance(f"{who} at {start}", f"s{name}", AudioArray(*voice(who, start)), role=role)
            for name, who, start, role in speech
        ),
    )


def test_a_run_leaves_out_what_the_check_refuses(tmp_path):
    checked = READY | {
        "enrolment_check": "like_their_own",
        "like_their_own": {"refuse_below": -0.5},
    }
    recipe = {"systems": {"plain": READY, "checked": checked}}
    report = run_recipe(recipe, corpus(with_stranger=True), cache=tmp_path)
    clean = run_recipe(recipe, corpus(with_stranger=False), only="plain", cache=tmp_path)
    plain, filtered = (result.scores for result in report.experiment.results)
    np.testing.assert_allclose(filtered, clean.experiment.results[0].scores, atol=1e-5)
    assert plain[0, 1] > filtered[0, 1]  # The second voice no longer passes for the first.
    assert "checked: The enrolment check refused 1 of 7 recordings." in report.notes


def test_the_checks_time_is_charged_to_its_row(tmp_path, monkeypatch):
    now = [0.0]

    def takes_an_hour(system, driver, split):
        now[0] += 3600
        return split, "checked"

    monkeypatch.setattr("spkframe.runs.trials.checked_enrolments", takes_an_hour)
    clock = SimpleNamespace(perf_counter=lambda: now[0])
    monkeypatch.setattr("spkframe.engine.pipeline.driver.time", clock)
    recipe = {"systems": {"plain": READY, "checked": READY | {"enrolment_check": "like_their_own"}}}
    report = run_recipe(recipe, corpus(with_stranger=False), cache=tmp_path)
    assert [result.seconds for result in report.experiment.results] == [0, 3600]


def test_a_run_on_conversations_follows_them_live(tmp_path):
    samples = np.concatenate([voice(0, 0, 12)[0], np.zeros(RATE), voice(5, 0, 12)[0]])
    talk = Conversation("talk", AudioArray(samples, RATE), (Turn(0, 12, "a"), Turn(13, 25, "b")))
    sweep = {"repeated_looks": {"least_speech": [0.8, 60]}}
    system = {"ready": "everyday", "live_rule": "repeated_looks", "sweep": sweep}
    system["repeated_looks"] = {"hop": 2.0, "window": 60}
    recipe = {"task": "diarization", "systems": {"live": system}}
    report = run_recipe(recipe, Corpus("talks", (), conversations=(talk,)), cache=tmp_path)
    eager, never = report.experiment.results
    assert eager.given_truth
    assert (eager.facts["segmenter"], eager.facts["clusterer"]) == ("", "")
    assert [turn.speaker for turn in eager.turns_by_recording()["talk"]][-1] == "speaker 2"
    assert len({turn.speaker for turn in never.turns_by_recording()["talk"]}) == 1
    assert report.rows[0].der < report.rows[1].der


@pytest.mark.parametrize(
    ("task", "step"),
    [
        ("diarization", {"enrolment_check": "like_their_own"}),
        (None, {"live_rule": "repeated_looks"}),
    ],
)
def test_the_other_task_refuses_them(task, step):
    recipe = {"systems": {"one": {"ready": "everyday"} | step}} | ({"task": task} if task else {})
    with pytest.raises(SpkframeError, match="does nothing in this run"):
        run_recipe(recipe)


def test_a_library_keeps_their_settings(tmp_path):
    settings = {"repeated_looks.margin": 1000, "like_their_own.refuse_below": -1000}
    Library(tmp_path / "a.h5", recipe="everyday", settings=settings).enroll_folder(enrolments([0]))
    library = Library(tmp_path / "a.h5")
    assert library.stream(RATE).feed(voice(0, 10, 4)[0]).speaker is None
    assert "sounds unlike 's0'" in library.enroll("s0", voice(1)).notes[0]


@pytest.mark.parametrize("step", [LikeTheirOwn(), RepeatedLooks()])
def test_the_bundled_steps_conform(step):
    check_step(step)
