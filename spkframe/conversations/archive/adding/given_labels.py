"""Who is meant by each label in given turns: someone in the archive, or a new person."""

import re
import string
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field

from spkframe._utils.notes import Note
from spkframe.conversations.archive.adding.inputs import Input
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.roster import NUMBERED, Roster
from spkframe.conversations.timeline import talk_by_speaker
from spkframe.data.arrays import Floats
from spkframe.data.intervals import length, shared, without
from spkframe.data.recording import Turn
from spkframe.data.turns import times_of
from spkframe.lists.labels import local_labels

SHORT = re.compile(r"(?i)[a-z]|s[ _#.-]*[0-9]+")
"""People type these as names, and some diarizers count with them."""


@dataclass
class GivenLabels:
    named: dict[str, str] = field(default_factory=dict)
    """For each label that is a name, today's label of its person."""
    unnamed: list[str] = field(default_factory=list)
    """A diarizer's labels, whose people are told by their voices and times."""
    by_time: dict[str, str] = field(default_factory=dict)
    """For some of those, the person who already has mostly the same time."""
    notes: list[Note] = field(default_factory=list)


def removed_labels(contents: ArchiveContents, inputs: Sequence[Input]) -> set[str]:
    """The names in given turns that are nobody's, and have a turn of someone who was removed."""
    keys = {r.path: key for key, r in contents.recordings.items() if len(r.withheld)}
    names = set()
    for given in inputs:
        if given.turns and (key := keys.get(given.audio.path.resolve())):
            recording = contents.recordings[key]
            theirs = without(recording.withheld, times_of(recording.turns))
            names |= {t.speaker for t in given.turns if _is_mostly_in(times_of([t]), theirs)}
    return {name for name in names - local_labels(names) if not _is_known(contents.roster, name)}


def read_labels(
    contents: ArchiveContents,
    key: str,
    given: Sequence[Turn],
    removed: Container[str],
    *,
    are_found: bool,
) -> GivenLabels:
    """The labels of people who were removed are left out. `are_found` turns are our diarizer's."""
    recording, roster = contents.recordings[key], contents.roster
    talk, talk_now = talk_by_speaker(given), talk_by_speaker(contents.turns(key))
    diarizers = set(talk) if are_found else _diarizers_labels(talk.keys(), talk_now.keys())
    labels = GivenLabels()
    for label, times in talk.items():
        holders = [name for name in talk_now if _is_mostly_in(times, talk_now[name])]
        same_time = [name for name in holders if _is_mostly_in(talk_now[name], times)]
        earlier = roster.once_called(label)
        # Turns that were saved before a renaming still cover their person's time, even if someone
        # else has that name now. A single row is a correction, which has today's names.
        renamed = [name for name in earlier if name in same_time and len(given) > 1]
        is_unknown = label in diarizers or not _is_known(roster, label)
        # An older archive kept no earlier labels, but it did count the numbers that it gave.
        is_lost_number = is_unknown and roster.has_given(label) and bool(talk_now)
        is_gone = is_lost_number or (is_unknown and _is_mostly_in(times, recording.withheld))

        if label in removed or (is_gone and not holders):
            wording = "{file}: '{label}' is someone who was removed, so those turns stay out."
            labels.notes.append(Note("withheld", wording, file=recording.file, label=label))
        elif label in holders:
            labels.named[label] = label
        elif renamed or is_lost_number:
            labels.named[label] = (renamed or holders)[0]
        elif label in diarizers:
            labels.unnamed.append(label)
            if same_time:
                labels.by_time[label] = same_time[0]
        elif label in roster.ids_by_label() or not earlier:
            labels.named[label] = label
        else:
            labels.named[label] = max(earlier, key=lambda name: (name in holders, name in talk_now))
    labels.notes += _renaming_notes(labels.named)
    return labels


def _is_known(roster: Roster, label: str) -> bool:
    return label in roster.ids_by_label() or bool(roster.once_called(label))


def _is_mostly_in(times: Floats, others: Floats) -> bool:
    return length(shared(times, others)) > length(times) / 2


def _diarizers_labels(labels: Collection[str], cast: Collection[str]) -> set[str]:
    """Such as `speaker 1`. Short ones are names, unless the labels are just A, B... or S1, S2..."""
    local = local_labels(set(labels))
    count = len(labels)
    series = (
        set(string.ascii_uppercase[:count]),
        {f"S{number}" for number in range(count)},
        {f"S{number + 1}" for number in range(count)},
    )
    if count > 1 and {label.upper() for label in labels} in series and not set(labels) <= set(cast):
        return local
    return {label for label in local if not SHORT.fullmatch(label)}


def _renaming_notes(named: Mapping[str, str]) -> list[Note]:
    wording = (
        "'{label}' was taken to be '{name}', who had that label earlier. If you meant someone "
        "else, use `spkframe turns` to --assign them the time, or to --undo the renaming."
    )
    return [
        Note("earlier_label", wording, label=label, name=name)
        for label, name in named.items()
        if label != name and not local_labels({label}) and not NUMBERED.fullmatch(label)
    ]
