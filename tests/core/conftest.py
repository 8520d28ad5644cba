from collections import Counter

import pytest

import spkframe
from core_support import write_recipe, write_split
from spkframe.engine.features import Extractor
from spkframe.engine.judge import Judge
from spkframe.registry import registry
from spkframe_gaussian.gmm import Gmm


@pytest.fixture
def split(tmp_path):
    return write_split(tmp_path / "split")


@pytest.fixture
def run(tmp_path, split):
    """Runs a recipe's text on the split, with a cache of this test's own."""

    def run_text(text=None, corpus=split, **options):
        recipe = write_recipe(tmp_path, *([text] if text else []))
        return spkframe.run_recipe(recipe, corpus, **{"cache": tmp_path / "cache"} | options)

    return run_text


@pytest.fixture
def work(monkeypatch):
    """Counts the excerpts analysed, the speakers enrolled and the tests scored."""
    counts = Counter()

    def count(cls, method, name, amount):
        original = getattr(cls, method)

        def counted(self, *arguments):
            counts[name] += amount(*arguments)
            return original(self, *arguments)

        monkeypatch.setattr(cls, method, counted)

    count(Extractor, "_from_audio", "features", lambda *_: 1)
    count(Gmm, "enroll", "models", lambda *_: 1)
    count(Judge, "__call__", "tests", len)
    return counts


@pytest.fixture
def register(monkeypatch):
    """Adds step classes to the registry for one test."""
    from spkframe.registry import Entry

    def add(*classes):
        for cls in classes:
            monkeypatch.setitem(registry().entries, cls.name, Entry(cls, "test"))

    return add
