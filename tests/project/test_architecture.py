import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

from spkframe.plugin import Step
from spkframe.plugin.registry import registry

ROOT = Path(__file__).parents[2]
PUBLIC = {
    f"spkframe.{name}" for name in ("plugin", "numerics", "audio", "corpora", "lists", "metrics")
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def test_the_core_imports_no_plugin():
    for path in (ROOT / "spkframe").rglob("*.py"):
        assert not [name for name in imports(path) if name.startswith(("spkframe_", "plugins"))], (
            path
        )


def test_the_core_names_no_method():
    # These steps' names are also plain words, or a kind of channel.
    plain_words = {
        "channels",
        "phones",
        "speech",
        "level",
        "noise",
        "clipping",
        "deltas",
        "center",
        "filterbank",
    }
    methods = set(registry().subclasses(Step)) - plain_words
    assert {"gmm", "mfcc", "prune"} <= methods
    for path in (ROOT / "spkframe").rglob("*.py"):
        tree = ast.parse(path.read_text(encoding="utf-8"))
        strings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
        assert not strings & methods, path


def test_plugins_use_only_the_public_api():
    for path in (ROOT / "plugins").glob("*/*.py"):
        ours = {name for name in imports(path) if name.startswith("spkframe")}
        assert {name for name in ours if name.split(".")[0] != path.parent.name} <= PUBLIC, path


def test_every_plugin_has_an_entry_point():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    plugins = {path.parent.name for path in (ROOT / "plugins").glob("*/__init__.py")}
    assert set(project["project"]["entry-points"]["spkframe"]) == plugins


def test_plugins_load_without_the_heavy_libraries():
    code = (
        "import sys, spkframe.runs.running; from spkframe.plugin.registry import registry\n"
        "print(registry().broken, {'scipy', 'matplotlib', 'av', 'onnxruntime'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{} set()\n"


def test_a_default_install_has_nothing_built_with_rust():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    waiting, seen = list(project["dependencies"]), set()
    while waiting:
        needed = Requirement(waiting.pop())
        if needed.name not in seen and (not needed.marker or needed.marker.evaluate({"extra": ""})):
            seen.add(needed.name)
            installed = distribution(needed.name)
            assert not re.search("maturin|rust", installed.read_text("WHEEL") or ""), needed.name
            waiting += installed.requires or []
    assert "numpy" in seen and not seen & {"pydantic", "torch"}
