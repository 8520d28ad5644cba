import numpy as np
import pytest

from spkframe import SpkframeError
from spkframe.lists import read_scores, read_trials, write_scores, write_trials
from spkframe.trials import Trials

KEY = "007 t1 target\n007 t2 nontarget\nbo t1 nontarget\nbo t2 target\n"
SCORES = "007 t1 1.5\n007 t2 -0.25\nbo t1 -inf\nbo t2 2\n"
VALUES = [[1.5, -0.25], [-np.inf, 2]]


def quoted(text):
    return "".join('"' + '","'.join(line.split()) + '"\n' for line in text.splitlines())


SAVED_AS = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "utf-16": lambda text: text.replace(" ", "\t").encode("utf-16"),
    "quoted and aligned": lambda text: '# the 12" list\n' + quoted(text).replace(",", " , "),
    "old mac": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "tabs": lambda text: text.replace(" ", "\t"),
    "commas": lambda text: text.replace(" ", ", "),
    "semicolons": lambda text: "sep=;\n" + text.replace(" ", ";").replace(".", ","),
    "empty cells": lambda text: text.replace(" ", ",").replace("\n", ",,\n,,,,\n"),
    "aligned": lambda text: "  " + text.replace(" ", " \t  ").replace("\n", " \n\n"),
    "quoted": quoted,
    "quoted by R": lambda text: quoted(text).replace(",", " "),
    "title": lambda text: "Speaker verification trials\nTable 1\n\n" + text,
    "comments": lambda text: "# first\n" + text.replace("\n", "\n# bo t9 1\n", 1),
    "unknown header": lambda text: "a b c\n" + text,
    "upper case": lambda text: text.replace("target", "TARGET").replace("inf", "Inf"),
}


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_lists_read_alike_however_they_were_saved(put, saved):
    trials = read_trials(put("trials", saved(KEY)))
    assert (trials.models, trials.tests) == (("007", "bo"), ("t1", "t2"))
    assert trials.target.tolist() == [[True, False], [False, True]]
    assert read_scores(put("scores", saved(SCORES)), trials).tolist() == VALUES


def test_a_header_names_the_columns_in_any_order(put):
    trials = read_trials(put("trials", "Label,Test ID,Model ID\n1,t1,007\n0,t2,007\n"))
    assert (trials.models, trials.target.tolist()) == (("007",), [[True, False]])
    scores = ",test,model,LLR,note\n0,t2,007,-1,\ntest,model,LLR\n1,t1,007,3,fine\n"
    assert read_scores(put("scores", scores), trials).tolist() == [[3, -1]]


def test_voxceleb_speakers_come_from_the_paths(put):
    key = "1 a/x/1.wav a/y/1.wav\n0 a/x/1.wav b/z/1.wav\n0 c/w/1.wav b/z/2.wav\n"
    trials = read_trials(put("trials", key))
    assert not trials.is_matrix
    assert (trials.model_speakers, trials.test_speakers) == (("a", "c"), ("a", "b", "b"))
    scores = "3 c/w/1.wav b/z/2.wav\n1 a/x/1.wav a/y/1.wav\n2 a%2Fx%2F1.wav b/z/1.wav\n"
    assert read_scores(put("scores", scores), trials).tolist() == [1, 2, 3]


def test_other_speakers_come_from_the_target_trials(put):
    key = "m1 t1 target\nm2 t1 target\nm2 t2 target\nm3 t3 nontarget\nm3 t2 nontarget\n"
    trials = read_trials(put("trials", key))
    assert trials.model_speakers == ("m1", "m1", "m3")
    assert trials.test_speakers == ("m1", "m1", "speaker of t3")


def test_models_named_0_and_1_are_not_answers(put):
    for text in ("0 x target\n1 x nontarget\n", "model test label\n0 x 1\n1 x 0\n"):
        assert read_trials(put("trials", text)).models == ("0", "1")
    late = "".join(f"{model} t{n} {n % 2}\n" for model in "012" for n in range(9000))
    assert read_trials(put("trials", late)).models == ("0", "1", "2")


