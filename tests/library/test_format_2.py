"""Libraries that release 0.2.0 wrote. Never remake them: they stand for users' files.

To keep it small, the built-in system was cut to 2 nuisance directions and 6 cohort speakers before
that release enrolled with it. Its steps, options and calibration are as they were released.
"""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from formula_voices import formula_voice
from spkframe import Library, Recognizer

STORED = Path(__file__).parent / "stored"
EXPECTED = json.loads((STORED / "format-2.json").read_text())
TESTS = {"wide": formula_voice(2, 5, 3), "narrow": formula_voice(1, 5, 3, top_hz=3400)}


@pytest.fixture(params=EXPECTED)
def stored(request, tmp_path, monkeypatch):
    """A copy of a library, and what release 0.2.0 said of it."""
    if request.param == "network":
        request.getfixturevalue("networks")
    else:
        monkeypatch.delenv("SPKFRAME_MODELS", raising=False)
    copy = shutil.copy(STORED / f"format-2-{request.param}.h5", tmp_path)
    return Library(copy, jobs=1), EXPECTED[request.param]


def assert_unchanged(library, expected):
    assert library.system == expected["system"]
    assert [asdict(each) for each in library.speakers()] == expected["speakers"]
    assert [asdict(each) for each in library.recordings()] == expected["recordings"]
    for band, test in TESTS.items():
        found = library.identify(test)
        for field, value in expected["found"][band].items():
            wanted = pytest.approx(value, abs=2e-3) if isinstance(value, float | dict) else value
            assert getattr(found, field) == wanted, (band, field)


def test_it_opens_whole_and_answers_the_same(stored):
    library, expected = stored
    before = library.path.read_bytes()
    assert_unchanged(library, expected)
    assert library.path.read_bytes() == before


def test_it_can_be_changed(stored):
    library, expected = stored
    first = expected["speakers"][0]["name"]
    assert library.enroll(first, formula_voice(0, 1, 3)).repeated
    assert library.enroll("new", formula_voice(6, 0, 3)).added == {"new": 1}
    assert Library(library.path).identify(formula_voice(6, 5, 3)).closest == "new"
    library.remove("new")
    assert_unchanged(Library(library.path), expected)
    assert library.remove_recording(formula_voice(0, 1, 3)) == first
    assert Library(library.path).speakers()[0].recordings == 1


def test_a_saved_recognizer_keeps_its_labels_and_scores():
    recognizer = Recognizer.load(STORED / "format-2-recognizer.h5")
    expected = EXPECTED["recognizer"]
    assert recognizer.classes_.tolist() == expected["classes"] == [9, 10, 200]
    scores = recognizer.decision_function(TESTS.values())
    np.testing.assert_allclose(scores, expected["decision_function"], rtol=1e-3)
