"""Checks of the steps after the scorer: block normalizers and selectors, and score normalizers."""

from dataclasses import replace

import numpy as np

from spkframe.data.arrays import Floats
from spkframe.data.scores import Blocks, Cohort, Scores
from spkframe.engine.evaluation import evaluate
from spkframe.plugin.steps import BlockNormalizer, BlockSelector, BlockStep, ScoreNormalizer
from spkframe.testing.models import compare, enrol_all
from spkframe.testing.rig import Rig, locked, reloaded, require, require_close, require_shape, rule


def check_block_step(step: BlockStep, rig: Rig) -> None:
    model, scorer = rig.system.model, rig.system.scorer
    speakers = enrol_all(model, rig.frames(rig.material.enrolments))
    blocks = locked(compare(model, scorer, speakers, rig.frames(rig.material.tests)[:1])[0])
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
        result = step.apply(blocks)
        shape = (len(blocks.values), len(result.bands), len(result.times))
        require_shape("block scores", result.values, shape)
        return result.values
    assert isinstance(step, BlockSelector)
    keep, scores = step.keep(blocks), step.reduce(blocks)
    require(keep.dtype == bool, "keep() must give booleans")
    require_shape("keep()", keep, blocks.values.shape)
    require(keep.any(axis=(1, 2)).all(), "a model has no blocks left")
    require_shape("reduce()", scores, blocks.values.shape[:1])
    require_close(scores, BlockSelector.reduce(step, blocks))
    return scores


def check_normalizer(step: ScoreNormalizer, rig: Rig) -> None:
    scores = locked(evaluate(rig.engine, [rig.system], rig.material, before_last=True)[0].scores)
    with rule("shapes, with the input left unchanged"):
        first = step.apply(scores)
        require_shape("scores", first, scores.values.shape)
    with rule("the same scores give the same result, also with a stored and loaded state"):
        require_close(replace(step, state=reloaded(step.state)).apply(scores), first)
    with rule("a test scores the same alone as in a batch"):
        require_close(step.apply(_first_test(scores)), first[:, :1])
    if Cohort.ENROLLED_MODELS not in step.cohorts():
        with rule("chosen pairs score as in the full matrix"):
            model, test = np.array([2, 0, 2]), np.array([1, 3, 0])
            pairs = replace(scores, values=scores.values[model, test], model=model, test=test)
            require_close(step.apply(pairs), first[model, test])
    with rule("equal scores, as silence gives, have a finite result"):
        cohorts = {k: replace(c, values=np.ones_like(c.values)) for k, c in scores.cohorts.items()}
        flat = replace(scores, values=np.ones_like(scores.values), cohorts=cohorts)
        require_shape("scores", step.apply(flat), scores.values.shape)


def _first_test(scores: Scores) -> Scores:
    cohorts = {
        kind: replace(each, values=each.values[:, :1]) if kind is Cohort.BACKGROUND_MODELS else each
        for kind, each in scores.cohorts.items()
    }
    return replace(scores, values=scores.values[:, :1], test=scores.test[:, :1], cohorts=cohorts)
