"""Libraries that the first release wrote. Never remake them: they stand for users' files."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from formula_voices import formula_voice
from spkframe import Library, SpkframeError

STORED = Path(__file__).parent / "stored"
EXPECTED = json.loads((STORED / "format-1.json").read_text())


@pytest.fixture(autouse=True)
def without_networks(monkeypatch):
    """A network rightly hears no speech in a formula."""
    monkeypatch.delenv("SPKFRAME_MODELS", raising=False)


def opened(name, folder):
    return Library(shutil.copy(STORED / f"format-1-{name}.h5", folder))


@pytest.mark.parametrize("name", ["cohorts", "joint"])
def test_a_recipes_system_gives_the_same_answer(tmp_path, name):
    found, expected = (
        opened(name, tmp_path).identify(formula_voice(2, 5, 3)),
        EXPECTED[name]["found"],
    )
    assert (found.speaker, list(found.scores)) == (expected["speaker"], list(expected["scores"]))
    assert found.score == pytest.approx(expected["score"], rel=1e-3)
    assert found.threshold == pytest.approx(expected["threshold"])


@pytest.mark.parametrize("name", EXPECTED)
def test_it_opens_whole_and_can_be_changed(tmp_path, name):
    library, test = opened(name, tmp_path), formula_voice(2, 5, 3)
    before = library.path.read_bytes()
    assert [asdict(each) for each in library.speakers()] == EXPECTED[name]["speakers"]
    found = library.identify(test)
    assert (found.closest, found.calibrated) == (
        EXPECTED[name]["found"]["closest"],
        name == "shipped",
    )
    assert library.path.read_bytes() == before

    assert library.enroll("Zoë/0", formula_voice(0, 1, 3)).repeated
    assert library.enroll("new", formula_voice(6, 0, 3)).added == {"new": 1}
    assert Library(library.path).identify(formula_voice(6, 5, 3)).closest == "new"
    library.remove("new")
    again = Library(library.path)
    assert [asdict(each) for each in again.speakers()] == EXPECTED[name]["speakers"]
    assert again.identify(test).closest == found.closest
    if name != "joint":  # Its models are trained again, from other random numbers.
        assert again.identify(test).scores == pytest.approx(found.scores, abs=1e-3)
    with pytest.raises(SpkframeError, match="together"):
        again.remove_recording(formula_voice(0, 1, 3))
    assert again.remove_recording(formula_voice(1, 0, 3)) == "Zoë/1"


def test_a_calibrated_recipe_opens():
    library = Library(STORED / "library-format-1.h5")
    assert [each.name for each in library.speakers()] == ["s0", "s1", "s2"]
    assert library.identify(formula_voice(1, 0)).calibrated
