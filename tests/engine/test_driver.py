"""The driver against the same steps applied by hand, and what steps may learn from."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest

from core_support import RECIPE, scores_of, write_split
from spkframe import AudioArray, Corpus, Recognizer, SpkframeError, Utterance, run_recipe
from spkframe.plugin import PHONE_CLASSES, Audio, Cohort, FrameFilter, ScoreNormalizer, Span, Trials
from spkframe.testing.fixtures import RATE, PlainBands, PlainModel, PlainScorer, ToyVoice, toy_split

PLAIN = {"frontend": ["plain_bands"], "model": "plain_model", "scorer": "plain_scorer"}


@dataclass(frozen=True)
class Spy(PlainModel):
    name = "spy"
    seen: ClassVar[list] = []

    def enroll(self, frames, rng):
        self.seen.append(frames)
        return super().enroll(frames, rng)


@pytest.fixture(autouse=True)
def steps(register, monkeypatch, tmp_path):
    """With a cache of the test's own, so that every step really runs."""
    register(PlainBands, PlainModel, PlainScorer, Spy, Witness, Learner, Tuner)
    monkeypatch.setenv("SPKFRAME_CACHE", str(tmp_path / "own cache"))


def by_hand(excerpt):
    samples = excerpt.spans[0].recording.samples
    return PlainBands().apply(Audio(samples - samples.mean(), RATE)).values


def matrix_by_hand(enrolments, tests):
    means = [by_hand(each).mean(axis=0) for each in enrolments]
    return np.array(
        [[-np.linalg.norm(by_hand(t) - m, axis=1).mean() for t in tests] for m in means]
    )


def scored(system, split=None, **others):
    split = split or toy_split()
    roles = {"enroll": split.enrolments, "test": split.tests, "background": split.background}
    utterances = tuple(
        Utterance(f"{each.name} {n}" if n else each.name, each.speaker, role=role, **vars(span))
        for role, excerpts in roles.items()
        for each in excerpts
        for n, span in enumerate(each.spans)
    )
    corpus = Corpus("toy", utterances, trials=split.trials, synthetic=True)
    report = run_recipe({"systems": {"a": system, **others}}, corpus, only=["a"], jobs=1)
    return report.experiment.results[0].scores


def frames_of(*spans):
    """As they reach the model, of an enrolment of these spans."""
    split = toy_split()
    spied = PLAIN | {"model": "spy"}
    scored(spied, replace(split, enrolments=(replace(split.enrolments[0], spans=spans),)))
    return Spy.seen[-1]


def test_scores_match_a_plain_loop():
    split = toy_split()
    np.testing.assert_allclose(scored(PLAIN), matrix_by_hand(split.enrolments, split.tests), 1e-4)


def test_a_test_with_too_many_block_scores_is_scored_in_pieces(monkeypatch):
    enrolments = [ToyVoice(number, 0, 0.2) for number in range(570)]
    recognizer = Recognizer({"systems": {"a": PLAIN}}).fit(enrolments, range(570))
    lengths, original = [], PlainModel.log_likelihood
    monkeypatch.setattr(
        PlainModel, "log_likelihood", lambda *a: lengths.append(len(a[2])) or original(*a)
    )
    test = AudioArray(np.tile(ToyVoice(0, 1, 3.0).samples, 100), RATE)
    scores, frames = recognizer.decision_function([test])[0], recognizer.features(test).values
    assert set(lengths) == {15_000}
    mean = recognizer.features(enrolments[0]).values.mean(axis=0)
    assert scores[0] == pytest.approx(-np.linalg.norm(frames - mean, axis=1).mean(), rel=1e-4)


def test_chosen_pairs_cost_only_their_trials(monkeypatch):
    split, full = toy_split(), scored(PLAIN)
    model, test = np.array([3, 0, 1, 0]), np.array([7, 2, 2, 0])
    models, tests = [each.speaker for each in split.enrolments], split.tests
    every = Trials.every_pair(models, [t.name for t in tests], models, [t.speaker for t in tests])
    trials = replace(every, model=model, test=test, target=every.target[model, test])
    calls, original = [], PlainModel.log_likelihood
    monkeypatch.setattr(PlainModel, "log_likelihood", lambda *a: calls.append(1) or original(*a))
    np.testing.assert_allclose(
        scored(PLAIN, replace(split, trials=trials)), full[model, test], 1e-6
    )
    assert len(calls) == 4


def test_fusion_is_the_mean_of_its_parts():
    narrow = PLAIN | {"frontend": ["telephone", "plain_bands"]}
    expected = (scored(PLAIN) + scored(narrow)) / 2
    fused = scored({"fuse": ["wide", "narrow"]}, wide=PLAIN, narrow=narrow)
    np.testing.assert_allclose(fused, expected, rtol=1e-6)


@dataclass(frozen=True)
class Witness(ScoreNormalizer):
    name = "witness"
    seen: ClassVar[list] = []

    def cohorts(self):
        return set(Cohort)

    def apply(self, scores):
        self.seen.append(scores)
        return scores.values


