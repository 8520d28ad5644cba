"""Recipes on conversations."""

import csv
import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import spkframe
from spkframe import SpkframeError
from spkframe.corpora import load_corpus
from spkframe.engine.pipeline.diarization.stretches import StretchFinder
from spkframe.lists import read_rttm
from spkframe.lists.write import dump_turns
from spkframe.metrics.diarization import measure_conversations
from spkframe.recipe import load_recipe

CORPUS = "synthetic_conversations:recordings=2,seconds=12"
VOICES = "synthetic:speakers=4,sessions=2,seconds=4,seed=9"
RATE = 16_000
ORACLE = {"segmenter": "oracle", "speakers": "given"}
LEARNS = {"ready": "", "frontend": ["mfcc", "log_covariance", "center"], "model": "contrast"}


def recipe(systems=None, **top):
    defaults = {"ready": "everyday", "segmenter": "windows"}
    systems = systems or {"plain": {}}
    return {
        "task": "diarization",
        "corpus": CORPUS,
        "defaults": defaults,
        "systems": systems,
        **top,
    }


@pytest.fixture(scope="module")
def talks(tmp_path_factory):
    """Two recordings under one RTTM file, among other files."""
    folder = tmp_path_factory.mktemp("talks")
    conversations = load_corpus(CORPUS).conversations
    for each in conversations:
        soundfile.write(
            folder / f"{each.name}.wav", next(each.recording.read([(0, 12)], RATE)), RATE
        )
    dump_turns(folder / "all.rttm", {each.name: each.turns for each in conversations})
    (folder / "LICENSE").write_text("Free to use.")
    return folder


@pytest.fixture
def own(talks, tmp_path):
    return shutil.copytree(talks, tmp_path / "own")


