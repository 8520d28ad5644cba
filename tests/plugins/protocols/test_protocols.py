from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pytest

from spkframe.corpora import load_corpus
from spkframe.plugin import Audio, AudioInfo, Corpus, Recording, SpkframeError, Utterance
from spkframe_frontend import Filterbank, Mfcc
from spkframe_protocols import Nist96, Sentences, SpeechBlocks
from spkframe_synthetic import SyntheticVoices

RATE = 16_000


@dataclass(frozen=True)
class Tone(Recording):
    """A tone that is 60 dB quieter in the last quarter of every second."""

    content: str
    seconds: float
    seekable = True

    def __str__(self):
        return self.content

    @property
    def info(self):
        return AudioInfo(self.seconds, RATE, 1)

    @property
    def digest(self):
        return self.content

    def read(self, intervals, rate):
        for start, end in intervals:
            times = np.arange(round(start * rate), round(min(end, self.seconds) * rate)) / rate
            yield (np.sin(3000 * times) * np.where(times % 1 < 0.75, 0.1, 1e-4)).astype(np.float32)


def spoken(speaker, *sessions, **labels):
    """Each session is a list of file lengths."""
    return [
        Utterance(name, speaker, Tone(name, seconds), session=str(session), **labels)
        for session, lengths in enumerate(sessions)
        for number, seconds in enumerate(lengths)
        for name in [f"{speaker}-{session}-{number}"]
    ]


def alike(count, *sessions, **labels):
    return [each for speaker in range(count) for each in spoken(f"p{speaker}", *sessions, **labels)]


def audio(span):
    return Audio(next(span.recording.read([(span.start, span.stop)], RATE)), RATE)


def analyze(steps, excerpts):
    return (steps[0].apply(audio(excerpt.spans[0])) for excerpt in excerpts)


def cut(protocol, utterances, seed=0, analyze=analyze):
    return protocol.cut(Corpus("corpus", tuple(utterances)), np.random.default_rng(seed), analyze)


def seconds(excerpt):
    return sum(span.stop - span.start for span in excerpt.spans)


def sessions(excerpt):
    return {span.session for span in excerpt.spans}


def files(*excerpts):
    return list(dict.fromkeys(str(span.recording) for each in excerpts for span in each.spans))


def who(excerpts):
    return {excerpt.speaker for excerpt in excerpts}


def assert_no_audio_is_shared(excerpts):
    intervals = defaultdict(list)
    for excerpt in excerpts:
        for span in excerpt.spans:
            assert 0 <= span.start < span.stop <= span.recording.info.seconds
            intervals[span.recording.digest].append((span.start, span.stop))
    for used in intervals.values():
        assert all(first[1] <= second[0] + 1e-6 for first, second in pairwise(sorted(used)))


@pytest.mark.parametrize("training", ["one_session", "several_sessions"])
@pytest.mark.parametrize("seed", range(4))
def test_nist96_keeps_its_promises_on_ragged_corpora(seed, training):
    rng = np.random.default_rng(seed)
    corpus = []
    for speaker in range(40):
        lengths = [rng.uniform(0.1, 20, rng.integers(1, 9)) for _ in range(rng.integers(1, 5))]
        corpus += spoken(f"p{speaker}", *lengths)
    protocol = Nist96(train_seconds=40, training=training, tuning_share=0.1)
    split = cut(protocol, corpus, seed)
    tuning = split.tuning
    enrolments, tests = split.enrolments + tuning.enrolments, split.tests + tuning.tests

    assert_no_audio_is_shared(enrolments + tests + split.background)
    assert [seconds(each) for each in enrolments] == pytest.approx([40] * len(enrolments))
    assert [seconds(each) for each in tests] == pytest.approx([3] * len(tests))
    assert {len(sessions(each)) > 1 for each in enrolments} == {training != "one_session"}
    assert all(len(sessions(each)) == 1 for each in tests + split.background)
    assert all(seconds(each) < 15.001 for each in split.background)
    assert len({each.name for each in tests}) == len(tests)
    for enrolment in enrolments:
        held = {each.session for each in corpus if each.speaker == enrolment.speaker}
        tested = {test.spans[0].session for test in tests if test.speaker == enrolment.speaker}
        assert held == sessions(enrolment) or not tested & sessions(enrolment)

    roles = [who(split.enrolments + split.tests), who(tuning.enrolments), who(split.background)]
    assert sum(map(len, roles)) == len(set.union(*roles))
    assert set.union(*roles) | set(split.left_out) == who(corpus)
    assert who(split.tests) - who(split.enrolments)
    assert tuning.background == split.background

    longer = cut(replace(protocol, test_seconds=30), corpus, seed)
    assert (longer.enrolments, longer.background) == (split.enrolments, split.background)
    assert longer.tuning.enrolments == tuning.enrolments


