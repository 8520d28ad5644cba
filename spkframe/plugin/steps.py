"""The base of all steps, and the five kinds in a pipeline, in order. Plugins subclass these."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.notes import Note
from spkframe.data.arrays import Arrays, Bools, Floats, Ints, Rng
from spkframe.data.frames import Audio, Channels, Frames, Quality
from spkframe.data.options import Configurable, option
from spkframe.data.scores import Blocks, Cohort, Scores
from spkframe.data.tasks import TaskName

if TYPE_CHECKING:
    from spkframe.plugin.training import Training

Use: TypeAlias = Literal["background", "enroll", "test", "tuning_test"]
Source: TypeAlias = Literal["background", "tuning"]
Facts: TypeAlias = dict[str, float | int | str]
Compare: TypeAlias = Callable[[Sequence[Frames]], Sequence[Blocks]]
"""Scores a few tests against a fixed list of speakers. Threads may call it at the same time."""

NORMALISED_BY_ENROLLED = (
    "Scores are normalised by the other enrolled speakers. That flatters verification, except "
    "against never-enrolled impostors."
)
"""For the `notes` of any step of which it is true."""


@dataclass(frozen=True)
class Step(Configurable, ABC):
    """Options, plus the named arrays that `fit` returned. A step never changes its input.

    Required: `@dataclass(frozen=True)`, a `name`, a docstring, and what its base class lists.
    Optional, on every step:
        needs, gives: the kinds of input that it accepts, and of output that it gives. Each is a
            word, several words, or a method that returns them. Steps that do not match are
            refused before any work. By default it accepts any kind, and gives the kind it got.
        learns_from(), fit(training): learn numeric arrays, which come back as `self.state`.
        facts(channels), notes(): values for the table, and sentences to print under it.
        check(): refuse options that make no sense together.
        outside_key(): name whatever else its results depend on, for the cache.
        migrate(options): bring the options that an earlier version stored up to date.
        former_names: other names under which earlier versions stored the step.
        ready_made_only: it exists only for a ready-made system, so lists of steps put it last.
    """

    enabled: bool = option(True, "Set to false to leave the step out")
    state: Arrays = field(default_factory=dict, kw_only=True, compare=False, repr=False)

    needs: ClassVar[Any] = ()
    gives: ClassVar[Any] = ()
    former_names: ClassVar[tuple[str, ...]] = ()
    ready_made_only: ClassVar[bool] = False

    @classmethod
    def migrate(cls, options: dict[str, Any]) -> dict[str, Any]:
        """Today's options, from those that any version of the step stored in a library."""
        return options

    def input_kinds(self) -> set[str]:
        """What `needs` declares."""
        return _kinds(self.needs)

    def output_kinds(self) -> set[str]:
        """What `gives` declares."""
        return _kinds(self.gives)

    def accepts(self, kinds: set[str]) -> bool:
        """Whether it can follow a step that gives `kinds`."""
        return not self.input_kinds() or not kinds.isdisjoint(self.input_kinds())

    def learns_from(self) -> set[Source]:
        """The speech that `fit` uses. The core calls `fit` only if there is some."""
        return set()

    def fit(self, training: "Training") -> Arrays:
        """Learn the arrays that become `self.state`."""
        raise NotImplementedError(f"{self.name} has learns_from() but no fit()")

    def facts(self, channels: Channels | None) -> Facts:
        """What a report should say of the fitted step, given the channels that reach it."""
        return {}

    def notes(self) -> Sequence[Note | str]:
        """Sentences to print under the table, where the step changes how its figures read."""
        return []


def _kinds(declared: Any) -> set[str]:
    kinds = declared() if callable(declared) else declared
    return {kinds} if isinstance(kinds, str) else set(kinds or ())


@dataclass(frozen=True)
class OuterStep(Step):
    """A step that a system holds outside its pipeline, one of each kind. It is never fitted.

    `system.OUTER_STEPS` lists the kinds. A system that names none of a kind gets the usual one.
    """

    priority: ClassVar[int] = 0
    """The usual one is the highest that can run. 0 is never chosen."""
    needs_network: ClassVar[bool] = False
    tasks: ClassVar[tuple[TaskName, ...]] = ()
    """Those whose runs use this kind. Any other run refuses a system that names one."""


