"""Weighted recombination of bands."""

from dataclasses import dataclass, replace

import numpy as np

from spkframe.numerics import identification_margins
from spkframe.plugin import (
    Arrays,
    BlockNormalizer,
    Blocks,
    Channels,
    Facts,
    Floats,
    OptionError,
    Source,
    SpkframeError,
    Training,
    option,
)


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
        up_to_here = replace(
            rest, blocks=rest.blocks[: rest.blocks.index(self) + 1], normalizers=()
        )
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