def test_the_seed_chooses_the_roles():
    corpus = alike(20, [130], [30])
    first, again, other = (who(cut(Nist96(), corpus, seed).enrolments) for seed in (0, 0, 1))
    assert first == again != other
    assert len(first) == 20 - 3 - 4


@pytest.mark.parametrize("seed", range(5))
def test_the_background_has_the_sexes_in_proportion(seed):
    corpus = SyntheticVoices().load("synthetic:speakers=20").utterances
    background = who(cut(Nist96(max_tests=1), corpus, seed).background)
    assert Counter(name[0] for name in background) == {"f": 2, "m": 2}


@pytest.mark.parametrize(
    ("training", "expected"),
    [
        ("one_session", {"s1"}),
        ("one_handset", {"s1", "s2"}),
        ("two_handsets", {"s1", "s3"}),
        ("several_sessions", {"s1", "s2"}),
    ],
)
def test_training_conditions(training, expected):
    corpus = SyntheticVoices().load("synthetic:speakers=4,sessions=4").utterances
    split = cut(Nist96(training=training, impostor_share=0, max_tests=6), corpus)
    for enrolment in split.enrolments:
        for session in expected:
            part = replace(enrolment, spans=[s for s in enrolment.spans if s.session == session])
            assert seconds(part) == pytest.approx(120 / len(expected))
    counts = Counter(test.spans[0].session for test in split.tests)
    assert counts.keys() == {"s1", "s2", "s3", "s4"} - expected
    assert len(set(counts.values())) == 1
    assert "Enrolment and test come from different sessions." in map(str, split.notes)


def test_handset_conditions_need_labels():
    with pytest.raises(SpkframeError, match=r"no handset labels.*several_sessions"):
        cut(Nist96(training="two_handsets"), alike(4, [100], [100], [100]))


def test_the_note_owns_up_to_shared_and_unknown_sessions():
    corpus = alike(3, [200]) + spoken("q", [200], [9])
    protocol = Nist96(impostor_share=0, background_share=0)
    assert "share a session for 3 of 4 speakers" in str(cut(protocol, corpus).notes[-1])
    unlabelled = [replace(each, session=None) for each in corpus]
    assert "may share a session." in str(cut(protocol, unlabelled).notes[-1])


def test_short_speakers_are_named_and_set_aside_first():
    corpus = alike(5, [130], [30]) + spoken("brief", [2]) + spoken("untested", [120])
    split = cut(Nist96(background_share=0), corpus + spoken("spare", [60]))
    assert split.left_out == {
        "brief": "not enrolled, which needs 120 s in one session",
        "spare": "not enrolled, which needs 120 s in one session; used as an impostor",
        "untested": "enrolled, with too little audio left for a test",
    }
    assert who(split.tests) - who(split.enrolments) == {"spare"}


@pytest.mark.parametrize(
    ("protocol", "count", "message"),
    [
        (Nist96(), 6, "--set protocol.train_seconds=12"),
        (Nist96(), 1, "two speakers, and found 'p0'"),
        (Nist96(train_seconds=10, test_seconds=30), 6, "Lower protocol.test_seconds"),
        (Nist96(train_seconds=10, background_share=0.7), 6, "lower protocol.impostor_share"),
        (Sentences(), 6, "Lower protocol.train_sentences"),
        (SpeechBlocks(train_seconds=30), 2, "Lower protocol.train_seconds"),
        (SpeechBlocks(cross_session=True), 2, "cross_session = false"),
    ],
)
def test_a_small_corpus_is_told_what_to_lower(protocol, count, message):
    with pytest.raises(SpkframeError, match=message):
        cut(protocol, alike(count, [8, 8, 8]))


def test_background_is_capped_and_spread_over_sessions():
    split = cut(Nist96(), alike(5, [500], [10], [500]))
    heard = Counter()
    for excerpt in split.background:
        heard[excerpt.spans[0].session] += seconds(excerpt)
    assert heard == pytest.approx({"0": 55, "1": 10, "2": 55})


def timit_like(speakers):
    return [
        replace(each, custom_role="enroll" if each.name[-1] >= "5" else "test")
        for each in alike(speakers, [3.0] * 10)
    ]


@pytest.mark.parametrize("lengths", [[2.9] * 20, [40]])
def test_blocks_keep_silences_even_within_one_file(lengths):
    split = cut(SpeechBlocks(), alike(2, lengths), analyze=None)
    assert_no_audio_is_shared(split.enrolments + split.tests[::5])
    assert len(split.tests) == 10
    for excerpts, count in ((split.enrolments, 600), (split.tests, 300)):
        for excerpt in excerpts:
            frames = [Filterbank().apply(audio(span)) for span in excerpt.spans]
            energy = np.concatenate([each.energy for each in frames])
            assert len(energy) == count and 0.1 < np.mean(energy < -60) < 0.3


