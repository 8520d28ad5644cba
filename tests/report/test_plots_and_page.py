import base64
import io
import json
import re
from dataclasses import astuple, replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.image import imread
from scipy.stats import norm

from made_up_scores import chosen_pairs, matrix_trials, result
from spkframe import SpkframeError, metrics
from spkframe.data.results import Experiment, Figure
from spkframe.plugin import Chart, Series
from spkframe.report import Report, plotting, row_plots


def report(results, **figure):
    return Report(Experiment("", "corpus", tuple(results), figure=Figure(**figure)))


@pytest.fixture
def ax():
    return matplotlib.figure.Figure().subplots()


def plots(shown):
    """The texts in each plot that a report writes, by the plot's name."""
    return {
        path[len("plots/") : -len(".svg")]: [
            text.text for text in ElementTree.XML(data).iterfind(".//{*}text")
        ]
        for path, data in shown.files()
        if path.endswith(".svg")
    }


def assert_nothing_runs_off_the_page(png):
    pixels = imread(io.BytesIO(png))[..., :3]
    assert (pixels < 0.5).any(axis=2).mean() > 0.003
    assert (pixels[[0, -1]] > 0.9).all() and (pixels[:, [0, -1]] > 0.9).all()


def series(axes):
    return {line.get_label(): line for line in axes.get_legend_handles_labels()[0]}


def swept(family, separation, condition="default", facts=None, **sweep):
    name = f"{family}[{sweep}]"
    return result(name, separation, condition=condition, sweep=sweep, facts=facts or {})


@pytest.fixture(scope="module")
def written():
    chart = Chart("Kept", "x", "y", (Series("a", (1.0, 2.0), (3.0, float("nan"))),))
    results = result("a", charts=(chart,), failures={"t1": "silent"}), result("b", 2)
    experiment = Experiment("T", "c", results, recipe="seed = 7\n", versions={"numpy": "2.0"})
    with matplotlib.rc_context({"text.usetex": True}):
        files = dict(Report(experiment).files())
        assert matplotlib.rcParams["text.usetex"]
    return experiment, files


def test_each_plot_has_three_formats_at_a_columns_width(written):
    _, files = written
    names = ("results", "det", "scores", "chart-1-a-kept")
    pictures = [f"plots/{name}.{suffix}" for name in names for suffix in ("png", "svg", "pdf")]
    tables = ["metrics.json", "table.csv", "table.md", "table.tex"]
    assert list(files) == [*tables, *pictures, "report.html"]
    for name in names:
        png, svg, pdf = (files[f"plots/{name}.{suffix}"] for suffix in ("png", "svg", "pdf"))
        points = (
            re.search(rb"MediaBox \[ 0 0 ([\d.]+)", pdf)[1],
            ElementTree.XML(svg).get("width")[:-2],
        )
        assert [float(width) / 72 * 25.4 for width in points] == pytest.approx([80, 80], abs=0.01)
        assert b"/Type3" not in pdf
        assert_nothing_runs_off_the_page(png)


@pytest.mark.parametrize("sweep", [False, True])
def test_long_names_stay_on_the_page(sweep):
    names = ["ECAPA_TDNN_LARGE_" * 3, "gmm[" + "option=value," * 20 + "]", "話者" * 20]
    results = [
        result(name, 2, condition=condition, family=name, sweep={"k": condition} if sweep else {})
        for name in names
        for condition in ("A CONDITION WITH A LONG NAME", "short")
    ]
    for path, data in report(results).files():
        if path.endswith(".png"):
            assert_nothing_runs_off_the_page(data)


@pytest.mark.filterwarnings("error:constrained_layout")
def test_a_figure_grows_with_its_legend_and_its_upright_labels():
    points = [
        swept(f"system {number} " + "with a long name " * 9, 2, pool=pool * 20)
        for number in range(8)
        for pool in ("all ", "top ")
    ]
    (plot,) = row_plots.sweep_plots(report(points).rows, Figure(metrics=("eer",)), "eer")
    assert_nothing_runs_off_the_page(plotting.render(plot, "")["png"])


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("campplus, test_seconds=3", ["campplus,", "test_seconds=3"]),
        ("gmm[mfcc.coefficients=20,size=8]", ["gmm", "[mfcc.coefficients=", "20,size=8]"]),
        ("話" * 12, ["話" * 10, "話" * 2]),
        ("", []),
    ],
)
def test_names_break_at_punctuation(name, lines):
    assert plotting.wrapped(name, 20).splitlines() == lines


