"""The rule that gives the papers' findings their verdicts, and the figures that it is given."""

import math
import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import expon

import spkframe
from made_up_scores import result
from spkframe.data.results import Experiment
from spkframe.plugin import Chart, Series
from spkframe.recipe import load_recipe
from spkframe.report import Report

ROOT = Path(__file__).parents[2]
script = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/findings.py")))
FINDINGS = [finding for section in script.SECTIONS.values() for finding in section]


def claim(value, reach, least=0, most=math.inf):
    return script.Claim("", value, value - reach, value + reach, least, most)


def report_of(*results):
    return Report(Experiment("", "", results))


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        ([], "Cannot be tested"),
        ([claim(3, 2)], "Holds"),
        ([claim(3, 3)], "Within the error"),
        ([claim(0, 4)], "Not seen"),
        ([claim(-3, 4)], "Not seen"),
        ([claim(-5, 4)], "Does not hold"),
        ([claim(-3, 2).within(most=0)], "Holds"),
        ([claim(-1, 2).within(most=0)], "Within the error"),
        ([claim(1, 2).within(most=0)], "Not seen"),
        ([claim(3, 2).within(most=0)], "Does not hold"),
        ([claim(0, 4, -5, 5)], "Holds"),
        ([claim(2, 4, -5, 5)], "Within the error"),
        ([claim(10, 4, -5, 5)], "Does not hold"),
        ([claim(3, 2), claim(1, 2)], "Within the error"),
        ([claim(3, 2), claim(1, 2), claim(-1, 2)], "Not seen"),
        ([claim(3, 2), claim(-1, 2), claim(-3, 2)], "Does not hold"),
    ],
)
def test_the_rule(claims, expected):
    assert script.verdict(claims) == expected


def test_a_gain_is_the_fall_in_the_share_of_tests_that_are_named_wrongly():
    weak, strong = result("weak", 1), result("strong", 4)

    def percent_wrong(scored):
        target = scored.trials.target
        enrolled = target.any(axis=0)
        return 100 * np.mean((scored.scores.argmax(axis=0) != target.argmax(axis=0))[enrolled])

    gain = script.gain(report_of(weak, strong), "strong", "weak")
    assert gain.value == pytest.approx(percent_wrong(weak) - percent_wrong(strong))
    assert 0 < gain.low < gain.value < gain.high
    with pytest.raises(SystemExit, match="no row 'absent'"):
        script.gain(report_of(weak), "absent", "weak")


def test_a_row_gives_the_verdict_on_speech_alone_where_it_differs():
    runs = {
        "a": report_of(result("old", 1), result("new", 4)),
        "a-speech": report_of(result("old", 4), result("new", 1)),
    }
    finding = script.Finding("New wins", ["a"], lambda run: [script.gain(run, "new", "old")])
    findings = [finding, replace(finding, runs=["a-speech"]), replace(finding, runs=["not_run"])]
    verdicts = [row.split("|")[-2].strip() for row in script.table_rows(findings, runs)]
    assert verdicts == ["Holds. On speech alone: does not hold", "Does not hold"]


def test_the_figures_that_come_from_the_pruning_charts():
    edges = np.linspace(0, 8, 41)
    h = tuple(-(edges[1:] + edges[:-1])[::-1] / 2)
    densities = [np.diff(expon(scale=scale).cdf(edges))[::-1] / edges[1] for scale in (3, 1)]
    margins = Chart("", "", "", tuple(Series("", h, tuple(density)) for density in densities))
    kept = Chart("", "", "", (Series("", tuple(range(11)), (20, 4, *[10] * 7, 5, 1)),))
    run = report_of(result("time", charts=(margins, kept)))
    assert script.winning_lead(run).value == pytest.approx((3 - 1) * math.log(2), abs=0.01)
    assert script.agreement(run).value == 20 + 4 + 5 + 1


def test_the_correlation_is_read_from_a_real_caption():
    recipe = {
        "corpus": "synthetic:speakers=3,sessions=1,seconds=4",
        "protocol": {"name": "speech_blocks", "train_seconds": 1, "test_seconds": 1},
        "defaults": {"frontend": ["filterbank"], "model": "mgm", "scorer": "likelihood"},
        "systems": {"likelihood": {"analyses": ["stability_correlation"]}},
        "conditions": {"all_600": {}},
    }
    correlation = script.stability_correlation(spkframe.run_recipe(recipe, jobs=1))
    assert -1 < correlation.low < correlation.value < correlation.high < 1


def test_every_run_is_a_recipe_that_takes_its_settings():
    assert {name for finding in FINDINGS for name in finding.runs} <= script.RUNS.keys()
    for name, (_, settings) in script.RUNS.items():
        assert load_recipe(name.partition("-")[0], settings).compare


def test_the_page_has_every_finding_of_the_script():
    page = (ROOT / "docs/results/findings.md").read_text(encoding="utf-8")
    for finding in FINDINGS:
        assert f"\n| {finding.title} |" in page
