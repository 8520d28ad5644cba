"""Corrections hold, whatever comes before or after them."""

import json
import random
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from made_up_archives import SYSTEM, cast, rows
from spkframe import Archive, Library, SpkframeError, Turns
from spkframe._utils.files import file_state
from spkframe.conversations.editing.overlay import moved_seconds, overlaid
from spkframe.lists import Turn

HEADER = "file,start,end,speaker\n"
A = [(0.5, 6.5, "Ann"), (7, 13, "Bob"), (13.5, 19.5, "Ann")]
NOTHING = np.empty((0, 2))


def give(archive, *turns, stem="a", **options):
    lines = [f"{stem}.wav,{start},{end},{name}\n" for start, end, name in turns]
    Path("given.csv").write_text(HEADER + "".join(lines))
    return archive.add("given.csv", **options)


@pytest.fixture
def named(archive, record):
    """Ann and Bob speak in a.wav, and Ann and Cy in b.wav."""
    record("a", 0, 1, 0)
    record("b", 0, 2)
    give(archive, *A)
    give(archive, (0.5, 6.5, "Ann"), (7, 13, "Cy"), stem="b")
    return archive


def test_given_turns_change_only_their_time_and_say_so(named):
    assert give(named, (10, 15, "Dee")).changes == [
        "a.wav: 3 s went from 'Bob' to 'Dee'.",
        "a.wav: 1.5 s went from 'Ann' to 'Dee'.",
        "a.wav: 0.5 s went from nobody to 'Dee'.",
    ]
    assert rows(named, "a") == [A[0], (7, 10, "Bob"), (10, 15, "Dee"), (15, 19.5, "Ann")]
    assert give(named, (10, 15, "Dee")).known == ["a.wav"]
    Turns(named.path).assign("a", 9, 15, "Bob")
    assert rows(named, "a") == [A[0], (7, 15, "Bob"), (15, 19.5, "Ann")]
    assert give(named, (10, 15, "Dee")).corrected == ["a.wav"]
    give(named, A[0], replace=True)
    assert rows(named, "a") == A[:1]


def test_turns_that_change_nothing_leave_the_file_unwritten(named):
    before = file_state(named.path)
    assert give(named, *A).unchanged == ["a.wav"]
    assert file_state(named.path) == before


def test_one_persons_turns_say_when_the_name_is_gone(named):
    theirs = Turns(named.path).of_speaker("Bob")
    theirs.rename("Bob", "Rob")
    assert theirs.speakers == {"Rob": 6}
    theirs.undo()
    with pytest.raises(SpkframeError, match="nobody is called 'Rob'"):
        list(theirs)


def test_a_row_with_a_turns_times_keeps_whoever_talks_over_it():
    turns = [Turn(0, 5, "Ann"), Turn(2, 3, "Bob")]
    assert overlaid(turns, [Turn(0, 5, "Cy")], NOTHING) == [Turn(0, 5, "Cy"), turns[1]]
    assert overlaid(turns, [Turn(1, 5, "Cy")], NOTHING) == [Turn(0, 1, "Ann"), Turn(1, 5, "Cy")]


def test_in_a_call_time_stays_on_its_side():
    turns = [Turn(0, 4, "Ann", channel=0), Turn(3, 9, "Bob", channel=1)]
    after = overlaid(turns, [Turn(3.5, 9, "Cy", channel=1)], NOTHING)
    assert after == [turns[0], Turn(3, 3.5, "Bob", channel=1), Turn(3.5, 9, "Cy", channel=1)]
    assert overlaid(turns, [Turn(5, 6, "Cy")], NOTHING)[2] == Turn(5, 6, "Cy", channel=1)


@pytest.mark.parametrize("seed", range(20))
def test_overlaying_agrees_with_a_naive_grid(seed):
    rng = random.Random(seed)

    def some_turns(count, offset):
        starts = [rng.randrange(30) for _ in range(count)]
        return [Turn(s + offset, s + rng.randint(1, 8), rng.choice("abc")) for s in starts]

    def who(turns, time):
        return {turn.speaker for turn in turns if turn.start < time < turn.end}

    turns, given = some_turns(6, 0), some_turns(2, 0.5)
    after = overlaid(turns, given, np.array([[10.0, 14.0]]))
    times = np.arange(0.25, 40, 0.5)
    for time in times:
        expected = who(turns, time) if 10 < time < 14 else who(given, time) or who(turns, time)
        assert who(after, time) == expected
    moved = moved_seconds(turns, after)
    for name in "abc":
        lost = sum(name in who(turns, time) - who(after, time) for time in times) / 2
        gained = sum(name in who(after, time) - who(turns, time) for time in times) / 2
        assert sum(seconds for (old, _), seconds in moved.items() if old == name) == lost
        assert sum(seconds for (_, new), seconds in moved.items() if new == name) == gained


