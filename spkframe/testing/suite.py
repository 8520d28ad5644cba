"""Puts a step in a small system, fits it, and runs the checks of its kind."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spkframe.engine.execution.keys import step_key
from spkframe.engine.execution.store import Store
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.driver import Driver
from spkframe.engine.pipeline.fitting import Fitter
from spkframe.engine.pipeline.speech import ShardedSplit
from spkframe.plugin.diarization import Clusterer, Segmenter, TwoChannelRule
from spkframe.plugin.people import EnrolmentCheck, LiveRule
from spkframe.plugin.registry import check_class, registry, usual_scorer
from spkframe.plugin.steps import (
    Analyzer,
    AudioFilter,
    BlockSelector,
    BlockStep,
    FrontStep,
    Model,
    OuterStep,
    ScoreNormalizer,
    Scorer,
    Step,
)
from spkframe.plugin.system import Pipeline
from spkframe.testing.diarization import check_clusterer, check_segmenter, check_two_channel_rule
from spkframe.testing.fixtures import PlainBands, PlainModel, PlainScorer, toy_split
from spkframe.testing.frontends import check_frontend
from spkframe.testing.models import check_model_and_scorer
from spkframe.testing.people import check_enrolment_check, check_live_rule
from spkframe.testing.rescaling import check_block_step, check_normalizer
from spkframe.testing.rig import ConformanceError, Rig, require, require_equal, rule

_CHECKS_ALONE: dict[str, Callable[[Any], None]] = {
    Segmenter.kind: check_segmenter,
    Clusterer.kind: check_clusterer,
    TwoChannelRule.kind: check_two_channel_rule,
    EnrolmentCheck.kind: check_enrolment_check,
    LiveRule.kind: check_live_rule,
}
"""For each kind in `OUTER_STEPS`."""


def check_step(
    step: Step,
    *,
    frontend: Sequence[FrontStep] = (),
    model: Model | None = None,
    scorer: Scorer | None = None,
) -> None:
    """Raise `ConformanceError`, naming the rule, unless the step keeps the contract of its kind.

    It runs on a minute of generated sound, with plain steps around it. Give the `frontend` that
    comes before it, or the `model` or `scorer` beside it, if it needs particular ones. A step
    outside the pipeline, such as a segmenter or a clusterer, runs alone.
    """
    try:
        with rule("declaration"):
            check_class(type(step))
            # `@dataclass` gives a class without a docstring its signature as one.
            require(not str(step.__doc__).startswith(f"{type(step).__name__}("), "no docstring")
        if isinstance(step, OuterStep):
            if frontend or model or scorer:
                raise TypeError(f"A {step.kind} is checked alone. Give check_step no other steps.")
            _CHECKS_ALONE[step.kind](step)
        else:
            step = _check_in_system(step, _system_around(step, frontend, model, scorer))
        _check_can_be_sent(step)
    except ConformanceError as error:
        raise ConformanceError(f"'{step.name}' breaks the rule: {error}") from error.__cause__


def _check_in_system(step: Step, system: Pipeline) -> Step:
    """Gives the step as it was fitted."""
    index = next(index for index, placed in enumerate(system.steps) if placed is step)
    split = ShardedSplit(toy_split())
    driver = Driver(Store(), Workers())
    with rule("fit() gives the same arrays each time"):
        fitted = Fitter(driver, split).fit(system)
        step = fitted.steps[index]
        again = Fitter(Driver(Store(), Workers()), split).fit(system, index + 1)
        require_equal(again.steps[index].state, step.state)
    rig = Rig(driver, split, fitted, index)
    if isinstance(step, FrontStep):
        check_frontend(step, rig)
    elif isinstance(step, BlockStep):
        check_block_step(step, rig)
    elif isinstance(step, ScoreNormalizer):
        check_normalizer(step, rig)
    else:
        check_model_and_scorer(rig)
    with rule("it scores every trial in a whole system"):
        (scored,) = driver.evaluate([fitted], split)
        require(np.isfinite(scored.scores.values).all(), str(scored.failures))
    return step


def _check_can_be_sent(step: Step) -> None:
    if "<locals>" not in type(step).__qualname__:
        with rule("after use, it can still be sent to a cluster's workers"):
            sent = pickle.loads(pickle.dumps(step))
            require(step_key(replace(sent)) == step_key(step), "the copy differs")


def _system_around(
    step: Any, frontend: Sequence[FrontStep], model: Model | None, scorer: Scorer | None
) -> Pipeline:
    if isinstance(step, Model):
        model = step
    elif isinstance(step, Scorer):
        scorer = step
        model = model or _model_for(step)
    model = model or PlainModel()
    if isinstance(step, AudioFilter):
        frontend = [*frontend, step, PlainBands()]
    elif isinstance(step, Analyzer):
        frontend = [*frontend, step]
    elif isinstance(step, FrontStep):
        before = frontend or [_bands_for(step)]
        frontend = [*before, step]
    elif isinstance(step, BlockSelector) and step.pools():
        frontend = frontend or [PlainBands(label="embedding")]
    return Pipeline(
        frontend=tuple(frontend or [_bands_for(model)]),
        model=model,
        scorer=scorer or _scorer_for(model),
        blocks=(step,) if isinstance(step, BlockStep) else (),
        normalizers=(step,) if isinstance(step, ScoreNormalizer) else (),
    )


def _bands_for(step: Step) -> PlainBands:
    return PlainBands(label=min(step.input_kinds(), default=PlainBands.label))


def _model_for(scorer: Scorer) -> Model:
    if not scorer.accepts(PlainModel().output_kinds()):
        needs = " or ".join(sorted(scorer.input_kinds()))
        raise ConformanceError(f"give check_step a model= that gives {needs}")
    return PlainModel()


def _scorer_for(model: Model) -> Scorer:
    name = usual_scorer(model)
    if name is None:
        return PlainScorer()
    scorers = registry().subclasses(Scorer)
    if name not in scorers:
        raise ConformanceError(f"its scorer '{name}' is not installed; give check_step a scorer=")
    return scorers[name]()
