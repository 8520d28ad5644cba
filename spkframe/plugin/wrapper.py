"""The base class of a model that changes one thing about another model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from spkframe._utils.notes import Note
from spkframe.data.arrays import Arrays, Floats, Rng
from spkframe.data.frames import Channels, Frames
from spkframe.data.options import required
from spkframe.plugin.steps import Compare, Facts, Model, Scorer, Source
from spkframe.plugin.system import Pipeline
from spkframe.plugin.training import Training


@dataclass(frozen=True)
class ModelWrapper(Model):
    """A model that learns, enrols and scores exactly as the one in its option `model` does.

    Required: nothing more than any `Step`.
    Optional: override any member of `Model`, and call `self.inner`, which is the fitted model.
    """

    model: Model = required("The model inside")

    @cached_property
    def inner(self) -> Model:
        return replace(self.model, state=self.state)

    def needs(self) -> set[str]:
        return self.model.input_kinds()

    def gives(self) -> set[str]:
        return self.model.output_kinds()

    def default_scorer(self) -> str | None:
        return self.model.default_scorer()

    def learns_from(self) -> set[Source]:
        return self.model.learns_from()

    def fit(self, training: Training) -> Arrays:
        rest = training.rest
        alone = Pipeline((), self.model, rest.scorer, sample_rate=rest.sample_rate)
        return training.fit(alone).model.state

    def facts(self, channels: Channels | None) -> Facts:
        return self.inner.facts(channels)

    def notes(self) -> Sequence[Note | str]:
        return self.inner.notes()

    def enroll(self, frames: Frames, rng: Rng) -> Arrays:
        return self.inner.enroll(frames, rng)

    def is_joint(self) -> bool:
        return self.inner.is_joint()

    def refine(
        self, speakers: Sequence[Arrays], frames: Sequence[Frames], rng: Rng
    ) -> Sequence[Arrays]:
        return self.inner.refine(speakers, frames, rng)

    def log_likelihoods(self, speakers: Sequence[Arrays]) -> Callable[[Floats], Floats]:
        if self._overrides("log_likelihood"):
            return super().log_likelihoods(speakers)
        return self.inner.log_likelihoods(speakers)

    def bands(self, channels: Channels) -> Floats:
        return self.inner.bands(channels)

    def compare(self, scorer: Scorer, speakers: Sequence[Arrays]) -> Compare:
        if self._overrides("log_likelihood") or self._overrides("log_likelihoods"):
            return scorer.against(self, speakers)
        return self.inner.compare(scorer, speakers)

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(ModelWrapper, method)
