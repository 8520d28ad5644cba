"""The five kinds of step, in the order that a pipeline runs them. Plugins subclass these."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal, TypeAlias

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Arrays, Bools, Floats, Ints, Rng
from spkframe.data.frames import Audio, Channels, Frames, Quality
from spkframe.data.options import Configurable, option
from spkframe.data.scores import Blocks, Cohort, Scores

if TYPE_CHECKING:
    from spkframe.plugin.training import Training

Use: TypeAlias = Literal["background", "enroll", "test", "tuning_test"]
Source: TypeAlias = Literal["background", "tuning"]
Facts: TypeAlias = dict[str, float | int | str]
Compare: TypeAlias = Callable[[Sequence[Frames]], Sequence[Blocks]]
"""Scores a few tests against a fixed list of speakers. Threads call it at the same time."""


@dataclass(frozen=True)
class Step(Configurable, ABC):
    """Options, plus the named arrays that `fit` returned. A step never changes its input."""

    enabled: bool = option(True, "Set to false to leave the step out")
    state: Arrays = field(default_factory=dict, kw_only=True, compare=False, repr=False)

    needs: ClassVar[tuple[str, ...]] = ()
    """The kinds of input that it accepts, one of which must be given; empty accepts any."""

    def learns_from(self) -> set[Source]:
        """The speech that `fit` uses. The core calls `fit` only if there is some."""
        return set()

    def fit(self, training: "Training") -> Arrays:
        """Learn the arrays that become `self.state`."""
        raise NotImplementedError(f"{self.name} has learns_from() but no fit()")

    def facts(self, channels: Channels | None) -> Facts:
        """What a report should say of the fitted step, given the channels that reach it."""
        return {}

    def notes(self) -> list[str]:
        """Sentences to print under the table, where the step changes how its figures read."""
        return []


@dataclass(frozen=True)
class FrontStep(Step):
    """A step in a system's `frontend` list: a frontend, or a selector of frames or channels."""

    apply_to: tuple[Use, ...] = option(
        ("background", "enroll", "test", "tuning_test"), "The speech that the step applies to"
    )

    gives: ClassVar[str | None] = None
    """The `Channels.kind` of its output, or None if that is the kind of its input."""


@dataclass(frozen=True)
class AudioFilter(FrontStep):
    """Audio to audio. It may change the sample rate, but not the duration."""

    kind = "frontend"

    @abstractmethod
    def apply(self, audio: Audio, rng: Rng) -> Audio: ...


@dataclass(frozen=True)
class SpeechDetector(AudioFilter):
    """Voice activity detection. `apply` gives the same samples, with `speech` and `quality`.

    The core then drops the frames whose middle is outside `speech`. `quality` must hold `seconds`
    (of speech), `bandwidth` (Hz), `snr` (dB) and `clipping` (the share of the speech's samples).
    Raise `AudioError` with the cause if there is no speech.
    """

    priority: ClassVar[int] = 0
    """A library whose system has no detector screens its recordings with the highest."""


@dataclass(frozen=True)
class Analyzer(FrontStep):
    """Audio to frames. Audio too short for one frame gives no frames, not an error."""

    kind = "frontend"

    stored: ClassVar[bool] = False
    """True if its frames come with the recording, as users' own embeddings do; `apply` is then
    never called."""

    @abstractmethod
    def apply(self, audio: Audio) -> Frames: ...


@dataclass(frozen=True)
class FrameStep(FrontStep):
    """Frames to frames. Its input always has at least one frame."""

    per_take: ClassVar[bool] = True
    """Whether it sees each take (one session's audio, up to 5 minutes) or the whole excerpt."""

    @abstractmethod
    def apply(self, frames: Frames, rng: Rng) -> Frames: ...


@dataclass(frozen=True)
class FrameFilter(FrameStep):
    """Computes new frames from frames: deltas, mean removal, an embedding, a projection."""

    kind = "frontend"


@dataclass(frozen=True)
class FrameSelector(FrameStep):
    kind = "selector"

    @abstractmethod
    def keep(self, frames: Frames, rng: Rng) -> Bools:
        """[frame] which frames stay."""

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        return frames[self.keep(frames, rng)]


@dataclass(frozen=True)
class ChannelSelector(FrameStep):
    kind = "selector"

    @abstractmethod
    def keep(self, channels: Channels) -> Ints:
        """The columns that stay, counted from 0."""

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        return frames.with_channels(self.keep(frames.channels))


