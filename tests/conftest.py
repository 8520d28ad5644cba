import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def speech():
    """The folder of real speech that SPKFRAME_SPEECH names. Tests that use it skip without it."""
    folder = os.environ.get("SPKFRAME_SPEECH")
    if not folder:
        pytest.skip("set SPKFRAME_SPEECH to run the tests on real speech")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps tests, and the processes that they start, out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPKFRAME_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
