"""One model for each frequency band, and their recombination (Besacier et al., 3.3 and 3.4)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spkframe.numerics import identification_margins
from spkframe.plugin import (
    Arrays,
    AudioError,
    BlockNormalizer,
    Blocks,
    Channels,
    ChannelSelector,
    Compare,
    Facts,
    Floats,
    Frames,
    FrameSelector,
    FrameStep,
    Ints,
    Model,
    OptionError,
    Pipeline,
    Rng,
    Scorer,
    Source,
    SpkframeError,
    Training,
    hookimpl,
    nest,
    option,
    required,
    unnest,
)


@dataclass(frozen=True)
class Band(ChannelSelector):
    """Leads a band's own pipeline while that is fitted."""

    name = "band"

    columns: tuple[int, ...] = required("The band's columns, counted from 0")

    def keep(self, channels: Channels) -> Ints:
        return np.array(self.columns)


@dataclass(frozen=True)
class Subbands(Model):
    """One model of any kind for each band of adjacent filterbank channels (Besacier et al., 3.3.1).

    Each band is scored apart, which gives block scores in frequency. Their mean is the paper's
    recombination; `band_weights` and `prune` are others. Besacier et al.'s layouts:

    - 6 bands of 4 channels: the defaults. With `frontend = ["stack"]` they are dynamic subbands.
    - 21 overlapping bands of 4: `shift = 1`.
    - 24x20: `width = 20, shift = 1, wrap = true`. That the bands wrap round the top of the
      spectrum, so that each channel is used equally, is our reading.

    Steps in `frontend` run on each band, and those that learn, like the model, learn for each.
    """

    name = "subbands"
    needs = ("filterbank",)

    model: Model = required("The model of each band")
    width: int = option(4, "Channels in a band", minimum=1)
    shift: int | None = option(None, "Channels from band to band; by default width", minimum=1)
    wrap: bool = option(False, "Whether bands run on from the highest channel to the lowest")
    frontend: tuple[FrameStep, ...] = option((), "Steps between a band's channels and its model")

    def check(self) -> None:
        kind = "filterbank"
        for step in (*self._frontend, self.model):
            if not step.accepts({kind}):
                needs = " or ".join(sorted(step.input_kinds()))
                raise SpkframeError(f"'{step.name}' needs {needs}, not {kind}")
            kind = min(step.output_kinds(), default=kind)
        for step in self._frontend:
            if isinstance(step, FrameSelector) or set(step.apply_to) != set(Band.apply_to):
                raise SpkframeError(
                    f"all bands must see the same frames of all speech, so move '{step.name}' "
                    "from subbands.frontend to the system's frontend"
                )
        if isinstance(self.model, Subbands):
            raise SpkframeError("the model of a band cannot have bands of its own")

    def gives(self) -> set[str]:
        return self.model.output_kinds()

    def default_scorer(self) -> str | None:
        return self.model.default_scorer()

    def columns(self, channels: Channels) -> Ints:
        """[band, width] each band's columns."""
        count = len(channels)
        shift = self.shift or self.width
        if self.width > count:
            raise SpkframeError(
                f"subbands.width is {self.width}, but only {count} channels reach it. Lower it."
            )
        spare = (count - self.width) % shift
        if spare and not self.wrap:
            raise SpkframeError(
                f"Bands of {self.width} channels, {shift} apart, leave out the highest {spare} of "
                f"{count}. Change subbands.width or shift, set wrap = true, or drop channels "
                "with the step 'channels'."
            )
        starts = np.arange(0, count if self.wrap else count - self.width + 1, shift)
        return (starts[:, None] + np.arange(self.width)) % count

    def bands(self, channels: Channels) -> Floats:
        columns = self.columns(channels)
        return np.stack([channels.edges[columns[:, 0], 0], channels.edges[columns[:, -1], 1]], 1)

    def learns_from(self) -> set[Source]:
        return {source for step in (*self._frontend, self.model) for source in step.learns_from()}

    def fit(self, training: Training) -> Arrays:
        _check_scorer(training.rest.scorer)
        if "tuning" in self.learns_from():
            channels = training.tuning_frames().enrolments[0].channels
        else:
            channels = next(iter(training.background)).frames.channels
        rest = training.rest
        states = {}
        for band, columns in enumerate(self.columns(channels)):
            frontend = (Band(columns=tuple(columns.tolist())), *self._frontend)
            fitted = training.fit(
                Pipeline(frontend, self.model, rest.scorer, sample_rate=rest.sample_rate)
            )
            for index, step in enumerate((*fitted.frontend[1:], fitted.model)):
                states[f"{band}.{index}"] = step.state
        return nest(states)

    def facts(self, channels: Channels | None) -> Facts:
        return {} if channels is None else {"bands": len(self.columns(channels))}

    def enroll(self, frames: Frames, rng: Rng) -> Arrays:
        speakers = {}
        for band, columns in enumerate(self.columns(frames.channels)):
            frontend, model = self._steps(band)
            speakers[str(band)] = model.enroll(_band_frames(frames, columns, frontend), rng)
        return nest(speakers)

    def is_joint(self) -> bool:
        return self.model.is_joint()

    def refine(
        self, speakers: Sequence[Arrays], frames: Sequence[Frames], rng: Rng
    ) -> Sequence[Arrays]:
        columns = self.columns(frames[0].channels)
        refined = {}
        for band, members in enumerate(_by_band(speakers)):
            frontend, model = self._steps(band)
            inputs = [_band_frames(enrolment, columns[band], frontend) for enrolment in frames]
            refined[str(band)] = model.refine(members, inputs, rng)
        return [
            nest({band: members[row] for band, members in refined.items()})
            for row in range(len(speakers))
        ]

    def log_likelihood(self, speaker: Arrays, values: Floats) -> Floats:
        raise SpkframeError(
            "'subbands' scores each band apart, so it cannot sit inside another model. "
            "Make the other model the model of 'subbands' instead."
        )

    def compare(self, scorer: Scorer, speakers: Sequence[Arrays]) -> Compare:
        _check_scorer(scorer)
        scorers = []
        for band, members in enumerate(_by_band(speakers)):
            frontend, model = self._steps(band)
            scorers.append((frontend, model.compare(scorer, members)))

        def compare(tests: Sequence[Frames]) -> list[Blocks]:
            columns, bands = self.columns(tests[0].channels), self.bands(tests[0].channels)
            joined: list[Blocks] = []
            for band, (frontend, score) in enumerate(scorers):
                parts = score([_band_frames(test, columns[band], frontend) for test in tests])
                if not joined:
                    joined = [_allocate(part, bands) for part in parts]
                # Copied at once, while the band's scores are still in the cache.
                for blocks, part in zip(joined, parts, strict=True):
                    blocks.values[:, band] = part.values[:, 0]
            return joined

        return compare

    @property
    def _frontend(self) -> tuple[FrameStep, ...]:
        return tuple(step for step in self.frontend if step.enabled)

    def _steps(self, band: int) -> tuple[Sequence[FrameStep], Model]:
        """One band's frontend and model, with what they learned."""
        if not self.state:
            return self._frontend, self.model
        states = unnest(self.state)
        frontend = [
            replace(step, state=states.get(f"{band}.{index}", {}))
            for index, step in enumerate(self._frontend)
        ]
        return frontend, replace(self.model, state=states.get(f"{band}.{len(frontend)}", {}))


