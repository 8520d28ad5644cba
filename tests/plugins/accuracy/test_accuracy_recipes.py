"""The recipes of the results page, end to end on a few short voices."""

import numpy as np
import pytest

from spkframe import run_recipe

VOICES = "synthetic:speakers=10,sessions=2,seconds=5"
SMALL = {"protocol.train_seconds": 8, "protocol.max_tests": 2, "protocol.impostor_share": 0}
EMBEDDINGS = SMALL | {"supervector.components": 4, "channels.count": 16, "nap.rank": 4}


def run(recipe, settings, out):
    rows = run_recipe(recipe, VOICES, settings=settings, out=out, jobs=1).rows
    assert all(np.isfinite(row.result.scores).all() for row in rows)
    return {(row.system, row.condition): row for row in rows}


def test_the_fusion_among_the_baselines_is_best_before_calibration(tmp_path):
    shares = {"protocol.background_share": 0.3, "protocol.tuning_share": 0.3}
    best = run("best", EMBEDDINGS | shares, tmp_path / "best")["best", "default"]
    small = {"gmm.components": 2, "gmm_ubm.components": 4, "ivector.components": 4}
    small |= {"ivector.dimensions": 5, "ivector.iterations": 1}
    rows = run("baselines", EMBEDDINGS | shares | small, tmp_path / "baselines")
    assert len(rows) == 30
    clean, noisy = (
        rows["fusion", condition].result.scores.ravel() for condition in ("clean", "noise")
    )
    assert np.corrcoef(best.result.scores.ravel(), clean)[0, 1] == pytest.approx(1, abs=1e-6)
    assert not np.allclose(clean, noisy, atol=1e-3)


def test_subbands_and_pruning_run_over_a_ubm(tmp_path):
    rows = run("ubm_bands", SMALL | {"gmm_ubm.components": 4}, tmp_path)
    assert len({row.result.scores.tobytes() for row in rows.values()}) == 6


def test_a_covariance_alone_identifies_real_speakers(speech, tmp_path):
    settings = {
        "protocol.max_speakers": 20,
        "protocol.train_seconds": 20,
        "augment": [],
        "systems.mel_covariance.report": True,
    }
    corpus = speech / "speechocean762"
    report = run_recipe("best", corpus, settings=settings, only=["mel_covariance"], out=tmp_path)
    assert report.rows[0].id_error < 0.25
