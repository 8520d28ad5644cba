"""A fixed choice of channels, and what any choice of channels covers."""

from dataclasses import dataclass

import numpy as np

from spkframe.plugin import (
    Channels,
    ChannelSelector,
    Facts,
    Floats,
    Ints,
    OptionError,
    SpkframeError,
    option,
)


def covered_hz(edges: Floats) -> float:
    """The width of the union of the bands `edges` [band, 2]."""
    low, high = edges[np.argsort(edges[:, 0])].T
    reached = np.maximum.accumulate(np.concatenate([low[:1], high]))
    return float((reached[1:] - np.maximum(reached[:-1], low)).sum())


def describe(label: str, columns: Ints, channels: Channels | None) -> Facts:
    """The columns as the paper numbers them and, for a filterbank, their share of its band."""
    runs = np.split(columns + 1, np.flatnonzero(np.diff(columns) != 1) + 1)
    spans = (f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
    facts: Facts = {label: ",".join(spans)}
    if channels is not None and channels.kind == "filterbank":
        share = covered_hz(channels.edges[columns]) / covered_hz(channels.edges)
        facts["band_share"] = round(share, 3)
    return facts


@dataclass(frozen=True)
class FixedChannels(ChannelSelector):
    """Keeps the channels that the recipe names, numbered from 1.

    Give `first` and `count` for adjacent channels, or else `numbers`. It reports `centre_hz`, the
    middle of the band that they span, and `band_share`, the part of the filterbank's band that
    they cover. Besacier et al. keep channels 3 to 17 of telephone speech.
    """

    name = "channels"

    first: int = option(1, "The lowest channel kept", minimum=1)
    count: int | None = option(None, "How many are kept; by default all from `first` on", minimum=1)
    numbers: tuple[int, ...] = option((), "Any channels, in place of first and count", minimum=1)

    def check(self) -> None:
        if self.numbers and (self.first != 1 or self.count is not None):
            raise SpkframeError("give either numbers, or first and count, but not both")
        if len(set(self.numbers)) < len(self.numbers):
            raise OptionError(f"numbers names a channel twice: {list(self.numbers)}", "numbers")

    def keep(self, channels: Channels) -> Ints:
        highest = max(self.numbers, default=self.first + (self.count or 1) - 1)
        if highest > len(channels):
            raise SpkframeError(
                f"The step 'channels' asks for channel {highest}, but only {len(channels)} reach "
                "it. Ask for lower channels, or give the frontend more."
            )
        if self.numbers:
            return np.array([number - 1 for number in sorted(self.numbers)])
        return np.arange(self.first - 1, highest if self.count else len(channels))

    def facts(self, channels: Channels | None) -> Facts:
        if channels is None:
            return {}
        columns = self.keep(channels)
        facts = describe("channels", columns, channels)
        if channels.kind == "filterbank":
            edges = channels.edges[columns]
            facts["centre_hz"] = round(float(edges.min() + edges.max()) / 2)
        return facts
