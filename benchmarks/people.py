"""The speakers whom the ready-made systems are fitted and measured on, from a folder of corpora.

It holds LibriSpeech/{train-clean-100,dev-clean,dev-other}, and speechocean762 and an4 with one
folder for each speaker. Its conversations in talk and malay are only for checking.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from damage import RATE, Intrusions

from spkframe.audio import AudioFile, is_audio
from spkframe.data.intervals import as_pairs, merged, overlapped, without
from spkframe.lists import read_rttm
from spkframe.numerics import even_step
from spkframe.plugin import Floats

DOMAINS = ("LibriSpeech", "speechocean762", "AN4")
REAL_TALK = "Real conversations"
MEASURED_IN_OCEAN = 70
"""The first so many speakers of speechocean762. The others are background speakers."""
ENROLMENT_SECONDS, TEST_SECONDS, TESTS = 24, 3, 6


@dataclass(frozen=True, eq=False)
class Person:
    name: str
    enrolment: Floats
    tests: list[Floats]
    """In LibriSpeech they are from other chapters, so a reader of one chapter has no enrolment."""


@cache
def people(speech: Path, domain: str) -> list[Person]:
    if domain == REAL_TALK:
        return _talkers(speech)
    if domain == "LibriSpeech":
        return [_reader(folder) for folder in sorted(speech.glob("LibriSpeech/dev-*/*/"))]
    folders = sorted((speech / domain.lower()).glob("*/"))[:MEASURED_IN_OCEAN]
    enrolling = 3 if domain == "AN4" else 6
    persons = []
    for folder in folders:
        files = audio_files(folder)
        tests = [joined([file], 2 * TEST_SECONDS) for file in files[enrolling:][-4:]]
        persons.append(Person(folder.name, joined(files[:enrolling], ENROLMENT_SECONDS), tests))
    return persons


def background(speech: Path) -> Iterable[tuple[str, Floats]]:
    """The domain and some speech of each speaker on whom nothing is measured."""
    for folder in sorted(speech.glob("LibriSpeech/train-clean-100/*/")):
        yield "LibriSpeech", joined(audio_files(folder), ENROLMENT_SECONDS)
    for folder in sorted(speech.glob("speechocean762/*/"))[MEASURED_IN_OCEAN:]:
        yield "speechocean762", joined(audio_files(folder), ENROLMENT_SECONDS)


@cache
def intrusions(speech: Path) -> Intrusions:
    """By background readers, whom nobody enrols."""
    return Intrusions([samples for domain, samples in background(speech) if domain == DOMAINS[0]])


def with_longer_tests(speech: Path, seconds: int) -> list[Person]:
    """The readers, each with up to two tests of this length."""
    persons = []
    for person in people(speech, DOMAINS[0]):
        _, files = _chapters(next(speech.glob(f"LibriSpeech/dev-*/{person.name}/")))
        talk = joined(files, 2 * seconds)
        tests = talk[: len(talk) // (seconds * RATE) * seconds * RATE].reshape(-1, seconds * RATE)
        persons.append(Person(person.name, person.enrolment, list(tests)))
    return persons


def _talkers(speech: Path) -> list[Person]:
    """Each is enrolled on up to half of their first recording, and tested on their other talk."""
    by_name = defaultdict(list)
    for file in audio_files(speech / "malay") + audio_files(speech / "talk"):
        (turns,) = read_rttm(file.with_suffix(".rttm")).values()
        times = np.array([(turn.start, turn.end) for turn in turns])
        for name in sorted({turn.speaker for turn in turns}):
            own = merged(times[[turn.speaker == name for turn in turns]])
            alone = AudioFile(file).read(as_pairs(without(own, overlapped(times))), RATE)
            # Only in `malay` is a name the same person in every recording.
            person = name if file.parent.name == "malay" else f"{file.stem} {name}"
            by_name[person].append(np.concatenate(list(alone)))
    persons, length = [], TEST_SECONDS * RATE
    for name, (first, *others) in by_name.items():
        enrolment, rest = np.split(first, [min(len(first) // 2, ENROLMENT_SECONDS * RATE)])
        talk = np.concatenate([rest, *others])
        tests = list(talk[: len(talk) // length * length].reshape(-1, length))
        if len(enrolment) >= 2 * length:
            persons.append(Person(name, enrolment, tests[:: even_step(len(tests), 2 * TESTS)]))
    return persons


def _reader(folder: Path) -> Person:
    enrolling, files = _chapters(folder)
    spread = np.unique(np.linspace(0, len(files) - 1, TESTS).round().astype(int))
    tests = [joined([files[index]], TEST_SECONDS + 0.5)[RATE // 2 :] for index in spread]
    return Person(folder.name, joined(enrolling, ENROLMENT_SECONDS), tests)


def _chapters(folder: Path) -> tuple[list[Path], list[Path]]:
    """A reader's files to enrol and to test. With only one chapter, all are tests."""
    first, *others = sorted(map(audio_files, sorted(folder.glob("*/"))), key=len, reverse=True)
    if not others:
        return [], first
    return first, [file for chapter in others for file in chapter]


def audio_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*.*") if is_audio(file))


def joined(files: list[Path], seconds: float) -> Floats:
    """The first so many seconds of the files, one after another."""
    samples = np.empty(0, np.float32)
    for file in files:
        if (wanted := round(seconds * RATE) - len(samples)) > 0:
            samples = np.append(samples, soundfile.read(file, wanted, dtype="float32")[0])
    return samples
