import json
import os
import shutil
from dataclasses import dataclass

import h5py
import numpy as np
import pytest

from made_up_archives import SYSTEM, Steep, cast
from spkframe import Diarization, Library, SpkframeError
from spkframe.audio import AudioFile
from spkframe.data.recording import Turn
from spkframe.library.calibration.calibrating import with_calibration
from spkframe.voices.storage.file import ARCHIVE


def test_a_person_keeps_one_label_as_the_archive_grows(archive, record):
    archive.add(record("a", 0, 1))
    result = archive.add("a.wav", record("b", 2, 0), record("c", 1, 2), "missing.wav")
    assert (result.known, result.added, len(result.errors)) == (["a.wav"], ["b.wav", "c.wav"], 1)
    assert cast(archive) == {
        "a": ["person 1", "person 2"],
        "b": ["person 3", "person 1"],
        "c": ["person 2", "person 3"],
    }
    assert os.name == "nt" or archive.path.stat().st_mode & 0o777 == 0o600


def test_two_voices_of_one_recording_are_not_linked(archive, record, put):
    archive.add(record("a", 0))
    record("b", 0, 0)
    archive.add(put("b.csv", "file,start,end,speaker\nb.wav,1,6,speaker 1\nb.wav,8,13,speaker 2\n"))
    assert sorted(cast(archive)["b"]) == ["person 1", "person 2"]


@pytest.mark.parametrize(("in_first_call", "labels"), [(3, 1), (1, 2)])
def test_later_recordings_of_one_call_link_an_earlier_voice(archive, record, in_first_call, labels):
    """The first two are too far apart, and the third lies between. A label that was seen stays."""
    files = [record(name, voice) for name, voice in zip("abc", (1, 1.45, 1.25), strict=True)]
    archive.add(files[:in_first_call])
    archive.add(files)
    people = [person for (person,) in cast(archive).values()]
    assert len(set(people)) == labels
    assert people[1] == people[2]
    assert not any(recording.outdated for recording in archive.store.read().recordings.values())


def test_a_second_look_changes_no_given_name(archive, record, put):
    files = [record(name, voice) for name, voice in zip("abc", (1, 1.45, 1.25), strict=True)]
    archive.add(put("a.csv", "file,start,end,speaker\na.wav,1,6,Ann\n"), *files[1:])
    assert cast(archive)["a"] == ["Ann"]


def test_a_file_is_known_by_its_content(archive, record, tmp_path):
    archive.add(record("a", 0))
    shutil.copy("a.wav", "copy.wav")
    assert archive.add("copy.wav").known == ["copy.wav"]
    (tmp_path / "a.wav").rename("moved.wav")
    assert not archive.add("moved.wav").added
    assert cast(archive) == {"moved": ["person 1"]}
    assert "has changed" in archive.add(record("moved", 1)).notes[0]
    assert cast(archive)["moved"] == ["person 2"]


def test_corrected_turns_replace_the_found_ones_and_stay(archive, record, put):
    archive.add(record("a", 0, 1))
    fixed = put("fixed.csv", "file,start,end,speaker\na.wav,7.5,13,Ann\n")
    assert len(archive.add(fixed, replace=True).corrected) == 1
    archive.add("a.wav", record("b", 1), record("c", 0))
    assert archive.turns()[0] == {"file": "a.wav", "start": 7.5, "end": 13, "speaker": "Ann"}
    assert cast(archive) == {"a": ["Ann"], "b": ["Ann"], "c": ["person 3"]}
    assert archive.add(put("late.csv", "file,start,end,speaker\na.wav,70,80,Bo\n")).errors


def test_a_library_names_people(archive, record):
    library = Library(recipe={"systems": {"hum": SYSTEM}})
    library.enroll("Ann", record("z", 1))
    archive.add(record("a", 0, 1))
    assert "knows 'person 2' as 'Ann'" in archive.add(record("b", 1), library=library).notes[0]
    assert cast(archive)["b"] == ["person 2"]
    archive.add("a.wav", record("c", 1, 2), library=library)
    assert cast(archive) == {"a": ["person 1", "Ann"], "b": ["Ann"], "c": ["Ann", "person 3"]}


