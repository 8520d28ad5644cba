"""Methods built on a universal background model: the GMM-UBM, supervectors and i-vectors."""

from spkframe.plugin import Step, hookimpl
from spkframe_ubm.adaptation import GmmUbm
from spkframe_ubm.ivector import IVector
from spkframe_ubm.supervector import Supervector


@hookimpl
def register_frontends() -> list[type[Step]]:
    return [Supervector, IVector]


@hookimpl
def register_models() -> list[type[Step]]:
    return [GmmUbm]
