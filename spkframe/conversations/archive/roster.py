"""An archive's people. Each has an id that never changes, and a label that may."""

import re
import secrets
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, replace

NUMBERED = re.compile(r"person ([0-9]{1,9})")
"""Not `speaker N`, which means someone else in each recording."""


@dataclass(frozen=True)
class Person:
    label: str
    earlier_labels: tuple[str, ...] = ()
    merged_into: str | None = None
    """The id of the person who has this one's turns now. They keep this id, so undoing is easy."""
    distinct_from: tuple[str, ...] = ()
    """The ids of those who sound alike, but whom a user has heard to be someone else."""


@dataclass(eq=False)
class Roster:
    people: dict[str, Person]
    """By id."""
    last_number: int = 0
    """Of `person N`. No number is given twice, even after its person is renamed or removed."""

    def copy(self) -> "Roster":
        return Roster(dict(self.people), self.last_number)

    def today(self, person_id: str) -> str:
        """The id that this one leads to, after any merges."""
        for _ in self.people:
            merged_into = self.people[person_id].merged_into
            if merged_into is None:
                return person_id
            person_id = merged_into
        raise ValueError("merges lead in a circle")

    def label_of(self, person_id: str) -> str:
        return self.people[self.today(person_id)].label

    def ids_by_label(self) -> dict[str, str]:
        """Today's labels."""
        unmerged = {key: person for key, person in self.people.items() if not person.merged_into}
        return {person.label: person_id for person_id, person in unmerged.items()}

    def once_called(self, label: str) -> list[str]:
        """Today's labels of the others who had this one earlier.

        Someone who was merged away counts only while the label is free. If it was given again, that
        was to take the merge back.
        """
        is_free = label not in self.ids_by_label()
        labels = [
            self.label_of(person_id)
            for person_id, person in self.people.items()
            if label in (person.label, *person.earlier_labels)
            and (is_free or not person.merged_into)
        ]
        return [today for today in dict.fromkeys(labels) if today != label]

    def ids_of(self, labels: Iterable[str]) -> dict[str, str]:
        """The id for each of today's labels. A label that nobody has makes a new person."""
        ids = self.ids_by_label()
        for label in labels:
            if label not in ids:
                ids[label] = secrets.token_hex(6)
                self.people[ids[label]] = Person(label)
                self.reserve([label])
        return ids

    def reserve(self, labels: Iterable[str]) -> None:
        """Keeps the number of any `person N` among them from being given out."""
        numbers = [int(match[1]) for match in map(NUMBERED.fullmatch, labels) if match]
        self.last_number = max([self.last_number, *numbers])

    def has_given(self, label: str) -> bool:
        """Whether it is a `person N` whose number has been used."""
        match = NUMBERED.fullmatch(label)
        return match is not None and int(match[1]) <= self.last_number

    def new_label(self, taken: Container[str]) -> str:
        while True:
            self.last_number += 1
            if (label := f"person {self.last_number}") not in taken:
                return label

    def rename(self, renaming: Mapping[str, str]) -> None:
        """All at once. People who get one label are merged, into the one who had it if any did."""
        ids = self.ids_by_label()
        holders = {label: ids[label] for label in ids if renaming.get(label, label) == label}
        for old, new in renaming.items():
            person = self.people[ids[old]]
            if holders.setdefault(new, ids[old]) != ids[old]:
                self.people[ids[old]] = replace(person, merged_into=holders[new])
            elif new != old:
                earlier = tuple(dict.fromkeys([*person.earlier_labels, old]))
                self.people[ids[old]] = replace(person, label=new, earlier_labels=earlier)
        self.reserve(renaming.values())

    def mark_distinct(self, first: str, second: str) -> None:
        """Notes that the people with these labels are two."""
        ids = self.ids_by_label()
        person = self.people[ids[first]]
        others = (*person.distinct_from, ids[second])
        self.people[ids[first]] = replace(person, distinct_from=others)

    def distinct_pairs(self) -> set[frozenset[str]]:
        """Of today's labels."""
        return {
            frozenset([self.label_of(person_id), self.label_of(other)])
            for person_id, person in self.people.items()
            for other in person.distinct_from
            if other in self.people
        }

    def with_merged(self, ids: Collection[str]) -> set[str]:
        """These ids, and all that lead to the same people."""
        todays = set(map(self.today, ids))
        return {person_id for person_id in self.people if self.today(person_id) in todays}

    def erase(self, ids: Collection[str]) -> set[str]:
        """Forgets these people. Gives their labels that are nobody else's today, which go too."""
        labels: set[str] = set()
        for person_id in ids:
            person = self.people.pop(person_id)
            labels.update([person.label, *person.earlier_labels])
        labels -= self.ids_by_label().keys()
        self.people = {key: without_labels(self.people[key], labels) for key in self.people}
        return labels


def without_labels(person: Person, labels: Container[str]) -> Person:
    earlier = tuple(label for label in person.earlier_labels if label not in labels)
    label = "" if person.label in labels else person.label  # Only if they were merged away.
    return replace(person, label=label, earlier_labels=earlier)
