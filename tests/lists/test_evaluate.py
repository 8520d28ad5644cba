"""`evaluate` on the files that other toolkits write."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from spkframe import SpkframeError, evaluate
from spkframe.cli import app
from spkframe.lists import Turn, read_rttm, read_trials, write_scores

# One target of three is below one non-target of three.
TRIALS = [("a", "b", 0.8, 1), ("a", "c", 0.1, 0), ("d", "c", 0.7, 1)]
TRIALS += [("d", "b", 0.2, 0), ("a", "e", 0.3, 1), ("d", "e", 0.4, 0)]


def lines(form):
    words = ("nontarget", "target")
    return "".join(
        form.format(model=model, test=test, score=score, bit=bit, word=words[bit]) + "\n"
        for model, test, score, bit in TRIALS
    )


def figures(*files, **options):
    return evaluate(*files, **options).as_dict()["results"][0]


@pytest.mark.parametrize(
    "text",
    [
        lines("{model} {test} {score} {word}"),
        lines("{model} {test} {score} {word} 21.3 19.8 0.31 0.28"),
        lines("{model} {test} {bit} {score}"),
        lines("{bit} {model} {test} {score}"),
        "score,label,test,model\n" + lines("{score},{bit},{test},{model}"),
    ],
    ids=["WeSpeaker", "WeSpeaker's AS-norm", "SpeechBrain", "VoxCeleb", "a header"],
)
def test_scores_may_hold_their_own_answers(put, text):
    scores, key = put("scores", text), put("key", lines("{model} {test} {word}"))
    for found in (figures(scores), figures(scores, key)):
        assert (found["eer"], found["id_error"]) == pytest.approx((1 / 3, 1 / 3))


def test_scores_without_names_say_what_their_intervals_lack(put):
    report = evaluate(put("scores", lines("{score} {word}")))
    assert report.rows[0].eer == pytest.approx(1 / 3)
    assert "names no speakers" in report.notes[0]


@pytest.mark.parametrize("form", ["{model} {test} {score}", "{model} {test} {word}"])
def test_one_file_needs_both_scores_and_answers(put, form):
    with pytest.raises(SpkframeError, match="give the trial list too"):
        evaluate(put("scores", lines(form)))


def test_a_voxceleb_list_has_voxsrcs_costs(put):
    scores = put("scores", lines("{model} {test} {score}"))
    voxceleb = put("voxceleb", lines("{bit} {model}.wav {test}.wav"))
    assert evaluate(scores, voxceleb).experiment.costs.name == "VoxSRC"
    assert evaluate(scores, voxceleb, costs="nist2010").experiment.costs.name == "NIST 2010"
    wespeaker = put("wespeaker", lines("id10270/{model} id10271/{test} {score} {word}"))
    assert evaluate(wespeaker).experiment.costs.name == "VoxSRC"
    kaldi = put("kaldi", lines("{model} {test} {word}"))
    assert evaluate(scores, kaldi).experiment.costs.name == "NIST 1996-2008"


def nist_key(put, flags):
    """The last trials, which are the wrong ones, have the second flags."""
    rows = lines("{model},{test},a,{word}").splitlines()
    return put("key", "".join(f"{row},{','.join(flags[at >= 4])}\n" for at, row in enumerate(rows)))


@pytest.mark.parametrize(
    ("flags", "condition", "trials"),
    [
        (("YNNNNYNNNN", "NNNNNYNNNN"), None, 4),
        (("YNNNNYNNNN", "NNNNNYNNNN"), 5, 4),
        (("YNNNNYNNNN", "YNNNYNNNNN"), None, 6),
        (("YNNNNYNNNN", "YNNNYNNNNN"), 5, 4),
        (("YNNNNYNNNN", "YNNNYNNNNN"), 4, 2),
        # SRE08 has conditions only.
        (("YNNNNYNN", "NNNNNYNN"), None, 6),
        (("YNNNNYNN", "NNNNNYNN"), 1, 4),
    ],
)
def test_nist_keys_say_what_is_scored_and_in_which_condition(put, flags, condition, trials):
    scores = put("scores", lines("{model},{test},a,{score}"))
    found = figures(scores, nist_key(put, flags), condition=condition)
    assert (found["trials"], found["eer"]) == (
        trials,
        pytest.approx({6: 1 / 3, 4: 0, 2: 1}[trials]),
    )


def test_a_titled_column_is_a_condition_too(put):
    header = "modelid\tsegment\tside\ttargettype\tspeaker_group\n"
    key = put("key", header + lines("{model}\t{test}\ta\t{word}\t{model}"))
    scores = put("scores", lines("{model} {test}:A {score}"))
    assert figures(scores, key, condition="speaker_group=A")["trials"] == 3
    for wrong, message in [("5", "Give speaker_group=VALUE"), ("speaker_group=z", "from: a, d")]:
        with pytest.raises(SpkframeError, match=message):
            evaluate(scores, key, condition=wrong)


def test_written_scores_keep_the_lists_names(put, tmp_path):
    names = ["id1/v/1.wav", "50%.wav", "a%20b"]
    trials = read_trials(put("key", "".join(f"m/1 {name} target\n" for name in names)))
    write_scores(tmp_path / "scores", trials, np.ones((1, 3)))
    assert (tmp_path / "scores").read_text() == "".join(f"m/1 {name} 1.0\n" for name in names)


def rttm(*turns):
    return "".join("SPEAKER {} 1 {} {} <NA> <NA> {} <NA> <NA>\n".format(*turn) for turn in turns)


@pytest.mark.parametrize(
    "line",
    [
        "SPEAKER my%20call%202 1 0.5 1 <NA> <NA> speaker%201 <NA> <NA>",
        "SPEAKER my call 2 1 0.5 1 <NA> <NA> speaker 1 <NA> <NA>",
        "SPEAKER\tmy call 2\t0\t0,5\t1\t<NA>\t<NA>\tspeaker 1\t0.9",
        ";; by hand\nSPKR-INFO a 1\nspeaker my%20call%202 1 0.50 1.00 <NA> <NA> speaker 1",
    ],
)
def test_rttm_as_programs_and_people_write_it(put, line):
    assert read_rttm(put("a.rttm", line)) == {"my call 2": [Turn(0.5, 1.5, "speaker 1")]}


@pytest.mark.parametrize("turn", [("a", 0, -1, "x"), ("a", "nan", 1, "x"), ("a", 0, 1, "<NA>")])
def test_a_bad_turn_is_named(put, turn):
    with pytest.raises(SpkframeError, match="line 2: cannot read a turn"):
        read_rttm(put("a.rttm", rttm(("a", 0, 1, "x"), turn)))


def test_two_rttm_files_give_the_diarization_error(put):
    output = put("out.rttm", rttm(("../x/a.wav", 0, 6, "1"), ("../x/a.wav", 6, 5, "2")))
    reference = put("ref", rttm(("a", 0, 4, "ann"), ("a", 4, 6, "bo"), ("b", 0, 10, "cy")))
    done = CliRunner().invoke(app, ["evaluate", str(output), str(reference), "--json"])
    found = json.loads(done.stdout)
    parts = [found[key] for key in ("der", "missed", "false_alarm", "confusion")]
    assert parts == pytest.approx([0.6, 0.5, 0, 0.1])
    assert found["notes"][0] == "Counted as missed, since the output has no turns there: b."
    assert "1.0 s of the output" in found["notes"][1]
    assert evaluate(output, reference, uem=put("all.uem", "a 1 0 11\nb.wav 1 0 10\n")).der == 0.65
    assert evaluate(output, reference, collar=0.5).total.speech == 17
    assert "60.0" in str(evaluate(output, reference))
    with pytest.raises(SpkframeError, match="none of its recordings"):
        evaluate(put("other.rttm", rttm(("z", 0, 1, "1"))), reference)
    with pytest.raises(SpkframeError, match="give the reference too"):
        evaluate(output)


def test_each_side_of_a_call_is_scored_alone(put):
    both = rttm(("a", 0, 4, "ann")) + rttm(("a", 2, 4, "{}")).replace("a 1", "a 2")
    reference = put("ref.rttm", both.format("bo"))
    assert evaluate(put("out.rttm", both.format("ann")), reference).der == 0
    assert evaluate(put("mono.rttm", rttm(("a", 0, 4, "x"), ("a", 2, 4, "y"))), reference).der == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [("a 1 0 nan", "line 1"), ("a 1 5 2", "line 1"), ("a 0 5", "line 1"), ("z 1 0 5", "no region")],
)
def test_a_bad_uem_is_named(put, text, message):
    turns = put("a.rttm", rttm(("a", 0, 4, "ann")))
    with pytest.raises(SpkframeError, match=message):
        evaluate(turns, turns, uem=put("a.uem", text))


@pytest.mark.parametrize(
    "options",
    [
        "--json --csv",
        "--json --table csv",
        "--csv --table latex",
        "--json --columns eer",
        "--collar 0",
        "--uem a.uem",
        "--costs=",
        "--condition=",
    ],
)
def test_an_option_that_cannot_take_effect_is_an_error(put, options):
    scores = put("scores", lines("{model} {test} {score} {word}"))
    done = CliRunner().invoke(app, ["evaluate", str(scores), *options.split()])
    assert done.exit_code and not done.stdout


def test_one_cost_changes_only_that_cost(put):
    scores = put("scores", lines("{model} {test} {score}"))
    key = put("key", lines("{bit} {model} {test}"))

    def costs(*options):
        done = CliRunner().invoke(app, ["evaluate", str(scores), str(key), "--json", *options])
        return json.loads(done.stdout)["costs"]

    assert costs("--cost-miss", "2") == costs("--costs", "voxsrc", "--cost-miss", "2") != costs()
    assert costs("--costs", "nist2016", "--p-target", "0.05") == costs("--costs", "voxsrc")
