"""Taking people or recordings out of an archive for good."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.audio import AudioFile
from spkframe.conversations.archive import history
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.recording import IndexedRecording, PackedTurns
from spkframe.conversations.editing.edits import people_called
from spkframe.conversations.sound import Listener
from spkframe.conversations.transcripts.speech import REACH_SECONDS
from spkframe.data.intervals import merged, with_pauses
from spkframe.data.turns import times_of

EARLIER_OUTPUTS = "Pages, clips, exports and libraries that were made earlier are not touched."


def removable(contents: ArchiveContents, names: Iterable[str]) -> list[str]:
    """Today's labels of these people. Removing someone without turns would withhold nothing."""
    labels = [people_called(contents, name)[0] for name in names]
    for label in set(labels) - contents.names():
        raise SpkframeError(f"'{label}' has no turns left. Remove whoever has them now.")
    return labels


def remove(contents: ArchiveContents, labels: Collection[str], keys: Collection[str] = ()) -> None:
    """Of people, only the times at which they spoke are kept, to be withheld. Of recordings, only
    that and their sound are, so that they stay out. Whoever speaks in no other goes with them.
    """
    ids_by_label = contents.roster.ids_by_label()
    ids = contents.roster.with_merged([ids_by_label[label] for label in labels])
    for key, recording in contents.recordings.items():
        if not ids.isdisjoint(recording.people):
            contents.recordings[key] = _without_people(_with_sound(recording), ids)
    for key in keys:
        recording = _with_sound(contents.recordings.pop(key))
        contents.removed[key] = IndexedRecording(
            key, Path(), recording.sound, withheld=recording.withheld
        )
    history.record_removal(contents, ids, keys)


def _with_sound(recording: IndexedRecording) -> IndexedRecording:
    """An older archive has only its file's digest, so a new tag would bring everything back."""
    listener = Listener(AudioFile(recording.path))
    with suppress(AudioError):
        if not recording.sound.samples_digest and listener.hears(recording.sound):
            return replace(recording, sound=listener.sound)
    return recording


def _without_people(recording: IndexedRecording, ids: Collection[str]) -> IndexedRecording:
    """An outdated voiceprint goes too, since it may hold time that has become theirs."""
    rest = [turn for turn in recording.turns if turn.speaker not in ids]
    theirs = times_of(turn for turn in recording.turns if turn.speaker in ids)
    # A turn misses some soft speech at its edges, and a word in a pause goes to the nearest turn.
    theirs = with_pauses(theirs, times_of(rest), REACH_SECONDS).clip(max=recording.sound.seconds)
    return replace(
        recording,
        turns=PackedTurns.of(rest),
        voices={
            person: voiceprint
            for person, voiceprint in recording.voices.items()
            if person not in ids and person not in recording.outdated
        },
        outdated=recording.outdated - set(ids),
        withheld=merged(np.concatenate([recording.withheld, theirs])),
    )