def test_durations_are_fitted_to_a_small_corpus_only():
    protocol = Nist96(train_seconds=30, fit_durations=True)
    split = cut(protocol, alike(18, [4, 4, 4]) + spoken("brief", [2.5]) + spoken("long", [90]))
    assert {seconds(each) for each in split.enrolments} == {6}
    assert {seconds(each) for each in split.tests} == {2}
    assert "enrolments last 6 s and tests 2 s, in place of 30 s and 3 s" in str(split.notes[0])
    assert len(who(split.tests + split.background)) == 20

    ample = alike(20, [40], [20])
    fitted, fixed = cut(protocol, ample), cut(replace(protocol, fit_durations=False), ample)
    assert vars(fitted) == vars(fixed)


def test_tuning_speakers_join_the_background_only_after_tuning():
    split = cut(Nist96(tuning_share=0.2, tuning_in_background=True), alike(20, [130], [30]))
    tuning = who(split.tuning.enrolments)
    assert who(split.background) - who(split.tuning.background) == tuning
    assert len(tuning) == 4 and not who(split.background) & who(split.enrolments + split.tests)


def test_with_a_detector_blocks_hold_exactly_their_frames_and_only_speech():
    split = cut(SpeechBlocks(within_db=30), alike(2, [2.9] * 20))
    assert_no_audio_is_shared(split.enrolments + split.tests[::5])
    assert len(split.tests) == 10
    assert files(split.enrolments[0]) == ["p0-0-0", "p0-0-1", "p0-0-2"]
    assert files(*split.tests[:5]) == [f"p0-0-{number}" for number in range(7, 14)]
    for excerpts, count in ((split.enrolments, 600), (split.tests, 300)):
        for excerpt in excerpts:
            assert all(span.stop - span.start < 0.85 for span in excerpt.spans)
            for step in (Filterbank(), Mfcc(frame_ms=25)):
                assert sum(len(step.apply(audio(span))) for span in excerpt.spans) == count


def test_blocks_follow_timits_custom_in_a_seeded_order():
    first, other = (cut(SpeechBlocks(), timit_like(2), seed) for seed in (0, 1))
    assert files(first.enrolments[0]) == ["p0-0-5", "p0-0-6", "p0-0-7"]
    assert all(name[-1] < "5" for name in files(*first.tests))
    assert first.enrolments == other.enrolments and first.tests != other.tests
    in_order = files(*cut(SpeechBlocks(shuffle=False), timit_like(2)).tests)
    assert in_order == sorted(in_order)


def test_tuning_speakers_keep_their_models_but_not_their_tests():
    split = cut(SpeechBlocks(tuning_share=0.3, train_seconds=1), alike(10, [2, 5]))
    assert len(split.enrolments) == 10
    assert who(split.tuning.tests) == who(split.tuning.enrolments)
    assert who(split.enrolments) - who(split.tests) == who(split.tuning.tests)
    assert len(split.tuning.enrolments) == 3


def test_blocks_read_little_of_a_long_corpus_and_skip_unusable_audio():
    asked = []

    def counting(steps, excerpts):
        asked.extend(excerpts)
        for excerpt, frames in zip(excerpts, analyze(steps, excerpts), strict=True):
            yield None if excerpt.speaker == "bad" or excerpt.name == "p0-0-0" else frames

    corpus = alike(2, [0.01, 4, 4, 4] * 100) + spoken("bad", [4, 4])
    split = cut(SpeechBlocks(within_db=30), corpus, analyze=counting)
    assert len(asked) < 30
    assert list(split.left_out) == ["bad"] and len(split.tests) == 10


def test_sentences_follow_custom_groups_and_caps():
    corpus = [replace(each, group=f"dr{int(each.speaker[1]) % 2 + 1}") for each in timit_like(8)]
    split = cut(Sentences(group="DR1", max_speakers=3), corpus)
    assert len(split.enrolments) == 3 and who(split.enrolments) < {"p0", "p2", "p4", "p6"}
    assert [name[-1] for name in files(split.enrolments[0])] == list("56789")
    assert [files(test)[0][-1] for test in split.tests] == list("01234") * 3
    with pytest.raises(SpkframeError, match="no group 'dr9'"):
        cut(Sentences(group="dr9"), corpus)
    whole = cut(Sentences(group="dr9", require_group=False), corpus)
    assert len(whole.enrolments) == 8 and "no group dr9" in str(whole.notes[0])


def test_sentences_across_sessions():
    split = cut(Sentences(cross_session=True, max_tests=2), alike(2, [3] * 8, [3] * 3))
    assert files(*split.tests) == ["p0-1-0", "p0-1-1", "p1-1-0", "p1-1-1"]


def test_dev_clean_fills_the_longest_tests_across_sessions(speech):
    corpus = load_corpus(str(speech / "LibriSpeech/dev-clean"))
    split = cut(Nist96(test_seconds=30), corpus.utterances)
    assert len(split.enrolments) == 26 and who(split.enrolments) < who(split.tests)
    assert "Enrolment and test come from different sessions." in map(str, split.notes)
