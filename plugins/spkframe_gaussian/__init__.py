"""Gaussian speaker models, and their scorers."""

from spkframe.plugin import Step, hookimpl
from spkframe_gaussian.models import Gmm, Mgm
from spkframe_gaussian.scorers import Asymmetric, Likelihood, Symmetric


@hookimpl
def register_models() -> list[type[Step]]:
    return [Gmm, Mgm]


@hookimpl
def register_scorers() -> list[type[Step]]:
    return [Likelihood, Asymmetric, Symmetric]