def test_the_page_holds_the_same_vector_plots_and_the_details(written):
    page = written[1]["report.html"].decode()
    assert page.count("<img") == 4
    assert base64.b64encode(written[1]["plots/det.svg"]).decode() in page
    for words in ("Most confused", "Female", "silent", "seed = 7", "numpy 2.0", "FA at 10%"):
        assert words in page


def test_det_curves_are_on_normal_deviate_axes(ax):
    shown = report([result(s, 2, condition=c) for c in ("3s", "10s") for s in "ab"])
    assert {"3s", "10s", "a", "b"} < set(plots(shown)["det"])
    ax.plot([0], [0], label="mine")
    assert shown.plot_det(ax=ax, condition="3s") is ax
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["mine", "a", "b"]
    rates = [float(label.get_text()) / 100 for label in ax.get_xticklabels()]
    np.testing.assert_allclose(ax.get_xticks(), norm.ppf(rates))
    false_alarm, miss = norm.cdf(series(ax)["a"].get_data())
    assert np.interp(0, miss - false_alarm, miss) == pytest.approx(shown.rows[0].eer)
    assert (np.diff(miss) >= -1e-12).all() and not ax.get_title()


def test_a_plot_of_synthetic_speech_says_so(ax):
    shown = Report(Experiment("", "", (result(),), synthetic=True))
    assert [text.get_text() for text in shown.plot_det(ax).texts] == ["Synthetic voices"]
    assert b"Synthetic voices" in dict(shown.files())["plots/det.svg"]


def test_curves_differ_without_colour(ax):
    lines = series(report([result(f"s{n}", 2) for n in range(8)]).plot_det(ax)).values()
    assert len({(line.get_marker(), line.get_linestyle()) for line in lines}) == 8


