"""What a run does with copies, narrow audio, and systems that cannot run."""

import tomllib
from dataclasses import dataclass, replace

import numpy as np
import pytest
import soundfile
import soxr

from core_support import RECIPE, write_split
from spkframe import AudioArray, SpkframeError, load_run, run_recipe
from spkframe.corpora import load_corpus
from spkframe.data.trials import Costs
from spkframe.plugin import Corpus, FrameFilter, NotOffered, Utterance

RATE = 16_000
MGM = {"frontend": ["filterbank"], "model": "mgm"}
SHORT = {"name": "nist96", "train_seconds": 3, "test_seconds": 1, "max_tests": 3}
SHORT |= {"impostor_share": 0, "background_share": 0}


@pytest.fixture(scope="module")
def voices():
    corpus = load_corpus("synthetic:speakers=3,sessions=1,seconds=4")
    recordings = dict.fromkeys(each.recording for each in corpus.utterances)
    return [next(each.read([(0, 8)], RATE)) for each in recordings]


def spoken(voices, change=lambda samples: samples, rate=RATE, **labels):
    return [
        Utterance(f"{n} {labels}", f"p{n}", AudioArray(change(samples), rate), **labels)
        for n, samples in enumerate(voices)
    ]


def run(systems, corpus, **more):
    corpus = Corpus("voices", tuple(corpus)) if isinstance(corpus, list) else corpus
    return run_recipe({"protocol": SHORT, "systems": systems, **more}, corpus, jobs=1).experiment


def test_a_copy_is_no_second_session(voices):
    monday = spoken(voices, session="monday")
    friday = spoken(voices, lambda x: soxr.resample(x[999:], RATE, 11_025) / 3, 11_025, session="f")
    for _ in ("computed", "cached"):
        found = run({"mgm": MGM}, friday + monday)
        assert np.array_equal(found.results[0].scores, run({"mgm": MGM}, monday).results[0].scores)
        notes = " ".join(map(str, found.notes))
        assert "share a session" in notes and f"copies of other audio: {friday[0].name}" in notes


def test_a_given_split_that_tests_on_part_of_an_enrolment_is_refused(voices):
    enrolments = spoken(voices, lambda x: x[: 5 * RATE], role="enroll")
    assert run({"mgm": MGM}, enrolments + spoken(voices, lambda x: x[5 * RATE :], role="test"))
    with pytest.raises(SpkframeError, match="both sides"):
        run({"mgm": MGM}, enrolments + spoken(voices, lambda x: x[999 : 3 * RATE] / 2, role="test"))


@pytest.mark.parametrize("rate", [8_000, RATE])
def test_bands_that_the_audio_lacks_are_not_scored(voices, rate):
    narrow = spoken(voices, lambda x: soxr.resample(soxr.resample(x, RATE, 8000), 8000, rate), rate)
    band = {"frontend": ["filterbank", "channels"], "model": "mgm"}
    systems = {
        "all": MGM,
        "existing": band | {"channels": {"count": 18}},
        "band": band | {"channels": {"count": 4}, "sweep": {"channels": {"first": [15, 16, 21]}}},
        "subbands": MGM | {"model": "subbands", "subbands": {"model": "mgm"}},
        "cepstra": {"frontend": ["mfcc"], "model": "mgm"},
        "upper": {"frontend": ["band_cepstra"], "band_cepstra": {"low_hz": 3000}, "model": "mgm"},
    }
    found = run(systems, narrow)
    assert [each.system for each in found.skipped] == ["band[first=16]", "band[first=21]", "upper"]
    assert all("above 4 kHz" in each.reason for each in found.skipped)
    results = {each.system: each for each in found.results}
    np.testing.assert_allclose(results["all"].scores, results["existing"].scores, rtol=1e-5)
    assert results["subbands"].facts["bands"] == 4
    noted = [note.partition(":")[0] for note in map(str, found.notes) if "4 kHz" in note]
    assert noted == ["all, subbands", "cepstra"]


@dataclass(frozen=True)
class Faulty(FrameFilter):
    """Fails at a chosen stage."""

    name = "faulty"
    stage = ""

    def check(self):
        if self.stage == "check":
            raise NotOffered("It failed at check.")

    def learns_from(self):
        return {"background"} if self.stage == "fit" else set()

    def fit(self, training):
        raise SpkframeError("It failed at fit.")

    def apply(self, frames, rng):
        if len(frames) > 80:  # Checking a recipe passes fewer.
            raise SpkframeError("It failed at apply.")
        return frames


@pytest.mark.parametrize("stage", ["check", "fit", "apply"])
def test_a_system_that_fails_is_a_row_and_the_others_go_on(
    stage, split, register, monkeypatch, tmp_path
):
    monkeypatch.setattr(Faulty, "stage", stage)
    register(Faulty)
    recipe = {"systems": {"bad": MGM | {"frontend": ["filterbank", "faulty"]}, "good": MGM}}
    found = run_recipe(recipe, split, out=tmp_path / "out", jobs=1).experiment
    assert [each.system for each in found.results] == ["good"]
    assert [(e.system, e.reason) for e in found.skipped] == [("bad", f"It failed at {stage}.")]
    assert load_run(tmp_path / "out").experiment.skipped == found.skipped
    with pytest.raises(SpkframeError, match=f"It failed at {stage}"):
        run_recipe(recipe, split, only="bad", jobs=1)


