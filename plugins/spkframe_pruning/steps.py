"""Pruning of a test's blocks and of training frames, and the noise that the paper tests it in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spkframe.numerics import identification_margins
from spkframe.plugin import (
    Arrays,
    BlockNormalizer,
    Blocks,
    BlockSelector,
    Bools,
    Channels,
    Facts,
    Floats,
    FrameFilter,
    Frames,
    Model,
    ModelWrapper,
    OptionError,
    Outcome,
    Rng,
    Source,
    SpkframeError,
    Training,
    Use,
    option,
    required,
)

TUNED_SHARES = np.arange(20, 0, -1) / 20
FRAMES_AT_ONCE = 2048


def minus_best_other(scores: Floats) -> Floats:
    """Each of `scores` [model, ...] less the highest that any other model has there."""
    if len(scores) < 2:
        raise SpkframeError("best_other sets each model against the others. Enrol at least two.")
    # The best other is the best of all, except for the winner, for whom it is the runner-up.
    flat = scores.reshape(len(scores), -1)
    margins: Floats = flat - flat.max(axis=0)
    model, block = np.divmod(np.flatnonzero(margins == 0), flat.shape[1])
    margins[model, block] = -np.inf
    lead = -margins.max(axis=0)
    lead[np.bincount(block, minlength=len(lead)) > 1] = 0  # Joint winners lead by nothing.
    margins[model, block] = lead[block]
    return margins.reshape(scores.shape)


def kept_count(share: float, total: int) -> int:
    return max(1, round(share * total))


def check_share(share: float | None) -> None:
    if share is not None and not 0 < share <= 1:
        raise OptionError(
            f"share must be above 0 and at most 1 (half is 0.5), not {share}", "share"
        )


@dataclass(frozen=True)
class BestOther(BlockNormalizer):
    """Subtracts from each block score the best score of any other model (Besacier et al., 4.2).

    The result is -H of equations 10 and 13: above zero only for the model that wins the block.
    Scores then depend on who else is enrolled, and need at least two models.
    """

    name = "best_other"
    among_models = True

    def apply(self, blocks: Blocks) -> Blocks:
        return blocks.with_values(minus_best_other(blocks.values))


@dataclass(frozen=True)
class Prune(BlockSelector):
    """Averages only each model's own best blocks (Besacier et al., equation 14).

    Put `best_other` first, which makes blocks comparable. Time pruning is one band and many
    segments, frequency pruning is `subbands` and one segment, and time-frequency pruning has many
    of both. The paper's 150 of 300 is a share of 0.5, and its 4,500 of 7,200 is 0.625.

    Without a `share`, it tries 0.05, 0.1, ... 1 on the tuning speakers and takes the best
    identification rate. Our reading: equal rates go to the larger mean margin, in units of the
    margins' standard deviation.

    With `pool`, the kept embeddings are averaged and scored once, as one longer stretch of speech.
    """

    name = "prune"

    share: float | None = option(None, "The part of the blocks kept; by default it is tuned")
    count: int | None = option(None, "In place of a share: how many blocks, at most", minimum=1)
    pool: bool = option(False, "Pool the kept embeddings, and not their scores")

    def check(self) -> None:
        check_share(self.share)
        if self.share is not None and self.count is not None:
            raise OptionError("share and count both say how much is kept. Set one.", "count")

    def learns_from(self) -> set[Source]:
        return {"tuning"} if self.share is None and self.count is None else set()

    def pools(self) -> bool:
        return self.pool

    def fit(self, training: Training) -> Arrays:
        states = [{"share": np.array(share)} for share in TUNED_SHARES]
        outcomes = training.try_out([replace(self, state=state) for state in states])
        criteria = [_criterion(outcome) for outcome in outcomes]
        return states[criteria.index(max(criteria))]

    def facts(self, channels: Channels | None) -> Facts:
        return {} if self.count else {"share": self._share()}

    def keep(self, blocks: Blocks) -> Bools:
        scores = blocks.values.reshape(len(blocks.values), -1)
        dropped = self._dropped(scores)
        kept = np.zeros(scores.shape, bool)
        np.put_along_axis(kept, np.argpartition(scores, dropped)[:, dropped:], True, axis=1)
        return kept.reshape(blocks.values.shape)

    def reduce(self, blocks: Blocks) -> Floats:
        if self.pool:
            return super().reduce(blocks)
        scores = blocks.values.reshape(len(blocks.values), -1)
        dropped = self._dropped(scores)
        means: Floats = np.partition(scores, dropped)[:, dropped:].mean(axis=1, dtype=np.float64)
        return means

    def _share(self) -> float:
        return float(self.state["share"]) if self.share is None else self.share

    def _dropped(self, scores: Floats) -> int:
        total: int = scores.shape[1]
        return total - min(total, self.count or kept_count(self._share(), total))


def _criterion(outcome: Outcome) -> tuple[float, float]:
    margins = identification_margins(outcome.scores.values, outcome.targets)
    # Keeping fewer blocks widens every margin, so only standardised margins can be compared.
    return float(np.mean(margins > 0)), float(margins.mean() / (margins.std() or 1))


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
        kept = [self._best_frames(enrolment, row, score) for row, enrolment in enumerate(frames)]
        return self.inner.refine([self.enroll(enrolment, rng) for enrolment in kept], kept, rng)

    def _best_frames(self, frames: Frames, row: int, score: Callable[[Floats], Floats]) -> Frames:
        margins = []
        for start in range(0, len(frames), FRAMES_AT_ONCE):
            scores = score(frames.values[start : start + FRAMES_AT_ONCE])
            margins.append(scores[row] - np.delete(scores, row, axis=0).max(axis=0))
        best_first = np.argsort(-np.concatenate(margins), kind="stable")
        return frames[np.sort(best_first[: kept_count(self.share, len(frames))])]


@dataclass(frozen=True)
class ChannelNoise(FrameFilter):
    """Adds noise to a few filterbank channels, drawn afresh for each frame (Besacier et al., 5.5).

    Our reading: the power added to a channel is that channel's mean power over the excerpt,
    divided by 10^(snr_db / 10). It applies to tests alone unless `apply_to` says otherwise, so
    models and all that is tuned come from clean speech.
    """

    name = "channel_noise"
    needs = ("filterbank",)
    per_take = False

    apply_to: tuple[Use, ...] = option(("test",), "The speech that the step applies to")
    count: int = option(3, "Noisy channels in each frame", minimum=1)
    snr_db: float = option(10.0, "Signal-to-noise ratio in those channels, in dB")

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        if self.count > len(frames.channels):
            raise SpkframeError(
                f"channel_noise.count is {self.count}, but only {len(frames.channels)} channels "
                "reach it. Lower it."
            )
        values = frames.values.astype(np.float64)
        peak = values.max(axis=0)
        mean_power = peak + np.log(np.exp(values - peak).mean(axis=0))
        noise = mean_power - self.snr_db * np.log(10) / 10
        chosen = rng.random(values.shape).argsort(axis=1)[:, : self.count]
        rows = np.arange(len(values))[:, None]
        values[rows, chosen] = np.logaddexp(values[rows, chosen], noise[chosen])
        return frames.with_values(values)