@pytest.mark.parametrize(
    ("renames", "expected"),
    [
        ([("Bob", "Rob")], ["Ann", "Rob"]),
        ([("Bob", "Cy")], ["Ann", "Cy"]),
        ([("Ann", "Bob"), ("Bob", "Ann")], ["Bob", "Ann"]),
        ([("Bob", "Rob"), ("Cy", "Bob")], ["Ann", "Rob"]),
    ],
)
def test_turns_that_were_saved_before_a_renaming_change_nothing(named, renames, expected):
    Turns(named.path).edit(renames, merge=True)
    assert not give(named, *A).changes
    assert cast(named)["a"] == expected


def test_after_a_swap_one_corrected_row_has_todays_name(named):
    Turns(named.path).edit([("Ann", "Bob"), ("Bob", "Ann")])
    give(named, (7, 13, "Bob"))
    assert cast(named)["a"] == ["Bob"]


@pytest.mark.parametrize("answer", [None, False, True])
def test_a_name_in_use_needs_a_yes(named, cli, monkeypatch, answer):
    monkeypatch.setattr(sys.stdin, "isatty", lambda: answer is not None)
    monkeypatch.setattr("typer.confirm", lambda *_, **__: answer)
    code, _, message = cli("turns", "archive.h5", "--rename", "Cy", "Bob")
    assert (code, cast(named)["b"][1]) == ((0, "Bob") if answer else (1, "Cy"))
    assert ("Merged 'Cy' into 'Bob'" if answer else "add --merge") in message


def test_a_library_swaps_too(cli, quick):
    before = {recording.id: recording.speaker for recording in quick.recordings()}
    assert cli("speakers", quick.path, "--rename", "s0", "s1", "--rename", "s1", "s0")[0] == 0
    assert all(before[each.id] != each.speaker for each in quick.recordings())


@pytest.mark.parametrize("labels", [("I", "S1"), ("Q", "A"), ("S2", "Ann")])
def test_short_names_stay(named, labels):
    give(named, (0.5, 6.5, labels[0]), (7, 13, labels[1]), replace=True)
    assert cast(named)["a"] == list(labels)


@pytest.mark.parametrize("labels", [("speaker 1", "speaker 2"), ("A", "B"), ("1", "0")])
def test_a_diarizers_labels_go_by_voice_and_time_and_not_by_spelling(named, record, labels):
    named.rename("Cy", labels[0])
    for _ in range(2):
        assert not give(named, *((a, b, labels[name == "Bob"]) for a, b, name in A)).changes
    give(named, (0.5, 6.5, labels[0]), (7, 13, labels[1]), stem=record("c", 1, 3)[0])
    assert cast(named)["c"] == ["Bob", "person 1"]


def test_assigning_splits_a_wrong_merge_and_the_voices_follow(named, cli, record):
    named.rename("Cy", "Bob", merge=True)
    assert cli("turns", "archive.h5", "--assign", "b", "0:07", "13", "Cy")[0] == 0
    Path("b.wav").unlink()
    assert [hit.speaker for hit in named.find(record("c", 2)) if hit.accepted] == ["Cy"]


@pytest.mark.parametrize(
    ("times", "message"),
    [(("5", "2"), "is empty"), (("90", "95"), "it lasts"), (("1", "nan"), "takes times")],
)
def test_a_bad_assignment_stops_the_whole_edit(named, cli, times, message):
    code, _, said = cli(
        "turns", "archive.h5", "--rename", "Bob", "Rob", "--assign", "a", *times, "X"
    )
    assert (code, rows(named, "a")) == (1, A) and message in said


