import csv
import io
import json
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from rich.cells import cell_len
from rich.console import Console

from made_up_scores import chosen_pairs, matrix_trials, result
from spkframe import SpkframeError, compare, load_run, metrics
from spkframe.data.results import Experiment, Figure, Skipped
from spkframe.data.trials import Costs
from spkframe.plugin import Note
from spkframe.report import Report
from spkframe.runs.runfolder import write_run


def report(*results, **fields):
    return Report(Experiment("Title", "corpus", results, **fields))


def printed(shown, width):
    output = io.StringIO()
    Console(file=output, width=width).print(shown)
    return output.getvalue()


@pytest.fixture(scope="module")
def compared():
    long_name = "vqgmm[" + ",".join(f"option_{n}=value" for n in range(3)) + "]"
    return report(
        result("good", 3.5, condition="3s", facts={"share": np.float32(0.625)}),
        result("good", 4.0, condition="10s", calibrated=True),
        result("poor", 1.0, condition="3s", facts={"channels": "1-4, 9", "odd": float("nan")}),
        result(long_name, 3.45, condition="3s", sweep={"gmm.components": 8}),
        result("話者", 4.0, condition="10s"),
        synthetic=True,
        notes=("Sessions differ.",),
        costs=Costs(p_target=0.05),
    )


def test_json_is_strict_and_holds_the_figures(compared):
    found = json.loads(json.dumps(compared.as_dict(), allow_nan=False))
    assert found["synthetic"] is True
    for row, source in zip(found["results"], compared.experiment.results, strict=True):
        scores, target = source.scores, source.trials.target
        assert (row["system"], row["condition"]) == (source.system, source.condition)
        assert row["id_error"] == metrics.identification_error(scores, target)
        assert row["min_dcf"] == metrics.min_dcf(scores, target, Costs(p_target=0.05))
        assert row["intervals"]["eer"][0] <= row["eer"] < row["intervals"]["eer"][1]
        assert ("cllr" in row) == source.calibrated
        assert (row["trials"], row["target_trials"], row["failed_trials"]) == (1152, 72, 0)
    assert found["results"][0]["facts"] == {"share": 0.625}


def test_gaps_are_to_the_best_of_the_same_condition(compared):
    good, _, poor, close, _ = compared.rows
    assert poor.gaps["eer"].best == "good"
    assert poor.gaps["eer"].gap == poor.eer - good.eer
    assert [row.gaps["eer"].significant for row in (good, poor, close)] == [False, True, False]
    assert all(gap.paired for row in compared.rows for gap in row.gaps.values())


def test_different_trials_are_not_paired_and_the_table_says_so():
    found = report(result("a", 4), result("b", 1, trials=matrix_trials(11)))
    assert not found.rows[1].gaps["eer"].paired
    assert "without pairing: b." in " ".join(str(found).split())
    assert "paired bootstrap" not in " ".join(str(found).split())


