"""Methods built on a universal background model: the GMM-UBM, supervectors and i-vectors."""

from spkframe.plugin import Step, hookimpl
from spkframe_ubm.embeddings import IVector, Supervector
from spkframe_ubm.gmm_ubm import GmmUbm


@hookimpl
def register_frontends() -> list[type[Step]]:
    return [Supervector, IVector]


@hookimpl
def register_models() -> list[type[Step]]:
    return [GmmUbm]
