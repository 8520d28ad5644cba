"""A run, a `Recognizer` and a `Library` give the same scores, for every bundled system.

They are also the scores in `stored_scores.json`, which version 0.2.0 gave. Those of `everyday` are
from after that release, because the system has changed since.
"""

import json
import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soxr

import spkframe
from library_support import RATE, voice
from spkframe import AudioArray, Corpus, Library, Recognizer, Utterance
from spkframe.recipe import bundled_recipes, load_recipe

SMALL = {"components": 2, "dimensions": 4, "rank": 2, "codewords": 4, "cells": 2, "iterations": 2}
SMALL |= {"steps_per_codeword": 2}
NAMES = ["s0", "s1", "s2"]
NOT_ON_THESE_VOICES = {"vectors": "needs stored vectors", "phonemes": "needs phone labels"}
NEWER_THAN_STORED = ("pretrained_selection", "everyday_fused", "resnet34")
STORED = json.loads(Path(__file__).with_name("stored_scores.json").read_text(encoding="utf-8"))


@cache
def split(rate=RATE):
    def audio(*stretch):
        samples = voice(*stretch)[0]
        return AudioArray(samples if rate == RATE else soxr.resample(samples, RATE, rate), rate)

    def part(role, speakers, *stretches):
        return [
            Utterance(f"s{n}-{start}", f"s{n}", audio(n, start, seconds), role=role)
            for n in speakers
            for start, seconds in stretches
        ]

    enrolments = part("enroll", range(3), (0, 2), (2, 2))
    others = part("background", range(3, 8), (0, 3), (4, 3))
    return Corpus("split", (*enrolments, *part("test", range(2), (10, 3)), *others))


def of_role(corpus, role):
    return [each for each in corpus.utterances if each.role == role]


def assert_same_scores(recipe, only, settings, tmp_path, rate=RATE):
    corpus = split(rate)
    report = spkframe.run_recipe(
        recipe, corpus, only=[only], settings=settings, cache=tmp_path, jobs=1
    )
    expected = report.experiment.results[0].scores.T
    assert np.isfinite(expected).all()
    tests, enrolments = (
        [each.recording for each in of_role(corpus, "test")],
        of_role(corpus, "enroll"),
    )
    options = {"only": only, "settings": settings, "corpus": corpus, "jobs": 1}

    model = Recognizer(recipe, **options)
    model.fit([each.recording for each in enrolments], [each.speaker for each in enrolments])
    np.testing.assert_allclose(model.decision_function(tests), expected, rtol=1e-4, atol=1e-4)

    # In two sittings, so that the second adds to speakers who were read from the file.
    for sitting in (enrolments[::2], enrolments[1::2]):
        library = Library(tmp_path / "voices.h5", recipe=recipe, **options)
        assert not library.enroll_folder(replace(corpus, utterances=sitting), force=True).errors
    found = [Library(library.path).identify(test).scores for test in tests]
    scores = [[each[name] for name in NAMES] for each in found]
    np.testing.assert_allclose(scores, expected, rtol=1e-4, atol=1e-4)
    return expected


def alone(recipe, name):
    """The recipe with one system and those that it is made of, at the first point of its sweeps."""
    systems, wanted = {}, [name]
    while wanted:
        system = systems[wanted[0]] = recipe["systems"][wanted[0]]
        del wanted[0]
        system.pop("instead_of", None)
        wanted += [*system.get("fuse", ()), *system.get("fallback", ())]
        wanted += [system["extends"]] if "extends" in system else []
    conditions = dict(list(recipe.get("conditions", {}).items())[:1])
    return first_points({**recipe, "systems": systems, "conditions": conditions, "compare": []})


def first_points(table, swept=False):
    if isinstance(table, dict):
        return {key: first_points(value, swept or key == "sweep") for key, value in table.items()}
    return table[:1] if swept else table


def bundled_systems():
    for name, path in bundled_recipes().items():
        recipe = tomllib.loads(path.read_text(encoding="utf-8"))
        for system, table in recipe["systems"].items():
            if (
                table.get("report", True)
                and name not in NOT_ON_THESE_VOICES
                and "task" not in recipe
                and "tune_on" not in table
                # Its systems are slow to fit, and `narrow` has nearly all of their steps.
                and (name != "everyday_fused" or system == "narrow")
            ):
                yield pytest.param(name, alone(recipe, system), system, id=f"{name}-{system}")


@pytest.mark.parametrize(("name", "recipe", "system"), list(bundled_systems()))
def test_a_bundled_system(request, tmp_path, name, recipe, system):
    if name.startswith(("pretrained", "everyday_fused")):
        request.getfixturevalue("networks")
    steps = load_recipe(recipe, only=[system]).conditions[0].entries[0].system.steps
    settings = {
        f"{step.name}.{option}": size
        for step in steps
        for option, size in SMALL.items()
        if isinstance(getattr(step, option, None), int) and not step.state
    }
    # The stored scores are of float32, which a ready-made system in a recipe cannot be set to.
    in_8_bits = system.startswith("everyday_")
    if "Onnx(" in repr(steps) and not in_8_bits:
        settings["onnx.precision"] = "float32"
    scores = assert_same_scores(recipe, system, settings, tmp_path)
    if name in NEWER_THAN_STORED or system in NEWER_THAN_STORED:
        return
    stored, share = STORED[f"{name}-{system}"], 0.15 if in_8_bits else 2e-3
    np.testing.assert_allclose(scores, stored, rtol=2e-3, atol=share * np.ptp(stored))


@pytest.mark.parametrize(
    "system",
    [
        {"frontend": ["noise", "mfcc", "random_frames"], "random_frames": {"count": 150}},
        {"normalizers": ["s_norm"]},
        {"normalizers": ["fixed_cohort"], "fixed_cohort": {"n": 1}},
        {"normalizers": ["fixed_cohort"], "fixed_cohort": {"n": 2, "pool": "background"}},
    ],
)
def test_random_steps_whole_excerpts_and_cohorts(tmp_path, system):
    defaults = {"frontend": ["mfcc", "speech"], "model": "gmm", "gmm": {"components": 2}}
    assert_same_scores({"defaults": defaults, "systems": {"a": system}}, "a", {}, tmp_path)


@pytest.mark.parametrize("more", [{}, {"normalizers": ["s_norm"]}])
def test_channels_that_the_audio_lacks_are_left_out_everywhere(tmp_path, more):
    every = {"frontend": ["filterbank"], "model": "mgm"} | more
    below_4_khz = every | {"frontend": ["filterbank", "channels"], "channels": {"count": 18}}
    recipe = {"systems": {"every": every, "below": below_4_khz}}
    found, expected = (
        assert_same_scores(recipe, name, {}, tmp_path / name, 8000) for name in recipe["systems"]
    )
    np.testing.assert_allclose(found, expected, rtol=1e-5)
