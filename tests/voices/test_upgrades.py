"""Files that an earlier release wrote. Never remake them: they stand for users' files."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from formula_voices import formula_voice
from spkframe import Archive, Library
from spkframe.voices.storage.file import ARCHIVE

STORED = Path(__file__).parent / "stored"
EXPECTED = json.loads((STORED / "answers.json").read_text(encoding="utf-8"))
JOURNAL = ".dddf97ea174cd288-0.spkframe-journal"


@pytest.fixture(autouse=True)
def without_networks(monkeypatch, tmp_path):
    """A network rightly hears no speech in a formula."""
    monkeypatch.delenv("SPKFRAME_MODELS", raising=False)
    monkeypatch.chdir(tmp_path)


def assert_same(answer, expected):
    for field, value in expected.items():
        is_figure = isinstance(value, float | dict)
        assert answer[field] == (pytest.approx(value, abs=2e-3) if is_figure else value), field


def test_a_library_of_format_3_gives_the_same_answer():
    library, expected = Library(shutil.copy(STORED / "library-3.h5", ".")), EXPECTED["library"]
    for _ in ("as it was stored", "after it was written again"):
        assert [asdict(speaker) for speaker in library.speakers()] == expected["speakers"]
        assert_same(
            asdict(Library(library.path).identify(formula_voice(2, 5, 3))), expected["found"]
        )
        library.enroll("new", formula_voice(6, 0, 3))
        library.remove("new")


def test_an_archive_of_format_1_opens_whole_with_its_journal():
    archive, expected = (
        Archive(shutil.copy(STORED / "archive-1.h5", "archive.h5")),
        EXPECTED["archive"],
    )
    journal = Path(shutil.copy(STORED / "archive-1-journal.h5", JOURNAL))
    for _ in ("as it was stored", "after it was edited"):
        assert [turn | {"file": Path(turn["file"]).name} for turn in archive.turns()] == expected[
            "turns"
        ]
        for query, wanted in ((formula_voice(0, 5, 3), expected["clip"]), ("Ann", expected["Ann"])):
            by_file = {Path(found.file).name: found.as_dict() for found in archive.find(query)}
            for then in wanted:
                assert_same(by_file.pop(then["file"]) | {"file": then["file"]}, then)
            assert not by_file
        assert (ARCHIVE.read(archive.path).version, journal.exists()) == (3, False)
        archive.rename("Ann", "Anna")
        archive.rename("Anna", "Ann")


def test_a_runs_systems_of_format_1_still_serve_a_library():
    library = Library(recipe=STORED / "run")
    for number in range(3):
        library.enroll(f"s{number}", formula_voice(number, 0, 3))
    assert_same(asdict(library.identify(formula_voice(2, 5, 3))), EXPECTED["run"]["found"])
