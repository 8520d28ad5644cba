"""The ready-made systems that new libraries use."""

from spkframe.plugin import ReadySystem, Step, hookimpl
from spkframe_ready import builtin
from spkframe_ready.calibration import EnrolledNorm, QualityCalibration
from spkframe_ready.campplus import EverydayCampplus
from spkframe_ready.cosine import CautiousCosine

_STEPS: list[type[Step]] = [*builtin.STEPS, EnrolledNorm, QualityCalibration]


@hookimpl
def register_frontends() -> list[type[Step]]:
    return [step for step in _STEPS if step.kind == "frontend"]


@hookimpl
def register_scorers() -> list[type[Step]]:
    return [CautiousCosine]


@hookimpl
def register_normalizers() -> list[type[Step]]:
    return [step for step in _STEPS if step.kind == "normalizer"]


@hookimpl
def register_systems() -> list[type[ReadySystem]]:
    return [*builtin.SYSTEMS, EverydayCampplus]
