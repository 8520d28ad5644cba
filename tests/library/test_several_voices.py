"""A recording of several people is neither given to one nor enrolled as one."""

import numpy as np
import pytest

from spkframe import Library
from spkframe.audio import AudioFile

RATE = 16_000


@pytest.fixture(scope="module")
def readers(speech, networks):
    """40 s of each of three readers."""
    found = []
    for reader in sorted(speech.glob("LibriSpeech/dev-clean/*/"))[:3]:
        files = sorted(min(reader.iterdir()).glob("*-*-*"))[:9]
        parts = [next(AudioFile(file).read([(0, 60)], RATE)) for file in files]
        found.append(np.concatenate(parts)[: 40 * RATE])
    return found


def talk(readers, *turns):
    parts = [readers[who][start * RATE : end * RATE] for who, start, end in turns]
    return np.concatenate(parts), RATE


@pytest.fixture(scope="module")
def library(readers):
    made = Library()
    for number, name in enumerate(["ann", "bob"]):
        made.enroll(name, talk(readers, (number, 0, 15)))
    return made


def test_each_voice_is_listed_and_verified(library, readers):
    meeting = talk(readers, (2, 0, 9), (0, 20, 27), (2, 9, 18), (0, 27, 32))
    found = library.identify(meeting)
    assert (found.speaker, [each.speaker for each in found.speakers]) == (None, [None, "ann"])
    assert [each.seconds for each in found.speakers] == pytest.approx([18, 12], rel=0.3)
    ann, bob = (library.verify(name, meeting) for name in ("ann", "bob"))
    assert (ann.accepted, bob.accepted, ann.voices) == (True, False, 2)
    assert "the best of 2 voices" in ann.notes


def test_two_people_are_not_blended(readers):
    library = Library()
    refused = library.enroll("x", talk(readers, (0, 0, 10), (1, 0, 10)))
    assert (refused.added, "2 people speak" in refused.errors[0]) == ({}, True)
    mostly = library.enroll("x", talk(readers, (0, 0, 30), (1, 0, 7)))
    assert "only the main voice" in mostly.notes[0]
    assert library.speakers()[0].seconds < 31
