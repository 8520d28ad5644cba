import pytest

from library_support import enrolments, recipe
from spkframe import Library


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
