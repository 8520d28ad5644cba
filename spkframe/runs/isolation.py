"""Keeps each trial to its own model, where tests also enrol other models.

In a list of pairs, such as VoxCeleb's, a test is often another trial's enrolment. A step that looks
at the other enrolled models would then see the test's own audio, under its speaker's label.
"""

from dataclasses import dataclass, replace

from spkframe._utils.errors import SpkframeError
from spkframe._utils.notes import Note
from spkframe.data.scores import Cohort
from spkframe.plugin.system import Fusion, Pipeline, System
from spkframe.plugin.wrapper import ModelWrapper

REASON = "tests also enrol other models in this list, and those would reveal who speaks"
ENROLLED = {Cohort.ENROLLED_MODELS, Cohort.ENROLLED_AUDIO}


@dataclass(frozen=True)
class EnrolledAlone(ModelWrapper):
    """A joint model, without the training of its speakers against each other."""

    name = "enrolled_alone"

    def is_joint(self) -> bool:
        return False

    def notes(self) -> list[Note]:
        wording = "Speakers were enrolled alone, not against each other: {reason}."
        return [Note("isolated", wording, reason=REASON)]


def isolated(system: System, notes: list[Note]) -> System:
    """The system without what uses the other models. It is an error if little would be left."""
    if isinstance(system, Fusion):
        system = replace(system, parts=tuple(isolated(part, notes) for part in system.parts))
    else:
        system = _enrolled_alone(system)
    dropped = [step for step in system.normalizers if step.cohorts() & ENROLLED]
    wording = "'{step}' over the enrolled speakers was left out: {reason}."
    notes += [Note("isolated", wording, step=step.name, reason=REASON) for step in dropped]
    kept = tuple(step for step in system.normalizers if not step.cohorts() & ENROLLED)
    return replace(system, normalizers=kept)


def _enrolled_alone(pipeline: Pipeline) -> Pipeline:
    model = pipeline.model
    comparing = [step.name for step in pipeline.blocks if step.among_models]
    # An embedding holds a voice as it is. For a model of frames, joint training is the method.
    if model.is_joint() and "embedding" not in model.input_kinds():
        comparing.append(model.name)
    if comparing:
        raise SpkframeError(f"It uses '{comparing[0]}', but {REASON}.")
    if not model.is_joint():
        return pipeline
    return replace(pipeline, model=EnrolledAlone(model=model, state=model.state))
