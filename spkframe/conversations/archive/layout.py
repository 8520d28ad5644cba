"""How an archive is laid out as JSON and arrays: a library's parts, and the recordings."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from spkframe._utils.hdf5 import Document
from spkframe.conversations.archive.contents import ArchiveContents, Edit
from spkframe.conversations.archive.recording import IndexedRecording, PackedTurns
from spkframe.conversations.archive.roster import Person, Roster
from spkframe.conversations.sound import Sound
from spkframe.data.voiceprint import Voiceprint, with_added
from spkframe.voices.storage.layout import StoredPeople, pack_voiceprints, unpack_voiceprints
from spkframe.voices.storage.lists import PackedLists, combined


def pack(contents: ArchiveContents, folder: Path) -> Document:
    """`folder` holds the archive."""
    lists = PackedLists()
    removed = _listed(list(contents.removed.values()), "removed", lists)
    changes = [turns for edit in contents.history for pair in edit.turns.values() for turns in pair]
    lists.put_models("edited turns", [{"rows": turns.rows} for turns in changes])
    history = [
        {
            "people": _listed_people(edit.people),
            "turns": {key: [turns.speakers for turns in pair] for key, pair in edit.turns.items()},
            "is_removal": edit.is_removal,
        }
        for edit in contents.history
    ]
    return combined(
        StoredPeople(contents.system, {}).pack(),
        pack_part(contents, list(contents.recordings.values()), contents.roster.people, folder),
        lists.as_document({"removed": removed, "history": history, "version": contents.version}),
    )


def pack_part(
    contents: ArchiveContents,
    recordings: Sequence[IndexedRecording],
    people: Mapping[str, Person],
    folder: Path,
) -> Document:
    """Some recordings and people. The voiceprints are stored as a library's, with ids as names."""
    owners = {v: person for recording in recordings for person, v in recording.voices.items()}
    features = StoredPeople(contents.system, {}).feature_names
    lists = PackedLists()
    meta = {
        "recordings": _listed(recordings, "recordings", lists),
        "people": _listed_people(people),
        "last_number": contents.roster.last_number,
        "folder": str(folder),
    }
    return combined(pack_voiceprints(with_added({}, owners), features), lists.as_document(meta))


def _listed(
    recordings: Sequence[IndexedRecording], place: str, lists: PackedLists
) -> list[dict[str, Any]]:
    """Their JSON. Their arrays are put in `lists`."""
    arrays = [
        {"turns": r.turns.rows, "withheld": r.withheld, "levels": r.sound.levels.astype(np.float16)}
        for r in recordings
    ]
    lists.put_models(place, arrays)
    return [
        {
            "key": recording.key,
            "path": str(recording.path),
            "file_digest": recording.sound.file_digest,
            "samples_digest": recording.sound.samples_digest,
            "seconds": recording.sound.seconds,
            "speakers": recording.turns.speakers,
            "outdated": sorted(recording.outdated),
            "library": recording.library,
        }
        for recording in recordings
    ]


def _listed_people(people: Mapping[str, Person]) -> dict[str, Any]:
    return {person_id: vars(person) for person_id, person in people.items()}


def unpack(whole: Document, parts: Sequence[Document], folder: Path) -> ArchiveContents:
    """`parts` were added after the `whole` was written. `folder` holds the archive now."""
    stored, lists = StoredPeople.unpack(whole), PackedLists.of(whole)
    contents = ArchiveContents(
        stored.system,
        Roster({}),
        removed=_recordings(whole.meta["removed"], lists.models("removed")),
        history=_history(whole.meta["history"], lists.models("edited turns")),
        version=whole.meta["version"],
    )
    _add_part(contents, whole, stored.voiceprints, folder)
    for part in parts:
        _add_part(contents, part, unpack_voiceprints(part, stored.feature_names), folder)
    contents.names()  # In a damaged file, an id may lead nowhere.
    return contents


def _add_part(
    contents: ArchiveContents,
    part: Document,
    voiceprints: Mapping[str, Sequence[Voiceprint]],
    folder: Path,
) -> None:
    contents.roster.people |= _people(part.meta["people"])
    contents.roster.last_number = int(part.meta["last_number"])
    voices: dict[str, dict[str, Voiceprint]] = defaultdict(dict)
    for person_id, of_person in voiceprints.items():
        for voiceprint in of_person:
            voices[voiceprint.digests[0]][person_id] = voiceprint
    arrays = PackedLists.of(part).models("recordings")
    for key, recording in _recordings(part.meta["recordings"], arrays).items():
        path = _located(recording.path, part.meta["folder"], folder)
        contents.recordings[key] = replace(recording, path=path, voices=voices[key])
        contents.removed.pop(key, None)


def _recordings(listing: Sequence[Any], arrays: Sequence[Any]) -> dict[str, IndexedRecording]:
    return {
        listed["key"]: IndexedRecording(
            key=listed["key"],
            path=Path(listed["path"]),
            sound=Sound(
                listed["file_digest"], listed["seconds"], listed["samples_digest"], named["levels"]
            ),
            turns=_turns(listed["speakers"], named["turns"]),
            outdated=frozenset(listed["outdated"]),
            withheld=named["withheld"],
            library=listed["library"],
        )
        for listed, named in zip(listing, arrays, strict=True)
    }


def _turns(speakers: Sequence[str], rows: Any) -> PackedTurns:
    if rows[:, 2].max(initial=-1) >= len(speakers):
        raise ValueError("a turn has no speaker")
    return PackedTurns(speakers, rows)


def _people(listing: Mapping[str, Any]) -> dict[str, Person]:
    return {
        person_id: Person(
            label=listed["label"],
            earlier_labels=tuple(listed.get("earlier_labels", ())),
            merged_into=listed.get("merged_into"),
            distinct_from=tuple(listed.get("distinct_from", ())),
        )
        for person_id, listed in listing.items()
    }


def _history(listing: Sequence[Any], arrays: Sequence[Any]) -> tuple[Edit, ...]:
    rows = (named["rows"] for named in arrays)
    history = []
    for listed in listing:
        turns = {
            key: (_turns(taken_out, next(rows)), _turns(put_in, next(rows)))
            for key, (taken_out, put_in) in listed["turns"].items()
        }
        history.append(Edit(_people(listed["people"]), turns, listed["is_removal"]))
    return tuple(history)


def _located(file: Path, old_folder: str, folder: Path) -> Path:
    """Where a recording is, if it may have moved together with the archive."""
    if old_folder != str(folder):
        with suppress(ValueError, OSError):  # On Windows, it may be on another drive.
            return (folder / os.path.relpath(file, old_folder)).resolve(strict=True)
    return file