def test_renaming_merges_and_removing_leaves_nothing(archive, record):
    archive.add(record("a", 0, 1), record("b", 2))
    archive.rename("person 1", "Annabel")
    archive.rename("person 2", "Annabel", merge=True)
    assert cast(archive) == {"a": ["Annabel"], "b": ["person 3"]}
    archive.remove("Annabel")
    archive.remove_recording("b.wav")
    archive.add("a.wav")
    assert cast(archive) == {"a": []}
    assert b"Annabel" not in archive.path.read_bytes()
    assert list(ARCHIVE.read(archive.path).meta["lists"]["0/features"]["lengths"]) == []
    with pytest.raises(SpkframeError, match="nobody is called 'Annabel'"):
        archive.rename("Annabel", "Bo")


def test_find_reads_no_recording_and_shows_near_misses(archive, record, cli, tmp_path, monkeypatch):
    archive.add(files := [record("a", 1), record("b", 2, 0), record("c", 0)])
    for file in files:
        (tmp_path / file).unlink()
    for query in (record("query", 0), "person 3"):
        rows = json.loads(cli("find", "archive.h5", query, "--json")[1])
        assert {row["file"]: row["accepted"] for row in rows[:2]} == {"b.wav": True, "c.wav": True}
        assert (rows[0]["speaker"], rows[2]["accepted"]) == ("person 3", False)
        assert np.all(np.diff([row["llr"] for row in rows]) <= 0)
    assert cli("find", "archive.h5", "query.wav", "--csv")[1].startswith("file,speaker,llr,acc")
    monkeypatch.setattr(Steep, "threshold", lambda self, speakers: 99.0)
    assert cli("find", "archive.h5", "query.wav")[1].count("near miss") == 2
    assert "Did you mean 'person 3'" in cli("find", "archive.h5", "persn 3")[2]


def test_other_files_are_left_as_they_are(archive, record, cli, quick):
    assert "not a spkframe archive" in cli("index", quick.path, record("a", 0))[2]
    archive.add("a.wav")
    assert cli("index", "archive.h5", record("b", 0), "--remove", "person 1")[0] == 0
    assert cast(archive) == {"a": [], "b": ["person 2"]}
    with h5py.File(archive.path, "r+") as file:
        file.attrs["version"] = 99
    assert "a newer spkframe" in cli("index", "archive.h5", "a.wav")[2]


def test_a_rate_sets_the_threshold_of_links_and_of_find(archive, record):
    archive.add(record("a", 0))
    archive.add(record("b", 0), false_accept=1e-9)  # It needs a ratio of 18, and `Steep` gives 10.
    assert cast(archive) == {"a": ["person 1"], "b": ["person 2"]}
    assert all(each.accepted for each in archive.find(record("c", 0), false_accept="1%"))
    best = archive.find("c.wav", false_accept=1e-9)[0]
    assert (best.accepted, best.prior) == (False, 1 / 3)
    assert best.probability == pytest.approx(1 / (1 + 2 * np.exp(-best.llr)))
    with pytest.raises(SpkframeError, match="no effect"):
        archive.find("person 1", false_accept=0.01)


def test_a_calibrated_library_lends_its_decisions(archive, record, cli, register):
    @dataclass(frozen=True)
    class Wary(Steep):
        name = "wary"

        def threshold(self, speakers):
            return 20

    register(Wary)
    archive.add(record("a", 0))
    library = Library("voices.h5", recipe={"systems": {"hum": SYSTEM | {"normalizers": ["wary"]}}})
    library.enroll("ann", record("b", 2))
    with pytest.raises(SpkframeError, match="no calibration"):
        archive.find("a.wav", library=library)
    people = library.recognizer.people
    library._store.save(with_calibration(people, people.system.definition, "staff"))
    (found,) = archive.find(record("c", 0), library=library)
    assert (found.accepted, found.population) == (False, "staff")
    assert archive.find("c.wav")[0].accepted
    assert "on staff" in cli("match", "a.wav", "c.wav", "--library", "voices.h5")[1]
    assert "on staff" in archive.add("c.wav", library=library).notes[-1]
    assert cast(archive)["c"] == ["person 2"]


def test_a_correction_replaces_a_voice_whose_turns_were_joined_away(archive, record):
    audio = AudioFile(record("a", 0, 1))
    turns = [Turn(0, 6, "Ann"), Turn(6, 12, "Bob"), Turn(9, 9, "Nobody")]
    archive.add(Diarization(audio, turns))
    archive.rename("Bob", "Ann", merge=True)
    archive.add(Diarization(audio, turns[:1]), replace=True)
    assert b"Nobody" not in archive.path.read_bytes()
    assert [appearance.speaker for appearance in archive.find("Ann")] == ["Ann"]
