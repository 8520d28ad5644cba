"""Who is meant by each label in given turns: someone in the archive, or a new person."""

import re
import string
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from spkframe._utils.notes import Note
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.roster import NUMBERED
from spkframe.conversations.timeline import talk_by_speaker
from spkframe.data.intervals import length, shared
from spkframe.data.recording import Turn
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


def read_labels(
    contents: ArchiveContents, key: str, given: Sequence[Turn], *, are_found: bool
) -> GivenLabels:
    """The labels of people who were removed are left out. `are_found` turns are our diarizer's."""
    recording, roster = contents.recordings[key], contents.roster
    talk, talk_now = talk_by_speaker(given), talk_by_speaker(contents.turns(key))
    in_use = roster.ids_by_label()
    diarizers = set(talk) if are_found else _diarizers_labels(talk.keys(), talk_now.keys())
    labels = GivenLabels()
    for label, times in talk.items():
        together = {name: length(shared(times, talk_now[name])) for name in talk_now}
        mostly = [name for name in together if together[name] > length(times) / 2]
        mutually = [name for name in mostly if together[name] > length(talk_now[name]) / 2]
        earlier = roster.once_called(label)
        # It was saved before a renaming, even if someone else has that name now.
        renamed = [name for name in earlier if name in mutually and len(talk) > 1]
        is_withheld = length(shared(times, recording.withheld)) > length(times) / 2

        if is_withheld and not mostly:
            wording = "{file}: the turns of '{label}' are in withheld time, and stay out."
            labels.notes.append(Note("withheld", wording, file=recording.file, label=label))
        elif label in diarizers and label not in mostly and not renamed:
            labels.unnamed.append(label)
            if mutually and mutually[0] not in labels.by_time.values():
                labels.by_time[label] = max(mutually, key=together.__getitem__)
        elif renamed and label not in mutually:
            labels.named[label] = renamed[0]
        elif label in in_use or not earlier:
            labels.named[label] = label
        else:
            labels.named[label] = max(earlier, key=lambda name: together.get(name, 0.0))
    labels.notes += _renaming_notes(labels.named)
    return labels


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
        "'{label}' was taken to be '{name}', who had that label earlier. If they are two people, "
        "use `spkframe turns` with --undo or --assign."
    )
    return [
        Note("earlier_label", wording, label=label, name=name)
        for label, name in named.items()
        if label != name and not local_labels({label}) and not NUMBERED.fullmatch(label)
    ]