@pytest.mark.parametrize("seed", range(2))
def test_every_edit_is_undone_exactly_also_after_more_recordings(named, record, seed):
    rng, states = random.Random(seed), [(rows(named, "a"), rows(named, "b"))]
    for step in range(10):
        turns = Turns(named.path)
        name, start = rng.choice([*turns.speakers, f"new {step}"]), rng.randrange(12)
        if step % 3 == 0:
            changes = turns.rename(rng.choice(list(turns.speakers)), name, merge=True)
        elif step % 3 == 1:
            changes = turns.assign(rng.choice("ab"), start, start + 2.5, name)
        else:
            changes = give(named, (start, start + 4, name), replace=step == 8).changes
        if changes:
            states.append((rows(named, "a"), rows(named, "b")))
        if step == 5:
            named.add(record("c", 3))
    for state in reversed(states[:-1]):
        assert Turns(named.path).undo()
        assert (rows(named, "a"), rows(named, "b")) == state
    assert "c" in cast(named) and b"new " not in named.path.read_bytes()
    with pytest.raises(SpkframeError, match="no edit to undo"):
        Turns(named.path).undo()


def test_a_removal_leaves_no_name_or_voice_in_the_history(named, cli):
    turns = Turns(named.path)
    turns.rename("Cy", "Cyril")
    turns.rename("Bob", "Robert")
    turns.assign("a", 13.5, 16, "Robert")
    message = cli("index", "archive.h5", "--remove", "Robert")[2]
    assert "made earlier are not touched" in message
    assert "cannot be undone" in cli("turns", "archive.h5", "--undo")[2]
    assert "Renamed 'Cy' to 'Cyril'" in cli("turns", "archive.h5", "--undo")[2]
    assert "no edit to undo" in cli("turns", "archive.h5", "--undo")[2]

    give(named, *A)
    give(named, (6.8, 13.2, "Robert"))
    assert "stays withheld" in turns.assign("a", 6.8, 13, "Robert")[0]
    assert rows(named, "a") == [A[0], (16, 19.5, "Ann")]
    assert not [name for name in (b"Bob", b"Robert") if name in named.path.read_bytes()]
    assert sum(map(len, Archive(named.path).store.read().voiceprints().values())) == 3


def split_after_a_merge(archive):
    Turns(archive.path).rename("Bob", "Cy", merge=True)
    Turns(archive.path).assign("a", 7, 13, "Bob")
    return "Bob"


def named_anew_in_given_turns(archive):
    archive.rename("Bob", "Bobby")
    give(archive, (7, 13, "Source"))
    with pytest.raises(SpkframeError, match="no turns left"):
        archive.remove("Bobby")
    return "Source"


@pytest.mark.parametrize("edits", [split_after_a_merge, named_anew_in_given_turns])
def test_a_removal_erases_the_names_that_the_voice_had_by_other_ways(named, edits):
    named.remove(edits(named))
    assert b"Bob" not in named.path.read_bytes() and cast(named)["b"] == ["Ann", "Cy"]


def test_a_removed_name_stays_out_of_the_other_recordings_of_an_old_file(named):
    named.rename("Cy", "Bob", merge=True)
    Turns(named.path).save("old.csv")
    Turns(named.path).assign("b", 7, 13, "Cy")
    named.remove("Bob")
    assert not named.add("old.csv").changes and b"Bob" not in named.path.read_bytes()


def test_a_removed_name_stays_out_although_most_of_its_time_was_given_away(named):
    Turns(named.path).assign("a", 0.5, 19, "Bob")
    Turns(named.path).assign("a", 19, 19.5, "Cy")
    named.remove("Cy")
    Turns(named.path).assign("a", 0.5, 19, "Ann")
    assert not give(named, (0.5, 12, "Cy"), (19, 19.5, "Cy")).changes
    assert give(named, (19.1, 19.4, "Ann")).notes == ["Withheld time stays withheld."]


def test_numbers_that_an_older_archive_has_forgotten_go_by_their_time(named):
    with named.store.locked() as contents:
        contents.roster.last_number = 3
        named.store.write(contents)
    give(named, *A[:2], replace=True)
    old = [(0.5, 6.5, "person 1"), (7, 13, "person 2"), (13.5, 19.5, "person 3")]
    assert not give(named, *old).changes and rows(named, "a") == A[:2]


