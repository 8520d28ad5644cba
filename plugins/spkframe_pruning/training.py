"""Pruning during training, which Besacier et al. leave as future work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spkframe.plugin import (
    Arrays,
    Floats,
    Frames,
    Model,
    ModelWrapper,
    Rng,
    SpkframeError,
    option,
    required,
)
from spkframe_pruning.blocks import check_share, kept_count

FRAMES_AT_ONCE = 2048


@dataclass(frozen=True)
class PrunedTraining(ModelWrapper):
    """Trains any model again on the frames that set its speaker apart (Besacier et al., 6.3).

    Our reading, since the paper only proposes it: every speaker is enrolled on all their frames;
    each frame is then scored by its own model less the best other model; and the speaker is
    enrolled again on the best `share`. A speaker who is enrolled alone keeps every frame. To prune
    each band's training, make this the model of `subbands`.
    """

    name = "pruned_training"

    model: Model = required("The model to train; it must score frames")
    share: float = option(0.9, "The part of each speaker's frames kept")

    def check(self) -> None:
        check_share(self.share)
        if "frame_scores" not in self.model.output_kinds():
            raise SpkframeError(f"the model '{self.model.name}' does not score frames")

    def is_joint(self) -> bool:
        return True

    def refine(
        self, speakers: Sequence[Arrays], frames: Sequence[Frames], rng: Rng
    ) -> Sequence[Arrays]:
        speakers = self.inner.refine(speakers, frames, rng)
        if len(speakers) < 2:
            return speakers
        score = self.inner.log_likelihoods(speakers)
        kept = [self._best_frames(each, row, score) for row, each in enumerate(frames)]
        return self.inner.refine([self.enroll(each, rng) for each in kept], kept, rng)

    def _best_frames(self, frames: Frames, row: int, score: Callable[[Floats], Floats]) -> Frames:
        margins = []
        for start in range(0, len(frames), FRAMES_AT_ONCE):
            scores = score(frames.values[start : start + FRAMES_AT_ONCE])
            margins.append(scores[row] - np.delete(scores, row, axis=0).max(axis=0))
        best_first = np.argsort(-np.concatenate(margins), kind="stable")
        return frames[np.sort(best_first[: kept_count(self.share, len(frames))])]
