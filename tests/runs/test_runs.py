"""Run folders, and the commands that write and read them."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest

import spkframe
from core_support import (
    RECIPE,
    assert_same_scores,
    cli,
    command,
    scores_of,
    write_recipe,
    write_voice,
)
from spkframe import SpkframeError
from spkframe.lists import write_scores, write_trials
from spkframe.runs import runfolder
from spkframe.runs.runfolder import write_run

KILLS = int(os.environ.get("SPKFRAME_KILLS", "3"))
METRICS = ("id_error", "eer", "min_dcf")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_large_matrix_is_kept_only_in_the_run_file_and_gives_the_same_text(
    tmp_path, split, monkeypatch, caplog
):
    small, large = tmp_path / "small", tmp_path / "large"
    report = spkframe.run_recipe(write_recipe(tmp_path), split, out=small)
    monkeypatch.setattr(runfolder, "MOST_MATRIX_LINES", report.rows[0].result.scores.size - 1)
    shutil.copytree(small, large)
    write_run(report, large)
    assert not (large / "scores").exists() and not (large / "trials").exists()
    assert "only in run.h5" in caplog.text

    result = spkframe.load_run(large).experiment.results[0]
    write_scores(tmp_path / "scores", result.trials, result.scores)
    write_trials(tmp_path / "trials", result.trials)
    for name, usual in (("scores", f"default/{result.system}.txt"), ("trials", "default.txt")):
        assert (tmp_path / name).read_bytes() == (small / name / usual).read_bytes()


def test_a_run_folder_holds_all_that_it_takes_to_check_and_repeat_it(tmp_path, split):
    result = cli("recipe", write_recipe(tmp_path), "--corpus", split, "--json", cwd=tmp_path)
    rows = json.loads(result.stdout)["results"]
    (out,) = (tmp_path / "runs").iterdir()
    assert json.loads((out / "metrics.json").read_text())["results"] == rows
    assert "numpy" in json.loads((out / "versions.json").read_text())
    assert (out / "report.html").exists() and list(out.glob("plots/*.png"))

    again = cli("evaluate", out / "scores/default/plain.txt", out / "trials/default.txt", "--json")
    assert [json.loads(again.stdout)[m] for m in METRICS] == [rows[0][m] for m in METRICS]
    stored = spkframe.load_run(out)
    assert stored.as_dict()["results"] == rows
    assert_same_scores(spkframe.run_recipe(out / "recipe.toml", cache=tmp_path / "new"), stored)


def test_a_run_stored_by_version_0_1_opens():
    report = spkframe.load_run(Path(__file__).with_name("stored") / "run-format-1.h5")
    expected = json.loads((Path(__file__).with_name("stored") / "run-format-1.json").read_text())
    assert report.experiment.synthetic and report.experiment.results[-1].charts
    for row, before in zip(report.rows, expected, strict=True):
        assert [row.system, *(getattr(row, name) for name in METRICS)] == pytest.approx(before)


def test_compare_pairs_runs_and_recipes(run, tmp_path, split):
    run(out=tmp_path / "first", settings={"gmm.components": 1}, only=["plain"])
    other = write_recipe(tmp_path, RECIPE + "[conditions.1s]", "other.toml")
    result = cli("compare", tmp_path / "first", other, "--corpus", split, "--json")
    rows = json.loads(result.stdout)["results"]
    assert [(row["system"], row["condition"]) for row in rows] == [
        ("first:plain", "1s"),
        ("other:plain", "1s"),
        ("normalised", "1s"),
    ]


def test_compare_keeps_runs_on_other_audio_apart(run, split):
    first = run(only=["plain"])
    write_voice(split / "test/s0/t0.wav", 0, 9, 1.0)
    rows = spkframe.compare(first, run(only=["plain"])).rows
    assert len({row.condition for row in rows}) == 2


def test_out_never_replaces_other_files(run, work, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "report.html").write_text("my own")
    with pytest.raises(SpkframeError, match=r"report\.html: .* spkframe did not write"):
        run(out=out)
    assert not work and contents(out) == {out / "report.html": b"my own"}

    (out / "report.html").rename(out / "notes.html")
    run(out=out)
    run(out=out, only=["plain"])
    assert [path.name for path in out.glob("scores/*/*")] == ["plain.txt"]
    assert (out / "notes.html").read_text() == "my own"

    (out / "table.csv").write_text("edited")
    before = contents(out)
    with pytest.raises(SpkframeError, match=r"table\.csv"):
        run(out=out)
    assert contents(out) == before


def test_a_changed_run_is_refused_before_any_work(run, work, tmp_path):
    out = tmp_path / "out"
    run(out=out)
    work.clear()
    for name in ("table.tex", "trials/default.txt", "plots/results.svg", "run.h5"):
        written = (out / name).read_bytes()
        (out / name).write_bytes(written + b"edited")
        with pytest.raises(SpkframeError, match="has been edited"):
            run(out=out, settings={"seed": 1})
        (out / name).write_bytes(written)
        (out / name).chmod(0o444)
        with pytest.raises(SpkframeError, match="write-protected"):
            run(out=out, settings={"seed": 1})
        (out / name).chmod(0o644)
    assert not work
    (out / "scores/default/normalised.txt").chmod(0o444)
    run(out=out, only=["plain"])
    assert (out / "scores/default/normalised.txt").exists()


def test_a_run_from_someone_else_cannot_claim_outside_files(run, tmp_path):
    from spkframe._utils.hashing import file_digest

    victim = tmp_path / "victim.txt"
    victim.write_text("mine")
    (tmp_path / "out/.spkframe").mkdir(parents=True)
    (tmp_path / "out/link").symlink_to(tmp_path)
    claims = dict.fromkeys(
        ["../victim.txt", str(victim), "link/victim.txt"], (file_digest(victim),)
    )
    (tmp_path / "out/.spkframe/files.json").write_text(json.dumps(claims))
    run(out=tmp_path / "out")
    assert victim.read_text() == "mine"


def test_names_stay_text(run, split, tmp_path):
    names = ["a/b", "..", "[bold]x", "<script>", "=1+1", "two words 100%", "é" * 200]
    (split / "enroll/s0").rename(split / "enroll/Zoë 007%")
    text = RECIPE + "".join(f'[systems."{name}"]\n' for name in names) + '[conditions.".."]'
    out = tmp_path / "deep/out"
    report = run(text, out=out)
    assert list((tmp_path / "deep").iterdir()) == [out]
    files = list(out.glob("scores/%2E%2E/*.txt"))
    assert len(files) == len(names) + 2
    assert set(names[:-1]) < {unquote(path.name.removesuffix(".txt")) for path in files}
    assert "Zoë%20007%" in {line.split()[0] for line in files[0].read_text().splitlines()}
    assert scores_of(spkframe.load_run(out)).keys() == scores_of(report).keys()


@pytest.fixture
def slow_run(tmp_path, split):
    arguments = ("--corpus", split, "--out", tmp_path / "out", "--cache", tmp_path / "cache")
    recipe = write_recipe(tmp_path, RECIPE + "sweep.mfcc.coefficients = [4, 6, 8, 10]")
    return ("recipe", recipe, *arguments)


def test_a_kill_at_any_moment_damages_nothing(slow_run, tmp_path):
    started = time.monotonic()
    assert cli(*slow_run).returncode == 0
    duration, first = time.monotonic() - started, spkframe.load_run(tmp_path / "out")
    for moment in np.random.default_rng(0).uniform(0.2, 1.0, KILLS):
        spkframe.clear_cache(tmp_path / "cache", keep_bytes=100_000)
        with subprocess.Popen(command(*slow_run), stdout=subprocess.DEVNULL) as process:
            time.sleep(moment * duration)
            process.kill()
        assert_same_scores(spkframe.load_run(tmp_path / "out"), first)
    assert cli(*slow_run).returncode == 0
    assert_same_scores(spkframe.load_run(tmp_path / "out"), first)


def test_two_processes_share_a_cache_and_a_folder(slow_run, tmp_path):
    processes = [subprocess.Popen(command(*slow_run), stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    fresh = spkframe.run_recipe(tmp_path / "out/recipe.toml", cache=tmp_path / "fresh")
    assert_same_scores(spkframe.load_run(tmp_path / "out"), fresh)


def test_a_full_disk_gets_a_message_and_keeps_the_earlier_run(run, slow_run, tmp_path):
    run(out=tmp_path / "out")
    before = contents(tmp_path / "out")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    for extra in (["--set", "seed=1"], []):  # Full while caching, then while writing the run.
        result = cli(*slow_run, *extra, preexec_fn=limit)
        assert result.returncode == 1 and "Free some space" in result.stderr
        assert "Traceback" not in result.stderr and contents(tmp_path / "out") == before
    assert not list(tmp_path.rglob("*partial"))


def started(slow_run, tmp_path, number, handler):
    """A run with a process group of its own, once it has begun to cache."""
    process = subprocess.Popen(
        command(*slow_run, "--jobs", 2),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(number, handler),
    )
    while process.poll() is None and not list(tmp_path.glob("cache/*/*.h5")):
        time.sleep(0.01)
    return process


@pytest.mark.parametrize(
    ("number", "senders"),
    [
        (signal.SIGINT, [os.killpg]),
        (signal.SIGTERM, [os.kill]),
        (signal.SIGTERM, [os.kill, os.killpg]),  # As `timeout` does.
        (signal.SIGHUP, [os.killpg]),
    ],
)
def test_a_signal_stops_a_run_and_leaves_nothing_behind(number, senders, slow_run, tmp_path):
    with started(slow_run, tmp_path, number, signal.SIG_DFL) as process:
        for send in senders:
            send(process.pid, number)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + number
    assert not list(tmp_path.rglob("*partial"))
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_a_run_under_nohup_outlives_its_terminal(slow_run, tmp_path):
    with started(slow_run, tmp_path, signal.SIGHUP, signal.SIG_IGN) as process:
        os.killpg(process.pid, signal.SIGHUP)
        process.communicate()
    assert process.returncode == 0 and spkframe.load_run(tmp_path / "out").rows


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["recipe", "vqgmm_nist", "--set", "seed"], "expected KEY=VALUE"),
        (["recipe", "vqgmm_nist", "--corpus", "nowhere"], "nowhere"),
        (["recipe", "vqgmm_nist", "--plugin", "absent.py"], "absent.py"),
        (["compare", "."], "not a run's folder"),
        (["evaluate", "absent.txt", "absent.txt"], "absent.txt"),
        (["plugins", "gmn"], "Did you mean"),
    ],
)
def test_a_mistake_gets_one_message(arguments, cause, tmp_path):
    result = cli(*arguments, cwd=tmp_path)
    assert result.returncode == 1 and result.stdout == ""
    assert cause in result.stderr and result.stderr.count("\n") == 1


def test_help_imports_no_numerical_library():
    code = "import sys, spkframe.cli; print({'numpy', 'h5py', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("file", ["run-format-1-pairs.h5", "run-of-0-2-0.h5"])
def test_every_field_of_a_run_stored_by_an_earlier_version_is_read(tmp_path, file):
    """Each has two conditions, sweeps, charts, a failed test, costs and a figure.

    That of 0.1.0 has chosen pairs. That of 0.2.0 has a matrix, a calibration and a skipped system.
    """
    stored = Path(__file__).with_name("stored") / file
    expected = json.loads(stored.with_suffix(".json").read_text())

    def assert_holds(found, wanted):
        if isinstance(wanted, dict):
            fields = found if isinstance(found, dict) else vars(found)
            for name, value in wanted.items():
                assert_holds(fields[name], value)
        elif isinstance(wanted, list):
            for each, value in zip(found, wanted, strict=True):
                assert_holds(each, value)
        else:
            found = found.item() if isinstance(found, np.generic) else found
            assert (found, type(found)) == (wanted, type(wanted))

    report = spkframe.load_run(stored)
    assert_holds(report.experiment, expected)
    assert all(row.failed_trials for row in report.rows) and report.rows[0].result.charts
    write_run(report, tmp_path)
    assert_holds(spkframe.load_run(tmp_path).experiment, expected)
