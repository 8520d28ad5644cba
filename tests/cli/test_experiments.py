import csv
import io
import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import spkframe
from core_support import write_recipe
from made_up_scores import result
from spkframe._utils.errors import SpkframeError
from spkframe.cli import app
from spkframe.data.results import Experiment, Skipped
from spkframe.report import Report
from spkframe.runs.runfolder import write_run


def spkframe_prints(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def made_up(title, separation, audio="same"):
    skipped = (Skipped("ubm", "default", "ubm", "It needs background speakers."),)
    results = (result("gmm", separation, audio=audio),)
    return Report(Experiment(title, "corpus", results, skipped=skipped))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name, separation in (("old", 1), ("new", 4)):
        write_run(made_up(name, separation), folder / name)
    return folder / "old", folder / "new"


def test_compare_tests_finished_runs_and_writes_the_whole_report(runs, tmp_path):
    text = spkframe_prints("compare", *runs, "--baseline", "old:gmm", "--out", tmp_path)
    assert "Against old:gmm, EER is significantly lower for new:gmm." in text
    assert "old:ubm  Did not run: It needs background speakers." in text
    for name in ("report.html", "table.csv", "plots/det.pdf", "plots/results.svg"):
        assert (tmp_path / name).stat().st_size
    assert "Difference" in (tmp_path / "table.tex").read_text()
    written = json.loads((tmp_path / "metrics.json").read_text())
    assert written == spkframe.load_run(tmp_path).with_baseline("old:gmm").as_dict()
    assert [each["system"] for each in written["skipped"]] == ["old:ubm", "new:ubm"]


def test_compare_does_not_replace_a_run_that_it_reads(runs):
    with pytest.raises(SpkframeError, match="would be replaced"):
        spkframe.compare(*runs, out=runs[0])
    assert len(spkframe.load_run(runs[0]).rows) == 1


def test_a_skipped_system_stays_beside_the_results_of_its_run():
    merged = spkframe.compare(made_up("a", 1), made_up("b", 2, audio="other")).experiment
    assert [each.condition for each in merged.skipped] == [r.condition for r in merged.results]
    assert len({each.condition for each in merged.skipped}) == 2


def test_a_system_that_ran_in_only_one_run_keeps_its_runs_name():
    ran = Report(
        replace(made_up("b", 2).experiment, results=(result("ubm", audio="same"),), skipped=())
    )
    merged = spkframe.compare(made_up("a", 1), ran).experiment
    assert [each.system for each in (*merged.results, *merged.skipped)] == ["gmm", "b:ubm", "a:ubm"]


def test_recipe_takes_a_baseline_and_columns(tmp_path, split, work):
    out = tmp_path / "out"
    command = "recipe", write_recipe(tmp_path), "--corpus", split, "--out", out, "--jobs", 1
    with pytest.raises(SpkframeError, match="Did you mean 'plain'"):
        spkframe_prints(*command, "--baseline", "plane")
    assert not work
    text = spkframe_prints(*command, "--baseline", "plain", "--columns", "min_dcf", "--csv")
    plain, other = csv.DictReader(io.StringIO(text))
    assert float(other["min_dcf_difference"]) == float(other["min_dcf"]) - float(plain["min_dcf"])
    assert "eer" not in other
    assert r"System & minDCF & Difference & p \\" in (out / "table.tex").read_text()
    assert "eer_p_value" in (out / "table.csv").read_text()
