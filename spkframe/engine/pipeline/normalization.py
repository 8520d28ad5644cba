"""Applies score normalizers, which see only the models and tests that did not fail."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Bools, Floats, Ints
from spkframe.data.scores import Cohort, CohortScores, Scores
from spkframe.plugin.steps import ScoreNormalizer


def normalize(scores: Scores, normalizers: Sequence[ScoreNormalizer]) -> Scores:
    """`scores` may hold NaN for failed trials, which stay NaN."""
    for normalizer in normalizers:
        usable, where = without_failures(scores)
        if not usable.values.size:
            break
        asked = usable
        if Cohort.ENROLLED_MODELS in normalizer.cohorts():
            enrolled = {Cohort.ENROLLED_MODELS: CohortScores(usable.values, usable.model_speakers)}
            asked = replace(usable, cohorts=usable.cohorts | enrolled)
        values = np.asarray(normalizer.apply(asked), np.float32)
        if not np.isfinite(values).all():
            raise SpkframeError(f"The normalizer '{normalizer.name}' gave scores that are NaN.")
        if usable is not scores:
            values, compact = np.full(scores.values.shape, np.nan, np.float32), values
            values[where] = compact
        scores = replace(scores, values=values, cohorts={}, parts=None)
    return scores


def without_failures(scores: Scores) -> tuple[Scores, tuple[Ints, ...]]:
    """The finite part of `scores`, renumbered, and the index that picks it from `scores.values`."""
    cohorts = {kind: _working_members(kind, cohort) for kind, cohort in scores.cohorts.items()}
    scored = np.isfinite(scores.values)
    if scored.all() and all(cohorts[kind] is scores.cohorts[kind] for kind in cohorts):
        return scores, ()
    where: tuple[Ints, ...]
    if scores.values.ndim == 2:
        models, tests = np.flatnonzero(scored.any(axis=1)), np.flatnonzero(scored.any(axis=0))
        where = np.ix_(models, tests)
        model, test = np.arange(len(models))[:, None], np.arange(len(tests))[None, :]
    else:
        where = (np.flatnonzero(scored),)
        models, model = np.unique(scores.model[where], return_inverse=True)
        tests, test = np.unique(scores.test[where], return_inverse=True)

    def cut(kind: Cohort, cohort: CohortScores) -> CohortScores:
        by_test = kind is Cohort.BACKGROUND_MODELS
        return replace(cohort, values=cohort.values[:, tests] if by_test else cohort.values[models])

    usable = Scores(
        scores.values[where],
        model,
        test,
        scores.model_speakers[models],
        {kind: cut(kind, cohort) for kind, cohort in cohorts.items()},
        None if scores.parts is None else np.stack([part[where] for part in scores.parts]),
        {name: values[models] for name, values in scores.model_quality.items()},
        {name: values[tests] for name, values in scores.test_quality.items()},
    )
    return usable, where


def _working_members(kind: Cohort, cohort: CohortScores) -> CohortScores:
    member_axis = 0 if kind is Cohort.BACKGROUND_MODELS else 1
    working: Bools = np.atleast_1d(np.isfinite(cohort.values).any(axis=1 - member_axis))
    if working.all():
        return cohort
    values: Floats = np.compress(working, cohort.values, axis=member_axis)
    return CohortScores(values, cohort.speakers[working])
