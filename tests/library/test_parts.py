"""The default system on real speech in which another voice spoils a part."""

import re
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import spkframe
from library_support import RATE, write
from spkframe import Archive, AudioArray, Corpus, Library, Recognizer, Utterance
from spkframe.data.decision import part_note
from spkframe.engine.pipeline.clip import Clip
from spkframe.library.systems import choosing

READERS = {"Ann": "1272", "Bob": "1462", "stranger": "2035"}


@pytest.fixture(scope="module")
def talk(speech, networks):
    """Each reader's samples: 15 s to enrol, and 3 s of another chapter, all equally loud."""

    def read(chapter, seconds):
        files = sorted(file for file in chapter.iterdir() if file.suffix != ".txt")
        samples = np.concatenate([soundfile.read(file, dtype="float32")[0] for file in files[:4]])
        samples = samples[RATE // 2 :][: seconds * RATE]
        return 0.05 * samples / samples.std()

    talk = {}
    for name, reader in READERS.items():
        first, second, *_ = sorted((speech / "LibriSpeech/dev-clean" / reader).iterdir())
        talk[name] = read(first, 15), read(second, 3)
    return talk


@pytest.fixture(scope="module")
def library(talk):
    library = Library()
    for name in ("Ann", "Bob"):
        library.enroll(name, (talk[name][0], RATE))
    return library


def in_turn(talk, *names):
    """Two seconds of each."""
    return np.concatenate([talk[name][1][: 2 * RATE] for name in names]), RATE


def matched(notes):
    """The start and the end in the one note about a part."""
    (times,) = re.findall(r"only part of .* matched \(([\d.]+)-([\d.]+) s\)", "\n".join(notes))
    return tuple(map(float, times))


def is_second_turn(notes):
    start, end = matched(notes)
    return 1.4 < start < 2.7 and end > 3.3


def scores_in_a_run(talk, audio, cache):
    """Ann's and Bob's."""
    utterances = [
        Utterance(name, name, AudioArray(talk[name][0], RATE), role="enroll")
        for name in ("Ann", "Bob")
    ]
    utterances.append(Utterance("both", "Ann", AudioArray(*audio), role="test"))
    recipe = {"systems": {"default": {"ready": "everyday_fused"}}}
    report = spkframe.run_recipe(recipe, Corpus("", tuple(utterances)), cache=cache, jobs=1)
    return report.experiment.results[0].scores.ravel()


def test_one_voice_is_scored_whole(talk, library):
    audio = talk["Ann"][1], RATE
    answer = library.identify(audio)
    assert answer.speaker == "Ann"
    assert not any("part" in note for note in answer.notes)
    assert (library.explain(audio).kept == 1).all()
    assert library.recognizer.features(audio).values.shape == (1, 192)


def test_someone_is_named_after_a_stranger_and_the_part_is_told(talk, library):
    audio = in_turn(talk, "stranger", "Ann")
    answer, claim = library.identify(audio), library.verify("Ann", audio)
    assert [voice.speaker for voice in answer.speakers] == ["Ann"]
    assert claim.accepted
    assert is_second_turn(answer.notes)
    assert is_second_turn(claim.notes)
    assert not library.verify("Bob", audio).accepted

    explanation = library.explain(audio)
    assert explanation.speakers == ("Ann",)
    kept, middles = explanation.kept[0, 0], explanation.times.mean(axis=1)
    assert (kept[middles < 1.3] == 0).all()
    assert (kept[(middles > 2.8) & (middles < 3.2)] == 1).all()
    mean = np.average(explanation.scores[0].mean(axis=0), weights=kept * explanation.weights)
    assert mean == pytest.approx(answer.score, abs=1e-3)


def test_both_of_only_two_enrolled_people_are_listed(talk, library):
    audio = in_turn(talk, "Ann", "Bob")
    voices = {voice.speaker: voice for voice in library.identify(audio).speakers}
    assert voices.keys() == {"Ann", "Bob"}
    assert is_second_turn(voices["Bob"].notes)
    assert all(voice.probability > 0.9 for voice in voices.values())
    assert sum(voice.seconds for voice in voices.values()) <= 4
    assert library.verify("Bob", audio).voices == 2


def test_a_part_ends_at_a_long_pause(talk, library):
    pause = np.random.default_rng(0).normal(0, 1e-4, 3 * RATE).astype(np.float32)
    ann, bob = (talk[name][1][: 2 * RATE] for name in ("Ann", "Bob"))
    answer = library.identify((np.concatenate([ann, pause, bob]), RATE))
    parts = {voice.speaker: matched(voice.notes) for voice in answer.speakers}
    assert parts["Ann"][1] < 2.3
    assert parts["Bob"][0] > 4.7


def test_a_scattered_part_is_summed_up():
    part = np.array([[1, 2], [4, 6], [7, 8], [20, 23.5]])
    assert str(part_note(part)).endswith("(8 s within 1.0-23.5 s)")
    assert str(part_note(part[:2])).endswith("(1.0-2.0 s, 4.0-6.0 s)")


def test_someone_who_only_talks_over_another_voice_is_found(talk, library, tmp_path):
    ann = talk["Ann"][0][: 10 * RATE].copy()
    ann[4 * RATE :] += 2 * np.tile(talk["Bob"][1], 2)
    audio = np.concatenate([talk["stranger"][0], ann]), RATE
    answer = library.identify(audio)
    voices = {voice.speaker: voice for voice in answer.speakers}
    assert voices.keys() == {None, "Ann", "Bob"}
    assert "where people speak at once" in voices["Bob"].notes
    assert library.verify("Bob", audio).accepted
    match = spkframe.match(audio, (talk["Bob"][0], RATE))
    assert (match.same, match.voices) == (True, (2, 1))
    expected = [answer.scores["Ann"], answer.scores["Bob"]]
    np.testing.assert_allclose(scores_in_a_run(talk, audio, tmp_path), expected, 1e-3)

    without_bob = Library()
    without_bob.enroll("Ann", (talk["Ann"][0], RATE))
    assert [voice.speaker for voice in without_bob.identify(audio).speakers] == [None, "Ann"]


def test_a_run_says_that_a_selector_has_no_windows(networks):
    recipe = {
        "corpus": "synthetic:speakers=3,sessions=1,seconds=6",
        "protocol": {"name": "speech_blocks", "train_seconds": 2, "test_seconds": 2},
    }
    system = {"frontend": ["kaldi_fbank", "onnx"], "model": "centroid", "blocks": ["best_part"]}
    for options, has_note in (({}, True), ({"window_frames": 100}, False)):
        report = spkframe.run_recipe(recipe | {"systems": {"a": system | {"onnx": options}}})
        assert ("'best_part' has no windows" in str(report)) == has_note


def test_one_person_under_two_names_is_listed_once(talk):
    library = Library()
    for name, half in zip(("Ann", "Annie"), np.split(talk["Ann"][0], 2), strict=True):
        library.enroll(name, (half, RATE))
    answer = library.identify(in_turn(talk, "Ann", "stranger", "Ann"), threshold=-5)
    assert len(answer.speakers) == 1


def test_a_run_and_a_recognizer_score_a_part_as_identify_does(talk, library, tmp_path):
    audio = in_turn(talk, "Ann", "Bob")
    scores = library.identify(audio).scores
    expected = [scores["Ann"], scores["Bob"]]
    np.testing.assert_allclose(library.recognizer.decision_function([audio])[0], expected, 1e-4)
    for _ in ("computed", "cached"):
        np.testing.assert_allclose(scores_in_a_run(talk, audio, tmp_path), expected, 1e-3)


def test_match_finds_a_part_of_either_side(talk):
    clean, spoiled = (talk["Ann"][0][: 7 * RATE], RATE), in_turn(talk, "stranger", "Ann")
    one_way, other_way = spkframe.match(clean, spoiled), spkframe.match(spoiled, clean)
    assert one_way.same
    assert one_way.llr == other_way.llr == pytest.approx(Recognizer().compare(clean, spoiled))
    assert is_second_turn(one_way.notes)
    assert "the second" in one_way.notes[-1]
    assert "the first" in other_way.notes[-1]
    assert not spkframe.match((talk["Bob"][1], RATE), spoiled).same


def test_find_takes_a_part_of_its_clip(talk, tmp_path):
    archive = Archive(tmp_path / "archive.h5")
    archive.add([write(tmp_path / f"{name}.wav", (talk[name][0], RATE)) for name in ("Ann", "Bob")])
    ann, bob = archive.find(write(tmp_path / "clip.wav", in_turn(talk, "stranger", "Ann")))
    assert (ann.accepted, bob.accepted, bob.notes) == (True, False, ())
    assert ann.file.endswith("Ann.wav")
    assert is_second_turn(ann.notes)


def test_a_stream_tells_the_part_in_its_own_seconds(talk, library):
    samples = np.concatenate([np.zeros(3 * RATE), talk["stranger"][1], talk["Ann"][1]])
    stream = library.stream(RATE, options=spkframe.LiveOptions(hop=3.0, change=1000))
    stream.feed(samples)
    (last,) = stream.reset()
    assert last.answer.speaker == "Ann"
    start, end = matched(last.answer.notes)
    assert 5 < start < end <= last.time


def test_a_stream_ends_a_turn_where_a_stranger_takes_over(talk, library):
    samples = np.concatenate([talk["Ann"][1], talk["stranger"][0][: 3 * RATE]])
    options = spkframe.LiveOptions(pause=10.0)
    *_, ended, dropped = library.stream(RATE, options=options).changes(samples)
    assert (ended.answer.speaker, ended.answer.final, dropped.answer.speaker) == ("Ann", True, None)
    assert ended.answer.end == pytest.approx(3, abs=0.5)
    assert dropped.time <= 3 + 2


def test_a_stream_gives_no_name_while_two_people_speak(talk, library):
    samples = talk["Ann"][0][: 6 * RATE].copy()
    samples[3 * RATE :] += talk["stranger"][1]
    changes = library.stream(RATE).changes(samples)
    withheld = [time for time, answer in changes if "several people speak at once" in answer.notes]
    assert changes[0].answer.speaker == "Ann"
    assert 3 < withheld[0] < 5.5


def test_files_from_before_selection_keep_their_system_until_a_rebuild(talk, tmp_path, monkeypatch):
    name, today = "everyday_campplus", Recognizer("everyday_campplus").system
    parts = [
        replace(part, blocks=(), frontend=tuple(step.without_windows() for step in part.frontend))
        for part in today.parts
    ]
    files = [write(tmp_path / f"{who}.wav", (talk[who][0], RATE)) for who in ("Ann", "Bob")]
    with monkeypatch.context() as before:
        before.setattr(choosing, "ready_system", lambda _: replace(today, parts=tuple(parts)))
        Library(tmp_path / "voices.h5", recipe=name).enroll("Ann", files[0])
        Archive(tmp_path / "archive.h5", recognizer=Recognizer(name)).add(files[:1])

    # The same commands still work.
    assert Archive(tmp_path / "archive.h5", recognizer=Recognizer(name)).add(files[1:]).added
    stored = Library(tmp_path / "voices.h5", recipe=name)
    assert "as it was when it was made" in stored.enroll("Bob", files[1]).notes[0]

    audio = in_turn(talk, "stranger", "Ann")
    whole = stored.identify(audio)
    assert not any("part" in note for note in whole.notes)
    stored.rebuild(*files)
    assert is_second_turn(stored.identify(audio).notes)
    assert stored.identify(audio).score > whole.score + 2


def test_times_in_a_clip_are_found_in_its_recording():
    clip = Clip(AudioArray(np.zeros(20 * RATE), RATE), [(1, 3), (10, 15)])
    times = clip.in_recording(np.array([[0.5, 1], [1.5, 3]]))
    np.testing.assert_allclose(times, [[1.5, 2], [2.5, 3], [10, 11]])
