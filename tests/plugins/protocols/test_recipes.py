"""The recipes of Lin et al., end to end on a few short voices."""

import numpy as np
import pytest
import soundfile

from spkframe import run_recipe
from spkframe.corpora import load_corpus

SMALL = {"protocol.train_seconds": 8, "protocol.max_tests": 2, "vqgmm.cells": 2}
VOICES = "synthetic:speakers=6,seconds=10"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Two sessions a speaker, without handset labels. Each file starts with digital silence."""
    root = tmp_path_factory.mktemp("voices")
    for each in load_corpus("synthetic:speakers=4,sessions=2,seconds=10").utterances:
        [samples] = each.recording.read([(each.start, each.start + 2.4)], 16_000)
        (folder := root / each.speaker / each.session).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{each.name}.wav", np.pad(samples, (8000, 0)), 16_000)
    return root


def test_the_four_ways_normalise_without_changing_who_is_identified(tmp_path):
    report = run_recipe("vqgmm_background", VOICES, settings=SMALL, out=tmp_path, jobs=1)
    rows = {row.system: row for row in report.rows}
    assert len(rows) == 22 and all(np.isfinite(row.result.scores).all() for row in rows.values())
    raw = rows["none"].result.scores
    for name in ("all", "top[n=2]", "top_bottom[n=1]", "top_enrolled[n=2]"):
        scores = rows[name].result.scores
        assert (scores.argmax(axis=0) == raw.argmax(axis=0)).all() and (scores > raw).all()


def test_conditions_that_a_corpus_cannot_give_are_dropped_by_name(folders, tmp_path):
    report = run_recipe("vqgmm_cmn", str(folders), settings=SMALL, out=tmp_path, jobs=1)
    conditions = {row.condition for row in report.rows}
    assert "3s[training=one_session]" in conditions
    assert not any("handset" in each or "30s" in each for each in conditions)
    assert any("no handset labels" in note for note in report.notes)
    # The first test ends 0.1 s into a file, within its silence, which is no fault of that file.
    assert not any(row.result.failures for row in report.rows)