def _check_scorer(scorer: Scorer) -> None:
    if scorer.learns_from():
        raise SpkframeError(
            f"All bands of 'subbands' share one scorer, but '{scorer.name}' would have to learn "
            "for each. Make each band a system, with the step 'channels', and fuse them."
        )


def _by_band(speakers: Sequence[Arrays]) -> list[list[Arrays]]:
    """[band][speaker] the inner models."""
    split = [unnest(speaker) for speaker in speakers]
    return [[bands[str(band)] for bands in split] for band in range(len(split[0]))]


def _allocate(first_band: Blocks, bands: Floats) -> Blocks:
    models, _, segments = first_band.values.shape
    return Blocks(np.empty((models, len(bands), segments), np.float32), bands, first_band.times)


def _band_frames(frames: Frames, columns: Ints, frontend: Sequence[FrameStep]) -> Frames:
    frames = frames.with_channels(columns)
    for step in frontend:
        # Scoring has no generator of its own, and must give the same result in any batch.
        rng = np.random.default_rng(0)
        parts = frames.by_take() if step.per_take else [frames]
        frames = Frames.join([step.apply(part, rng) for part in parts])
        if not len(frames):
            raise AudioError(f"too short: '{step.name}' leaves no frames")
    return frames


@dataclass(frozen=True)
class BandWeights(BlockNormalizer):
    """Weights each band's scores, so that the mean of the blocks is a weighted mean.

    Only the weights' ratios matter. Without `weights`, each band's is its own identification rate
    on the tuning speakers, as (identified + 1) / (tests + 2). That rule is our reading: Besacier
    et al. use the plain mean, and call for something better (3.4.4).
    """

    name = "band_weights"

    weights: tuple[float, ...] = option((), "One for each band; by default tuned", minimum=0)

    def check(self) -> None:
        if self.weights and not 0 < sum(self.weights) < np.inf:
            raise OptionError("weights must be finite, and at least one must be above 0", "weights")

    def learns_from(self) -> set[Source]:
        return set() if self.weights else {"tuning"}

    def fit(self, training: Training) -> Arrays:
        rest = training.rest
        count = len(rest.model.bands(training.tuning_frames().enrolments[0].channels))
        alone = [replace(self, state={"weights": weights}) for weights in np.eye(count)]
        place = rest.blocks.index(self)
        up_to_here = replace(rest, blocks=rest.blocks[: place + 1], normalizers=())
        rates = []
        for outcome in training.try_out(alone, up_to_here):
            margins = identification_margins(outcome.scores.values, outcome.targets)
            rates.append((np.count_nonzero(margins > 0) + 1) / (len(margins) + 2))
        return {"weights": np.array(rates)}

    def facts(self, channels: Channels | None) -> Facts:
        return {"weights": " ".join(f"{weight:.2f}" for weight in self._weights())}

    def apply(self, blocks: Blocks) -> Blocks:
        weights = self._weights()
        if len(weights) != len(blocks.bands):
            raise SpkframeError(
                f"band_weights has {len(weights)} weights for {len(blocks.bands)} bands. "
                "Give one for each band."
            )
        return blocks.with_values(blocks.values * weights.astype(np.float32)[:, None])

    def _weights(self) -> Floats:
        """[band] with a mean of 1."""
        weights = np.array(self.weights) if self.weights else self.state["weights"]
        scaled: Floats = weights / weights.mean()
        return scaled


@hookimpl
def register_models() -> list[type[Model]]:
    return [Subbands]


@hookimpl
def register_normalizers() -> list[type[BlockNormalizer]]:
    return [BandWeights]
