"""Recording an archive's edits, and taking them back."""

import secrets
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

from spkframe._utils.notes import Note
from spkframe.conversations.archive.contents import ArchiveContents, Edit
from spkframe.conversations.archive.recording import PackedTurns
from spkframe.conversations.archive.roster import without_labels
from spkframe.conversations.editing.edits import turn_notes
from spkframe.conversations.editing.overlay import in_order
from spkframe.voices.renaming import renaming_notes

DISTINCT = "Noted that '{names[0]}' and '{names[1]}' are two people."


def record(before: ArchiveContents, contents: ArchiveContents) -> bool:
    """Makes all that has changed since `before` one edit. Gives whether anything has.

    New recordings and new people are no part of it. A second call replaces the first one's edit.
    """
    people = {
        person_id: person
        for person_id, person in before.roster.people.items()
        if contents.roster.people[person_id] != person
    }
    turns = {}
    for key, recording in before.recordings.items():
        if contents.recordings[key].turns is not recording.turns:
            old, new = Counter(recording.turns), Counter(contents.recordings[key].turns)
            taken_out, put_in = (old - new).elements(), (new - old).elements()
            turns[key] = (PackedTurns.of(taken_out), PackedTurns.of(put_in))
    if not (people or turns):
        return False
    _set_history(contents, (*before.history, Edit(people, turns)))
    return True


def undo(contents: ArchiveContents) -> list[Note]:
    """Takes back the last edit, and gives what it had changed. Of a removal, nothing is known."""
    edited, edit = contents.copy(), contents.history[-1]
    _set_history(contents, contents.history[:-1])
    contents.roster.people.update(edit.people)
    for key, (taken_out, put_in) in edit.turns.items():
        recording = contents.recordings[key]
        turns = Counter(recording.turns) - Counter(put_in) + Counter(taken_out)
        contents.recordings[key] = recording.with_turns(in_order(turns.elements()))
    displaced = _free_labels(contents, edit)
    notes = _changes(contents, edited, edit) + displaced
    forget_unused_people(contents)
    return notes


def _free_labels(contents: ArchiveContents, edit: Edit) -> list[Note]:
    """A library may have given someone who was added later a label that has now been restored."""
    restored = {person.label for person in edit.people.values() if not person.merged_into}
    roster = contents.roster
    others = set(map(roster.today, _with_turns(contents, contents.history))) - edit.people.keys()
    notes = []
    for person_id, person in roster.people.items():
        if person_id in others and person.label in restored:
            number = roster.new_label(restored)
            roster.people[person_id] = replace(person, label=number)
            wording = "The other '{label}' is now '{number}'."
            notes.append(Note("displaced", wording, label=person.label, number=number))
    return notes


def _changes(before: ArchiveContents, after: ArchiveContents, edit: Edit) -> list[Note]:
    renaming = {before.roster.label_of(key): after.roster.label_of(key) for key in edit.people}
    notes = renaming_notes(renaming, before.roster.ids_by_label())
    for key in edit.turns:
        with_later_names = replace(before, roster=after.roster).diarization(key)
        notes += turn_notes(with_later_names, after.turns(key))
    if not notes:
        for pair in after.roster.distinct_pairs() - before.roster.distinct_pairs():
            notes.append(Note("distinct", DISTINCT, names=sorted(pair)))
    return notes


def record_removal(
    contents: ArchiveContents, ids: Collection[str], recordings: Collection[str]
) -> None:
    """Erases these people from the roster and from every earlier edit, and these recordings too.

    A recording's edits build on each other, so those before one with such a person also go. So does
    anyone who can then get no turn back, as that is often an earlier name of the same person.
    """
    affected = set(recordings)
    edits: list[Edit] = []
    for edit in reversed(contents.history):
        for key, (taken_out, put_in) in edit.turns.items():
            if not set(ids).isdisjoint([*taken_out.speakers, *put_in.speakers]):
                affected.add(key)
        turns = {key: change for key, change in edit.turns.items() if key not in affected}
        edits.insert(0, Edit(edit.people, turns))

    roster = contents.roster
    erased = roster.people.keys() - roster.with_merged(_with_turns(contents, edits))
    labels = roster.erase(erased)
    history = []
    for edit in edits:
        people = {
            person_id: without_labels(person, labels)
            for person_id, person in edit.people.items()
            if person_id not in erased and person.label not in labels
        }
        if people or edit.turns:
            history.append(Edit(people, edit.turns))
    _set_history(contents, (*history, Edit(is_removal=True)))


def forget_unused_people(contents: ArchiveContents) -> None:
    """Those who have no turns, and whom no edit would give any or another label."""
    used = _with_turns(contents, contents.history)
    used.update(person_id for edit in contents.history for person_id in edit.people)
    roster = contents.roster
    kept = roster.with_merged(used)
    roster.people = {key: person for key, person in roster.people.items() if key in kept}


def _with_turns(contents: ArchiveContents, edits: Iterable[Edit]) -> set[str]:
    """The ids of those who have turns now, or in these edits."""
    ids = {person for recording in contents.recordings.values() for person in recording.people}
    for edit in edits:
        for taken_out, put_in in edit.turns.values():
            ids.update(taken_out.speakers, put_in.speakers)
    return ids


def _set_history(contents: ArchiveContents, history: tuple[Edit, ...]) -> None:
    contents.history, contents.version = history, secrets.token_hex(8)
