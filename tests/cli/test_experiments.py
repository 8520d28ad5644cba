import csv
import io
import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import spkframe
from core_support import RECIPE, write_recipe
from made_up_scores import result
from spkframe._utils.errors import SpkframeError
from spkframe.cli import app
from spkframe.data.results import Experiment, Skipped
from spkframe.recipe import load_recipe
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
    assert "old:ubm and new:ubm did not run: It needs background speakers." in text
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


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("recipe RECIPE --only plain --columns eer,gausians", "gaussians"),
        ("compare RECIPE OLD --columns eerr", "eer"),
        ("compare RECIPE OLD --baseline plane", "plain"),
        ("compare OLD RECIPE NEW --baseline ol:gmm", "old:gmm"),
    ],
)
def test_a_mistyped_column_or_baseline_stops_the_run(line, hint, runs, tmp_path):
    files = {"RECIPE": write_recipe(tmp_path), "OLD": runs[0], "NEW": runs[1]}
    # A run that started would fail on its corpus instead.
    with pytest.raises(SpkframeError, match=f"Did you mean '{hint}'"):
        spkframe_prints(*(files.get(word, word) for word in line.split()), "--corpus", "nowhere")


def test_a_column_that_learning_may_add_gets_a_warning_before_the_run(cli, tmp_path):
    recipe = write_recipe(tmp_path, '[systems.ubm]\nfrontend = ["mfcc"]\nmodel = "gmm_ubm"')
    messages = cli("recipe", recipe, "--columns", "eerr", "--corpus", "nowhere")[2]
    warning, error = messages.split("Error")
    assert "Did you mean 'eer'" in warning and "nowhere" in error


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("recipe RECIPE --json --csv", "different formats"),
        ("recipe RECIPE --table latex --csv", "different formats"),
        ("recipe RECIPE --corpus a --set corpus=b", "the same thing"),
        ("recipe RECIPE --only plain --baseline plain", "the only system"),
        ("recipe RECIPE --only plain --set top_n.n=3", "uses the step 'top_n'"),
        ("recipe RECIPE --only plain --set systems.normalised.gmm.components=3", "leaves out"),
        ("compare OLD NEW --json --table markdown", "different formats"),
        ("compare OLD NEW --json --columns eer", "every figure"),
        ("compare OLD NEW --columns system", "no figure"),
        ("compare OLD NEW --jobs 2", "--jobs is for recipes"),
        ("compare OLD NEW --cache here", "--cache is for recipes"),
        ("compare OLD NEW --plugin PLUGIN", "--plugin is for recipes"),
        ("--plugin PLUGIN cache", "uses no plugins"),
        ("cache --clear --trim 1", "Choose one"),
        ("cache --trim nan", "number of gigabytes"),
        ("plugins --csv --json", "different formats"),
    ],
)
def test_an_option_that_cannot_take_effect_is_an_error(line, cause, runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("spkframe.load_plugin", lambda _: None)
    files = {"RECIPE": write_recipe(tmp_path), "OLD": runs[0], "NEW": runs[1]}
    with pytest.raises(SpkframeError, match=cause):
        spkframe_prints(*(files.get(word, word) for word in line.split()))


def test_a_setting_reaches_a_chosen_system_through_its_parts_and_parents(tmp_path):
    more = '[systems.heir]\nextends = "normalised"\n[systems.fused]\nfuse = ["heir", "plain"]'
    settings = {"top_n.n": 3, "systems.normalised.gmm.components": 5}
    recipe = load_recipe(write_recipe(tmp_path, RECIPE + more), settings, ["fused"])
    (entry,) = recipe.conditions[0].entries
    assert [part.model.components for part in entry.system.parts] == [5, 2]
