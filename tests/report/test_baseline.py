import csv
import io
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from made_up_scores import matrix_trials, result
from spkframe import SpkframeError
from spkframe.data.results import Experiment
from spkframe.report import Report


def against_base(*results):
    return Report(Experiment("", "", results), baseline="base")


@pytest.mark.parametrize("seed", range(5))
def test_corrected_p_rejects_what_holms_stepwise_procedure_rejects(seed):
    separations = np.random.default_rng(seed).uniform(1, 4, 6)
    others = [result(f"s{n}", each, seed=n) for n, each in enumerate(separations)]
    found = [row.differences["eer"] for row in against_base(result("base", 2), *others).rows[1:]]
    p = np.array([each.p_uncorrected for each in found])
    for level in np.geomspace(1e-4, 0.99, 200):
        rejected = set()
        for step, index in enumerate(np.argsort(p)):
            if p[index] > level / (len(p) - step):
                break
            rejected.add(index)
        assert {n for n, each in enumerate(found) if each.p_value <= level} == rejected


def test_p_agrees_with_a_paired_t_test_over_speakers():
    """Errors are ties between all models, so no one rival causes them, and speakers are apart."""
    trials, rng = matrix_trials(40, 0, 30), np.random.default_rng(0)
    hard = rng.uniform(0.1, 0.5, 40)
    rates = hard, np.clip(hard + rng.normal(0.04, 0.1, 40), 0, 1)
    wrong = [rng.random((40, 30)) < rate[:, None] for rate in rates]
    base, other = (
        result(name, trials=trials, scores=np.where(each.ravel(), -1.0, 1.0) * trials.target)
        for name, each in zip(("base", "other"), wrong, strict=True)
    )
    found = against_base(base, other).rows[1].differences["id_error"]
    expected = stats.ttest_rel(wrong[1].mean(axis=1), wrong[0].mean(axis=1))
    assert found.difference == pytest.approx(wrong[1].mean() - wrong[0].mean())
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()), abs=0.004)
    assert stats.t.isf(found.p_value / 2, 39) == pytest.approx(abs(expected.statistic), rel=0.1)


def test_equally_good_systems_are_rarely_called_different():
    trials = matrix_trials(16, 0, 4)
    called = 0
    for seed in range(0, 100, 4):
        names = enumerate(("base", "a", "b", "c"), seed)
        rows = against_base(*(result(name, 2, trials=trials, seed=n) for n, name in names)).rows
        called += any(row.differences["eer"].p_value < 0.05 for row in rows[1:])
    assert called <= stats.binom.isf(0.02, 25, 0.05)


@pytest.fixture(scope="module")
def report():
    systems = {"better": 4.0, "base": 2.0, "close": 2.1, "worse": 0.0}
    return against_base(
        *(result(name, each, condition=c) for c in ("3s", "10s") for name, each in systems.items()),
        result("better", condition="far"),
    )


def test_differences_are_within_a_condition_and_corrected_together(report):
    better, base, *_, alone = report.rows
    assert not base.differences and not alone.differences
    assert better.differences["eer"].difference == better.eer - base.eer < 0
    found = [row.differences["eer"] for row in report.rows if row.differences]
    assert len(found) == 6
    assert min(each.p_value for each in found) == 6 * min(each.p_uncorrected for each in found)
    for each in (each for row in report.rows for each in row.differences.values()):
        assert (each.p_uncorrected < 0.05) == (each.interval.low * each.interval.high > 0)


def test_every_format_gives_the_difference(report):
    found, text = report.rows[3].differences["eer"], " ".join(str(report).split())
    low, high = (f"{100 * end:+.1f}" for end in found.interval)
    assert f"{100 * found.difference:+.1f} ({low} to {high})" in text
    assert re.search(r"EER is significantly lower for better \(3s\).*higher for worse", text)
    assert "6 comparisons (Holm)" in text and "baseline in: far." in text
    assert report.as_dict()["results"][3]["differences"]["eer"]["p_value"] == found.p_value
    assert (
        float(list(csv.DictReader(io.StringIO(report.to_csv())))[3]["eer_p_value"]) == found.p_value
    )
    for export in (report.to_markdown(), report.to_latex(), report._repr_html_()):
        assert "Difference" in export and high[1:] in export
    assert "Difference" not in str(report.with_baseline(None))


def test_a_difference_stays_beside_its_figure(report, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    lines = str(report.with_columns("id_error,eer,min_dcf")).splitlines()
    headings = [re.split("  +", line) for line in lines if line.startswith("System")]
    assert headings == [
        ["System", h, "Difference", "p"] for h in ("ID error, %", "EER, %", "minDCF")
    ]


def test_a_copy_of_the_baseline_does_not_differ():
    base = result("base")
    found = against_base(base, replace(base, system="copy")).rows[1].differences["eer"]
    assert (found.difference, found.p_value, found.paired) == (0, 1, True)


def test_an_unknown_baseline_is_refused():
    with pytest.raises(SpkframeError, match="Did you mean 'basis'"):
        against_base(result("basis"))