def test_without_background_speakers_the_systems_that_need_none_run(tmp_path):
    bare = write_split(tmp_path / "bare", background=0)
    systems = {"ubm": MGM | {"model": "gmm_ubm"}, "mgm": MGM}
    found = run(systems, bare)
    assert [each.system for each in found.results] == ["mgm"]
    assert "needs background speakers" in found.skipped[0].reason


@pytest.fixture
def pairs(tmp_path):
    """A list of all 132 pairs of 12 files, as VoxCeleb writes them."""
    names = [f"id{who}/v{video}/a.wav" for who in range(6) for video in range(2)]
    corpus = load_corpus("synthetic:speakers=6,sessions=2,seconds=2")
    recordings = dict.fromkeys(each.recording for each in corpus.utterances)
    for name, recording in zip(names, recordings, strict=True):
        (tmp_path / name).parent.mkdir(parents=True)
        soundfile.write(tmp_path / name, next(recording.read([(0, 2)], RATE)), RATE)
    lines = [f"{int(a[:3] == b[:3])} {a} {b}\n" for a in names for b in names if a != b]
    (tmp_path / "trials").write_text("".join(lines))
    return tmp_path / "trials"


@dataclass(frozen=True)
class AsEmbeddings(FrameFilter):
    """Calls each frame an embedding."""

    name = "as_embeddings"
    gives = "embedding"

    def apply(self, frames, rng):
        return replace(frames, channels=replace(frames.channels, kind="embedding"))


def test_a_list_of_pairs_keeps_each_trial_to_its_own_model(pairs, register):
    register(AsEmbeddings)
    embedding = {"frontend": ["mfcc", "as_embeddings"]}
    systems = {
        "centroid": embedding | {"model": "centroid"},
        "contrast": embedding | {"model": "contrast", "normalizers": ["top_n"]},
        "lvq": {"frontend": ["mfcc"], "model": "lvq"},
    }
    found = run(systems, pairs)
    np.testing.assert_allclose(*(each.scores for each in found.results), atol=1e-6)
    assert [each.system for each in found.skipped] == ["lvq"]
    notes = " ".join(map(str, found.notes))
    assert "enrolled alone" in notes and "was left out" in notes and "flatters" not in notes


def test_best_has_a_row_for_a_list_without_background_speech(pairs):
    found = run_recipe("best", pairs, jobs=1).experiment
    assert [each.system for each in found.results] == ["everyday"]
    assert np.isfinite(found.results[0].scores).mean() > 0.8
    assert [each.system for each in found.skipped] == ["best", "best_without_top_n"]


def test_a_long_list_of_pairs_loses_only_its_few_leaking_trials(pairs):
    pairs.write_text(pairs.read_text() + "1 id0/v0/a.wav id0/v0/a.wav\n")
    found = run({"mgm": MGM}, pairs)
    assert found.results[0].scores.shape == (132,)
    assert any("1 trial with the same audio" in note for note in map(str, found.notes))


def test_costs_come_from_the_recipe_or_else_from_the_corpus(split):
    voxsrc = Costs(miss=1.0, p_target=0.05)
    corpus = replace(load_corpus(split), costs=voxsrc)
    found = run({"mgm": MGM}, corpus)
    assert found.costs == voxsrc and tomllib.loads(found.recipe)["costs"]["p_target"] == 0.05
    assert run({"mgm": MGM}, corpus, costs={"miss": 5}).costs == Costs(miss=5.0)
    assert run({"mgm": MGM}, split, costs="voxsrc").costs == voxsrc
    with pytest.raises(SpkframeError, match="the recipe: costs: no detection costs are named"):
        run_recipe(tomllib.loads(RECIPE) | {"costs": "vox"}, split)


def test_the_terminal_leaves_out_routine_notes_and_counts_a_long_list(voices):
    brief = [
        Utterance(f"q{number}", f"q{number}", AudioArray(noise, RATE))
        for number, noise in enumerate(np.random.default_rng(0).normal(0, 0.1, (7, RATE)))
    ]
    recipe = {
        "title": "On a simulated telephone",
        "protocol": SHORT,
        "systems": {"mgm": MGM | {"frontend": ["telephone", "filterbank"]}},
    }
    report = run_recipe(recipe, Corpus("voices", (*spoken(voices), *brief)), jobs=1)
    assert "q0, q1, q2 and 4 more." in str(report)
    for words in ("Speakers: 3", "channel is simulated", "q5, q6."):
        assert words in " ".join(report.notes) and words not in str(report)


def test_what_copies_cost_is_said(voices):
    whole = spoken(voices)
    first = whole[0]
    part = replace(first, name="part", start=0.0, end=2.0)
    overlapping = [part, replace(first, start=1.0), *whole[1:]]
    notes = " ".join(map(str, run({"mgm": MGM}, overlapping).notes))
    assert f"copy of other audio: {first.name} (by 1.0 s)" in notes
    alike = [replace(each, recording=first.recording) for each in whole]
    with pytest.raises(SpkframeError, match=r"two speakers.*copies of other audio"):
        run({"mgm": MGM}, alike)
