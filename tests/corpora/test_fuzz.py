"""Whatever a list holds, it is read or refused with a SpkframeError, and names survive a run."""

import math
import os
from contextlib import suppress

import numpy as np
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from spkframe._utils.errors import SpkframeError
from spkframe.corpora import describe_corpus
from spkframe.data.trials import Trials
from spkframe.lists import composed, read_scores, read_trials, write_scores, write_trials

fuzz = settings(
    max_examples=int(os.environ.get("SPKFRAME_FUZZ_EXAMPLES", "60")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
WORDS = (
    *("a", "b", "m", "f", "u", "a.wav", "a.wav:B", ":A", "../a", ".", "/", "~/", "x" * 300, "é"),
    *("0", "1", "-1", "0.5", "1,5", "1e999", "nan", "-inf", "1:2:3", "²", "target", "nontarget"),
    *("model", "test", "score", "label", "side", "path", "speaker", "enroll", "sph2pipe", "-c"),
    *("", "#", '"', '""', "'", "|", "%", "%00", "%2F", "\\", "\r", "\x0c", "\u2028", "\ufeff"),
)
cells = st.sampled_from(WORDS) | st.text(max_size=3)


@st.composite
def damaged(draw, *rows):
    """A good table with a few cells replaced, added or dropped, under any separator."""
    table = [row.split() for row in rows]
    for _ in range(draw(st.integers(0, 4))):
        row = draw(st.sampled_from(table))
        at = draw(st.integers(0, len(row)))
        row[at : at + draw(st.integers(0, 1))] = draw(st.lists(cells, max_size=2))
    gap = draw(st.sampled_from([" ", " ", "\t", ",", ";"]))
    return "\n".join(gap.join(row) for row in table)


def check(location):
    with suppress(SpkframeError):
        corpus = describe_corpus(location)
        for each in () if corpus.problems else corpus.utterances:
            assert each.name and each.speaker
            assert 0 <= each.start < (each.end or math.inf)
            with suppress(SpkframeError):
                assert each.recording.info.seconds == 0.5


@fuzz
@given(
    damaged("model test label", "a u target", "a m nontarget", "b u nontarget"),
    damaged("model test score", "a u 1", "a m 0.5", "b u -inf"),
)
def test_trials_and_scores(put, key, scores):
    with suppress(SpkframeError):
        trials = read_trials(put("trials", key))
        assert trials.target.any()
        values = read_scores(put("scores", scores), trials)
        assert values.shape == trials.target.shape
        assert (values < np.inf).all()


@fuzz
@given(damaged("path speaker role start end channel", "a.wav a enroll 0 1 A", "a.wav b test 1 2 A"))
def test_manifests(make, put, text):
    make("a.wav")
    check(put("list.csv", text))


@fuzz
@given(damaged("a a.wav", "b sph2pipe -c 1 a.wav |"), damaged("u a 0 1"), damaged("u m"))
def test_kaldi_directories(make, put, recordings, segments, speakers):
    for name, text in {"wav.scp": recordings, "segments": segments, "utt2spk": speakers}.items():
        put(name, text)
    check(make("a.wav"))


@fuzz
@given(damaged("1 m a:A b:B"), damaged("1 m b:A"), damaged("1 b a target", "1 a b nontarget"))
def test_nist_lists(make, put, models, index, key):
    for name, text in {"a.trn": models, "a.ndx": index, "a.key": key}.items():
        put(name, text)
    check(make("a.sph", "b.sph"))


@fuzz
@given(damaged("1 a.wav b.wav", "0 a.wav c/a.wav"))
def test_voxceleb_lists(make, put, key):
    make("a.wav", "b.wav", "c/a.wav")
    check(put("list.txt", key))


@fuzz
@given(damaged("0 800 h#", "800 1600 sh"))
def test_phone_labels(make, put, labels):
    put("dr1/fabc0/sa1.phn", labels)
    [utterance] = describe_corpus(make("dr1/fabc0/sa1.wav")).utterances
    with suppress(SpkframeError):
        assert all(phone.start >= 0 for phone in utterance.recording.phones())


name = st.lists(cells | st.sampled_from(",;\t "), min_size=1, max_size=5).map("".join)
names = st.lists(name.map(composed).filter(bool), min_size=1, max_size=3, unique=True)


@fuzz
@given(names, names, st.floats(max_value=1e300))
@example(["a,"], ["b,"], 0.0)
@example(["1,a"], ["b,c"], 0.0)
@example(["#"], ['"b"'], 0.0)
def test_any_names_and_scores_round_trip(tmp_path, models, tests, first):
    speakers = [str(number) for number in range(3)]
    trials = Trials.every_pair(models, tests, speakers[: len(models)], speakers[: len(tests)])
    scores = np.arange(trials.target.size).reshape(trials.target.shape) + first
    write_trials(tmp_path / "trials", trials)
    write_scores(tmp_path / "scores", trials, scores)
    again = read_trials(tmp_path / "trials")
    assert (again.models, again.tests) == (trials.models, trials.tests)
    assert np.array_equal(again.target, trials.target)
    assert np.array_equal(read_scores(tmp_path / "scores", again), scores)