@dataclass(frozen=True)
class FrontStep(Step):
    """A step in a system's `frontend` list: a frontend, or a selector of frames or channels.

    Required: what `AudioFilter`, `Analyzer` or `FrameStep` lists; subclass one of those.
    Optional: `gives`, the one `Channels.kind` of its output, if that differs from its input's;
    `prepare(earlier, rate)`, to settle the options of the steps before it; and `without_windows()`,
    if it adds windows (`Frames.is_window`).
    """

    apply_to: tuple[Use, ...] = option(
        ("background", "enroll", "test", "tuning_test"), "The speech that the step applies to"
    )

    def prepare(self, earlier: Sequence["FrontStep"], rate: int) -> Sequence["FrontStep"]:
        """The steps before it, with any options that it settles. It may refuse them."""
        return earlier

    def without_windows(self) -> "FrontStep":
        """The step as it runs on speech that is no test, or that must be taken whole."""
        return self

    def for_export(self) -> "FrontStep | None":
        """The step as `embed` runs it, for vectors that other tools read. None leaves it out."""
        return self

    def only_whole_voices(self) -> bool:
        """Whether a fused system goes without it for stretches, `embed` and parts of tests."""
        return False


@dataclass(frozen=True)
class AudioFilter(FrontStep):
    """Audio to audio. It may change the sample rate, but not the duration.

    Required: `apply(audio, rng)`, which gives `Audio` with `samples` [sample] float32.
    The core carries `Audio.speech` and `Audio.quality` past a filter that gives neither.
    Optional: `needs_other_voices()`, true if `apply` calls `audio.other_voice`.
    """

    kind = "frontend"

    def needs_other_voices(self) -> bool:
        """Whether it mixes in background speech, which only a run on trials can give it."""
        return False

    @abstractmethod
    def apply(self, audio: Audio, rng: Rng) -> Audio: ...


@dataclass(frozen=True)
class SpeechDetector(AudioFilter):
    """Voice activity detection. The core drops the frames that are outside the speech.

    A frame stays if its middle is in a segment, or a segment's middle is in it. An analyzer that
    gives embeddings gets each recording's speech, joined, instead.

    Required: `apply(audio, rng)`, which gives `Audio` with the same samples, and with
        speech: [segment, 2] float, the start and end of each in seconds, in order.
        quality: a number for each of `seconds` (of speech), `bandwidth` (Hz), `snr` (dB) and
            `clipping` (the share of the speech's samples). It may add other measures.
        It raises `AudioError` with the cause if there is no speech.
    Optional: `priority`. A library whose system has no detector screens with the highest.
    """

    priority: ClassVar[int] = 0


@dataclass(frozen=True)
class Analyzer(FrontStep):
    """Audio to frames. Audio too short for one frame gives no frames, not an error.

    Required: `apply(audio)`, which gives `Frames(values, channels, times, energy)`:
        values: [frame, channel] float32.
        channels: `Channels(kind, edges)`, where `edges` is [channel, 2] float, in Hz.
        times: [frame, 2] float, each frame's start and end in seconds.
        energy: [frame] float, in dB. `spkframe.numerics.Framing` computes this and `times`.
    Optional:
        gives: the `kind` of its channels, which later steps may need.
        stored: true if its frames come with the recording, as users' own embeddings do. `apply`
            is then never called.
    """

    kind = "frontend"

    stored: ClassVar[bool] = False

    @abstractmethod
    def apply(self, audio: Audio) -> Frames: ...


@dataclass(frozen=True)
class FrameStep(FrontStep):
    """Frames to frames. Its input always has at least one frame.

    Required: what `FrameFilter`, `FrameSelector` or `ChannelSelector` lists.
    Optional: `per_take`. By default it sees each take (one session's audio, up to 5 minutes)
    apart. If false, it sees the whole enrolment or test at once.
    """

    per_take: ClassVar[bool] = True

    @abstractmethod
    def apply(self, frames: Frames, rng: Rng) -> Frames: ...


