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
