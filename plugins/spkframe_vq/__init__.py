"""Speaker models built on vector quantisation: codebooks, LVQ and Lin et al.'s VQGMM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from spkframe.numerics import (
    CodebookScorer,
    Mixture,
    MixtureScorer,
    binary_split,
    fit_mixtures,
    nearest,
)
from spkframe.plugin import (
    Arrays,
    AudioError,
    Channels,
    Facts,
    Floats,
    Frames,
    Ints,
    Model,
    Rng,
    Step,
    hookimpl,
    option,
)

_OLVQ_RATE = 0.3
_LVQ_RATE = 0.03

_FRAMES_PER_COMPONENT = 5


@dataclass(frozen=True)
class Vq(Model):
    """A binary-splitting codebook. A frame scores minus its distance to the nearest codeword.

    To reach a size that is no power of two, the last round splits only the cells with the most
    distortion. A speaker with fewer distinct frames than `codewords` gets one codeword for each.
    """

    name = "vq"

    codewords: int = option(40, "The size of each codebook", minimum=1, maximum=8192)
    iterations: int = option(10, "Rounds of k-means after each split", minimum=1, maximum=1000)
    squared: bool = option(False, "Score the squared L2 distance, not the distance itself")

    def default_scorer(self) -> str:
        return "likelihood"

    def enroll(self, frames: Frames, rng: Rng) -> Arrays:
        if not len(frames):
            raise AudioError(f"{self.name} has no frames of speech to learn from")
        return {"codebook": binary_split(frames.values, self.codewords, self.iterations)}

    def log_likelihoods(self, speakers: Sequence[Arrays]) -> Callable[[Floats], Floats]:
        squared_distances = CodebookScorer([speaker["codebook"] for speaker in speakers])

        def score(values: Floats) -> Floats:
            distances = squared_distances(values)
            if not self.squared:
                np.sqrt(distances, out=distances)
            return np.negative(distances, out=distances)

        return score


@dataclass(frozen=True)
class Lvq(Vq):
    """Codebooks refined by Kohonen's supervised LVQ (Lin et al., section 2.1).

    It starts from each speaker's `vq` codebook. Each step takes one frame x, in random order, and
    moves the nearest codeword m of any speaker by `s * a * (x - m)`, with s = +1 if it is the right
    speaker's and -1 if not.

    - `lvq1`: a falls linearly from `rate` to 0.
    - `olvq1`: each codeword has its own a, which becomes `a / (1 + s a)`, at most `rate`.
    - `lvq2.1`: moves the two nearest if just one is right and `d1 / d2 > (1 - w) / (1 + w)`.
    - `lvq3`: as `lvq2.1`, and attracts both by `epsilon * a` if both are right.

    A speaker's model depends on who else is enrolled.
    """

    name = "lvq"

    rule: Literal["lvq1", "olvq1", "lvq2.1", "lvq3"] = option("lvq1", "How codewords move")
    rate: float | None = option(
        None, "a at the start; by default 0.3 for olvq1, else 0.03", minimum=0, maximum=0.9
    )
    steps_per_codeword: int = option(40, "The length of training", minimum=0, maximum=10_000)
    window: float = option(0.3, "w of lvq2.1 and lvq3", minimum=0, maximum=1)
    epsilon: float = option(0.1, "The share of a by which lvq3 attracts", minimum=0, maximum=1)

    def is_joint(self) -> bool:
        return True

    def refine(
        self, speakers: Sequence[Arrays], frames: Sequence[Frames], rng: Rng
    ) -> Sequence[Arrays]:
        if len(speakers) < 2:
            return speakers
        sizes = [len(speaker["codebook"]) for speaker in speakers]
        values = np.concatenate([enrolment.values for enrolment in frames])
        labels = np.repeat(np.arange(len(frames)), [len(enrolment) for enrolment in frames])
        order = np.resize(rng.permutation(len(values)), self.steps_per_codeword * sum(sizes))
        trained = self.train(
            np.concatenate([speaker["codebook"] for speaker in speakers]),
            np.repeat(np.arange(len(speakers)), sizes),
            values[order],
            labels[order],
        )
        return [{"codebook": codebook} for codebook in np.split(trained, np.cumsum(sizes)[:-1])]

    def train(self, codewords: Floats, word_labels: Ints, values: Floats, labels: Ints) -> Floats:
        """`codewords` [codeword, channel] after one step for each row of `values`, in order."""
        centre = codewords.mean(axis=0)
        words, points = codewords - centre, values - centre
        # augmented @ table is |x|^2 / 2 - |x - m|^2 / 2 for every codeword m at once.
        augmented = np.column_stack([points, np.ones(len(points))]).astype(np.float32)
        table = np.ascontiguousarray(np.vstack([words.T, -np.vecdot(words, words) / 2]), np.float32)

        def move(word: int, point: Floats, share: float) -> None:
            moved = words[word]
            moved += share * (point - moved)
            table[:-1, word], table[-1, word] = moved, -moved.dot(moved) / 2

        default = _OLVQ_RATE if self.rule == "olvq1" else _LVQ_RATE
        start = default if self.rate is None else self.rate
        word_rates = [start] * len(words)
        speaker_of = word_labels.tolist()
        least_ratio = ((1 - self.window) / (1 + self.window)) ** 2
        for step, (point, label) in enumerate(zip(points, labels.tolist(), strict=True)):
            closeness = augmented[step].dot(table)
            first = int(closeness.argmax())
            rate = start * (1 - step / len(points))
            sign = 1 if speaker_of[first] == label else -1
            if self.rule == "lvq1":
                move(first, point, sign * rate)
            elif self.rule == "olvq1":
                rate = word_rates[first]
                move(first, point, sign * rate)
                word_rates[first] = min(start, rate / (1 + sign * rate))
            else:
                closeness[first] = -np.inf
                second = int(closeness.argmax())
                right_count = (speaker_of[first], speaker_of[second]).count(label)
                if right_count == 1:
                    near, far = point - words[first], point - words[second]
                    if near.dot(near) > least_ratio * far.dot(far):
                        move(first, point, sign * rate)
                        move(second, point, -sign * rate)
                elif right_count == 2 and self.rule == "lvq3":
                    move(first, point, self.epsilon * rate)
                    move(second, point, self.epsilon * rate)
        trained: Floats = words + centre
        return trained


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
        by_cell = [mixture.arrays() for mixture in mixtures]
        joined = {name: np.concatenate([arrays[name] for arrays in by_cell]) for name in by_cell[0]}
        return {**joined, "sizes": np.array([len(mixture) for mixture in mixtures])}

    def log_likelihoods(self, speakers: Sequence[Arrays]) -> Callable[[Floats], Floats]:
        return MixtureScorer([_cells(speaker) for speaker in speakers])


def _cells(speaker: Arrays) -> list[Mixture]:
    cuts = np.cumsum(speaker["sizes"])[:-1]
    parts = (np.split(speaker[name], cuts) for name in ("weights", "means", "covariances"))
    return [Mixture(*arrays) for arrays in zip(*parts, strict=True)]


@hookimpl
def register_models() -> list[type[Step]]:
    return [Vq, Lvq, Vqgmm]
