"""Refuses a system whose steps make no sense together, before any work."""

from collections.abc import Sequence
from typing import get_args

from spkframe._utils.errors import SpkframeError
from spkframe.data.scores import Cohort
from spkframe.data.tasks import TaskName
from spkframe.engine.pipeline.channels import channels_in_use
from spkframe.plugin.diarization import Clusterer, Segmenter
from spkframe.plugin.steps import (
    Analyzer,
    AudioFilter,
    BlockSelector,
    FrontStep,
    OuterStep,
    Step,
    Use,
)
from spkframe.plugin.system import Pipeline, System


def check_system(system: System) -> None:
    for index, normalizer in enumerate(system.normalizers):
        gets_raw_scores = index == 0 and isinstance(system, Pipeline)
        if normalizer.cohorts() - {Cohort.ENROLLED_MODELS} and not gets_raw_scores:
            raise SpkframeError(
                f"'{normalizer.name}' compares scores with a cohort's raw scores, so it must be "
                "the first normalizer of a system with a model of its own."
            )
    reads_embeddings = any(isinstance(step, Analyzer) and step.stored for step in system.steps)
    if system.voices == "closest" and reads_embeddings:
        raise SpkframeError('voices = "closest" needs audio, and this system reads embeddings.')
    if isinstance(system, Pipeline):
        _check_pipeline(system)


def why_unused(step: OuterStep, system: System, task: TaskName) -> str:
    """The end of a sentence, with the remedy, if a run of this task cannot use the step."""
    if task not in step.tasks:
        return f'does nothing in this run. Leave it out, or set task = "{step.tasks[0]}".'
    if task == "diarization" or not isinstance(step, Segmenter | Clusterer):
        return ""
    if isinstance(step, Segmenter) and step.oracle:
        cause = "needs true turns, which trials do not have. Choose another"
    elif system.voices == "one":
        cause = 'does nothing while each test is scored whole. Set voices = "closest"'
    else:
        return ""
    return f'{cause}, or set task = "diarization".'


def _check_pipeline(pipeline: Pipeline) -> None:
    frontends = {
        use: tuple(step for step in pipeline.frontend if use in step.apply_to)
        for use in get_args(Use)
    }
    kinds = {_output_kind(steps, use) for use, steps in frontends.items()}
    if len(kinds) > 1:
        raise SpkframeError(
            f"apply_to gives some speech {' and other speech '.join(sorted(kinds))}. "
            "A step that changes the kind of frames must apply to all speech."
        )
    _check_needs(pipeline.model, kinds, "the frontend")
    _check_needs(pipeline.scorer, pipeline.model.output_kinds(), f"'{pipeline.model.name}'")
    for step in pipeline.blocks[:-1]:
        if isinstance(step, BlockSelector):
            raise SpkframeError(f"the selector '{step.name}' must come last in 'blocks'.")
    selector = pipeline.selector
    if selector and selector.pools() and kinds != {"embedding"}:
        raise SpkframeError(
            f"'{selector.name}' pools embeddings, but the frontend gives {min(kinds)}."
        )
    widths = set()
    one_use_of_each = {steps: use for use, steps in frontends.items()}
    for use in one_use_of_each.values():
        at_model = channels_in_use(pipeline, use)[len(pipeline.frontend)]
        if at_model:
            widths.add(len(at_model))
    if len(widths) > 1:
        raise SpkframeError(
            f"apply_to gives frames of {' and '.join(map(str, sorted(widths)))} channels. "
            "A step that changes the channels must apply to all speech."
        )


def _output_kind(steps: Sequence[FrontStep], use: str) -> str:
    """The kind of frames that the steps give. Each must accept what the one before it gives."""
    kind, source = "audio", "the recording"
    for step in steps:
        wanted = "audio" if isinstance(step, AudioFilter | Analyzer) else "frames"
        given = "audio" if kind == "audio" else "frames"
        if given != wanted:
            raise SpkframeError(
                f"'{step.name}' needs {wanted}, but {source} gives {kind}. In 'frontend', audio "
                "filters come first, then one step that makes frames, then the rest."
            )
        _check_needs(step, {kind}, source)
        if step.output_kinds():
            kind = min(step.output_kinds())
        elif isinstance(step, Analyzer):
            kind = "frames"
        source = f"'{step.name}'"
    if kind == "audio":
        raise SpkframeError(f"no step in 'frontend' turns the {use} audio into frames. Add one.")
    return kind


def _check_needs(step: Step, given: set[str], source: str) -> None:
    if not step.accepts(given):
        raise SpkframeError(
            f"'{step.name}' needs {' or '.join(sorted(step.input_kinds()))}, "
            f"but {source} gives {' and '.join(sorted(given))}."
        )
