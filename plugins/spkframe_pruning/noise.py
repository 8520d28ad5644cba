"""The simulated noise of Besacier et al.: a few channels of every frame, never the same ones."""

from dataclasses import dataclass

import numpy as np

from spkframe.plugin import FrameFilter, Frames, Rng, SpkframeError, Use, option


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
