"""A recording of several people is neither given to one nor enrolled as one."""

import csv
import json

import numpy as np
import pytest

from library_support import write
from spkframe import Library, group, match
from spkframe.audio import AudioFile

RATE = 16_000


@pytest.fixture(scope="module")
def readers(speech, networks):
    """40 s of each of three readers, of whom no two sound alike."""
    found = []
    for reader in (speech / "LibriSpeech/dev-clean" / name for name in ("1272", "1462", "1919")):
        files = sorted(min(reader.iterdir()).glob("*-*-*"))[:9]
        parts = [next(AudioFile(file).read([(0, 60)], RATE)) for file in files]
        found.append(np.concatenate(parts)[: 40 * RATE])
    return found


def talk(readers, *turns):
    parts = [readers[who][start * RATE : end * RATE] for who, start, end in turns]
    return np.concatenate(parts), RATE


@pytest.fixture(scope="module")
def library(readers, tmp_path_factory):
    made = Library(tmp_path_factory.mktemp("several") / "voices.h5")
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


def test_each_score_stands_by_its_own_voice(cli, library, readers, tmp_path):
    file = write(tmp_path / "a.wav", talk(readers, (2, 0, 10), (0, 20, 27)))
    found = library.identify(file)
    stranger, ann = found.speakers
    assert stranger.score < 0 < ann.threshold < ann.score
    table = cli("identify", library.path, file)[1].splitlines()[-2:]
    explained = cli("explain", library.path, file)[1].splitlines()[1:3]
    for lines in (table, explained, str(found).splitlines()):
        for line, voice in zip(lines, found.speakers, strict=True):
            assert f"{voice.label} ({voice.seconds:.0f} s)" in line
            assert f"{voice.score:+.2f}" in line
    rows = csv.DictReader(cli("identify", library.path, file, "--csv")[1].splitlines())
    listed = json.loads(cli("identify", library.path, file, "--json")[1])[0]["speakers"]
    for voices in (rows, listed):
        pairs = [(each["speaker"] or None, float(each["score"])) for each in voices]
        assert pairs == [(None, pytest.approx(stranger.score)), ("ann", pytest.approx(ann.score))]


@pytest.mark.parametrize(("first", "compared"), [(1, ("bob", "ann")), (2, ("ann",))])
def test_explain_agrees_with_identify(library, readers, first, compared):
    meeting = talk(readers, (first, 20, 30), (0, 20, 27))
    explanation = library.explain(meeting)
    assert (explanation.identification, explanation.speakers) == (
        library.identify(meeting),
        compared,
    )
    for_ann = explanation.balance.mean(axis=0) * (1 if compared[0] == "ann" else -1)
    late = explanation.times.mean(axis=1) > 10
    assert for_ann[late].mean() > 0 > for_ann[~late].mean()


def test_group_and_match_notice_a_second_voice(readers):
    even, mostly_bob = talk(readers, (0, 0, 10), (1, 0, 10)), talk(readers, (1, 0, 30), (0, 0, 7))
    ann, bob = talk(readers, (0, 30, 35)), talk(readers, (1, 30, 35))
    members = group([ann, bob, even, mostly_bob])
    assert [each.group for each in members] == [1, 2, None, 2]
    assert "2 people speak" in members[2].error
    assert "main voice" in members[3].as_dict()["note"]
    found = match(even, bob)
    assert (found.same, found.voices) == (True, (2, 1))


def test_two_people_are_not_blended(readers):
    library = Library()
    refused = library.enroll("x", talk(readers, (0, 0, 10), (1, 0, 10)))
    assert (refused.added, "2 people speak" in refused.errors[0]) == ({}, True)
    mostly = library.enroll("x", talk(readers, (0, 0, 30), (1, 0, 7)))
    assert "only the main voice" in mostly.notes[0]
    assert library.speakers()[0].seconds < 31
