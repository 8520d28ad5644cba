"""Gaussian speaker models, and their scorers."""

from spkframe.plugin import Step, hookimpl
from spkframe_gaussian.gmm import Gmm
from spkframe_gaussian.likelihood import Likelihood
from spkframe_gaussian.measures import Asymmetric, Symmetric
from spkframe_gaussian.mgm import Mgm


@hookimpl
def register_models() -> list[type[Step]]:
    return [Gmm, Mgm]


@hookimpl
def register_scorers() -> list[type[Step]]:
    return [Likelihood, Asymmetric, Symmetric]