@dataclass(frozen=True)
class FrameFilter(FrameStep):
    """Computes new frames from frames: deltas, mean removal, an embedding, a projection.

    Required: `apply(frames, rng)`, which gives `Frames` with `values` [frame, channel] float32.
    `frames.with_values(values, channels)` converts them, and keeps the times and the rest.
    Optional: `per_take`; and `gives`, if it changes the kind of the channels.
    """

    kind = "frontend"


@dataclass(frozen=True)
class FrameSelector(FrameStep):
    """Keeps some frames.

    Required: `keep(frames, rng)`, which gives [frame] bool, true for those that stay.
    Optional: `per_take`.
    """

    kind = "selector"

    @abstractmethod
    def keep(self, frames: Frames, rng: Rng) -> Bools: ...

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        return frames[self.keep(frames, rng)]


@dataclass(frozen=True)
class ChannelSelector(FrameStep):
    """Keeps the same channels of every frame.

    Required: `keep(channels)`, which gives [kept] int, the columns that stay, counted from 0.
    Optional: only what every `Step` has.
    """

    kind = "selector"

    @abstractmethod
    def keep(self, channels: Channels) -> Ints: ...

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        return frames.with_channels(self.keep(frames.channels))


@dataclass(frozen=True)
class Model(Step):
    """Turns each speaker's frames into named arrays, and scores frames against them.

    Required:
        enroll(frames, rng): a dict of numeric arrays, from `frames.values` [frame, channel]
            float32. `frames.quality` has the speech detector's measures, if there is one.
        log_likelihood(speaker, values): [frame] float. With it, the model works with subbands,
            pruning and explanations. A model that has a scorer of its own may leave it out.
    Optional:
        log_likelihoods(speakers): in place of `log_likelihood`, to score many models at once.
        gives, default_scorer(): pair it with a scorer that `needs` one of those kinds.
        is_joint(), refine(speakers, frames, rng): train the speakers against each other.
        bands(channels), compare(scorer, speakers): for a model that scores bands apart.
    """

    kind = "model"

    def gives(self) -> Any:
        return {"frame_scores"}

    def default_scorer(self) -> str | None:
        """The scorer of a system that names none. None takes a scorer marked `default`."""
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
        if type(self).log_likelihoods is Model.log_likelihoods:
            raise NotImplementedError(f"{self.name} gives frame scores but has no log_likelihood()")
        scores: Floats = self.log_likelihoods([speaker])(values)[0]
        return scores

    def log_likelihoods(self, speakers: Sequence[Arrays]) -> Callable[[Floats], Floats]:
        """A function from [frame, channel] to [model, frame]."""

        def score(values: Floats) -> Floats:
            scores = np.stack([self.log_likelihood(speaker, values) for speaker in speakers])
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
    """Compares tests with many models at once.

    Required: `against(model, speakers)`, which gives a function from a list of tests (`Frames`)
    to one `Blocks(values, bands, times)` for each:
        values: [model, band, segment] float32, and higher is better. One score for a whole test
            has the shape [model, 1, 1], as `Blocks.whole` gives it.
        bands: [band, 2] float, in Hz, as `model.bands(test.channels)` gives them.
        times: [segment, 2] float, each segment's start and end in seconds.
    Optional:
        needs: what it asks of the model; `frame_scores` is `model.log_likelihoods`.
        per_frame: true if it gives many segments, so that a long test may be scored in pieces.
        default: true to serve models that give what it needs and name no scorer. It never
            displaces a bundled scorer.
    """

    kind = "scorer"

    per_frame: ClassVar[bool] = False
    default: ClassVar[bool] = False

    @abstractmethod
    def against(self, model: Model, speakers: Sequence[Arrays]) -> Compare:
        """Prepare `speakers` once. For chosen pairs, the core passes just the models chosen."""


