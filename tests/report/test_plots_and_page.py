import json
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from scipy.stats import norm

from made_up_scores import chosen_pairs, matrix_trials, result
from spkframe import metrics
from spkframe.data.charts import Chart, Series
from spkframe.data.results import Experiment, Figure
from spkframe.report import Report, details
from spkframe.report.canvas import Canvas


@pytest.fixture
def draw(monkeypatch):
    """A report's rows, and each of its plots' axes and legend by name, without any pixels."""
    canvases = []

    def remember(canvas, handles=()):
        canvases.append(canvas)
        return str(len(canvases) - 1).encode()

    monkeypatch.setattr(Canvas, "png", remember)

    def run(results, **figure):
        report = Report(Experiment("", "corpus", tuple(results), figure=Figure(**figure)))
        files = {path[6:-4]: png for path, png in report.files() if path.startswith("plots/")}
        return report.rows, {name: canvases[int(png)] for name, png in files.items()}

    return run


def swept(family, separation, condition="default", facts=None, **sweep):
    name = f"{family}[{sweep}]"
    return result(name, separation, condition=condition, sweep=sweep, facts=facts or {})


def test_a_run_folder_has_real_pictures_and_one_page():
    chart = Chart("Kept", "x", "y", (Series("a", (1.0, 2.0), (3.0, float("nan"))),))
    results = result("a", charts=(chart,), failures={"t1": "silent"}), result("b", 2)
    experiment = Experiment("T", "c", results, recipe="seed = 7\n", versions={"numpy": "2.0"})
    with matplotlib.rc_context({"text.usetex": True}):
        files = dict(Report(experiment).files())
        assert matplotlib.rcParams["text.usetex"]
    pictures = [f"plots/{name}.png" for name in ("results", "det", "scores", "chart-1-a-kept")]
    tables = ["metrics.json", "table.csv", "table.md", "table.tex"]
    assert list(files) == [*tables, *pictures, "report.html"]
    assert all(files[path].startswith(b"\x89PNG") for path in pictures)
    page = files["report.html"].decode()
    assert page.count("<img") == 4
    for words in ("Most confused", "Female", "silent", "seed = 7", "numpy 2.0"):
        assert words in page


def test_det_curves_are_on_normal_deviate_axes(draw):
    rows, plots = draw([result(s, 2, condition=c) for c in ("3s", "10s") for s in "ab"])
    first, second = plots["det"].axes
    assert (first.get_title("left"), second.get_title("left")) == ("3s", "10s")
    rates = [float(label.get_text()) / 100 for label in first.get_xticklabels()]
    np.testing.assert_allclose(first.get_xticks(), norm.ppf(rates))
    false_alarm, miss = norm.cdf(first.lines[1].get_data())
    assert np.interp(0, miss - false_alarm, miss) == pytest.approx(rows[0].eer)


def test_a_sweep_has_a_series_for_each_other_key_and_reference_lines(draw):
    points = [swept("vq", 1 + n / 4 + c / 4, cells=c, size=n) for c in (1, 2) for n in (8, 0, 2, 1)]
    rows, plots = draw([*points, result("plain")], metrics=("eer",), log_x=True)
    assert "results" not in plots
    assert plots["sweep"]._labels == ["vq, cells=1", "vq, cells=2", "plain"]
    one, _, reference = plots["sweep"].axes[0].lines
    assert list(one.get_xdata()) == [0, 1, 2, 8]
    assert list(one.get_ydata()) == [100 * rows[index].eer for index in (1, 3, 2, 0)]
    assert reference.get_ydata()[0] == 100 * rows[-1].eer
    assert len(plots["det"]._labels) == 2


def test_the_axis_may_be_a_fact_another_key_or_text(draw):
    points = [
        swept("a", 2, facts={"centre_hz": 100.0 * n}, pool=pool, n=n)
        for pool in ("all", "top")
        for n in (1, 2)
    ]
    axes = draw(points, x="centre_hz")[1]["sweep"].axes[0]
    assert [list(line.get_xdata()) for line in axes.lines] == [[100, 200]] * 2
    plot = draw(points, x="a.pool")[1]["sweep"]
    assert [label.get_text() for label in plot.axes[0].get_xticklabels()] == ["all", "top"]
    assert plot._labels == ["a, n=1", "a, n=2"]


