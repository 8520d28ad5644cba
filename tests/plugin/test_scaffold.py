import os
import subprocess
import sys

import pytest

import spkframe
from core_support import cli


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
