import csv
import io
import re
import warnings
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from made_up_scores import matrix_trials, result
from spkframe._utils.text import latex_text, visible
from spkframe.data.charts import Chart, Series
from spkframe.data.results import Experiment
from spkframe.report import Report

NAMES = [
    "a/b",
    "..",
    "[bold]x",
    "[/]:smile:",
    "<script>alert(1)</script>",
    '"><img src=x>',
    "=1+1",
    "@SUM(A1)",
    r"$\undefined{$",
    "_x_ | *y* `z`",
    "50% & #1 ~^",
    "[link](//example.org)",
    "{{ 7 * 7 }}",
    "two\nlines\x1b[31m",
    "caf\udce9 話者",
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.sources = set(), set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.add(data.strip())


@pytest.fixture(scope="module")
def report():
    everything = " ".join(NAMES)
    plain = matrix_trials(len(NAMES), 0, 2)
    trials = replace(
        plain, model_speakers=tuple(NAMES), test_speakers=tuple(n for n in NAMES for _ in "12")
    )
    series = tuple(Series(name, tuple(NAMES), tuple(range(len(NAMES)))) for name in NAMES[-8:])
    chart = Chart("../" + everything, everything, everything, series, "bars", everything)
    results = [
        result(name, 1, trials=trials, family=name, facts={NAMES[4]: name}, failures={name: name})
        for name in NAMES
    ]
    results[0] = replace(results[0], charts=(chart,), sweep={everything: everything})
    versions = {everything: everything}
    return Report(
        Experiment(
            everything, everything, tuple(results), False, tuple(NAMES), everything, versions
        )
    )


def test_terminal(report):
    text = str(report)
    assert all(any(line.startswith(visible(n)) for line in text.splitlines()) for n in NAMES)
    assert "\x1b" not in text


def test_files_and_html(report):
    files = dict(report.files())
    assert all(re.fullmatch(r"(plots/)?[a-z0-9-]+\.[a-z]+", path) for path in files)
    for path in filter(lambda path: path.endswith(".svg"), files):
        assert not any(node.tag.endswith("script") for node in ElementTree.XML(files[path]).iter())
    for html in (files["report.html"].decode(), report._repr_html_()):
        page = Page(html)
        assert not page.tags & {"script", "a", "link"}
        assert all(source.startswith("data:image/svg+xml;base64,") for source in page.sources)
        assert page.texts >= set(map(visible, NAMES))
    assert files["table.csv"].decode("utf-8-sig") == report.to_csv()


def test_a_users_axes(report):
    with matplotlib.rc_context({"text.parse_math": True}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure()
        det, chart = figure.subplots(2)
        legend = report.plot_det(det).get_legend().get_texts()
        assert [text.get_text().strip() for text in legend] == list(map(visible, NAMES))
        report.plot_chart(chart)
        figure.savefig(io.BytesIO())


def test_csv(report):
    lines = list(csv.reader(io.StringIO(report.to_csv())))
    assert not any(cell.startswith(("=", "+", "-", "@")) for line in lines for cell in line)
    assert [line[0].removeprefix("'") for line in lines[1:]] == list(map(visible, NAMES))


def test_markdown(report):
    page = Page(MarkdownIt("commonmark").enable("table").render(report.to_markdown()))
    assert page.tags <= {"table", "thead", "tbody", "tr", "th", "td", "p", "strong"}
    assert page.texts >= set(map(visible, NAMES))


def test_latex(report):
    code = "\n".join(line for line in report.to_latex().splitlines() if not line.startswith("%"))
    assert code.startswith(r"\begin{tabular}")
    commands = set(re.findall(r"\\([a-zA-Z]+)", code))
    layout = {"begin", "end", "toprule", "midrule", "bottomrule", "scriptsize", "phantom", "rlap"}
    assert all(command.startswith("text") for command in commands - layout)
    assert latex_text(r"[a_b] 5% & $\x{}") == r"{[}a\_b{]} 5\% \& \$\textbackslash{}x\{\}"