def test_without_axes_there_is_a_new_figure():
    pyplot.switch_backend("agg")
    shown = report([result("a", 2), result("b", 1)])
    axes = shown.plot_results(metric="min_dcf")
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b"]
    assert list(axes.lines[0].get_xdata()) == [row.min_dcf for row in shown.rows]
    assert list(axes.collections[0].get_segments()[0][:, 0]) == list(
        shown.rows[0].intervals["min_dcf"]
    )
    assert list(series(shown.plot_scores(system="b"))) == ["Non-targets", "Targets"]
    pyplot.close("all")


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("plot_det", {"condition": "far"}, "no condition 'far'"),
        ("plot_scores", {"system": "gnm"}, "Did you mean 'gmm'"),
        ("plot_results", {"metric": "cllr"}, "no metric 'cllr'"),
        ("plot_sweep", {}, "Nothing was swept"),
        ("plot_chart", {}, "no chart 1"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(method, options, message):
    with pytest.raises(SpkframeError, match=message):
        getattr(report([result()]), method)(**options)


def test_a_sweep_has_a_series_for_each_other_key_and_reference_lines(ax):
    points = [swept("vq", 1 + n / 4 + c / 4, cells=c, size=n) for c in (1, 2) for n in (8, 0, 2, 1)]
    shown = report([*points, result("plain")], metrics=("eer",), log_x=True)
    assert list(plots(shown)) == ["sweep", "det", "scores"]
    lines = series(shown.plot_sweep(ax))
    assert list(lines) == ["vq, cells=1", "vq, cells=2", "plain"]
    one, _, reference = lines.values()
    assert list(one.get_xdata()) == [0, 1, 2, 8]
    assert list(one.get_ydata()) == [100 * shown.rows[index].eer for index in (1, 3, 2, 0)]
    assert reference.get_ydata()[0] == 100 * shown.rows[-1].eer
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0", "1", "2", "8"]
    assert ax.get_xlim()[0] < 0 and ax.get_xscale() == "asinh"


def test_the_axis_may_be_a_fact_another_key_or_text(ax):
    points = [
        swept("a", 2, facts={"centre_hz": 100.0 * n}, pool=pool, n=n)
        for pool in ("all", "top")
        for n in (1, 2)
    ]
    shown = report(points, x="centre_hz")
    lines = series(shown.plot_sweep(ax)).values()
    assert [list(line.get_xdata()) for line in lines] == [[100, 200]] * 2
    ax.clear()
    assert list(series(shown.plot_sweep(ax, x="pool"))) == ["a, n=1", "a, n=2"]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["all", "top"]


def test_conditions_from_a_protocol_sweep_share_a_panel(ax):
    points = [
        result(s, n, condition=f"default[seconds={n}]", sweep={"seconds": n})
        for n in (1, 2, 3)
        for s in "ab"
    ]
    shown = report(points, metrics=("eer",))
    assert plots(shown)["sweep"].count("EER, %") == 1
    lines = series(shown.plot_sweep(ax)).values()
    assert [list(line.get_xdata()) for line in lines] == [[1, 2, 3]] * 2


def test_options_that_are_swept_together_are_one_series(ax):
    shown = report([swept("a", 2, low=n, high=2 * n) for n in (1, 2, 3)])
    assert [list(line.get_xdata()) for line in series(shown.plot_sweep(ax)).values()] == [[2, 4, 6]]


def test_unrelated_sweeps_get_a_plot_each():
    points = [swept("a", 2, n=n) for n in (1, 2)] + [swept("b", 2, on=on) for on in (True, False)]
    assert {"sweep-1-n", "sweep-2-on"} < set(plots(report(points)))


@pytest.mark.parametrize("fill", [0, -np.inf, 1e30])
def test_degenerate_scores_still_give_a_report(ax, fill):
    source = result()
    perfect = replace(source, system="perfect", scores=source.trials.target * 1.0)
    shown = report([replace(source, scores=np.full_like(source.scores, fill)), perfect])
    assert shown.rows[0].eer >= 0.5
    assert "<img" in shown.to_html()
    assert [text.get_text() for text in shown.plot_det(ax).texts] == ["No errors: perfect"]


@pytest.mark.parametrize("seed", range(40))
def test_any_tiny_set_of_trials_gives_tables_and_details(seed, ax):
    rng = np.random.default_rng(seed)
    trials = matrix_trials(*rng.integers((1, 0, 1), 4))
    scores = rng.choice([-np.inf, -1e30, 0, 1, 1, 2.5, np.inf], trials.target.shape)
    if seed % 2:
        trials, scores = chosen_pairs(trials, scores, rng.random(scores.shape) < 0.7)
    source = result(trials=trials, scores=scores, calibrated=seed % 10 == 0)
    experiment = Experiment("", "", (source, replace(source, system="other")))
    report = Report(experiment)
    assert json.dumps(report.as_dict(), allow_nan=False)
    assert "other" in str(report) and "other" in report.with_baseline("gmm").to_latex()
    for row in report.rows:
        assert not any(gap.significant for gap in row.gaps.values())
        assert all(low <= row.figure(m) <= high for m, (low, high) in row.intervals.items())
    if (row := report.rows[0]).curve:
        assert np.isfinite(report.plot_scores(ax).get_xlim()).all()
        confusions = row.misidentifications() or row.false_acceptances()
        assert all(0 < pair.errors <= pair.chances for pair in confusions)
        assert row.by_sex(experiment.costs, 0)


def test_the_most_confused_pair_comes_first():
    trials = matrix_trials(4, 1, 5)
    scores = trials.target * 1.0
    scores[2, 5:8] = scores[0, 15] = 2
    source = result(trials=trials, scores=scores)
    expected = [("s001", "s002", 3, 5), ("s003", "s000", 1, 5)]
    assert list(map(astuple, report([source]).rows[0].misidentifications())) == expected
    keep = np.ones(scores.shape, bool)
    keep[1, 0] = False
    trials, scores = chosen_pairs(trials, scores, keep)
    sparse = replace(source, trials=trials, scores=scores)
    (row,) = report([sparse]).rows
    assert row.misidentifications() is None
    assert list(map(astuple, row.false_acceptances())) == expected


@pytest.mark.parametrize("as_list", [False, True])
def test_errors_by_sex_are_those_of_each_sexs_tests(as_list):
    source = matrix = result(separation=2)
    if as_list:
        trials, scores = chosen_pairs(matrix.trials, matrix.scores, np.isfinite(matrix.scores))
        source = replace(matrix, trials=trials, scores=scores)
    female, male = report([source]).rows[0].by_sex(metrics.Costs(), 0)
    chosen = np.arange(96) // 6 % 2 == 0
    for group, tests in ((female, chosen), (male, ~chosen)):
        part = matrix.scores[:, tests], matrix.trials.target[:, tests]
        assert (group.speakers, group.tests) == (8, 48)
        assert group.measurement.estimates["eer"].value == metrics.eer(*part)
        assert group.measurement.estimates["id_error"].value == metrics.identification_error(*part)
