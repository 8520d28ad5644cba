"""A good list is read exactly, a damaged one is read or refused cleanly, and names survive."""

import math
import os
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from spkframe import SpkframeError
from spkframe.corpora import load_corpus
from spkframe.lists import composed, read_scores, read_trials, write_scores, write_trials
from spkframe.trials import Trials

fuzz = settings(
    max_examples=int(os.environ.get("SPKFRAME_FUZZ_EXAMPLES", "40")),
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


def scored(root):
    trials = read_trials(root / "trials")
    values = read_scores(root / "scores", trials)
    assert trials.target.any() and values.shape == trials.target.shape
    assert (values < np.inf).all()
    return values[trials.target].tolist(), values[~trials.target].tolist()


def corpus_at(name):
    def read(root):
        rows = []
        for each in load_corpus(root / name).utterances:
            assert each.name and each.speaker
            assert 0 <= each.start < (each.end or math.inf)
            with suppress(SpkframeError):
                assert each.recording.info.seconds == 0.5
            file = each.recording
            rows.append((each.role, file.path.name, file.channel, each.start, each.end))
        return set(rows)

    return read


def phones(root):
    [utterance] = load_corpus(root).utterances
    labels = [(phone.start, phone.end) for phone in utterance.recording.phones()]
    assert all(start >= 0 for start, _ in labels)
    return labels


SPACES, ANY_GAP = (" ", "\t", "  "), (" ", "\t", ",", ";")
# The audio, the good tables, the gaps that they may have, how they are read, and what that gives.
FORMS = {
    "scores": (
        [],
        {
            "trials": ["model test label", "a u target", "a m nontarget", "b u nontarget"],
            "scores": ["model test score", "b u -inf", "a u 1", "a m 0.5"],
        },
        ANY_GAP,
        scored,
        ([1], [0.5, -math.inf]),
    ),
    "manifest": (
        ["a.wav"],
        {"m.csv": ["path speaker role start end", "a.wav a enroll 0 0.2", "a.wav b test 0.2 0.5"]},
        ANY_GAP,
        corpus_at("m.csv"),
        {("enroll", "a.wav", None, 0, 0.2), ("test", "a.wav", None, 0.2, 0.5)},
    ),
    "kaldi": (
        ["a.wav", "b.sph"],
        {
            "wav.scp": ["a a.wav", "b sph2pipe -f wav -p -c 2 b.sph |"],
            "segments": ["u a 0 0.25", "v b 0.1 0.5"],
            "utt2spk": ["u m", "v f"],
        },
        SPACES,
        corpus_at(""),
        {(None, "a.wav", None, 0, 0.25), (None, "b.sph", 1, 0.1, 0.5)},
    ),
    "nist": (
        ["a.sph", "b.sph"],
        {
            "a.trn": ["1 m a:A"],
            "a.ndx": ["1 m b:A", "1 m b:B"],
            "a.key": ["1 b a target", "1 b b nontarget"],
        },
        SPACES,
        corpus_at(""),
        {("enroll", "a.sph", 0, 0, None), *(("test", "b.sph", side, 0, None) for side in (0, 1))},
    ),
    "voxceleb": (
        ["a.wav", "b.wav", "c/d.wav"],
        {"list.txt": ["1 a.wav b.wav", "0 a.wav c/d.wav"]},
        ANY_GAP,
        corpus_at("list.txt"),
        {
            ("enroll", "a.wav", None, 0, None),
            *(("test", name, None, 0, None) for name in ("b.wav", "d.wav")),
        },
    ),
    "phones": (
        ["dr1/fabc0/sa1.wav"],
        {"dr1/fabc0/sa1.phn": ["0 800 h#", "800 1600 sh"]},
        SPACES,
        phones,
        [(0, 0.05), (0.05, 0.1)],
    ),
}


@st.composite
def saved(draw, rows, gaps, mistakes=0):
    """A table as some program would save it, with a few cells replaced, added or dropped."""
    table = [row.split() for row in rows]
    for _ in range(mistakes):
        row = draw(st.sampled_from(table))
        at = draw(st.integers(0, len(row)))
        row[at : at + draw(st.integers(0, 1))] = draw(st.lists(cells, max_size=2))
    gap, end = draw(st.sampled_from(gaps)), draw(st.sampled_from(["\n", "\r\n", "\n\n"]))
    text = end.join(gap.join(row) for row in table)
    return draw(st.sampled_from(["", "\ufeff"])) + text + draw(st.sampled_from(["", end]))


@pytest.mark.parametrize("form", FORMS)
@settings(fuzz, max_examples=15)
@given(st.data())
def test_a_good_list_is_read_exactly_however_it_was_saved(make, put, form, data):
    audio, tables, gaps, read, expected = FORMS[form]
    for name, rows in tables.items():
        put(name, data.draw(saved(rows, gaps)))
    assert read(make(*audio)) == expected


@pytest.mark.parametrize("form", FORMS)
def test_a_damaged_list_is_read_or_refused_with_a_message(make, put, form):
    audio, tables, gaps, read, _ = FORMS[form]
    root, outcomes = make(*audio), Counter()

    @fuzz
    @given(st.sampled_from(list(tables)), st.integers(1, 4), st.data())
    def attempt(victim, mistakes, data):
        for name, rows in tables.items():
            put(name, data.draw(saved(rows, gaps, mistakes * (name == victim))))
        try:
            read(root)
            outcomes["read"] += 1
        except SpkframeError:
            outcomes["refused"] += 1

    attempt()
    assert outcomes["read"] and outcomes["refused"]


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
