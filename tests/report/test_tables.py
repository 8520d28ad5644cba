import csv
import io
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from rich.cells import cell_len
from rich.console import Console

from made_up_scores import chosen_pairs, matrix_trials, result
from spkframe import metrics
from spkframe.data.costs import Costs
from spkframe.data.results import Experiment
from spkframe.report import Report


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


@pytest.mark.parametrize("width", [60, 80, 200])
def test_no_name_or_number_is_cut(compared, width):
    text = printed(compared, width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert not re.search(r"…|\x1b| $", text, re.MULTILINE)
    for row in compared.rows:
        assert row.system in text
        low, high = row.intervals["min_dcf"]
        assert re.search(rf"{row.min_dcf:.3f}[<* ] +{low:.3f}-{high:.3f}", text)
    for words in ("Sessions differ.", "synthetic", "--corpus librispeech:dev-clean", "1-4, 9"):
        assert words in " ".join(text.split())


def test_a_row_is_one_line_with_its_marks(compared):
    lines = str(compared).splitlines()
    assert re.fullmatch(
        r"  poor( +[\d.]+\* +[\d.]+-[\d.]+){3} +1\.2", next(x for x in lines if "poor" in x)
    )
    assert "<" in next(line for line in lines if "good" in line)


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
    assert [line.count("|") - 1 for line in markdown] == [columns] * 7
    assert [line.count(" & ") + 1 for line in latex] == [columns] * 6
    assert rf"\textbf{{{100 * compared.rows[0].eer:.1f}}}" in latex[1]
    assert "synthetic" in compared.to_markdown()


def test_importing_is_light():
    code = "import sys, spkframe.report; print({'matplotlib', 'scipy', 'jinja2'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
