"""The papers' recipes as a TIMIT owner runs them, on a generated tree; and on real speech."""

import numpy as np
import pytest
import soundfile

import spkframe
from spkframe.corpora import load_corpus
from spkframe.plugin.system import learns_from
from spkframe.recipe import load_recipe

SENTENCES = ("SA1", "SA2", "SI1", "SI2", "SI3", "SX1", "SX2", "SX3", "SX4", "SX5")
LABELS = {"silence": "h#", "vowel": "iy", "diphthong": "ay", "approximant": "l", "nasal": "m"}
LABELS |= {"fricative": "s", "stop": "t"}
SHORT = {"protocol.train_seconds": 3, "protocol.test_seconds": 1, "protocol.max_tests": 2}
# What else makes each recipe small.
RECIPES = {
    "mgm": SHORT,
    "phonemes": SHORT,
    "stability": SHORT,
    "subbands": SHORT,
    "knockout": SHORT,
    "dynamic_subbands": SHORT | {"ascendant.most": 2, "stack.frames": 2},
    "dynamic_nist99": SHORT | {"ascendant.most": 2, "stack.frames": 2, "gmm.components": 2},
    "pruning": SHORT,
    "pruning_tuned": SHORT,
    "pruning_noise": SHORT,
    "pruning_mixtures": SHORT | {"gmm.iterations": 1, "vqgmm.iterations": 1},
    "lvq_spectrum": {"lvq.steps_per_codeword": 2},
    "vqgmm_nist": {"protocol.train_seconds": 8, "gmm.components": 4, "vqgmm.cells": 2},
    "vqgmm_mixtures": SHORT | {"gmm.iterations": 1, "vqgmm.iterations": 1},
    "all_methods": SHORT | {"protocol.background_share": 0.25},
}


@pytest.fixture(scope="module")
def timit(tmp_path_factory):
    root = tmp_path_factory.mktemp("corpus") / "TIMIT"
    spoken = {}
    for each in load_corpus("synthetic:speakers=8,sessions=1,seconds=20").utterances:
        spoken.setdefault(f"{each.sex}ABC{each.speaker[-1]}".upper(), []).append(each)
    for speaker, utterances in spoken.items():
        (folder := root / "TRAIN" / "DR1" / speaker).mkdir(parents=True)
        for name, each in zip(SENTENCES, utterances, strict=False):
            (samples,) = each.recording.read([(each.start, each.stop)], 16_000)
            soundfile.write(folder / f"{name}.WAV", samples, 16_000, "PCM_16", format="NIST")
            lines = [
                f"{round((phone.start - each.start) * 16_000)} "
                f"{round((phone.end - each.start) * 16_000)} {LABELS[phone.phone_class]}\n"
                for phone in each.recording.phones()
                if each.start <= phone.start and phone.end <= each.stop
            ]
            (folder / f"{name}.PHN").write_text("".join(lines))
    return root


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_runs_on_timit_and_draws_its_figure(name, timit, tmp_path):
    report = spkframe.run_recipe(name, timit, settings=RECIPES[name], out=tmp_path, jobs=1)
    assert report.experiment.skipped == ()
    assert {path.stem for path in tmp_path.glob("plots/*.png")} - {"det", "scores"}
    recipe = load_recipe(name, RECIPES[name])
    for condition in {row.condition for row in report.rows}:
        (planned,) = (each.entries for each in recipe.conditions if each.name == condition)
        rows = [row for row in report.rows if row.condition == condition]
        assert [row.system for row in rows] == [entry.name for entry in planned]
        # Unless tuning chose so, equal scores mean that some step did nothing.
        fixed = {
            entry.family: row.result.scores.tobytes()
            for entry, row in reversed(list(zip(planned, rows, strict=True)))
            if "tuning" not in learns_from(entry.system)
        }
        assert len(set(fixed.values())) == len(fixed), list(fixed)

    # The last channel that a knock-out leaves can be no better than chance.
    standings = [standing(row.result) for row in report.rows if row.facts.get("kept") != 1]
    # Two coefficients of one subband, as selected here, can be no better than chance.
    least = np.median(standings) if name == "dynamic_subbands" else min(standings)
    assert least > 0.55 and max(standings) > 0.85, np.round(standings, 2)
    # A test with no frame of one phone class must fail.
    assert name == "phonemes" or not any(row.failed_trials for row in report.rows)


def standing(result):
    """The share of the other models that a test's own model beats, which is 0.5 by chance."""
    target = result.trials.target
    judged = target.any(axis=0) & np.isfinite(result.scores).all(axis=0)
    scores, target = result.scores[:, judged].T, target[:, judged].T
    return (scores[target][:, None] > scores).sum(axis=1).mean() / (scores.shape[1] - 1)


def test_the_pretrained_network_tells_real_speakers_apart(networks, speech):
    settings = {"protocol.max_speakers": 8, "protocol.train_seconds": 4, "protocol.max_tests": 1}
    report = spkframe.run_recipe("pretrained", speech / "an4", settings=settings, only="campplus")
    assert standing(report.rows[0].result) > 0.85


def test_vqgmm_on_libri_cross(speech):
    (row,) = spkframe.run_recipe("vqgmm_nist", speech / "libri-cross", only=["vqgmm"]).rows
    assert row.id_error <= 0.30 and row.eer <= 0.11
