"""Embeddings to embeddings: the chain that every kind of embedding shares."""

from dataclasses import dataclass, replace

import numpy as np

from spkframe.numerics import unit
from spkframe.plugin import (
    Arrays,
    Channels,
    Floats,
    FrameFilter,
    Frames,
    Rng,
    Source,
    SpkframeError,
    Training,
    option,
)
from spkframe_embedding.scatter import (
    SpeakerMeans,
    diagonalize,
    principal_directions,
    within_covariance,
)


@dataclass(frozen=True)
class LengthNorm(FrameFilter):
    """Scales each embedding to length 1. Put `center`, or a step that centres, before it."""

    name = "length_norm"
    needs = ("embedding",)

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        return frames.with_values(unit(frames.values))


@dataclass(frozen=True)
class TakeSum(FrameFilter):
    """Adds up each take's embeddings, which keeps a library small.

    The mean of the sums points the same way as that of all the embeddings, so cosines stay as they
    were. A test's windows are kept as they are. Put it last.
    """

    name = "take_sum"
    needs = ("embedding",)

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        chunks = frames.without_windows()
        total = chunks[:1].with_values(chunks.values.sum(axis=0, keepdims=True))
        total = replace(total, times=np.array([[chunks.times[0, 0], chunks.times[-1, 1]]]))
        return Frames.join([total, frames[frames.is_window]]) if frames.has_windows else total


@dataclass(frozen=True)
class Transform(FrameFilter):
    """Learned from the background's embeddings."""

    needs = ("embedding",)

    def learns_from(self) -> set[Source]:
        return {"background"}


@dataclass(frozen=True)
class Center(Transform):
    """Subtracts the mean of the background's embeddings."""

    name = "center"

    def fit(self, training: Training) -> Arrays:
        return {"mean": SpeakerMeans.of(training.background).mean.astype(np.float32)}

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        return frames.with_values(frames.values - self.state["mean"])


@dataclass(frozen=True)
class Nap(Transform):
    """Nuisance attribute projection: removes the directions in which one speaker varies most.

    They are the main directions of the background's covariance within speakers, so they cover
    what is said, and whatever sessions and `augment` change. With `soft`, a direction of variance
    v is not removed but scaled by `sqrt(u / v)`, where u is that of the last one: this is WCCN for
    embeddings too long to have their whole covariance estimated. At most half of the directions
    in which speakers vary are taken.
    """

    name = "nap"

    rank: int = option(100, "How many directions", minimum=1, maximum=2000)
    soft: bool = option(False, "Shrink the directions instead of removing them", refit=False)

    def fit(self, training: Training) -> Arrays:
        speakers = SpeakerMeans.of(training.background)
        speakers.require_repeats(self.name)
        freedom = min(speakers.means.shape[1], int(speakers.counts.sum()) - len(speakers.counts))
        variances, directions = principal_directions(
            training.background, speakers, min(self.rank, freedom // 2), training.rng, within=True
        )
        return {"variances": variances, "directions": directions.astype(np.float32)}

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        variances, directions = self.state["variances"], self.state["directions"]
        nuisance = frames.values @ directions.T
        if self.soft:
            nuisance *= 1 - np.sqrt(variances[-1:] / variances)
        return frames.with_values(frames.values - nuisance @ directions)


@dataclass(frozen=True)
class Projection(Transform):
    """Subtracts `state["mean"]`, then multiplies by `state["basis"]` [dimension, output]."""

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        values = (frames.values - self.state["mean"]) @ self.state["basis"]
        channels = Channels.spanning("embedding", values.shape[1], *frames.channels.band)
        return frames.with_values(values, channels)


def _projection(speakers: SpeakerMeans, basis: Floats) -> Arrays:
    return {"mean": speakers.mean.astype(np.float32), "basis": basis.astype(np.float32)}


@dataclass(frozen=True)
class Pca(Projection):
    """Centres embeddings, and keeps the directions in which the background's vary most."""

    name = "pca"

    dimensions: int = option(200, "The most directions to keep", minimum=1, maximum=2000)
    whiten: bool = option(False, "Give every direction a variance of 1")

    def fit(self, training: Training) -> Arrays:
        speakers = SpeakerMeans.of(training.background)
        variances, directions = principal_directions(
            training.background, speakers, self.dimensions, training.rng, within=False
        )
        if not len(variances):
            raise SpkframeError("pca needs background embeddings that differ. Give more speech.")
        basis = directions.T / np.sqrt(variances) if self.whiten else directions.T
        return _projection(speakers, basis)


@dataclass(frozen=True)
class Wccn(Projection):
    """Within-class covariance normalisation: centres, and whitens what varies within a speaker.

    It takes at most 2,048 dimensions.
    """

    name = "wccn"

    shrinkage: float = option(0.05, "The share of the mean variance added to each", minimum=0)

    def fit(self, training: Training) -> Arrays:
        speakers = SpeakerMeans.of(training.background)
        within = within_covariance(training.background, speakers, self.shrinkage, self.name)
        return _projection(speakers, np.linalg.inv(np.linalg.cholesky(within)).T)


@dataclass(frozen=True)
class Lda(Projection):
    """Linear discriminant analysis: keeps the directions that best separate background speakers.

    Its output is centred, and white within a speaker. It takes at most 2,048 dimensions, and
    gives fewer than there are background speakers.
    """

    name = "lda"

    dimensions: int = option(100, "The most directions to keep", minimum=1)
    shrinkage: float = option(0.05, "The share of the mean variance added to each", minimum=0)

    def fit(self, training: Training) -> Arrays:
        speakers = SpeakerMeans.of(training.background)
        within = within_covariance(training.background, speakers, self.shrinkage, self.name)
        _, basis = diagonalize(within, speakers.spread.T @ speakers.spread)
        return _projection(speakers, basis[:, : min(self.dimensions, len(speakers.counts) - 1)])
