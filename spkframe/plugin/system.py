"""A system: the steps that take audio to one score per trial."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal, Self, TypeAlias

from spkframe.data.arrays import Arrays, nest, unnest
from spkframe.data.scores import Cohort
from spkframe.plugin.diarization import Clusterer, Segmenter, TwoChannelRule
from spkframe.plugin.people import EnrolmentCheck, LiveRule
from spkframe.plugin.recalibration import Recalibration
from spkframe.plugin.steps import (
    AudioFilter,
    BlockSelector,
    BlockStep,
    FrontStep,
    Model,
    OuterStep,
    ScoreNormalizer,
    Scorer,
    Source,
    Step,
)

Voices: TypeAlias = Literal["one", "closest"]
"""A test is scored whole, as one voice. Or it is divided among the people who speak in it, and each
model gets the score of the closest."""

OUTER_STEPS: dict[str, type[OuterStep]] = {
    base.kind: base for base in (Segmenter, Clusterer, TwoChannelRule, EnrolmentCheck, LiveRule)
}
"""The base class of each kind of step outside the pipeline. The key is the class's `kind`, a
field of `OuterSettings`, and the word in recipes and stored systems. Its hook is `register_KEYs`.
"""


@dataclass(frozen=True, kw_only=True)
class OuterSettings:
    """What counts only on the outermost system, and not on its parts. None is the usual step."""

    voices: Voices = "one"
    segmenter: Segmenter | None = None
    clusterer: Clusterer | None = None
    two_channel_rule: TwoChannelRule | None = None
    enrolment_check: EnrolmentCheck | None = None
    live_rule: LiveRule | None = None

    @property
    def outer_steps(self) -> dict[str, OuterStep]:
        """Those that the system names, by kind."""
        steps = {kind: getattr(self, kind) for kind in OUTER_STEPS}
        return {kind: step for kind, step in steps.items() if step is not None}


@dataclass(frozen=True)
class Pipeline(OuterSettings):
    """A system with a model of its own."""

    frontend: tuple[FrontStep, ...]
    model: Model
    scorer: Scorer
    blocks: tuple[BlockStep, ...] = ()
    normalizers: tuple[ScoreNormalizer, ...] = ()
    augment: tuple[AudioFilter, ...] = ()
    """Each adds one altered copy of the background speech to what steps learn from."""
    sample_rate: int = 16_000

    @property
    def selector(self) -> BlockSelector | None:
        return next((step for step in self.blocks if isinstance(step, BlockSelector)), None)

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*self.frontend, self.model, self.scorer, *self.blocks, *self.normalizers)

    def with_steps(self, steps: Iterable[Step]) -> Self:
        """The same system with each of `self.steps` replaced."""
        remaining: Iterator[Any] = iter(steps)
        return replace(
            self,
            frontend=tuple(islice(remaining, len(self.frontend))),
            model=next(remaining),
            scorer=next(remaining),
            blocks=tuple(islice(remaining, len(self.blocks))),
            normalizers=tuple(remaining),
        )


@dataclass(frozen=True)
class Fusion(OuterSettings):
    """The mean of other systems' scores, which a normalizer may reweigh (`Scores.parts`).

    With `fallback`, a trial gets the score of the first part that can score it instead.
    """

    parts: tuple["Pipeline | Fusion", ...]
    normalizers: tuple[ScoreNormalizer, ...] = ()
    fallback: bool = False

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*(step for part in self.parts for step in part.steps), *self.normalizers)

    def with_steps(self, steps: Iterable[Step]) -> Self:
        """The same system with each of `self.steps` replaced."""
        remaining: Iterator[Any] = iter(steps)
        parts = tuple(part.with_steps(islice(remaining, len(part.steps))) for part in self.parts)
        return replace(self, parts=parts, normalizers=tuple(remaining))


System = Pipeline | Fusion


def pipelines(system: System) -> list[Pipeline]:
    """The system itself, or all that it fuses."""
    if isinstance(system, Pipeline):
        return [system]
    return [pipeline for part in system.parts for pipeline in pipelines(part)]


def calibrator(system: System) -> ScoreNormalizer | None:
    """The step that makes the system's scores log-likelihood ratios, if they are."""
    if system.normalizers:
        last = system.normalizers[-1]
        return last if last.calibrates else None
    if isinstance(system, Fusion) and system.fallback and all(map(calibrator, system.parts)):
        return calibrator(system.parts[0])
    return None


def has_windows(system: System) -> bool:
    """Whether its tests are also embedded in short windows, for a selector to choose among."""
    frontend = (step for pipeline in pipelines(system) for step in pipeline.frontend)
    return any("test" in step.apply_to and step.without_windows() is not step for step in frontend)


def only_whole_voices(system: System) -> bool:
    """Whether it leaves stretches, `embed` and parts of tests to the systems it is fused with."""
    return any(isinstance(step, FrontStep) and step.only_whole_voices() for step in system.steps)


def with_original_calibration(system: System) -> System:
    """As it was before `spkframe calibrate`."""
    if isinstance(system, Fusion):
        system = replace(system, parts=tuple(map(with_original_calibration, system.parts)))
    if system.normalizers:
        *earlier, last = system.normalizers
        if isinstance(last, Recalibration):
            return replace(system, normalizers=(*earlier, *last.original()))
    return system


def learns_from(system: System) -> set[Source]:
    """The speech, besides enrolments, that the system still needs."""
    unfitted = [step for step in system.steps if not step.state]
    sources = {source for step in unfitted for source in step.learns_from()}
    if cohorts(system) - {Cohort.ENROLLED_MODELS, Cohort.ENROLLED_AUDIO}:
        sources.add("background")
    return sources


def mixing_voices(steps: Iterable[Step]) -> list[AudioFilter]:
    """Those of the steps that mix in background speech."""
    return [step for step in steps if isinstance(step, AudioFilter) and step.needs_other_voices()]


def sources_of(system: System) -> set[Source]:
    """The speech, besides enrolments and tests, that the system learns from or mixes in."""
    sources = learns_from(system)
    if mixing_voices(system.steps):
        sources.add("background")
    return sources


def cohorts(system: System) -> set[Cohort]:
    normalizers = [step for step in system.steps if isinstance(step, ScoreNormalizer)]
    return {cohort for normalizer in normalizers for cohort in normalizer.cohorts()}


def state_of(system: System) -> Arrays:
    """All that the system's steps have learned."""
    return nest({str(index): step.state for index, step in enumerate(system.steps)})


def with_state(system: System, state: Arrays) -> Any:
    """The inverse of `state_of`: the same kind of system, fitted."""
    states = unnest(state)
    return system.with_steps(
        replace(step, state=states.get(str(index), {})) for index, step in enumerate(system.steps)
    )
