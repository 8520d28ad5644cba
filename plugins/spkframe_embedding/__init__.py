"""Transforms, models and scorers for embeddings of any origin, and a covariance embedding."""

from spkframe.plugin import Step, hookimpl
from spkframe_embedding.centroid import Centroid, Contrast
from spkframe_embedding.covariance import LogCovariance
from spkframe_embedding.scorers import CohortCosine, Cosine, Plda
from spkframe_embedding.transforms import Center, Lda, LengthNorm, Nap, Pca, TakeSum, Wccn


@hookimpl
def register_frontends() -> list[type[Step]]:
    return [LogCovariance, Center, LengthNorm, Nap, Pca, Lda, Wccn, TakeSum]


@hookimpl
def register_models() -> list[type[Step]]:
    return [Centroid, Contrast]


@hookimpl
def register_scorers() -> list[type[Step]]:
    return [Cosine, CohortCosine, Plda]
