"""Pruning during training, which paper A leaves as future work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spkframe.plugin import (
    Arrays,
    Channels,
    Compare,
    Facts,
    Floats,
    Frames,
    Model,
    Pipeline,
    Rng,
    Scorer,
    Source,
    SpkframeError,
    Training,
    option,
    required,
)
from spkframe_pruning.blocks import check_share, kept_count

FRAMES_AT_ONCE = 2048


@dataclass(frozen=True)
class PrunedTraining(Model):
    """Trains any model again on the frames that set its speaker apart (paper A, 6.3).

    Our reading, since the paper only proposes it: every speaker is enrolled on all their frames;
    each frame is then scored by its own model less the best other model; and the speaker is
    enrolled again on the best `share`. A speaker with no rival keeps every frame. To prune each
    band's training, make this the model of `subbands`.
    """

    name = "pruned_training"

    model: Model = required("The model to train; it must score frames")
    share: float = option(0.9, "The part of each speaker's frames kept")

    def check(self) -> None:
        check_share(self.share)
        if "frame_scores" not in self.model.gives():
            raise SpkframeError(f"the model '{self.model.name}' does not score frames")

    @property
    def needs(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.model.needs

    @cached_property
    def _fitted(self) -> Model:
        return replace(self.model, state=self.state)

    def gives(self) -> set[str]:
        return self.model.gives()

    def default_scorer(self) -> str | None:
        return self.model.default_scorer()

    def learns_from(self) -> set[Source]:
        return self.model.learns_from()

    def fit(self, training: Training) -> Arrays:
        rest = training.rest
        inner = Pipeline((), self.model, rest.scorer, sample_rate=rest.sample_rate)
        return training.fit(inner).model.state

    def facts(self, channels: Channels | None) -> Facts:
        return self._fitted.facts(channels)

    def notes(self) -> list[str]:
        return self._fitted.notes()

    def enroll(self, frames: Frames, rng: Rng) -> Arrays:
        return self._fitted.enroll(frames, rng)

    def is_joint(self) -> bool:
        return True

    def refine(
        self, speakers: Sequence[Arrays], frames: Sequence[Frames], rng: Rng
    ) -> Sequence[Arrays]:
        speakers = self._fitted.refine(speakers, frames, rng)
        if len(speakers) < 2:
            return speakers
        score = self._fitted.log_likelihoods(speakers)
        kept = [self._best_frames(each, row, score) for row, each in enumerate(frames)]
        return self._fitted.refine([self.enroll(each, rng) for each in kept], kept, rng)

    def _best_frames(self, frames: Frames, row: int, score: Callable[[Floats], Floats]) -> Frames:
        margins = []
        for start in range(0, len(frames), FRAMES_AT_ONCE):
            scores = score(frames.values[start : start + FRAMES_AT_ONCE])
            margins.append(scores[row] - np.delete(scores, row, axis=0).max(axis=0))
        best_first = np.argsort(-np.concatenate(margins), kind="stable")
        return frames[np.sort(best_first[: kept_count(self.share, len(frames))])]

    def log_likelihood(self, speaker: Arrays, values: Floats) -> Floats:
        return self._fitted.log_likelihood(speaker, values)

    def log_likelihoods(self, speakers: Sequence[Arrays]) -> Callable[[Floats], Floats]:
        return self._fitted.log_likelihoods(speakers)

    def bands(self, channels: Channels) -> Floats:
        return self._fitted.bands(channels)

    def compare(self, scorer: Scorer, speakers: Sequence[Arrays]) -> Compare:
        return self._fitted.compare(scorer, speakers)
