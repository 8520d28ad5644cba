"""From pipelines' raw scores to a system's own: fusion, fallback and score normalizers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Bools, Floats, Ints
from spkframe.data.scores import Cohort, CohortScores, Scores
from spkframe.engine.pipeline.gallery import TooFewModels
from spkframe.plugin.steps import ScoreNormalizer
from spkframe.plugin.system import Fusion, Pipeline, System, calibrator, only_whole_voices


@dataclass(frozen=True, eq=False)
class Scored:
    scores: Scores
    """NaN where a trial failed. It is the full matrix if the system needs that."""
    failures: dict[str, str]
    scored_by: Ints | int = 0
    """Which of the system's alternatives gave each score. It broadcasts to their shape."""


def system_scores(
    system: System, raw: Callable[[Pipeline], Scored], stop: int | None = None
) -> Scored:
    """After the system's first `stop` normalizers. `raw` gives a pipeline's, if they are needed."""
    if isinstance(system, Pipeline):
        before = raw(system)
    elif system.fallback:
        before = _first_that_scores(system, raw)
    else:
        parts = [system_scores(part, raw) for part in system.parts]
        before = Scored(
            _fused([part.scores for part in parts], list(map(only_whole_voices, system.parts))),
            {name: cause for part in parts for name, cause in part.failures.items()},
        )
    return replace(before, scores=normalize(before.scores, system.normalizers[:stop]))


def _fused(parts: Sequence[Scores], is_for_whole_voices: Sequence[bool]) -> Scores:
    """The mean of some systems' scores.

    Where one has scored a model on just a part of a test, the test holds another voice too. The
    systems that are only for whole voices then get that one's score, and so have no say.
    """
    selecting = next((part for part in parts if part.is_on_part is not None), None)

    def stacked(read: Callable[[Scores], Floats]) -> Floats:
        """[system, *values.shape]."""
        values = np.stack([read(part) for part in parts])
        if selecting is not None and selecting.is_on_part is not None:
            rows = np.flatnonzero(is_for_whole_voices)
            values[rows] = np.where(selecting.is_on_part, read(selecting), values[rows])
        return values

    values = stacked(lambda part: part.values)
    fused = replace(parts[0].with_values(values.mean(axis=0)), parts=values)
    if selecting is None:
        return fused
    if selecting.others_on_kept is not None:
        fused = replace(fused, others_on_kept=stacked(Scores.mean_of_others).mean(axis=0))
    return replace(fused, is_on_part=selecting.is_on_part)


def _first_that_scores(system: Fusion, raw: Callable[[Pipeline], Scored]) -> Scored:
    """A later alternative is asked only for the trials that the earlier ones could not score."""
    # Only likelihood ratios compare across alternatives. Otherwise one takes a whole test.
    is_by_trial = all(map(calibrator, system.parts))
    so_far: Scored | None = None
    for number, alternative in enumerate(system.parts):
        try:
            latest = system_scores(alternative, raw)
        except TooFewModels:
            if alternative is system.parts[-1]:
                raise
            continue
        values = latest.scores.values
        scored_by = np.full(values.shape, number)
        if so_far is not None:
            missing = np.isnan(so_far.scores.values)
            if missing.ndim == 2 and not is_by_trial:
                missing = np.any(missing & ~np.isnan(values), axis=0, keepdims=True)
            values = np.where(missing, values, so_far.scores.values)
            scored_by = np.where(missing, number, so_far.scored_by)
        scores = replace(latest.scores.with_values(values), is_on_part=None)
        so_far = Scored(scores, latest.failures, scored_by)
        if not np.isnan(values).any():
            break
    assert so_far is not None
    return so_far


def normalize(scores: Scores, normalizers: Sequence[ScoreNormalizer]) -> Scores:
    """Normalizers see only the models and tests that did not fail. The rest stay NaN."""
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
        scores = scores.with_values(values)
    return scores


def without_failures(scores: Scores) -> tuple[Scores, tuple[Ints, ...]]:
    """The finite part of `scores`, renumbered, and the index that picks it from `scores.values`."""
    cohorts = {kind: _working_members(kind, cohort) for kind, cohort in scores.cohorts.items()}
    scored = np.isfinite(scores.values)
    if scored.all() and all(cohorts[kind] is scores.cohorts[kind] for kind in cohorts):
        return scores, ()
    scores = replace(scores, cohorts=cohorts)
    if scores.values.ndim == 2:
        models, tests = np.flatnonzero(scored.any(axis=1)), np.flatnonzero(scored.any(axis=0))
        return among(scores, models, tests), np.ix_(models, tests)
    where = (np.flatnonzero(scored),)
    models, model = np.unique(scores.model[where], return_inverse=True)
    tests, test = np.unique(scores.test[where], return_inverse=True)
    return replace(_picked(scores, where, models, tests), model=model, test=test), where


def among(scores: Scores, models: Ints, tests: Ints) -> Scores:
    """These rows and columns of a full matrix, renumbered."""
    picked = _picked(scores, np.ix_(models, tests), models, tests)
    return replace(picked, model=np.arange(len(models))[:, None], test=np.arange(len(tests))[None])


def _picked(scores: Scores, where: tuple[Ints, ...], models: Ints, tests: Ints) -> Scores:
    """The trials at `where`, which are of these models and tests. The caller renumbers them."""

    def cut(kind: Cohort, cohort: CohortScores) -> CohortScores:
        by_test = kind is Cohort.BACKGROUND_MODELS
        return replace(cohort, values=cohort.values[:, tests] if by_test else cohort.values[models])

    return replace(
        scores,
        values=scores.values[where],
        model_speakers=scores.model_speakers[models],
        cohorts={kind: cut(kind, cohort) for kind, cohort in scores.cohorts.items()},
        parts=None if scores.parts is None else np.stack([part[where] for part in scores.parts]),
        model_quality={name: values[models] for name, values in scores.model_quality.items()},
        test_quality={name: values[tests] for name, values in scores.test_quality.items()},
        others_on_kept=None if scores.others_on_kept is None else scores.others_on_kept[where],
        is_on_part=None if scores.is_on_part is None else scores.is_on_part[where],
    )


def _working_members(kind: Cohort, cohort: CohortScores) -> CohortScores:
    member_axis = 0 if kind is Cohort.BACKGROUND_MODELS else 1
    working: Bools = np.atleast_1d(np.isfinite(cohort.values).any(axis=1 - member_axis))
    if working.all():
        return cohort
    values: Floats = np.compress(working, cohort.values, axis=member_axis)
    return CohortScores(values, cohort.speakers[working])