def test_cohorts_are_scored_as_declared():
    split = toy_split()
    split = replace(split, background=split.background[::3])
    scored(PLAIN | {"normalizers": ["witness"]}, split)
    scores = Witness.seen[-1]
    for cohort, models, tests in [
        (Cohort.BACKGROUND_MODELS, split.background, split.tests),
        (Cohort.BACKGROUND_AUDIO, split.enrolments, split.background),
        (Cohort.ENROLLED_AUDIO, split.enrolments, split.enrolments),
    ]:
        np.testing.assert_allclose(
            scores.cohorts[cohort].values, matrix_by_hand(models, tests), 1e-4
        )
    rivals = matrix_by_hand(split.background, split.enrolments)
    np.testing.assert_allclose(scores.cohorts[Cohort.BACKGROUND_ON_ENROLLED].values.T, rivals, 1e-4)
    assert list(scores.cohorts[Cohort.ENROLLED_AUDIO].speakers) == list(scores.model_speakers)
    assert not set(scores.cohorts[Cohort.BACKGROUND_AUDIO].speakers) & set(scores.model_speakers)


@dataclass(frozen=True)
class Learner(FrameFilter):
    name = "learner"
    seen: ClassVar[list] = []

    def learns_from(self):
        return {"background"}

    def fit(self, training):
        self.seen.append([(each.speaker, each.session) for each in training.background])
        return {"count": np.array(len(self.seen[-1]))}

    def apply(self, frames, rng):
        return frames


@dataclass(frozen=True)
class Tuner(ScoreNormalizer):
    name = "tuner"

    def learns_from(self):
        return {"tuning"}

    def fit(self, training):
        return {"models": np.array(len(training.tuning_scores().targets))}

    def apply(self, scores):
        return scores.values

    def facts(self, channels):
        return {"tuning_models": int(self.state["models"])}


def test_tuning_speakers_stay_out_of_the_models_that_score_them(run, tmp_path):
    Learner.seen.clear()
    settings = {"frontend": ["mfcc", "learner"], "normalizers": ["tuner"]}
    facts = run(settings=settings).experiment.results[0].facts
    for_figures, for_tuning = ({speaker for speaker, _ in each} for each in Learner.seen)
    assert for_figures == {f"b{number}" for number in range(100, 106)}
    assert for_tuning < for_figures
    assert facts["tuning_models"] == len(for_figures - for_tuning) == 3


def test_a_system_that_needs_missing_speech_is_refused_before_any_work(run, work, tmp_path):
    bare = write_split(tmp_path / "bare", background=0)
    with pytest.raises(SpkframeError, match=r"needs background speakers.*Add background/"):
        run(corpus=bare, settings={"frontend": ["mfcc", "learner"]})
    with pytest.raises(SpkframeError, match=r"needs tuning speakers.*Add tune/"):
        run(corpus=bare, settings={"normalizers": ["tuner"]})
    assert not work


def test_augmented_copies_are_new_sessions_of_the_same_speakers():
    scored(PLAIN | {"frontend": ["plain_bands", "learner"], "augment": ["telephone"]})
    seen = Learner.seen[-1]
    assert len(set(seen)) == len(seen) == 2 * len(toy_split().background)
    assert {speaker for speaker, _ in seen} == {each.speaker for each in toy_split().background}


def test_a_step_for_tests_leaves_enrolment_alone(run, work):
    text = (
        RECIPE
        + '[conditions.clean]\n[conditions.noisy]\nfrontend = ["telephone", "mfcc", "speech"]'
    )
    scores = scores_of(run(text + '\ntelephone.apply_to = ["test"]'))
    assert not np.allclose(scores["clean", "plain"], scores["noisy", "plain"])
    assert work["models"] == 4


def test_a_given_split_keeps_the_nearest_duration_and_other_conditions(run):
    conditions = """
        [conditions.long]
        protocol.test_seconds = 10
        [conditions.short]
        [conditions.same]
        protocol.training = "several_sessions"
        [conditions.coarse]
        mfcc.coefficients = 4
    """
    report = run(RECIPE + conditions, only=["plain"])
    assert list(scores_of(report)) == [("short", "plain"), ("coarse", "plain")]


def test_frames_know_their_time_phone_and_take():
    voice = ToyVoice(0, 0, 2.0)
    frames = frames_of(
        Span(voice, 0.5, 0.8, "a"), Span(voice, 1.0, 1.2, "a"), Span(voice, 0, 0.1, "b")
    )
    np.testing.assert_allclose(frames.times[:, 0], np.arange(60) / 100, atol=1e-9)
    source_frames = np.r_[50:80, 100:120, 0:10]
    assert list(frames.phones) == list(source_frames // 5 % len(PHONE_CLASSES))
    assert list(frames.takes) == [0] * 50 + [1] * 10


def test_dc_and_digital_silence_change_no_frame():
    voice = ToyVoice(0, 0, 2.0).samples
    gapped = np.concatenate([np.zeros(1600), voice[:RATE], np.zeros(8000), voice[RATE:]]) + 0.1
    clean, frames = (frames_of(Span(AudioArray(each, RATE))) for each in (voice, gapped))
    np.testing.assert_allclose(frames.values, clean.values, atol=0.01)
    assert frames.times[[0, 100], 0] == pytest.approx([0.1, 1.6])


def test_a_long_recording_is_read_in_takes():
    frames = frames_of(Span(AudioArray(np.tile(ToyVoice(0, 0, 2.0).samples, 151), RATE)))
    assert np.bincount(frames.takes).tolist() == [15_100, 15_100]
