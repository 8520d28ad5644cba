"""A recipe's `compare`, from the TOML to every form of the report."""

import json
import tomllib

import pytest

import spkframe
from made_up_scores import result
from spkframe import SpkframeError
from spkframe.data.results import Experiment
from spkframe.recipe import load_recipe
from spkframe.report import Report

RECIPE = tomllib.loads("""
corpus = "synthetic:speakers=4,sessions=1,seconds=6"
compare = [["whole", "band[first=1]"], ["band[first=1]", "band[first=9]"]]
protocol = { name = "speech_blocks", train_seconds = 2, test_seconds = 1, max_tests = 2 }
defaults.model = "mgm"

[systems]
whole.frontend = ["filterbank"]
hidden = { extends = "whole", report = false }
band = { frontend = ["filterbank", "channels"], channels.count = 2, sweep.channels.first = [1, 9] }
""")
PAIRS = [tuple(pair) for pair in RECIPE["compare"]]


def pairs_of(report):
    return [(pair.baseline.system, pair.row.system) for pair in report.comparisons]


@pytest.fixture(scope="module")
def report():
    systems = {"base": 2.0, "better": 4.0, **{f"other{number}": 2.0 for number in range(5)}}
    results = [
        result(name, separation, condition=condition, seed=seed)
        for condition in ("3s", "10s")
        for seed, (name, separation) in enumerate(systems.items())
    ]
    results.append(result("base", condition="far"))
    return Report(Experiment("", "", tuple(results), compare=(("base", "better"),)))


def test_only_the_declared_pairs_count_in_the_correction(report):
    assert [pair.row.condition for pair in report.comparisons] == ["3s", "10s"]
    declared = report.comparisons[0].differences["eer"]
    among_all = report.with_baseline("base").rows[1].differences["eer"]
    assert (declared.difference, declared.interval) == (among_all.difference, among_all.interval)
    assert declared.p_value == 2 * declared.p_uncorrected
    assert among_all.p_value == 12 * declared.p_uncorrected
    assert report.with_baseline("other0").comparisons[0].differences["eer"] == declared


def test_every_form_shows_them(report):
    declared = report.comparisons[0].differences["eer"]
    for text in (str(report), report.to_markdown(), report.to_html(), report._repr_html_()):
        words = " ".join(text.split())
        assert "better against base" in words and f"{100 * declared.difference:+.1f}" in words
        assert "2 comparisons (Holm)" in words
    first = json.loads(json.dumps(report.as_dict(), allow_nan=False))["comparisons"][0]
    assert (first["baseline"], first["system"], first["condition"]) == ("base", "better", "3s")
    assert first["differences"]["eer"]["p_value"] == declared.p_value


def test_a_stored_run_keeps_them_alone_and_beside_another(tmp_path):
    ran = spkframe.run_recipe(RECIPE, out=tmp_path / "a", jobs=1)
    assert pairs_of(ran) == PAIRS
    assert spkframe.load_run(tmp_path / "a").as_dict() == ran.as_dict()
    assert list(load_recipe(tmp_path / "a").compare) == PAIRS
    both = spkframe.compare(tmp_path / "a", ran)
    labels = ("a", ran.experiment.title)
    assert pairs_of(both) == [(f"{run}:{a}", f"{run}:{b}") for run in labels for a, b in PAIRS]


def test_only_leaves_out_the_pairs_that_lack_a_system():
    assert pairs_of(spkframe.run_recipe(RECIPE, only="band", jobs=1)) == PAIRS[1:]
    assert "against" not in str(spkframe.run_recipe(RECIPE, only="whole", jobs=1))


def test_a_sweep_that_is_replaced_loses_its_pairs_with_a_note():
    recipe = load_recipe(RECIPE, {"sweep.channels.first": [1, 5]})
    assert list(recipe.compare) == PAIRS[:1] and "1 of the pairs" in recipe.note
    assert load_recipe(tomllib.loads(recipe.resolved)).compare == recipe.compare


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([["whole", "hole"]], "no system 'hole'. Did you mean 'whole'"),
        ([["whole", "band"]], r"such as 'band\[first=1\]'"),
        ([["whole", "band[first=2]"]], "no row"),
        ([["whole", "hidden"]], "report = false"),
        ([["whole", "whole"]], "with itself"),
        ([["whole", "band[first=1]"], ["band[first=1]", "whole"]], "twice"),
        (["whole", "band"], "expected pairs"),
        ([["whole", "band", "hidden"]], "expected pairs"),
        ([["whole", 1]], "expected"),
    ],
)
def test_a_mistake_is_refused_before_the_run(pairs, message):
    with pytest.raises(SpkframeError, match=message):
        load_recipe(RECIPE | {"compare": pairs}, only=["whole"])
    with pytest.raises(SpkframeError, match=message):
        load_recipe(RECIPE, {"compare": pairs})
