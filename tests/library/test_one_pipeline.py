"""A run, a `Recognizer` and a `Library` give the same scores, for every bundled system."""

import tomllib
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import spkframe
from library_support import voice
from spkframe import AudioArray, Corpus, Library, Recognizer, Utterance
from spkframe.recipe import bundled_recipes, load_recipe

SMALL = {"components": 2, "dimensions": 4, "rank": 2, "codewords": 4, "cells": 2, "iterations": 2}
SMALL |= {"steps_per_codeword": 2}
NAMES = ["s0", "s1", "s2"]
NOT_ON_THESE_VOICES = {"vectors": "needs stored vectors", "phonemes": "needs phone labels"}


@cache
def split():
    def part(role, speakers, *stretches):
        return [
            Utterance(f"s{n}-{start}", f"s{n}", AudioArray(*voice(n, start, seconds)), role=role)
            for n in speakers
            for start, seconds in stretches
        ]

    enrolments = part("enroll", range(3), (0, 2), (2, 2))
    others = part("background", range(3, 8), (0, 3), (4, 3))
    return Corpus("split", (*enrolments, *part("test", range(2), (10, 3)), *others))


def of_role(role):
    return [each for each in split().utterances if each.role == role]


def assert_same_scores(recipe, only, settings, tmp_path):
    report = spkframe.run_recipe(
        recipe, split(), only=[only], settings=settings, cache=tmp_path, jobs=1
    )
    expected = report.experiment.results[0].scores.T
    assert np.isfinite(expected).all()
    tests, enrolments = [each.recording for each in of_role("test")], of_role("enroll")
    options = {"only": only, "settings": settings, "corpus": split(), "jobs": 1}

    model = Recognizer(recipe, **options)
    model.fit([each.recording for each in enrolments], [each.speaker for each in enrolments])
    np.testing.assert_allclose(model.decision_function(tests), expected, rtol=1e-4, atol=1e-4)

    # In two sittings, so that the second adds to speakers who were read from the file.
    for sitting in (enrolments[::2], enrolments[1::2]):
        library = Library(tmp_path / "voices.h5", recipe=recipe, **options)
        assert not library.enroll_folder(replace(split(), utterances=sitting), force=True).errors
    found = [Library(library.path).identify(test).scores for test in tests]
    scores = [[each[name] for name in NAMES] for each in found]
    np.testing.assert_allclose(scores, expected, rtol=1e-4, atol=1e-4)


def families():
    for name, path in bundled_recipes().items():
        if name not in NOT_ON_THESE_VOICES:
            systems = tomllib.loads(path.read_text(encoding="utf-8"))["systems"]
            yield from ((name, each) for each in systems if systems[each].get("report", True))


@pytest.mark.parametrize(("name", "family"), list(families()))
def test_a_bundled_system(request, tmp_path, name, family):
    if name == "pretrained":
        request.getfixturevalue("networks")
    recipe = tomllib.loads(bundled_recipes()[name].read_text(encoding="utf-8"))
    condition = load_recipe(recipe, only=[family]).conditions[0]
    if "conditions" in recipe:
        kept = condition.name.partition("[")[0]
        recipe["conditions"] = {kept: recipe["conditions"][kept]}
    entry = load_recipe(recipe, only=[family]).conditions[0].entries[0]
    settings = {
        f"{step.name}.{option}": size
        for step in entry.system.steps
        for option, size in SMALL.items()
        if isinstance(getattr(step, option, None), int) and not step.state
    }
    first = load_recipe(recipe, settings, [family]).conditions[0].entries[0]
    assert_same_scores(recipe, first.name, settings, tmp_path)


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
