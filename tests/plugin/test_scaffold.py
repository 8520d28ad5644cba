import os
import subprocess
import sys
import tomllib

import numpy as np
import pytest

import spkframe
from core_support import cli
from library_support import RATE, voice, write
from spkframe.plugin.scaffold import KINDS


def test_a_new_plugin_installs_lists_runs_and_passes_its_tests(tmp_path):
    assert cli("new-plugin", "My-Model", cwd=tmp_path).returncode == 0
    folder, site = tmp_path / "My-Model", tmp_path / "site"
    install = ["pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target"]
    subprocess.run([sys.executable, "-m", *install, site, folder], check=True, capture_output=True)
    options = {"env": os.environ | {"PYTHONPATH": str(site)}, "cwd": folder}
    assert "floor" in cli("plugins", "my_model", **options).stdout
    assert "my_model_pruned" in cli("recipe", "recipe.toml", **options).stdout
    tests = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, **options)
    assert b"2 passed" in tests.stdout


def test_the_other_kinds_install_and_pass_their_tests(tmp_path):
    folders = [
        spkframe.new_plugin(tmp_path / f"my-{kind}", kind=kind) for kind in KINDS if kind != "model"
    ]
    for folder in folders:  # As pip would record it, which takes seconds.
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        ((name, module),) = project["entry-points"]["spkframe"].items()
        record = folder / f"{name}-0.1.0.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Name: {project['name']}\nVersion: 0.1.0\n")
        (record / "entry_points.txt").write_text(f"[spkframe]\n{name} = {module}\n")
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    line = [sys.executable, "-m", "pytest"]
    tests = subprocess.run(line, capture_output=True, text=True, cwd=tmp_path, env=env)
    assert "14 passed" in tests.stdout, tests.stdout
    talk = write(tmp_path / "a.wav", (np.r_[voice(0, 0, 6)[0], voice(1, 0, 6)[0]], RATE))
    steps = ("--set", "segmenter=my_segmenter", "--set", "my_clusterer.rise=1.1", "--speakers", "2")
    assert "2 speakers" in cli("diarize", talk, "--recipe", "everyday", *steps, env=env).stdout
    assert "my_clusterer" in cli("plugins", "clusterer", env=env).stdout
    system = ("--recipe", tmp_path / "my-embedding/recipe.toml", "--only", "my_embedding")
    assert "2 speakers" in cli("diarize", talk, *system, "--speakers", "2", env=env).stdout
    for speaker, name in enumerate(("ann", "bob", "cy")):
        (tmp_path / "people" / name).mkdir(parents=True)
        write(tmp_path / "people" / name / "a.wav", voice(speaker, 0, 12))
    enrolled = cli("enroll", tmp_path / "v.h5", tmp_path / "people", *system, env=env)
    assert enrolled.returncode == 0, enrolled.stderr
    clip = write(tmp_path / "b.wav", voice(1, 1, 3))
    assert "bob" in cli("identify", tmp_path / "v.h5", clip, env=env).stdout


def test_an_unknown_kind_is_refused(tmp_path):
    result = cli("new-plugin", "mine", "--kind", "normaliser", cwd=tmp_path)
    assert result.returncode == 1 and "Did you mean 'normalizer'?" in result.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["gmm", "gaussian", "sweep", "3d", "a b", "..", "taken"])
def test_unusable_names_are_refused(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(spkframe.SpkframeError):
        spkframe.new_plugin(name)
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("axis=1", "axis=0", "one value for each"), ('speaker["centre"]', 'speaker["a"]', "KeyError")],
)
def test_a_fault_in_a_plugin_stops_the_run_and_points_at_it(tmp_path, split, old, new, message):
    folder = spkframe.new_plugin(tmp_path / "mine")
    (tmp_path / "mine.py").write_text(
        (folder / "spkframe_mine/__init__.py").read_text().replace(old, new)
    )
    arguments = ("--corpus", split, "--plugin", "mine.py", "--only", "mine")
    result = cli("recipe", folder / "recipe.toml", *arguments, cwd=tmp_path)
    assert result.returncode == 1 and message in result.stderr
    assert result.stderr.count("\n") < 25
