import logging
import os
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import soundfile

import spkframe
from core_support import write_recipe, write_split
from counted_steps import WORK, CountedGmm, CountedLikelihood, CountedMfcc
from library_support import enrolments, recipe
from spkframe import Library
from spkframe.cli import main
from spkframe.engine.execution import workers
from spkframe.plugin.registry import registry


@pytest.fixture(scope="session")
def speech():
    """The folder of real speech that SPKFRAME_SPEECH names. Tests that use it skip without it."""
    folder = os.environ.get("SPKFRAME_SPEECH")
    if not folder:
        pytest.skip("set SPKFRAME_SPEECH to run the tests on real speech")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps tests, and the processes that they start, out of the user's cache, and offline."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPKFRAME_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("SPKFRAME_OFFLINE", "1")
        yield


@pytest.fixture(autouse=True)
def no_terminal(monkeypatch):
    """With `pytest -s` too, nothing is folded to the width of the terminal that runs the tests."""
    monkeypatch.setattr(sys.__stdout__, "isatty", lambda: False)


@pytest.fixture(scope="session", autouse=True)
def runs_on_threads():
    """Processes would add half a second to each run, and hide the calls that tests count.

    Runs of the command line, and those of `test_workers.py`, do use them.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers._Processes, "_sent", lambda *_: None)
        yield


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
def work(register):
    """Counts the recordings that `mfcc` analyses, and the speakers and tests that `gmm` meets."""
    WORK.clear()
    register(CountedMfcc, CountedGmm, CountedLikelihood)
    return WORK


@pytest.fixture
def register(monkeypatch):
    """Adds step classes to the registry for one test."""
    from spkframe.plugin.registry import Registration

    def add(*classes):
        for cls in classes:
            monkeypatch.setitem(registry().entries, cls.name, Registration(cls, "test"))

    return add


@pytest.fixture
def make(tmp_path):
    """Writes half a second of noise, unlike any other, to each name. SPHERE gets two sides."""

    def write(*noises):
        for name in noises:
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            samples = np.random.default_rng(zlib.crc32(name.encode())).normal(0, 0.1, (4000, 2))
            sphere = path.suffix.lower() == ".sph"
            soundfile.write(
                path, samples if sphere else samples[:, 0], 8000, format="NIST" if sphere else None
            )
        return tmp_path

    return write


@pytest.fixture
def put(tmp_path):
    """Writes text or bytes below the same folder as `make`, and gives the path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def networks():
    """The folder of pretrained networks that SPKFRAME_MODELS names. Tests skip without it."""
    folder = os.environ.get("SPKFRAME_MODELS")
    if not folder:
        pytest.skip("set SPKFRAME_MODELS to run the tests of pretrained networks")
    return Path(folder).resolve()


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs a command in this process, and gives its exit code, output and messages."""
    monkeypatch.chdir(tmp_path)
    # pytest sets up logging, which would keep notes from standard error.
    monkeypatch.setattr(logging.getLogger("spkframe"), "handlers", [logging.lastResort])

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["spkframe", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def default(tmp_path_factory):
    """A library of three speakers with the built-in system. Tests leave it as it is."""
    library = Library(tmp_path_factory.mktemp("default") / "voices.h5", recipe="everyday")
    library.enroll_folder(enrolments(range(3), 12))
    return library


@pytest.fixture
def quick(tmp_path):
    """A library of two speakers with a cheap system."""
    library = Library(tmp_path / "voices.h5", recipe=recipe(tmp_path))
    library.enroll_folder(enrolments(range(2), 4))
    return Library(library.path)