@pytest.mark.parametrize("width", [72, 80, 200])
@pytest.mark.parametrize("columns", [None, "all"])
def test_no_name_or_number_is_cut(compared, width, columns):
    text = printed(compared.with_columns(columns), width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert not re.search(r"…|\x1b| $", text, re.MULTILINE)
    for row in compared.rows:
        assert row.system in text or (width < 200 and row.system[:20] in text)
        low, high = row.intervals["min_dcf"]
        assert f"{row.min_dcf:.3f}" in text and f"{low:.3f}-{high:.3f}" in text
    for words in ("Sessions differ.", "synthetic", "--corpus librispeech:dev-clean"):
        assert words in " ".join(text.split())
    assert ("1-4, 9" in text) == (columns == "all")
    assert columns or text.count("System") == 1


@pytest.mark.parametrize("width", [8, 20, 30, 45])
def test_a_narrow_terminal_loses_no_digit(compared, width):
    shown = compared.with_baseline("good").with_columns("eer,min_dcf,seconds")
    narrow, wide = printed(shown, width), printed(shown, 300)
    assert max(map(cell_len, narrow.splitlines())) <= width and "…" not in narrow
    assert not Counter(re.findall(r"[\d.<*+]", wide)) - Counter(narrow)
    if width >= 45:
        assert all(figure in narrow for figure in re.findall(r"\d+\.\d+", wide))


def test_a_name_that_must_fold_keeps_every_letter():
    text = printed(report(result("§" * 150), result("b", 2)), 80)
    assert text.split("\n\n")[1].count("§") == 150
    assert max(map(len, text.splitlines())) <= 80


def test_a_row_is_one_line_with_the_three_main_figures():
    lines = str(report(result("good", 3.5), result("poor", 1))).splitlines()
    assert re.split("  +", lines[3]) == ["System", "ID error, %", "EER, %", "minDCF"]
    assert re.fullmatch(r"good( +[\d.]+< +\([\d.]+-[\d.]+\)){3}", lines[5])
    assert re.fullmatch(r"poor( +[\d.]+\* +\([\d.]+-[\d.]+\)){3}", lines[6])
    assert "costs of NIST" in " ".join(lines)


@pytest.mark.parametrize(
    ("separations", "sentence"),
    [
        ([(1, 3.5)], "b has the lowest EER, and its lead is significant."),
        ([(2.2, 2.1)], "a has the lowest EER, but its lead is not significant."),
        ([(2.6, 2.5, 0)], "a has the lowest EER, but its lead over b is not significant."),
        ([(3, 3, 0)], "a and b tie for the lowest EER, significantly ahead of c."),
        ([(3,)], ""),
        ([(4, 1)] * 2, "a has the lowest EER in every condition. Every lead is significant."),
        (
            [(4, 1), (2.1, 2.2)],
            "On EER, a leads in c0; b leads in c1. The lead is significant only in c0 (a).",
        ),
        (
            [(2.2, 2.1)] * 3 + [(2, 2)],
            "a leads on EER in 3 of 4 conditions. No lead is significant.",
        ),
    ],
)
def test_a_sentence_says_who_leads(separations, sentence):
    found = report(
        *(
            result(name, separation, condition=f"c{number}")
            for number, each in enumerate(separations)
            for name, separation in zip("abc", each, strict=False)
        )
    )
    assert found.verdict == sentence
    assert sentence in " ".join(str(found).split())


def test_systems_are_ranked_by_the_figure_that_was_asked_for():
    found = report(result("a", 1), result("b", 4), figure=Figure(metrics=("id_error",)))
    assert "lowest ID error" in found.verdict
    assert "lowest minDCF" in found.with_columns("seconds,min_dcf").verdict


def test_only_notes_that_change_the_reading_are_printed():
    hidden = (Note("routine", "Twelve speak."), Note("setting", "It is a test.", name="Title"))
    shown = (Note("setting", "It is noisy.", name="noise"), Note("new", "New."), "Speakers: 12.")
    found = report(result(), notes=hidden + shown)
    sentences = tuple(map(str, hidden + shown))
    assert found.notes == sentences
    assert str(found).splitlines()[-3:] == list(sentences[2:])
    assert not any(sentence in str(found) for sentence in sentences[:2])
    for whole in (found.to_markdown(), str(found.with_columns("all"))):
        assert all(sentence in whole for sentence in sentences)


def test_notes_keep_their_kinds_and_short_forms_when_stored_and_compared(tmp_path):
    notes = (
        Note("routine", "Twelve speak."),
        Note("left_out", "Without {names}.", names="{a} and b", short="Without 2.", any=object()),
        "A plain {sentence}.",
    )
    fresh = report(result(), notes=notes)
    write_run(fresh, tmp_path / "run")
    stored = load_run(tmp_path / "run")
    assert (str(stored), stored.notes) == (str(fresh), fresh.notes)
    both = compare(tmp_path / "run", report(result("other")))
    assert both.notes == tuple(f"run: {note}" for note in notes)
    assert "Twelve" not in str(both)
    assert str(both).splitlines()[-2:] == ["run: Without 2.", "run: A plain {sentence}."]


def test_a_column_that_is_the_same_in_every_row_is_a_note():
    found = report(*(result(f"s{n}", facts={"gaussians": 64, "bands": n}) for n in (1, 2)))
    heading = found.to_markdown().splitlines()[0]
    assert "bands" in heading and "gaussians" not in heading
    assert "The same in every row: gaussians 64." in found.to_markdown()
    assert "gaussians" in found.with_columns("gaussians").to_markdown().splitlines()[0]


def test_columns_are_chosen_by_name_or_heading(compared):
    chosen = compared.with_columns("system, minDCF ,Time,share,")
    assert chosen.columns == ("min_dcf", "seconds", "share")
    assert r"Condition & System & minDCF & Time, s & share \\" in chosen.to_latex()
    assert r"System & ID error, \% & EER, \% & minDCF \\" in compared.to_latex()
    assert "min_dcf_low" in chosen.to_csv() and "eer" not in chosen.to_csv()
    with pytest.raises(SpkframeError, match="Did you mean 'eer'"):
        compared.with_columns("err")


def test_a_system_that_did_not_run_is_a_row_with_its_reason():
    skipped = tuple(Skipped("ubm", c, "ubm", f"no <b>speakers_{c}") for c in ("default", "far"))
    found = report(result(), skipped=skipped)
    assert re.search(r"\nfar\n  ubm +Did not run\n", str(found))
    assert "ubm did not run in far: no <b>speakers_far" in str(found)
    assert r"| far | ubm | Did not run: no \<b\>speakers_far |" in found.to_markdown()
    assert r"speakers\_far" in found.to_latex()
    assert "no &lt;b&gt;speakers_far" in found._repr_html_()
    assert found.as_dict()["skipped"][1]["reason"] == skipped[1].reason
    last = list(csv.DictReader(io.StringIO(found.to_csv())))[-1]
    assert (last["system"], last["eer"], last["skipped"]) == ("ubm", "", skipped[1].reason)


def test_an_ascii_stream_gets_ascii():
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    Console(file=stream).print(report(result("a"), result("b", 2)))
    assert b"-----" in stream.buffer.getvalue()


def test_failures_are_counted_and_named():
    source = result(calibrated=True, failures={f"test{n}": "it is silent" for n in range(5)})
    source.scores[:, :5] = -np.inf
    found = report(source)
    (row,) = json.loads(json.dumps(found.as_dict(), allow_nan=False))["results"]
    assert (row["failed_trials"], row["cllr"], len(row["failures"])) == (60, None, 5)
    for words in ("Failed trials", "test0: it is silent", "2 more failures", "inf"):
        assert words in " ".join(str(found).split())


def test_undefined_figures_are_null():
    source = result(trials=matrix_trials(strangers=0))
    keep = source.trials.target | (np.random.default_rng(0).random(source.scores.shape) < 0.3)
    trials, scores = chosen_pairs(source.trials, source.scores, keep)
    found = report(replace(source, trials=trials, scores=scores))
    (row,) = found.as_dict()["results"]
    assert (row["id_error"], row["eer_unenrolled"], row["intervals"]["id_error"]) == (None,) * 3
    assert "ID error" not in str(found)


def test_csv_holds_the_unrounded_figures(compared):
    lines = list(csv.DictReader(io.StringIO(compared.to_csv())))
    assert [float(line["eer"]) for line in lines] == [row.eer for row in compared.rows]
    assert float(lines[2]["eer_high"]) == compared.rows[2].intervals["eer"].high
    assert (lines[2]["eer_significant"], lines[3]["sweep.gmm.components"]) == ("True", "8")
    assert lines[0]["synthetic"] == "True"


def test_markdown_and_latex_have_a_cell_for_each_column(compared):
    markdown = [line for line in compared.to_markdown().splitlines() if line.startswith("|")]
    latex = [line for line in compared.to_latex().splitlines() if line.endswith(r"\\")]
    columns = len(re.search(r"tabular}{(\w+)}", compared.to_latex())[1])
    assert [line.count("|") for line in markdown] == [markdown[0].count("|")] * 7
    assert [line.count(" & ") + 1 for line in latex] == [columns] * 6
    assert rf"\textbf{{{100 * compared.rows[0].eer:.1f}}}" in latex[1]
    assert "synthetic" in compared.to_markdown()
    assert "Synthetic voices" in compared.to_latex().partition("bottomrule")[2]


def test_importing_is_light():
    code = "import sys, spkframe.report; print({'matplotlib', 'scipy', 'jinja2'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
