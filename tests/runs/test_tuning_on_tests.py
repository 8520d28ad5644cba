"""`tune_on = "tests"` makes an oracle, and nothing else lets a step reach the tests."""

import csv
import re
import tomllib

import pytest

import spkframe
from spkframe import SpkframeError
from spkframe.recipe import load_recipe
from spkframe.runs.systems import read_system
from spkframe_selection import KnockOut

RECIPE = tomllib.loads("""
corpus = "synthetic:speakers=7,sessions=1,seconds=6"
compare = [["fair", "peeking"]]

[protocol]
name = "speech_blocks"
train_seconds = 2
test_seconds = 1
max_tests = 2
tuning_share = 0.5
max_tuning_speakers = 2

[defaults]
frontend = ["filterbank", "channels", "knockout"]
channels.count = 4
model = "mgm"

[systems]
peeking.tune_on = "tests"
fair = {}
plain.frontend = ["filterbank"]
""")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    spkframe.run_recipe(RECIPE, out=folder, jobs=1)
    return folder


def test_only_the_oracle_is_tuned_on_the_tests(monkeypatch, tmp_path):
    seen, fit = [], KnockOut.fit

    def watched(step, training):
        seen.append(training.tuning_frames().targets.shape)
        return fit(step, training)

    monkeypatch.setattr(KnockOut, "fit", watched)
    report = spkframe.run_recipe(RECIPE, cache=tmp_path, jobs=1)
    assert seen == [report.rows[0].result.scores.shape, (2, 4)] == [(7, 10), (2, 4)]


def test_an_oracle_is_named_and_unranked_but_can_be_compared(folder):
    report = spkframe.load_run(folder)
    results = report.as_dict()["results"]
    assert [result["given_truth"] for result in results] == [True, False, False]
    assert [bool(result["gaps"]) for result in results] == [False, True, True]
    assert "peeking" not in report.verdict and len(report.comparisons) == 1
    for text in (str(report), report.to_markdown(), report.to_latex(), report.to_html()):
        assert "not ranked against other systems: peeking." in " ".join(text.split())


def test_every_export_marks_an_oracles_own_row(folder):
    rows = {"table.md": ["peeking", "peeking against fair"], "table.tex": ["peeking"]}
    for name, marked in rows.items():
        text = (folder / name).read_text()
        assert re.findall(r"(?m)^(?:\| )?([\w ]+) \(oracle\)", text) == marked
    records = csv.DictReader((folder / "table.csv").read_text().splitlines())
    assert [record["given_truth"] for record in records] == ["True", "False", "False"]


def test_a_run_keeps_no_oracle_for_a_library(folder):
    with pytest.raises(SpkframeError, match="also enrolled or tested"):
        read_system(folder, "peeking")


def test_an_oracle_needs_no_tuning_speakers_and_is_named_when_alone():
    report = spkframe.run_recipe(RECIPE, settings={"protocol.tuning_share": 0}, jobs=1)
    assert [skipped.system for skipped in report.experiment.skipped] == ["fair"]
    assert "Oracles are given" in str(spkframe.run_recipe(RECIPE, only="peeking", jobs=1))


def test_a_fusion_cannot_hide_an_oracle():
    def load(**fusion):
        systems = RECIPE["systems"] | {"both": {"fuse": ["peeking", "plain"], **fusion}}
        return load_recipe(RECIPE | {"systems": systems})

    with pytest.raises(SpkframeError, match="'peeking' is tuned on the tests"):
        load()
    assert load(tune_on="tests").entries[-1].tunes_on_tests


def test_a_system_with_nothing_to_tune_is_no_oracle():
    entries = load_recipe(RECIPE, {"tune_on": "tests"}).entries
    assert [entry.tunes_on_tests for entry in entries] == [True, True, False]
    with pytest.raises(SpkframeError, match="no step that it would tune"):
        load_recipe(RECIPE, {"knockout.enabled": False})
