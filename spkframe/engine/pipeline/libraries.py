"""Libraries that are made up from labelled speakers, for steps that depend on who is enrolled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spkframe.data.arrays import Bools, Ints, Rng
from spkframe.data.scores import Cohort, Scores
from spkframe.engine.pipeline.normalization import among, normalize
from spkframe.plugin.recalibration import LibraryTrials
from spkframe.plugin.steps import ScoreNormalizer
from spkframe.plugin.system import System

Normalizers = tuple[ScoreNormalizer, ...]


@dataclass(frozen=True, eq=False)
class MadeUpLibrary:
    scores: Scores
    """Before any step that depends on who is enrolled."""
    models: Ints
    tests: Ints
    """Which of all the models and tests it has."""


def divided(system: System) -> tuple[Normalizers, Normalizers]:
    """Its first normalizers, and its last: from the first that depends on who is enrolled."""
    steps = system.normalizers
    among_enrolled = (n for n, step in enumerate(steps) if Cohort.ENROLLED_MODELS in step.cohorts())
    cut = next(among_enrolled, len(steps) - 1)
    return steps[:cut], steps[cut:]


def made_up(scores: Scores, choices: Sequence[tuple[Ints, Ints]]) -> list[MadeUpLibrary]:
    """Of each choice of models and tests, without those that have no score."""
    # The others' mean must be of each library's own people.
    scores = replace(scores, others_on_kept=None)
    libraries = []
    for models, tests in choices:
        scored = np.isfinite(scores.values[np.ix_(models, tests)])
        if scored.any():
            kept = models[scored.any(axis=1)], tests[scored.any(axis=0)]
            libraries.append(MadeUpLibrary(among(scores, *kept), *kept))
    return libraries


def dealt(
    groups: tuple[Sequence[str], Sequence[str]], sizes: Sequence[int], rng: Rng
) -> list[tuple[Ints, Ints]]:
    """Each group's models, dealt into libraries of each size, with all of that group's tests.

    `groups` names those of the models and of the tests. A library leaves somebody out.
    """
    model_groups, test_groups = map(np.array, groups)
    choices: list[tuple[Ints, Ints]] = []
    for group in np.unique(model_groups):
        models, tests = np.flatnonzero(model_groups == group), np.flatnonzero(test_groups == group)
        for size in sorted({max(1, min(size, len(models) - 1)) for size in sizes}):
            drawn = rng.permutation(models)[: len(models) // size * size]
            choices += [(members, tests) for members in drawn.reshape(-1, size)]
    return choices


def trials_of(library: MadeUpLibrary, targets: Bools, steps: Normalizers) -> LibraryTrials:
    """After these steps. `targets` is [model, test], of all the models and tests."""
    own = targets[np.ix_(library.models, library.tests)]
    strangers = np.broadcast_to(~own.any(axis=0), own.shape)
    return LibraryTrials(normalize(library.scores, steps), own, strangers)