@dataclass(frozen=True)
class BlockStep(Step):
    """A step in a system's `blocks` list: normalizers, then at most one selector.

    Required: what `BlockNormalizer` or `BlockSelector` lists.
    Optional: `among_models`, true if a model's result depends on the others. All of them are
    then scored, there must be at least two, and a note says that this flatters verification.
    """

    among_models: ClassVar[bool] = False

    def notes(self) -> Sequence[Note | str]:
        return [NORMALISED_BY_ENROLLED] if self.among_models else []


@dataclass(frozen=True)
class BlockNormalizer(BlockStep):
    """Rescales one test's block scores.

    Required: `apply(blocks)`, which gives `Blocks` with `values` [model, band, segment] float32,
    usually through `blocks.with_values`.
    Optional: `among_models`.
    """

    kind = "normalizer"

    @abstractmethod
    def apply(self, blocks: Blocks) -> Blocks: ...


@dataclass(frozen=True)
class BlockSelector(BlockStep):
    """Chooses the blocks that make a trial's score, which is usually their mean.

    Required: `keep(blocks)`, which gives [model, band, segment] bool, with at least one true for
    each model.
    Optional:
        among_models: as for any block step.
        pools(): true to score the kept embeddings together, in place of the mean of their scores.
        reduce(blocks): to get the same result faster or, if it pools, to adjust that score.
    """

    kind = "selector"

    @abstractmethod
    def keep(self, blocks: Blocks) -> Bools: ...

    def pools(self) -> bool:
        """Whether it uses `blocks.embeddings` and `blocks.pooled`, which only embeddings give."""
        return False

    def reduce(self, blocks: Blocks) -> Floats:
        """[model] the score of the blocks kept."""
        if self.pools():
            return blocks.pooled_scores(self.keep(blocks))
        mean: Floats = blocks.values.mean(axis=(1, 2), dtype=np.float64, where=self.keep(blocks))
        return mean


@dataclass(frozen=True)
class ScoreNormalizer(Step):
    """Rescales whole-utterance scores. A test's result must not depend on other tests.

    Required: `apply(scores)`, which gives floats shaped like `scores.values`. That is [model,
    test] or, for chosen pairs, [trial]. Indexing with `scores.model` or `scores.test` lines an
    array up with either, as in `scores.test_quality["snr"][scores.test]`. That mapping, and
    `model_quality`, hold the speech detector's measures, and are empty without a detector.
    Optional:
        cohorts(): the `Cohort`s that `apply` reads from `scores.cohorts`.
        calibrates: true if its output is a natural-log likelihood ratio.
        threshold(speakers), threshold_for(false_accept, speakers), doubts(speakers, quality): how
            a library decides, if it calibrates.
    """

    kind = "normalizer"

    calibrates: ClassVar[bool] = False

    def cohorts(self) -> set[Cohort]:
        """The extra scores that `apply` needs."""
        return set()

    @abstractmethod
    def apply(self, scores: Scores) -> Floats: ...

    def threshold(self, speakers: int) -> float:
        """If it `calibrates`: the ratio above which one of so many enrolled speakers is named.

        Bayes' rule gives log N, if a stranger is as likely as all N speakers together. Small
        libraries get more, as they show little of how alike their recordings are. Verifying is
        identifying among one speaker.
        """
        return math.log(speakers + 2) + 0.2

    def threshold_for(self, false_accept: float, speakers: int) -> float:
        """If it `calibrates`: the ratio that this share of strangers exceed on any of `speakers`.

        If strangers' calibrated ratios are normal with a mean of -m, their variance is 2m. The
        share above t is then greatest where m = t, which puts t at sqrt(2t) deviations. So this
        holds however well or badly the system tells voices apart.
        """
        rate_per_speaker = -math.expm1(math.log1p(-false_accept) / speakers)
        deviations = -NormalDist().inv_cdf(rate_per_speaker)
        return deviations * abs(deviations) / 2

    def doubts(self, speakers: int, quality: Quality) -> list[str]:
        """If it `calibrates`: short reasons why it is cautious about a test of this quality."""
        return []
