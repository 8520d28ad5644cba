"""The ready-made systems that new libraries use, and the steps that were written for them."""

from spkframe.plugin import ReadySystem, Step, hookimpl
from spkframe_ready.calibration import EnrolledNorm, QualityCalibration
from spkframe_ready.conditioning import Conditioning, QualityOnly
from spkframe_ready.cosine import CautiousCosine
from spkframe_ready.systems import Everyday, EverydayCampplus, EverydayFused


@hookimpl
def register_frontends() -> list[type[Step]]:
    return [Conditioning, QualityOnly]


@hookimpl
def register_scorers() -> list[type[Step]]:
    return [CautiousCosine]


@hookimpl
def register_normalizers() -> list[type[Step]]:
    return [EnrolledNorm, QualityCalibration]


@hookimpl
def register_systems() -> list[type[ReadySystem]]:
    return [Everyday, EverydayCampplus, EverydayFused]
