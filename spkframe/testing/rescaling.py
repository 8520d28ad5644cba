"""Checks of the steps after the scorer: block normalizers and selectors, and score normalizers."""

from dataclasses import replace

import numpy as np

from spkframe.data.arrays import Bools, Floats
from spkframe.data.scores import Blocks, Cohort, CohortScores, Scores
from spkframe.plugin.steps import BlockNormalizer, BlockSelector, BlockStep, ScoreNormalizer
from spkframe.testing.models import compare, enrol_all, require_blocks
from spkframe.testing.rig import (
    Rig,
    locked,
    reloaded,
    require,
    require_array,
    require_close,
    require_type,
    rule,
)

EMBEDDING_SIZE = 16


def check_block_step(step: BlockStep, rig: Rig) -> None:
    model, scorer = rig.system.model, rig.system.scorer
    speakers = enrol_all(model, rig.frames(rig.split.enrolments))
    test = rig.frames(rig.split.tests)[0].without_windows()
    blocks = locked(compare(model, scorer, speakers, [test])[0])
    with rule("shapes, with the input left unchanged"):
        first = _apply(step, blocks)
    with rule("the same blocks give the same result, also with a stored and loaded state"):
        require_close(_apply(replace(step, state=reloaded(step.state)), blocks), first)
    if not step.among_models:
        with rule("a model's result is the same alone, unless among_models is set"):
            require_close(_apply(step, blocks.with_values(blocks.values[:1]))[0], first[0])
    with rule("equal scores, as silence gives, have a finite result"):
        _apply(step, blocks.with_values(np.zeros_like(blocks.values)))
    with rule("a single segment has a finite result"):
        _apply(step, Blocks(blocks.values[:, :, :1], blocks.bands, blocks.times[:1]))


def _apply(step: BlockStep, blocks: Blocks) -> Floats:
    if isinstance(step, BlockNormalizer):
        rescaled = step.apply(blocks)
        require_type("apply()", rescaled, Blocks)
        require_blocks(rescaled, len(blocks.values), len(rescaled.bands))
        return rescaled.values
    assert isinstance(step, BlockSelector)
    if step.pools():
        blocks = _with_pooling(blocks)
    keep = step.keep(blocks)
    axes = dict(zip(("model", "band", "segment"), blocks.values.shape, strict=True))
    require_array("keep()", keep, axes, np.bool_)
    require(keep.any(axis=(1, 2)).all(), "a model has no blocks left")
    scores = step.reduce(blocks)
    require_array("reduce()", scores, {"model": len(blocks.values)})
    if not step.pools():
        require_close(scores, BlockSelector.reduce(step, blocks))
    return scores


def _with_pooling(blocks: Blocks) -> Blocks:
    """As if each segment were a random embedding, and pooling gave the mean of their scores."""

    def pooled(kept: Bools) -> Floats:
        means: Floats = blocks.values[:, :, kept].mean(axis=(1, 2))
        return means

    embeddings = np.random.default_rng(0).normal(size=(len(blocks.times), EMBEDDING_SIZE))
    return locked(replace(blocks, embeddings=embeddings, pooled=pooled))


def check_normalizer(step: ScoreNormalizer, rig: Rig) -> None:
    (scored,) = rig.driver.evaluate([rig.system], rig.split, before_last=True)
    scores = locked(scored.scores)
    with rule("shapes, with the input left unchanged"):
        first = _normalize(step, scores)
    with rule("the same scores give the same result, also with a stored and loaded state"):
        require_close(_normalize(replace(step, state=reloaded(step.state)), scores), first)
    with rule("a test scores the same alone as in a batch"):
        require_close(_normalize(step, _first_test(scores)), first[:, :1])
    if Cohort.ENROLLED_MODELS not in step.cohorts():
        with rule("chosen pairs score as in the full matrix"):
            model, test = np.array([2, 0, 2]), np.array([1, 3, 0])
            pairs = replace(scores, values=scores.values[model, test], model=model, test=test)
            require_close(_normalize(step, pairs), first[model, test])
    with rule("equal scores, as silence gives, have a finite result"):
        cohorts = {
            kind: replace(cohort, values=np.ones_like(cohort.values))
            for kind, cohort in scores.cohorts.items()
        }
        flat = replace(scores, values=np.ones_like(scores.values), cohorts=cohorts)
        _normalize(step, flat)


def _normalize(step: ScoreNormalizer, scores: Scores) -> Floats:
    if Cohort.ENROLLED_MODELS in step.cohorts():
        enrolled = CohortScores(scores.values, scores.model_speakers)
        scores = replace(scores, cohorts=scores.cohorts | {Cohort.ENROLLED_MODELS: enrolled})
    try:
        values = step.apply(scores)
    except KeyError as error:
        if any(isinstance(key, Cohort) for key in error.args):
            raise AssertionError(f"cohorts() must ask for {error.args[0]}") from error
        raise
    names = ("model", "test") if scores.values.ndim == 2 else ("trial",)
    require_array("apply()", values, dict(zip(names, scores.values.shape, strict=True)))
    return values


def _first_test(scores: Scores) -> Scores:
    cohorts = dict(scores.cohorts)
    if Cohort.BACKGROUND_MODELS in cohorts:  # Here, only this cohort has a column for each test.
        by_test = cohorts[Cohort.BACKGROUND_MODELS]
        cohorts[Cohort.BACKGROUND_MODELS] = replace(by_test, values=by_test.values[:, :1])
    quality = {name: values[:1] for name, values in scores.test_quality.items()}
    first = replace(scores, values=scores.values[:, :1], test=scores.test[:, :1])
    return replace(first, cohorts=cohorts, test_quality=quality)
