"""Taking people or recordings out of an archive for good."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from spkframe.conversations.archive import history
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.recording import IndexedRecording, PackedTurns
from spkframe.data.intervals import merged
from spkframe.data.turns import times_of

EARLIER_OUTPUTS = "Pages, clips, exports and libraries that were made earlier are not touched."


def remove_people(contents: ArchiveContents, labels: Collection[str]) -> None:
    """Only the times at which they spoke are kept, to be withheld."""
    ids_by_label = contents.roster.ids_by_label()
    ids = contents.roster.with_merged([ids_by_label[label] for label in labels])
    spoken_in = []
    for key, recording in contents.recordings.items():
        if not ids.isdisjoint(recording.people):
            spoken_in.append(key)
            contents.recordings[key] = _without_people(recording, ids)
        elif recording.outdated:
            contents.recordings[key] = _without_people(recording, ())
    history.record_removal(contents, ids, contents.roster.erase(ids), spoken_in)


def _without_people(recording: IndexedRecording, ids: Collection[str]) -> IndexedRecording:
    """An outdated voiceprint goes too, since it may hold time that has become theirs."""
    theirs = times_of(turn for turn in recording.turns if turn.speaker in ids)
    return replace(
        recording,
        turns=PackedTurns.of(turn for turn in recording.turns if turn.speaker not in ids),
        voices={
            person: voiceprint
            for person, voiceprint in recording.voices.items()
            if person not in ids and person not in recording.outdated
        },
        outdated=recording.outdated - set(ids),
        withheld=merged(np.concatenate([recording.withheld, theirs])),
    )


def remove_recordings(contents: ArchiveContents, keys: Collection[str]) -> None:
    """Those who speak in no other go with them. Their sound is kept, so that they stay out."""
    roster = contents.roster
    speakers = set()
    for key in keys:
        recording = contents.recordings.pop(key)
        speakers.update(recording.people)
        contents.removed[key] = IndexedRecording(
            key, Path(), recording.sound, withheld=recording.withheld
        )
    left = [person for recording in contents.recordings.values() for person in recording.people]
    ids = roster.with_merged(speakers) - roster.with_merged(left)
    history.record_removal(contents, ids, roster.erase(ids), keys)
