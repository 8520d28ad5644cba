"""The docs' examples run, their links lead somewhere, and the step reference is current."""

import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import spkframe

ROOT = Path(__file__).parents[2]
FEW_VOICES = "synthetic:speakers=10,sessions=2,seconds=20"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("examples/*/README.md")]


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pages_with("python")
def test_python_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    result = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(text, id=f"{page.name}-{number}")
        for page in PAGES
        for number, text in enumerate(blocks(page, "toml"))
    ],
)
def test_recipe_examples_run(text, tmp_path, request):
    """As written, on as few voices as will do unless the example names its own."""
    if '"onnx"' in text:
        request.getfixturevalue("networks")
    (tmp_path / "example.toml").write_text(text, encoding="utf-8")
    corpus = None if "corpus" in tomllib.loads(text) else FEW_VOICES
    if '["vectors"' in text:
        rng, corpus = np.random.default_rng(0), tmp_path / "vectors.npz"
        voices = rng.normal(size=(12, 1, 8)) + rng.normal(size=(12, 8, 8)) / 2
        np.savez(corpus, **{f"s{s}/{n}": voices[s, n] for s, n in np.ndindex(12, 8)})
    report = spkframe.run_recipe(tmp_path / "example.toml", corpus)
    assert report.rows
    assert not report.experiment.skipped


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
        file, _, anchor = target.partition("#")
        path = page.parent / file if file else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def test_the_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text(encoding="utf-8")
    for page in ROOT.glob("docs/*/*.md"):
        assert f"({page.parent.name}/{page.name})" in index


def test_the_step_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/make_steps.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run docs/make_steps.py"