def test_a_merge_is_undone_after_a_later_edit_was_erased(named):
    named.rename("Cy", "Bob", merge=True)
    Turns(named.path).assign("b", 0.5, 1, "Dee")
    named.remove("Dee")
    with pytest.raises(SpkframeError, match="cannot be undone"):
        Turns(named.path).undo()
    Turns(named.path).undo()
    assert cast(named)["b"] == ["Ann", "Cy"]


def test_undoing_a_renaming_takes_back_the_name_that_the_same_edit_gave_on(named):
    Turns(named.path).edit([("Bob", "Rob")], [("a", 1, 2, "Bob")])
    assert len(Turns(named.path).undo()) == 2 and rows(named, "a") == A


def test_undoing_gives_no_two_people_one_name(named, record):
    named.rename("Cy", "Cyril")
    library = Library(recipe={"systems": {"hum": SYSTEM}})
    library.enroll("Cy", record("d", 3))
    named.add(record("c", 3), library=library)
    assert Turns(named.path).undo()[-1] == "The other 'Cy' is now 'person 1'."
    assert (cast(named)["b"], cast(named)["c"]) == (["Ann", "Cy"], ["person 1"])


def test_a_removal_is_all_or_nothing_and_reaches_turns_that_are_open(named, cli):
    turns = Turns(named.path)
    assert cli("index", "archive.h5", "--remove", "Bob", "--remove-recording", "none.wav")[0] == 1
    assert rows(named, "a") == A
    named.remove("Bob")
    assert {path.parts[1] for path in turns.save_clips("clips")} == {"Ann", "Cy"}


def test_a_given_turn_ends_with_the_recording(named):
    give(named, (19, 900, "Dee"))
    assert rows(named, "a")[-1] == (19, 20.1, "Dee")


def test_a_removal_first_shows_other_labels_of_the_voice(named, cli, record, monkeypatch):
    give(named, (0.5, 6.5, "Rob"), stem=record("c", 1)[0])
    assert [(pair.first, pair.second) for pair in named.duplicates()] == [("Bob", "Rob")]
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("typer.confirm", lambda *_, **__: False)
    code, _, message = cli("index", "archive.h5", "--remove", "Bob")
    assert code == 1 and "'Rob' may be 'Bob' too" in message and rows(named, "a") == A


def test_a_removed_recording_stays_out_until_it_is_given_by_name(named):
    named.remove("Bob")
    named.remove_recording("a.wav")
    Path("a.wav").rename("again.wav")
    assert "stays out" in named.add(".").notes[0]
    assert not give(named, *A, stem="again").added
    assert named.add("again.wav").added == ["again.wav"]
    assert cast(named)["again"] == ["Ann"]


def test_one_speaker_limits_turns_times_and_clips(named, cli):
    only = ("turns", "archive.h5", "--speaker", "Bob")
    assert [row["start"] for row in json.loads(cli(*only, "--json")[1])] == [7]
    assert (
        cli(*only, "--times", "--csv")[1] == "speaker,seconds,share,recordings\nBob,6.0,0.3333,1\n"
    )
    assert cli(*only, "--clips", "clips")[0] == 0
    assert [path.name for path in Path("clips").iterdir()] == ["Bob"]


def test_a_library_enrols_the_named_people_and_names_others(named, cli, record):
    named.add(record("c", 3))
    library = Library("voices.h5", recipe={"systems": {"hum": SYSTEM}})
    assert named.enroll_in(library).added == {"Ann": 2, "Bob": 1, "Cy": 1}
    assert "Skipped 4 recordings" in cli("enroll", "voices.h5", "archive.h5")[2]
    library.enroll("Dee", record("d", 3))
    assert "now 'Dee'" in cli("index", "archive.h5", "--library", "voices.h5")[2]
    assert cast(named)["c"] == ["Dee"]
    Turns(named.path).undo()
    assert cast(named)["c"] == ["person 1"]


def test_a_voice_is_not_scored_against_itself(named, record):
    assert next((hit.accepted, hit.llr) for hit in named.find("Bob")) == (True, None)
    assert all(hit.llr > 0 for hit in named.find("Ann"))
    named.add(record("c", 3))
    soundfile.write("copy.flac", *soundfile.read("c.wav"))
    assert next((hit.file, hit.llr) for hit in named.find("copy.flac")) == ("c.wav", None)
