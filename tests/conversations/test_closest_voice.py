"""A test of several voices scores alike in a run, a `Recognizer` and a library."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from library_support import RATE, voice
from spkframe import AudioArray, Corpus, Library, Recognizer, SpkframeError, Utterance, run_recipe
from spkframe.audio import AudioFile
from spkframe.plugin import Clusterer, Trials

HUM = {"frontend": ["loud", "filterbank", "timbre"], "model": "centroid"}
NAMES = ["s0", "s1", "s2"]


def split_of(enrolments, tests):
    roles = {"enroll": enrolments, "test": tests}
    utterances = [
        Utterance(f"{role} {n}", NAMES[n], AudioArray(samples, RATE), role=role)
        for role, own in roles.items()
        for n, samples in enumerate(own)
    ]
    return Corpus("voices", tuple(utterances), synthetic=True)


def scores_everywhere(system, enrolments, tests):
    """[speaker, test] from a run, after checking that the others agree with it."""
    recipe = {"systems": {"a": system}}
    expected = run_recipe(recipe, split_of(enrolments, tests), jobs=1).experiment.results[0].scores
    enrolments, tests = ([(each, RATE) for each in own] for own in (enrolments, tests))
    recognizer = Recognizer(recipe, jobs=1).fit(enrolments, NAMES)
    library = Library(recipe=recipe, jobs=1)
    for name, audio in zip(NAMES, enrolments, strict=True):
        library.enroll(name, audio, force=True)
    identified = [[library.identify(test).scores[name] for name in NAMES] for test in tests]
    for scores in (recognizer.decision_function(tests), identified):
        np.testing.assert_allclose(np.transpose(scores), expected, rtol=1e-4, atol=1e-4)
    return expected


@pytest.fixture
def hums(hum, talk):
    """Three enrolments; a test of the first two voices, and one of the third alone."""
    enrolments = [talk((number, 4)) for number in (1, 2, 3)]
    return enrolments, [talk((1, 8), (None, 1), (2, 6)), talk((3, 9))]


def test_the_closest_voice_scores_as_it_would_alone(hums):
    enrolments, (both, third) = hums
    closest = scores_everywhere(HUM | {"voices": "closest"}, enrolments, [both, third])
    alone = scores_everywhere(HUM, enrolments, [both[: 8 * RATE], both[9 * RATE :], third])
    np.testing.assert_allclose(closest[:, 0], alone[:, :2].max(axis=1), atol=0.01)
    np.testing.assert_allclose(closest[:, 1], alone[:, 2], atol=1e-5)
    whole = scores_everywhere(HUM, enrolments, [both])
    assert (whole[:2, 0] < closest[:2, 0] - 0.1).all()


def test_chosen_trials_on_part_of_a_recording_and_a_sweep(hums, talk):
    enrolments, tests = hums
    recipe = {"systems": {"a": HUM | {"sweep": {"voices": ["one", "closest"]}}}}
    full = run_recipe(recipe, split_of(enrolments, tests), jobs=1).experiment.results
    assert [each.system for each in full] == ["a[voices=one]", "a[voices=closest]"]

    corpus = split_of(enrolments, [np.concatenate([talk((3, 5)), tests[0]]), tests[1]])
    parts = [replace(u, start=5.0) if u.name == "test 0" else u for u in corpus.utterances]
    every = Trials.every_pair(NAMES, ["test 0", "test 1"], NAMES, NAMES[:2])
    model, test = np.array([2, 0, 1, 1]), np.array([0, 0, 1, 0])
    trials = replace(every, model=model, test=test, target=every.target[model, test])
    chosen = run_recipe(recipe, replace(corpus, utterances=tuple(parts), trials=trials), jobs=1)
    for found, matrix in zip(chosen.experiment.results, full, strict=True):
        np.testing.assert_allclose(found.scores, matrix.scores[model, test], atol=1e-4)


def test_a_ready_made_system_scores_the_closest_voice(speech):
    readers = []
    for folder in sorted(speech.glob("LibriSpeech/dev-clean/*/"))[:3]:
        files = sorted(min(folder.iterdir()).glob("*-*-*"))[:9]
        readers.append(np.concatenate([next(AudioFile(f).read([(0, 8)], RATE)) for f in files]))
    enrolments = [each[: 10 * RATE] for each in readers]
    turns = [each[at * RATE : (at + 4) * RATE] for at in (12, 16, 20) for each in readers[:2]]
    tests = [np.concatenate(turns)]
    closest = scores_everywhere({"ready": "everyday"}, enrolments, tests)
    whole = scores_everywhere({"ready": "everyday", "voices": "one"}, enrolments, tests)
    assert (closest[:2] > whole[:2] + 1).all()


def test_a_fusion_takes_the_choice_of_its_parts_and_a_file_keeps_it(hum, tmp_path):
    systems = {"a": HUM | {"voices": "closest"}, "b": HUM, "both": {"fuse": ["a", "b"]}}
    for only, voices in {"both": "closest", "b": "one"}.items():
        Recognizer({"systems": systems}, only=only).save(tmp_path / f"{only}.h5")
        assert Recognizer.load(tmp_path / f"{only}.h5").system.voices == voices
    assert Recognizer("everyday").system.voices == "closest"
    with pytest.raises(SpkframeError, match="Did you mean 'closest'"):
        Recognizer({"systems": {"a": HUM | {"voices": "closet"}}}).fit([voice(0)], ["a"])


def test_a_fallback_is_narrow_band_only_if_it_is(hum, talk):
    plain = {"frontend": ["loud", "filterbank", "timbre"], "model": "centroid"}
    first = plain | {"frontend": ["gentle", *plain["frontend"]]}
    for high_hz, band in {8000: "wide", 3400: "narrow"}.items():
        second = plain | {"filterbank": {"high_hz": high_hz}}
        systems = {"first": first, "second": second, "either": {"fallback": ["first", "second"]}}
        library = Library(recipe={"systems": systems}, only="either", jobs=1)
        library.enroll("quiet", (talk((1, 3)), RATE))
        assert library.identify((talk((1, 2)), RATE)).band == "wide"
        found = library.identify((8 * talk((1, 2)), RATE))
        assert (found.band, "narrow band" in found.notes) == (band, band == "narrow")
        library.enroll("loud", (8 * talk((2, 3)), RATE))
        assert [each.band for each in library.speakers()] == [band, "wide"]


@dataclass(frozen=True)
class JoinsWithCaution(Clusterer):
    """Finds the halves of a recording, and with caution takes them for one person."""

    name = "joins_with_caution"

    def cluster(self, speech, fewest, most):
        is_late = speech.times.mean(axis=1) > speech.times.max() / 2
        return np.zeros(len(speech), int) if speech.cautious else is_late.astype(int)


def test_voices_that_name_two_enrolled_people_are_not_joined(hums, talk, register):
    register(JoinsWithCaution)
    system = HUM | {
        "normalizers": ["quality_calibration"],
        "quality_calibration": {"gain": 100, "offset": -90},
    }
    enrolments = hums[0]
    tests = [talk((first, 6), (None, 1), (second, 6)) for first, second in [(1, 2), (1, 5), (3, 3)]]
    whole = scores_everywhere(system, enrolments, tests)
    system |= {"voices": "closest", "clusterer": "joins_with_caution"}
    scores = scores_everywhere(system, enrolments, tests)
    assert (scores[:2, 0] > whole[:2, 0] + 5).all()
    np.testing.assert_allclose(scores[:, 1:], whole[:, 1:], atol=1e-3)

    library = Library(recipe={"systems": {"a": system}}, jobs=1)
    for name, samples in zip(NAMES, enrolments, strict=True):
        library.enroll(name, (samples, RATE), force=True)
    assert {each.speaker for each in library.identify((tests[0], RATE)).speakers} == {"s0", "s1"}