@pytest.mark.parametrize(
    "key",
    [
        "1001 f xab:A target\n1001 f xab:B nontarget\n",
        "1001,xab,a,target,Y,N\n1001,xab,b,nontarget,N,N\n",
        "1001 f xab A tgt\n1001 f xab B imp\n",
        "modelid\tsegmentid\tside\ttargettype\tgender\n"
        "1001\txab\ta\ttarget\tmale\n1001\txab\tb\tnontarget\tmale\n",
    ],
)
@pytest.mark.parametrize(
    "scores",
    [
        "1001 data/xab.sph:B -1\n1001 data/xab.sph:A 4\n",
        "modelid\tsegmentid\tside\tLLR\n1001\txab\ta\t4\n1001\txab\tb\t-1\n",
        "core core f 1001 xab a t 4\ncore core f 1001 xab b f -1\n",
    ],
)
def test_nist_keys_meet_nist_scores(put, key, scores):
    trials = read_trials(put("key", key))
    assert trials.target.tolist() == [[True, False]]
    assert read_scores(put("scores", scores), trials).tolist() == [[4, -1]]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("", "empty"),
        (KEY + "bo t1 target\n", "lines 3 and 5: duplicate trial 'bo t1'"),
        (KEY.replace(" target", " nontarget"), "no target trials"),
        (KEY + "bo t3 tagret\n", "line 5: cannot read 'bo t3 tagret'"),
        (KEY + "bo t3\n", "line 5"),
        ("bo t3 tagret\n" + KEY, "line 1"),
        ("m9 t9 tagret\n" + KEY, "line 1"),
        ("bo t3\n" + KEY, "line 1"),
        ("1001,xab,a,tagret\n1002,xcd,a,target\n", "line 1"),
        ("1001 f xab:A\n1001 f xab:B\n", "give the key"),
        ("0 x 1\n1 x 0\n", r"could be .*\(Kaldi\) or .*\(VoxCeleb\)"),
        ('bo,t3,"tar\nget"\n' + KEY.replace(" ", ","), "line 1"),
        (KEY + '"bo t3 target\nbo" t4 target\n', "has a line break"),
        ('"bo t3 target\n' + KEY, "line 1"),
        (KEY + '"bo t3 target\nbo t4 target\n', "line 5: a quote is never closed"),
        (KEY.encode("utf-16-le"), "Save it as UTF-8"),
        ("José t1 target\n".encode("cp1252"), "Save it as UTF-8"),
        pytest.param("x" * 2_000_000, "a line has over", id="endless line"),
    ],
)
def test_a_bad_trial_list_names_its_cause(put, key, message):
    with pytest.raises(SpkframeError, match=f"trials.*{message}"):
        read_trials(put("trials", key))


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (SCORES.replace("bo t1 -inf\n", ""), "no score for the trial 'bo t1'"),
        (SCORES + "bo t1 0\n", "lines 3 and 5: duplicate trial 'bo t1'"),
        (SCORES.replace("-inf", "nan"), "line 3: the score of 'bo t1' is NaN"),
        (SCORES.replace("-inf", "inf"), r"line 3: the score of 'bo t1' is \+inf"),
        (SCORES.replace("-inf", "n/a"), "line 3: cannot read 'bo t1 n/a'"),
        (SCORES.replace("-inf", "1,234"), "line 3: the comma in '1,234' is ambiguous"),
        (SCORES.replace(" ", ",").replace("-inf", "0,5"), "line 3"),
        ("t1 007 1\nt2 007 1\n", "the model comes first"),
    ],
)
def test_a_bad_score_file_names_its_cause(put, scores, message):
    with pytest.raises(SpkframeError, match=f"scores.*{message}"):
        read_scores(put("scores", scores), read_trials(put("trials", KEY)))


def test_scores_of_other_pairs_are_ignored(put):
    trials = read_trials(put("trials", KEY))
    assert read_scores(put("scores", f"al t1 nan\n{SCORES}bo t7 0\n"), trials).tolist() == VALUES


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_long_lists_round_trip_and_count_their_lines(tmp_path, dtype):
    models, tests = [f"s{n}" for n in range(70)], [f"s{n % 80}-{n}" for n in range(1000)]
    trials = Trials.every_pair(models, tests, models, [test.split("-")[0] for test in tests])
    scores = np.random.default_rng(0).normal(size=trials.target.shape).astype(dtype)
    write_trials(tmp_path / "trials", trials)
    write_scores(tmp_path / "scores", trials, scores)
    again = read_trials(tmp_path / "trials")
    assert again.test_speakers == trials.test_speakers
    assert np.array_equal(again.target, trials.target)
    assert np.array_equal(read_scores(tmp_path / "scores", again).astype(dtype), scores)

    with (tmp_path / "scores").open("a") as file:
        file.write("\ns0 s0-0\n")
    with pytest.raises(SpkframeError, match="line 70002:"):
        read_scores(tmp_path / "scores", again)
