"""Gaussian speaker models, and their scorers."""

from spkframe.plugin import Step, hookimpl
from spkframe_gaussian.gmm import Gmm
from spkframe_gaussian.likelihood import Likelihood


@hookimpl
def register_models() -> list[type[Step]]:
    return [Gmm]


@hookimpl
def register_scorers() -> list[type[Step]]:
    return [Likelihood]
