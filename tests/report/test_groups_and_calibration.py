"""Figures by group, and the plots of calibrated scores."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from llreval.cllr import cross_entropy as their_cross_entropy
from llreval.pav_rocch import PAV
from matplotlib.figure import Figure
from scipy.special import expit
from scipy.stats import ecdf

import spkframe
from made_up_scores import result
from spkframe import Report, SpkframeError, metrics
from spkframe.data.results import Experiment

STORED = Path(__file__).parents[1] / "runs/stored"


def curves(plot):
    lines = plot(Figure().add_subplot()).get_lines()
    return {line.get_label(): line.get_data() for line in lines}


def test_the_calibration_plots_match_llreval_and_scipy():
    one = result(separation=2.0, calibrated=True)
    report = Report(Experiment("title", "corpus", (one,)))
    scores, target = one.scores.astype(float).ravel(), one.trials.target.ravel()
    drawn = curves(report.plot_ece)
    priors = expit(drawn["As scored"][0] * np.log(10))
    ratios, targets, others = PAV(scores, target.astype(int)).llrs()
    best = np.repeat(ratios, targets.astype(int)), np.repeat(ratios, others.astype(int))
    for label, kinds in {
        "As scored": (scores[target], scores[~target]),
        "Recalibrated": best,
        "No evidence": (np.zeros(1), np.zeros(1)),
    }.items():
        expected = [their_cross_entropy(*kinds, Ptar=prior) for prior in priors]
        np.testing.assert_allclose(drawn[label][1], expected, rtol=1e-6)
    drawn = curves(report.plot_tippett)
    for label, kind in {"Targets": target, "Non-targets": ~target}.items():
        x, share = drawn[label]
        expected = 100 * ecdf(scores[kind] / np.log(10)).sf.evaluate(x)
        np.testing.assert_allclose(share, expected, atol=1e-9)
    with pytest.raises(SpkframeError, match="calibrated"):
        Report(Experiment("title", "corpus", (result(),))).plot_ece()


def test_the_cross_entropy_of_many_scores_is_close():
    target = np.arange(300_000) < 1000
    scores = np.random.default_rng(0).normal(4 * target - 2, 2)
    expected = their_cross_entropy(scores[target], scores[~target], Ptar=expit(-2))
    assert metrics.cross_entropy(scores, target, -2) == pytest.approx([expected], abs=1e-5)


@pytest.fixture
def lists(put):
    """Scores of 12 speakers, with a key that has a column and a manifest without audio."""
    one = result(separation=1.5)
    trials, pairs = one.trials, list(np.ndindex(one.scores.shape))
    language = {name: ("en", "fr")[int(name[1:]) % 3 == 0] for name in trials.test_speakers}
    rows = [(trials.models[m], trials.tests[t], m, t) for m, t in pairs]
    put("scores.txt", "".join(f"{a} {b} {one.scores[m, t]}\n" for a, b, m, t in rows))
    key = [
        f"{a},{b},{trials.target[m, t]},{(m + t) % 2},{language[b[:4]]}\n" for a, b, m, t in rows
    ]
    put("key.csv", "model,test,label,room,tongue\n" + "".join(key))
    speech = zip(trials.tests, trials.test_speakers, strict=True)
    listed = [f"wav/{name}.wav,{who},{trials.sexes[who]},{language[who]}\n" for name, who in speech]
    put("corpus.csv", "path,speaker,sex,Language\n" + "".join(listed))
    return one, language


def test_evaluate_breaks_figures_down_and_writes_the_report(cli, lists, tmp_path):
    one, language = lists
    trials, given = one.trials, ("evaluate", "scores.txt", "key.csv", "--calibrated")
    code, output, errors = cli(
        *given, "--corpus", "corpus.csv", "--by", "language", "--out", "out", "--json"
    )
    assert code == 0, errors
    groups = json.loads(output)["groups"]
    assert [each["condition"] for each in groups] == ["Language=en", "Language=fr"]
    for group in groups:
        sides = trials.model_speakers, trials.test_speakers
        own = np.ix_(*([language[who] == group["group"] for who in side] for side in sides))
        scores, target = one.scores[own], trials.target[own]
        assert group["trials"] == scores.size
        for name in ("eer", "cllr"):
            assert group[name] == pytest.approx(getattr(metrics, name)(scores, target))
            assert group["intervals"][name][0] < group[name] < group["intervals"][name][1]
    assert {"tippett", "ece"} <= {path.stem for path in tmp_path.glob("out/plots/*.pdf")}
    assert "Language=fr" in (tmp_path / "out/report.html").read_text(encoding="utf-8")

    stored = csv.DictReader(io.StringIO(cli("compare", "out", "--by", "sex", "--csv")[1]))
    assert [(row["group"], row["trials"]) for row in stored][1:] == [("f", "288"), ("m", "288")]
    odd = np.indices(one.scores.shape).sum(axis=0) % 2 == 1
    room = spkframe.load_run("out").with_groups("room").rows[2]
    assert room.eer == pytest.approx(metrics.eer(one.scores[odd], trials.target[odd]))
    by_key = json.loads(cli(*given, "--by", "tongue", "--json")[1])["groups"]
    assert [each["eer"] for each in by_key] == [each["eer"] for each in groups]
    assert "It has: room, tongue." in " ".join(cli(*given, "--by", "language")[2].split())
    assert "another --out" in cli("evaluate", "out/scores/default/scores.txt", "--out", "out")[2]


def test_a_nist_key_gives_the_sexes(put):
    rows = [(m, t) for m in range(4) for t in range(6) if m % 2 == t % 2]
    key = "".join(f"{m}0 {'fm'[m % 2]} x{t} {'tgt' if m == t else 'imp'}\n" for m, t in rows)
    scores = "".join(f"{m}0 x{t} {m * t}\n" for m, t in rows)
    report = spkframe.evaluate(put("scores.txt", scores), put("key.txt", key), by="gender")
    assert [(row.group, row.trials) for row in report.rows] == [(None, 12), ("f", 6), ("m", 6)]


def test_a_manifests_columns_reach_the_run(run, split, put):
    rows = ["path,speaker,role,language,mood"]
    for path in sorted(split.rglob("*.wav")):
        role, who = path.relative_to(split).parts[:2]
        mood = {"t0": "sad", "t1": "angry"}.get(path.stem, "calm")
        rows.append(f"{path},{who},{role},{'en' if who in ('s0', 's1') else 'fr'},{mood}")
    manifest = put("corpus.csv", "\n".join(rows))
    with pytest.raises(SpkframeError, match="It has: language, mood, duration"):
        run(corpus=manifest, by="accent")
    report = run(corpus=manifest, by="language", baseline="plain")

    def sizes(by):
        rows = report.with_groups(by).rows
        return {row.group: row.result.scores.shape for row in rows if row.group}

    assert sizes("language") == {"en": (2, 4), "fr": (2, 4)}
    assert sizes("mood") == {"angry": (4, 4), "sad": (4, 4)}
    assert sizes("duration") == {"under 2 s": (4, 8)}
    assert report.rows[3].differences["eer"].paired and "language=fr" in str(report)


def test_an_old_run_says_that_it_lacks_the_column():
    with pytest.raises(SpkframeError, match=r"no such column.*Run the recipe again"):
        spkframe.compare(STORED / "run-format-1.h5", by="language")
