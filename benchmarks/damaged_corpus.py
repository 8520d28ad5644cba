"""The speech that the default system learns from, as a given split with simulated damage.

Each group of tuning speakers is one corpus in one kind of situation, so the same people appear in
several groups, under other names. The few enrolled and tested readers only complete the split.
"""

import csv
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import damage
import numpy as np
import soundfile
from damage import RATE
from people import DOMAINS, TEST_SECONDS, Person, background, people

from spkframe.plugin import Floats, Rng

HARSH = ("noise", "room", "clipping", "music", "codec")
INTRUDERS = ("over_half", "television", "speaks_first")
REPORTED_READERS, INTRUDING_READERS = 3, 20
"""They come from the background readers, and nothing learns from their own speech."""
REPORTED_SECONDS = 6
"""Tuning tests are cut to the length of the reported ones, so those are the longest."""


@dataclass(frozen=True)
class Situation:
    name: str
    enrolment_seconds: tuple[float, float]
    in_enrolments: Sequence[str]
    """The speakers take these kinds of damage in turn."""
    in_tests: Sequence[str]
    """Each speaker has one test of each kind. `same` is the kind that the enrolment has."""


SITUATIONS = {
    "wide": (
        Situation("usual", (24, 24), ["none"], ["none"] * 4 + ["brief", *HARSH, *INTRUDERS]),
        Situation("short", (2, 6), ["none"], ["none", "none", "brief", "microphone"]),
        Situation("shared", (6, 12), ["noise", "room", "music"], ["same", "same", "none"]),
    ),
    "narrow": (
        Situation("tests are calls", (24, 24), ["none"], ["call"] * 3 + ["band", "brief+call"]),
        Situation("calls", (24, 24), ["call"], ["call"] * 4 + ["band", "over_half+call"]),
        Situation("short calls", (2, 6), ["call", "band"], ["call", "band", "none"]),
    ),
}
IN_BACKGROUND = {
    "wide": ("none", "noise", "room", "clipping", "microphone", "music", "codec"),
    "narrow": ("none", "call", "noise", "call", "band", "room", "clipping+call"),
}


@dataclass(frozen=True, eq=False)
class Piece:
    role: str
    speaker: str
    group: str
    damage: str
    samples: Floats
    """Before the damage."""


def write_corpus(speech: Path, band: str, folder: Path) -> Path:
    """Its manifest. One that is in the folder already is used as it is."""
    manifest = folder / f"{band}.csv"
    if manifest.exists():
        return manifest
    (folder / band).mkdir(parents=True, exist_ok=True)
    rng, rows = np.random.default_rng(zlib.crc32(band.encode())), []
    others = list(background(speech))
    intruders = damage.Intrusions([samples for _, samples in others[:INTRUDING_READERS]])
    pieces = chain(_of_others(others[INTRUDING_READERS:], band), _of_tuning(speech, band, rng))
    for number, piece in enumerate(pieces):
        samples = piece.samples
        for name in piece.damage.split("+"):
            samples = getattr(intruders if name in INTRUDERS else damage, name)(samples, rng)
        path = f"{band}/{number}.flac"
        soundfile.write(folder / path, samples / max(1, np.abs(samples).max()), RATE)
        rows.append((path, piece.speaker, number, piece.role, piece.group, piece.damage))
    with manifest.open("w", newline="") as file:
        csv.writer(file).writerows(
            [("path", "speaker", "session", "role", "group", "damage"), *rows]
        )
    return manifest


def _of_others(others: Sequence[tuple[str, Floats]], band: str) -> Iterator[Piece]:
    length = TEST_SECONDS * RATE
    for number, (domain, samples) in enumerate(others):
        if number < REPORTED_READERS:
            test, enrolment = np.split(samples, [REPORTED_SECONDS * RATE])
            yield Piece("enroll", str(number), "", "none", enrolment)
            yield Piece("test", str(number), "", "none", test)
            continue
        for index, name in enumerate(IN_BACKGROUND[band]):
            piece = np.roll(samples, -index * length)[:length]
            yield Piece("background", str(number), domain, name, piece)


def _of_tuning(speech: Path, band: str, rng: Rng) -> Iterator[Piece]:
    for domain in DOMAINS:
        enrolled = [person for person in people(speech, domain) if len(person.enrolment)]
        for situation in SITUATIONS[band]:
            for number, person in enumerate(enrolled):
                yield from _of_person(person, number, f"{domain}: {situation.name}", situation, rng)


def _of_person(
    person: Person, number: int, group: str, situation: Situation, rng: Rng
) -> Iterator[Piece]:
    name = f"{group}: {person.name}"
    in_enrolment = situation.in_enrolments[number % len(situation.in_enrolments)]
    enrolment = person.enrolment[: round(rng.uniform(*situation.enrolment_seconds) * RATE)]
    yield Piece("tune", name, group, in_enrolment, enrolment)
    order = rng.permutation(len(person.tests))
    for index, kind in enumerate(situation.in_tests):
        # A tuning speaker's longest session is the one that enrols, and television adds 2 s.
        longest = len(enrolment) - 1 - (2 * RATE if kind == "television" else 0)
        test = person.tests[order[index % len(order)]][: min(longest, 4 * RATE)]
        yield Piece("tune", name, group, in_enrolment if kind == "same" else kind, test)
