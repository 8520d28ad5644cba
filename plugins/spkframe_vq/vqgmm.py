"""Lin et al.'s VQGMM: a Gaussian mixture for each cell of a speaker's codebook."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from spkframe.numerics import Mixture, MixtureScorer, binary_split, fit_mixtures, nearest
from spkframe.plugin import Arrays, AudioError, Channels, Facts, Floats, Frames, Model, Rng, option

_FRAMES_PER_COMPONENT = 5


@dataclass(frozen=True)
class Vqgmm(Model):
    """A Gaussian mixture for each cell of a binary-splitting codebook (Lin et al., section 3.2).

    Each mixture is trained on its cell's frames alone. A test frame scores the maximum over cells
    of that cell's log-likelihood: there are no cell priors, and nothing is quantised at test time.
    One cell is a plain `gmm`.

    Each covariance has `regularization` times the variance of all the speaker's frames (at least
    1e-6) added to its diagonal. A cell gets at most one component for every 5 frames, and a cell
    with fewer is dropped. A speaker cannot be enrolled with fewer than 5 frames.
    """

    name = "vqgmm"

    cells: int = option(8, "Codewords that divide a speaker's frames", minimum=1, maximum=1024)
    components: int = option(8, "Gaussians in each cell", minimum=1, maximum=1024)
    covariance: Literal["diagonal", "full"] = option("diagonal", "The shape of each Gaussian")
    iterations: int = option(20, "Rounds of EM", minimum=0, maximum=1000)
    regularization: float = option(0.01, "The share of variance added", minimum=1e-6, maximum=10)

    def facts(self, channels: Channels | None) -> Facts:
        return {"gaussians": self.cells * self.components}

    def default_scorer(self) -> str:
        return "likelihood"

    def enroll(self, frames: Frames, rng: Rng) -> Arrays:
        if len(frames) < _FRAMES_PER_COMPONENT:
            raise AudioError(
                f"vqgmm needs at least {_FRAMES_PER_COMPONENT} frames of speech, but has "
                f"{len(frames)}. Give more speech."
            )
        codebook = binary_split(
            frames.values, min(self.cells, len(frames) // _FRAMES_PER_COMPONENT)
        )
        cells = nearest(frames.values, codebook)
        parts = [frames.values[cells == cell] for cell in range(len(codebook))]
        parts = [part for part in parts if len(part) >= _FRAMES_PER_COMPONENT]
        mixtures = fit_mixtures(
            parts,
            [min(self.components, len(part) // _FRAMES_PER_COMPONENT) for part in parts],
            rng,
            full=self.covariance == "full",
            iterations=self.iterations,
            regularization=self.regularization,
        )
        arrays = [mixture.arrays() for mixture in mixtures]
        joined = {name: np.concatenate([each[name] for each in arrays]) for name in arrays[0]}
        return {**joined, "sizes": np.array([len(mixture) for mixture in mixtures])}

    def log_likelihoods(self, speakers: Sequence[Arrays]) -> Callable[[Floats], Floats]:
        return MixtureScorer([_cells(speaker) for speaker in speakers])


def _cells(speaker: Arrays) -> list[Mixture]:
    cuts = np.cumsum(speaker["sizes"])[:-1]
    parts = (np.split(speaker[name], cuts) for name in ("weights", "means", "covariances"))
    return [Mixture(*arrays) for arrays in zip(*parts, strict=True)]
