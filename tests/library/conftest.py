import sys

import pytest

from library_support import enrolments, recipe
from spkframe import Library
from spkframe.cli import main


@pytest.fixture(scope="session")
def default(tmp_path_factory):
    """Three speakers with the built-in system. Tests leave it as it is."""
    library = Library(tmp_path_factory.mktemp("default") / "voices.h5", recipe="everyday")
    library.enroll_folder(enrolments(range(3), 12))
    return library


@pytest.fixture
def quick(tmp_path):
    """Two speakers with a cheap system."""
    library = Library(tmp_path / "voices.h5", recipe=recipe(tmp_path))
    library.enroll_folder(enrolments(range(2), 4))
    return Library(library.path)


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs a command in this process, and gives its exit code, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["spkframe", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capsys.readouterr()

    return run
