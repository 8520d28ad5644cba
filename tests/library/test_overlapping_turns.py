"""Time in which two people speak at once is enrolled for neither."""

import numpy as np
import pytest

from library_support import RATE, recipe, voice, write
from spkframe import Library


@pytest.fixture
def library(tmp_path):
    write(tmp_path / "talk.wav", voice(0, 0, 20))
    return Library(tmp_path / "v.h5", recipe=recipe(tmp_path))


def enrol(library, *turns, suffix="csv"):
    path = library.path.with_name(f"talk.{suffix}")
    if suffix == "csv":
        lines = ["file,start,end,speaker", *(f"talk.wav,{a},{b},{who}" for who, a, b in turns)]
    else:
        lines = [f"SPEAKER talk 1 {a} {b - a} <NA> <NA> {who} <NA> <NA>" for who, a, b in turns]
    path.write_text("\n".join(lines))
    return library.enroll_folder(path)


def held(library):
    recordings = Library(library.path).recognizer.people.voiceprints
    return {
        name: [turn for each in own for turn in each.provenance.intervals]
        for name, own in recordings.items()
    }


@pytest.mark.parametrize("suffix", ["csv", "rttm"])
def test_overlaps_are_left_out(library, suffix):
    turns = ("Ann", 0, 12), ("Cy", 3, 4), ("Bo", 10, 20)
    enrol(library, *turns, suffix=suffix)
    assert held(library) == {"Ann": [(0, 3), (4, 10)], "Bo": [(12, 20)]}
    assert len(enrol(library, *turns, suffix=suffix).repeated) == 2
    assert library.remove_recording(library.path.with_name("talk.wav")) == "Ann, Bo"


def test_someone_who_never_speaks_alone_is_named(library):
    (error,) = enrol(library, ("Ann", 0, 12), ("Cy", 3, 4)).errors
    assert "'Cy' never speaks alone" in error


def test_marking_an_overlap_later_takes_it_out(library):
    enrol(library, ("Ann", 0, 10))
    enrol(library, ("Ann", 0, 10), ("Bo", 8, 20))
    assert held(library) == {"Ann": [(0, 8)], "Bo": [(10, 20)]}
    enrol(library, ("Ann", 0, 10), ("Cy", 8, 20))
    assert held(library) == {"Ann": [(0, 8)], "Cy": [(10, 20)]}


def test_an_earlier_speaker_loses_the_overlap_of_two_others(library):
    enrol(library, ("Ann", 0, 20))
    enrol(library, ("Bo", 0, 6), ("Cy", 3, 9))
    assert held(library) == {"Ann": [(9, 20)], "Bo": [(0, 3)], "Cy": [(6, 9)]}


def test_turns_on_two_channels_do_not_overlap(library, put):
    sides = np.column_stack([voice(0, 0, 10)[0], voice(1, 0, 10)[0]])
    write(library.path.with_name("call.wav"), (sides, RATE))
    rows = "file,start,end,speaker,channel\ncall.wav,0,7,Ann,1\ncall.wav,3,10,Bo,2\n"
    library.enroll_folder(put("call.csv", rows))
    assert held(library) == {"Ann": [(0, 7)], "Bo": [(3, 10)]}
