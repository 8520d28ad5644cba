"""One unusable file costs one test, is named, and never improves a figure."""

import shutil

import numpy as np
import pytest
import soundfile

from core_support import RECIPE, scores_of, write_voice
from spkframe import SpkframeError

SPOILERS = {
    "empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:9000]),
    "silent": lambda path: soundfile.write(path, np.full(16_000, 0.2), 16_000),
    "too short": lambda path: soundfile.write(path, np.sin(np.arange(160.0)), 16_000),
    "NaN": lambda path: soundfile.write(path, np.full(16_000, np.nan), 16_000, "FLOAT"),
    "audio": lambda path: path.write_text("This is a transcript, whatever its name says."),
}
COHORTS = (
    RECIPE + '[systems.cohort]\nnormalizers = ["fixed_cohort"]\nfixed_cohort.pool = "background"'
)


@pytest.mark.parametrize("cause", SPOILERS)
def test_a_bad_test_fails_alone(run, split, cause):
    clean = run(COHORTS)
    SPOILERS[cause](split / "test/s1/t0.wav")
    for _ in ("computed", "cached"):
        for row, before in zip(run(COHORTS).rows, clean.rows, strict=True):
            (message,) = row.result.failures.values()
            assert "t0.wav" in message and cause in message.partition("t0.wav")[2]
            assert (row.result.scores[:, 2] == -np.inf).all()
            others = [np.delete(each.result.scores, 2, axis=1) for each in (row, before)]
            np.testing.assert_allclose(*others, atol=1e-3)
            assert row.id_error > before.id_error and row.eer > before.eer


@pytest.mark.parametrize("cause", ["empty", "silent", "NaN"])
def test_enrolment_and_background_go_on_without_a_bad_file(run, split, cause):
    for name in ("enroll/s0/0.wav", "background/b100/0/0.wav", "background/b100/1/0.wav"):
        SPOILERS[cause](split / name)
    report = run(COHORTS)
    assert all(np.isfinite(scores).all() for scores in scores_of(report).values())
    assert {"s0", "b100"} <= report.experiment.results[-1].failures.keys()

    SPOILERS[cause](split / "enroll/s0/1.wav")
    for scores in scores_of(run(COHORTS)).values():
        assert (scores[0] == -np.inf).all() and np.isfinite(scores[1:]).all()


def test_nothing_usable_is_an_error_with_a_cause(run, split):
    for path in split.glob("test/*/*"):
        SPOILERS["silent"](path)
    with pytest.raises(SpkframeError, match="silent"):
        run()


@pytest.mark.parametrize("source", ["enroll/s2/1.wav", "background/b101/0/0.wav"])
def test_the_same_audio_on_both_sides_is_refused(run, split, source):
    shutil.copy(split / source, split / "test/s2/copy.wav")
    with pytest.raises(SpkframeError, match=r"both sides.*\n.*copy.wav"):
        run(settings={"top_n.pool": "background"})


def test_a_corpus_that_we_cut_loses_only_its_bad_and_repeated_files(run, tmp_path):
    folder = tmp_path / "voices"
    for who in range(6):
        for session in range(2):
            write_voice(folder / f"s{who}/{session}/a.wav", who, session, 4.0)
    shutil.copy(folder / "s0/0/a.wav", folder / "s0/1/again.wav")
    (folder / "gone").mkdir()
    (folder / "gone/b.wav").touch()
    report = run(corpus=folder)
    assert "again" in str(report) and "(no usable recording): gone" in " ".join(report.notes)
    assert len(report.experiment.results[0].failures) == 1


def test_a_copy_in_another_lossless_format_is_refused(run, split):
    soundfile.write(
        split / "test/s2/copy.flac", *soundfile.read(split / "enroll/s2/1.wav", dtype="int16")
    )
    with pytest.raises(SpkframeError, match=r"both sides.*\n.*copy.flac"):
        run()


def test_a_sweep_point_that_cannot_score_keeps_the_table(run, tmp_path):
    settings = {"frontend": ["mfcc", "stack"], "sweep.stack.frames": [2, 100]}
    report = run(settings=settings, only=["normalised"], out=tmp_path / "out")
    assert [row.id_error for row in report.rows] == [0, 1]
    assert "stack" in " ".join(report.notes)


def test_other_models_cannot_give_away_a_test_that_enrols_them(run, tmp_path):
    names = [f"id{who}/v{video}/a.wav" for who in range(4) for video in range(2)]
    for index, name in enumerate(names):
        write_voice(tmp_path / "pairs" / name, 0, index, 1.0)
    pairs = [(a, b) for a in names for b in names if a != b]
    lines = [f"{int(a[:3] == b[:3])} {a} {b}" for a, b in pairs]
    (tmp_path / "pairs/trials").write_text("\n".join(lines))
    pruned = '[systems.pruned]\nblocks = ["best_other"]'
    report = run(RECIPE + pruned, corpus=tmp_path / "pairs")
    plain, normalised = scores_of(report).values()
    np.testing.assert_array_equal(normalised, plain)
    notes = " ".join(report.notes)
    assert "'top_n' over the enrolled speakers was left out" in notes
    assert report.experiment.skipped[0].system == "pruned"
    assert "come from different sessions" in notes