def test_conditions_from_a_protocol_sweep_share_a_panel(draw):
    points = [
        result(s, n, condition=f"default[seconds={n}]", sweep={"seconds": n})
        for n in (1, 2, 3)
        for s in "ab"
    ]
    (axes,) = draw(points, metrics=("eer",))[1]["sweep"].axes
    assert [list(line.get_xdata()) for line in axes.lines] == [[1, 2, 3]] * 2


def test_options_that_are_swept_together_are_one_series(draw):
    plot = draw([swept("a", 2, low=n, high=2 * n) for n in (1, 2, 3)])[1]["sweep"]
    assert [list(line.get_xdata()) for line in plot.axes[0].lines] == [[2, 4, 6]]


def test_unrelated_sweeps_get_a_plot_each(draw):
    points = [
        swept("a", 2, n=1),
        swept("a", 2, n=2),
        swept("b", 2, on=True),
        swept("b", 2, on=False),
    ]
    assert {"sweep-1-n", "sweep-2-on"} < set(draw(points)[1])


@pytest.mark.parametrize("fill", [0, -np.inf, 1e30])
def test_degenerate_scores_still_give_a_report(draw, fill):
    source = result()
    perfect = replace(source, system="perfect", scores=source.trials.target * 1.0)
    rows, plots = draw([replace(source, scores=np.full_like(source.scores, fill)), perfect])
    assert rows[0].eer >= 0.5
    assert [text.get_text() for text in plots["det"].axes[0].texts] == ["no errors"]


@pytest.mark.parametrize("seed", range(60))
def test_any_tiny_set_of_trials_gives_tables_and_details(seed):
    rng = np.random.default_rng(seed)
    trials = matrix_trials(*rng.integers((1, 0, 1), 4))
    scores = rng.choice([-np.inf, -1e30, 0, 1, 1, 2.5, np.inf], trials.target.shape)
    if seed % 2:
        trials, scores = chosen_pairs(trials, scores, rng.random(scores.shape) < 0.7)
    source = result(trials=trials, scores=scores, calibrated=seed % 10 == 0)
    experiment = Experiment("", "", (source, replace(source, system="other")))
    report = Report(experiment)
    assert json.dumps(report.as_dict(), allow_nan=False)
    assert "DCF" in str(report)
    for row in report.rows:
        assert not any(gap.significant for gap in row.gaps.values())
        assert all(low <= row.figure(m) <= high for m, (low, high) in row.intervals.items())
    for row in details.featured_rows(report.rows):
        assert np.isfinite(details.histograms(row.result)[0]).all()
        confusions = details.misidentifications(source) or details.false_acceptances(row)
        assert all(0 < pair.errors <= pair.chances for pair in confusions)
        assert details.by_sex(source, experiment)


def test_the_most_confused_pair_comes_first():
    trials = matrix_trials(4, 1, 5)
    scores = trials.target * 1.0
    scores[2, 5:8] = scores[0, 15] = 2
    source = result(trials=trials, scores=scores)
    expected = [details.Confusion("s001", "s002", 3, 5), details.Confusion("s003", "s000", 1, 5)]
    assert details.misidentifications(source) == expected
    keep = np.ones(scores.shape, bool)
    keep[1, 0] = False
    trials, scores = chosen_pairs(trials, scores, keep)
    sparse = replace(source, trials=trials, scores=scores)
    assert details.misidentifications(sparse) is None
    assert details.false_acceptances(Report(Experiment("", "", (sparse,))).rows[0]) == expected


@pytest.mark.parametrize("as_list", [False, True])
def test_errors_by_sex_are_those_of_each_sexs_tests(as_list):
    source = matrix = result(separation=2)
    if as_list:
        trials, scores = chosen_pairs(matrix.trials, matrix.scores, np.isfinite(matrix.scores))
        source = replace(matrix, trials=trials, scores=scores)
    female, male = details.by_sex(source, Experiment("", "", (source,)))
    chosen = np.arange(96) // 6 % 2 == 0
    for group, tests in ((female, chosen), (male, ~chosen)):
        part = matrix.scores[:, tests], matrix.trials.target[:, tests]
        assert (group.speakers, group.tests) == (8, 48)
        assert group.measurement.estimates["eer"].value == metrics.eer(*part)
        assert group.measurement.estimates["id_error"].value == metrics.identification_error(*part)
