"""Linking one call's new voices again, once all of its recordings are in the archive.

A voice is first linked by the recordings before it alone. The later ones add to each person's
model, and bring people who may be closer. So the order of the files matters less after this.
"""

import math
from collections.abc import Collection
from dataclasses import replace

from spkframe.conversations.archive.adding.labelling import Labeller
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.linking import Linker
from spkframe.conversations.archive.roster import NUMBERED
from spkframe.data.voiceprint import VoiceprintsByName


def link_again(
    contents: ArchiveContents, key: str, linked: Collection[str], linker: Linker, labeller: Labeller
) -> None:
    """`linked` are the labels that this recording's voices got by their sound, and not as given.

    Only numbers change. A name may have come from the library, which knows better.
    """
    recording, roster = contents.recordings[key], contents.roster
    voices = {roster.label_of(person): voice for person, voice in recording.voices.items()}
    others = contents.voiceprints(except_in=key)
    # A rate that the user gave is for strangers, however rare they are.
    candidates = None if linker.strictness.false_accept else _as_candidates(others)
    links = linker.links(others, voices, candidates)
    open_to_change = [
        label for label in voices if label in linked and NUMBERED.fullmatch(label) is not None
    ]
    taken = voices.keys() - open_to_change
    changes = {}
    for label in open_to_change:
        if label in links and links[label] not in taken:
            changes[label] = links[label]
        elif label in others or label in links.values():
            changes[label] = roster.new_label(labeller.library_names)
    changes = {old: new for old, new in changes.items() if old != new}
    if not changes:
        return
    contents.set_turns(
        key, [replace(t, speaker=changes.get(t.speaker, t.speaker)) for t in contents.turns(key)]
    )
    ids = roster.ids_of(changes.values())
    moved = {ids[new]: voices[old] for old, new in changes.items()}
    contents.recordings[key] = contents.recordings[key].with_voices(moved)


def _as_candidates(people: VoiceprintsByName) -> int:
    """Their number, or fewer where a stranger is less likely than one of them.

    By Good and Turing's estimate, new voices are as common as people who speak only once.
    """
    counts = [len(voiceprints) for voiceprints in people.values()]
    odds_of_new = (counts.count(1) + 1) / (sum(counts) - counts.count(1) + 1)
    return math.ceil(len(counts) * min(odds_of_new, 1))