@dataclass(frozen=True)
class Model(Step):
    """Turns each speaker's frames into named arrays.

    A model with `enroll` and `log_likelihood` works with every scorer of frames, and so with
    subbands, pruning and explanations.
    """

    kind = "model"

    def gives(self) -> set[str]:
        """What scorers may ask of it; see `Scorer.needs`."""
        return {"frame_scores"}

    def default_scorer(self) -> str | None:
        """The scorer of a system that names none. None takes the scorer marked `default`."""
        return None

    @abstractmethod
    def enroll(self, frames: Frames, rng: Rng) -> Arrays:
        """One speaker's model. Raise `AudioError` if the frames are too few for it."""

    def is_joint(self) -> bool:
        """Whether `refine` must see all speakers together after `enroll`."""
        return False

    def refine(
        self, speakers: Sequence[Arrays], frames: Sequence[Frames], rng: Rng
    ) -> Sequence[Arrays]:
        """Train the enrolled speakers' models against each other."""
        return speakers

    def log_likelihood(self, speaker: Arrays, values: Floats) -> Floats:
        """[frame] how well each row of `values` [frame, channel] fits; higher is better."""
        raise NotImplementedError(f"{self.name} gives frame scores but has no log_likelihood()")

    def log_likelihoods(self, speakers: Sequence[Arrays]) -> Callable[[Floats], Floats]:
        """A function from [frame, channel] to [model, frame]. Override it to batch models."""

        def score(values: Floats) -> Floats:
            scores = np.stack([self.log_likelihood(each, values) for each in speakers])
            if scores.shape[1:] != (len(values),):
                raise SpkframeError(
                    f"log_likelihood() of '{self.name}' must give one value for each of the "
                    f"{len(values)} frames, but gave the shape {scores.shape[1:]}."
                )
            return scores

        return score

    def bands(self, channels: Channels) -> Floats:
        """[band, 2] Hz: the bands of its block scores."""
        return np.array([channels.band])

    def compare(self, scorer: "Scorer", speakers: Sequence[Arrays]) -> Compare:
        """Apply `scorer`. A model made of other models applies it to each of them."""
        return scorer.against(self, speakers)


@dataclass(frozen=True)
class Scorer(Step):
    """Compares tests with many models at once. Its `needs` are matched to `Model.gives()`."""

    kind = "scorer"

    per_frame: ClassVar[bool] = False
    """True if it gives many segments, so that a long test may be scored in pieces."""
    default: ClassVar[bool] = False
    """True if it serves models that name no scorer and give what it needs."""

    @abstractmethod
    def against(self, model: Model, speakers: Sequence[Arrays]) -> Compare:
        """Prepare `speakers` once. For chosen pairs, the core passes just the models chosen."""


@dataclass(frozen=True)
class BlockStep(Step):
    """A step in a system's `blocks` list: normalizers, then at most one selector."""

    among_models: ClassVar[bool] = False
    """True if a model's result depends on the others, so all are scored, and at least two."""


@dataclass(frozen=True)
class BlockNormalizer(BlockStep):
    kind = "normalizer"

    @abstractmethod
    def apply(self, blocks: Blocks) -> Blocks: ...


@dataclass(frozen=True)
class BlockSelector(BlockStep):
    kind = "selector"

    @abstractmethod
    def keep(self, blocks: Blocks) -> Bools:
        """[model, band, segment] the blocks that count; at least one for each model."""

    def reduce(self, blocks: Blocks) -> Floats:
        """[model] the mean of the blocks kept. Override it only to get the same result faster."""
        mean: Floats = blocks.values.mean(axis=(1, 2), dtype=np.float64, where=self.keep(blocks))
        return mean


@dataclass(frozen=True)
class ScoreNormalizer(Step):
    """Rescales whole-utterance scores. A test's result must not depend on other tests."""

    kind = "normalizer"

    calibrates: ClassVar[bool] = False
    """True if its output is a natural-log likelihood ratio."""

    def cohorts(self) -> set[Cohort]:
        """The extra scores that `apply` needs."""
        return set()

    @abstractmethod
    def apply(self, scores: Scores) -> Floats:
        """New values, shaped like `scores.values`."""

    def threshold(self, speakers: int) -> float:
        """If it `calibrates`: the ratio above which one of so many enrolled speakers is named.

        Bayes' rule gives log N, if a stranger is as likely as all N speakers together. Small
        libraries get more, as they show little of how alike their recordings are. Verifying is
        identifying among one speaker.
        """
        return math.log(speakers + 2) + 0.2

    def doubts(self, speakers: int, quality: Quality) -> list[str]:
        """If it `calibrates`: short reasons why it is cautious about a test of this quality."""
        return []