@pytest.fixture(scope="module")
def run(talks, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    sweep = {"clusterer": "agglomerative", "sweep": {"agglomerative.threshold": [-1.0, 0.2]}}
    systems = {"plain": {}, "swept": sweep, "oracle": ORACLE}
    return spkframe.run_recipe(recipe(systems), talks, out=out), out


def test_synthetic_conversations_are_labelled_rightly_and_are_uneven():
    corpus = load_corpus("synthetic_conversations")
    assert corpus.synthetic
    assert [len({t.speaker for t in c.turns}) for c in corpus.conversations] == [2, 3, 2, 4, 2, 3]
    talk, times = corpus.conversations[3], np.arange(30 * RATE) / RATE
    speaking = {}
    for turn in talk.turns:
        speaking[turn.speaker] = speaking.get(turn.speaker, 0) + (
            (turn.start <= times) & (times < turn.end)
        )
    people, (samples,) = sum(speaking.values()), talk.recording.read([(0, 30)], RATE)
    assert samples[people == 1].std() > 20 * samples[people == 0].std()
    assert 0.01 < np.mean(people == 2) < 0.3
    shares = [each.sum() for each in speaking.values()]
    assert max(shares) > 1.5 * min(shares)
    with pytest.raises(SpkframeError, match="seconds must be a whole number from 10 to 600"):
        load_corpus("synthetic_conversations:seconds=1")


@pytest.mark.parametrize("with_networks", [False, True])
def test_one_row_is_what_diarize_does(with_networks, talks, request, monkeypatch, tmp_path):
    folder = request.getfixturevalue("networks") if with_networks else tmp_path
    monkeypatch.setenv("SPKFRAME_MODELS", str(folder))
    (row,) = spkframe.run_recipe("diarization", talks, only="diarize").rows
    assert row.facts["segmenter"] == ("pyannote" if with_networks else "windows")
    for name, turns in row.result.turns_by_recording().items():
        assert turns and turns == list(spkframe.diarize(talks / f"{name}.wav").turns)


def test_the_bundled_recipe_runs_without_networks(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("SPKFRAME_MODELS", str(tmp_path))
    code, out, _ = cli("recipe", "diarization", "--corpus", CORPUS, "--json")
    found = json.loads(out)
    rows = {row["system"]: row for row in found["results"]}
    assert (code, len(rows), found["skipped"], found["collar"]) == (0, 9, [], 0.25)
    assert found["synthetic"] and "conversations are synthetic" in found["notes"][-1]
    assert rows["given_count"]["counted_rightly"] == 2
    assert rows["oracle_both"]["der"] < 0.2 and not rows["oracle_both"]["gaps"]


def test_scoring_agrees_with_evaluate(run, talks):
    report, out = run
    for row in report.rows:
        (turns,) = (
            p for p in out.glob("turns/default/*") if p.stem.replace("%3D", "=") == row.system
        )
        measured = spkframe.evaluate(turns, talks / "all.rttm", collar=0.25).as_dict()
        for figure in ("der", "missed", "false_alarm", "confusion"):
            assert row.figure(figure) == pytest.approx(measured[figure], abs=1e-9)
    everyone_joined = report.rows[1]
    assert (everyone_joined.wrong_count, everyone_joined.count_error) == (1, 1.5)


def test_figures_are_weighted_by_speech_and_resample_recordings():
    rng = np.random.default_rng(0)
    speech = rng.uniform(1000, 9000, 200)
    errors = speech[:, None] * np.c_[np.ones(200), rng.uniform(0, 0.2, (200, 3))]
    der = measure_conversations(errors, np.ones((200, 2), int))["der"]
    wrong = errors[:, 1:].sum(axis=1)
    assert der.value == pytest.approx(wrong.sum() / speech.sum())
    # The standard error of a ratio, by the delta method.
    margin = 1.96 * np.linalg.norm(wrong - der.value * speech) / speech.sum()
    assert np.ptp(der.interval) == pytest.approx(2 * margin, rel=0.1)


def test_the_folder_and_every_form_of_the_table(run):
    report, out = run
    again = spkframe.load_run(out)
    assert again.as_dict() == report.as_dict()
    assert again.rows[0].result.turns_by_recording() == report.rows[0].result.turns_by_recording()
    assert {path.stem for path in out.glob("plots/*")} == {"sweep"}
    assert "talk002" in (out / "report.html").read_text(encoding="utf-8")
    assert load_recipe(out).task.collar == 0.25
    lines = list(csv.DictReader(io.StringIO(again.with_baseline("plain").to_csv())))
    assert float(lines[1]["der_difference"]) == pytest.approx(
        report.rows[1].der - report.rows[0].der
    )
    assert "Confusion" not in str(report.with_columns("der,clusterer"))
    assert "oracle" not in report.verdict
    with pytest.raises(SpkframeError, match="no column named 'eer'"):
        report.with_columns("eer")
    with pytest.raises(SpkframeError, match="has no scores"):
        report.plot_det()


def test_compare(run, talks):
    report, out = run
    both = spkframe.compare(out, spkframe.run_recipe(recipe({"other": {}}), talks))
    assert both.rows[-1].der == report.rows[0].der and both.rows[-1].gaps["der"].paired
    apart = spkframe.compare(out, spkframe.run_recipe(recipe({"other": {}})))
    assert not apart.rows[-1].gaps
    with pytest.raises(SpkframeError, match="is on conversations and mgm is on trials"):
        spkframe.compare(out, "mgm")
    with pytest.raises(SpkframeError, match="different collars"):
        spkframe.compare(out, spkframe.run_recipe(recipe(collar=0), talks))


def test_clusterers_and_conditions_share_embeddings(talks, tmp_path, monkeypatch):
    calls, find = [], StretchFinder.__call__
    monkeypatch.setattr(StretchFinder, "__call__", lambda *a: calls.append(1) or find(*a))
    swept = {"a": {"sweep": {"clusterer": ["spectral", "vbx"]}}}
    table = recipe(swept, conditions={"free": {}, "told": {"speakers": "given"}})
    first = spkframe.run_recipe(table, talks, cache=tmp_path, jobs=1)
    assert (len(first.rows), len(calls)) == (4, 2)
    spkframe.run_recipe(recipe(), talks, cache=tmp_path, settings={"linked_ward.offset": 9})
    assert len(calls) == 2
    spkframe.run_recipe(recipe(), talks, cache=tmp_path, settings={"windows.longest": 2})
    assert len(calls) == 4


def test_an_oracle_is_not_served_turns_that_were_since_corrected(own):
    spkframe.run_recipe(recipe({"oracle": ORACLE}), own)
    true = read_rttm(own / "all.rttm")
    dump_turns(own / "all.rttm", {name: turns[:2] for name, turns in true.items()})
    (row,) = spkframe.run_recipe(recipe({"oracle": ORACLE}), own).rows
    assert row.result.turns_by_recording()["talk002"][-1].end == true["talk002"][1].end


def test_a_cluster_gives_the_same_turns(run, talks, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        address = cluster.scheduler_address
        report = spkframe.run_recipe(recipe(), talks, cache=tmp_path, scheduler=address)
    np.testing.assert_array_equal(report.rows[0].result.turns, run[0].rows[0].result.turns)


@pytest.mark.parametrize("damage", ["silent", "unreadable"])
def test_a_failed_recording_is_all_missed(own, damage):
    soundfile.write(own / "talk002.wav", np.zeros(12 * RATE), RATE)
    if damage == "unreadable":
        (own / "talk002.wav").write_text("not audio")
    report = spkframe.run_recipe(recipe(), own)
    good, failed = report.rows[0].by_recording()
    assert (failed["missed"], failed["speakers"]) == (1, 0) and good["missed"] < 0.5
    assert any("Could not use" in note and "talk002" in note for note in report.notes)


def test_a_uem_and_files_that_lack_their_partner(own, caplog):
    (own / "all.uem").write_text("talk001 1 2 9\n")
    shutil.copy(own / "talk001.wav", own / "spare.wav")
    report = spkframe.run_recipe(recipe(), own, out=own.parent / "run")
    turns = own.parent / "run/turns/default/plain.rttm"
    measured = spkframe.evaluate(turns, own / "all.rttm", collar=0.25, uem=own / "all.uem")
    assert report.rows[0].der == pytest.approx(measured.der)
    assert report.rows[0].by_recording()[0]["speech_seconds"] < 7
    assert "spare.wav, since no RTTM file has turns" in caplog.text
    (own / "talk002.wav").unlink()
    with pytest.raises(SpkframeError, match="no audio is named 'talk002'"):
        spkframe.run_recipe(recipe(), own)


@pytest.mark.parametrize("names_sides", [False, True])
def test_a_call_with_a_channel_for_each_side(tmp_path, names_sides):
    talk = load_corpus(CORPUS).conversations[0]
    (mono,), call, turns = talk.recording.read([(0, 12)], RATE), np.zeros((12 * RATE, 2)), []
    for turn in talk.turns:
        side = int(turn.speaker != talk.turns[0].speaker)
        during = slice(round(turn.start * RATE), round(turn.end * RATE))
        call[during], call[during, side] = 0, mono[during]
        turns.append(replace(turn, channel=side if names_sides else None))
    soundfile.write(tmp_path / "call.wav", call, RATE)
    dump_turns(tmp_path / "call.rttm", {"call": turns})
    (row,) = spkframe.run_recipe(recipe({"oracle": ORACLE}), tmp_path).rows
    assert {turn.channel for turn in row.result.turns_by_recording()["call"]} == {0, 1}
    assert row.der < 0.02 and row.wrong_count == 0


def test_a_system_learns_only_from_other_speech(talks):
    systems = {"plain": {}, "learns": LEARNS | {"clusterer": "spectral"}}
    (skipped,) = spkframe.run_recipe(recipe(systems), talks).experiment.skipped
    assert "background=CORPUS" in skipped.reason
    report = spkframe.run_recipe(recipe(systems, background=VOICES), talks)
    assert [row.system for row in report.rows] == ["plain", "learns"]
    with pytest.raises(SpkframeError, match="same audio is on both sides"):
        spkframe.run_recipe(recipe(systems, background=str(talks)), talks)


def test_conditions_on_a_given_split_may_differ_only_in_an_outer_step(split):
    table = on_trials(voices="closest")
    table["conditions"] = {name: {"clusterer": name} for name in ("spectral", "vbx")}
    assert [row.condition for row in spkframe.run_recipe(table, split).rows] == ["spectral", "vbx"]


def on_trials(**system):
    systems = {"a": {"frontend": ["mfcc"], "model": "mgm", **system}}
    return {"corpus": VOICES, "protocol": {"name": "nist96"}, "systems": systems}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (on_trials(speakers="given"), "for a run on conversations"),
        (on_trials() | {"collar": 0}, "for a run on conversations"),
        (on_trials() | {"figure": {"metrics": ["der"]}}, "for a run on conversations"),
        (on_trials(segmenter="oracle", voices="closest"), "needs true turns"),
        (on_trials(clusterer="vbx"), "does nothing"),
        (recipe(protocol={"name": "nist96"}), "this is for trials"),
        (recipe({"a": {"windows.enabled": False}}), "a.windows.enabled: the segmenter cannot be"),
        (recipe(collar=-1), "cannot be negative"),
        (recipe(collar=99), "no speech is left"),
        (recipe(task="diarisation"), "Did you mean 'diarization'"),
        (recipe(background=VOICES), "anything to learn"),
        (recipe(corpus=VOICES), "no RTTM file there"),
        (recipe({"a": {"ready": "", "frontend": ["mfcc"], "model": "mgm"}}), "has no embeddings"),
    ],
)
def test_what_cannot_take_effect_is_refused(table, message):
    with pytest.raises(SpkframeError, match=message):
        spkframe.run_recipe(table)
