"""Audio to frames: log filterbanks, MFCCs, LFCCs, and cepstra of one part of the spectrum."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spkframe.numerics import (
    Framing,
    Spacing,
    Window,
    dct_matrix,
    frequency_points,
    log_band_powers,
    triangular_filters,
)
from spkframe.plugin import (
    Analyzer,
    Audio,
    Channels,
    Floats,
    Frames,
    OptionError,
    SpkframeError,
    option,
)


@dataclass(frozen=True, eq=False)
class Design:
    """What an analyzer does at one sample rate."""

    filters: Floats
    """[bin, band]."""
    channels: Channels
    basis: Floats | None = None
    """[band, channel] if the channels are not the bands themselves."""


@dataclass(frozen=True)
class SpectralAnalyzer(Analyzer):
    """Frames that are a linear function of the log powers of some bands."""

    low_hz: float = option(0.0, "The bottom of the band", minimum=0)
    high_hz: float | None = option(None, "The top; by default half the sample rate", minimum=0)
    frame_ms: float = option(25.0, "The length of a frame", minimum=2, maximum=500)
    hop_ms: float = option(10.0, "The time from one frame to the next", minimum=1, maximum=1000)
    window: Window = option("hamming", "The taper of a frame")
    preemphasis: float = option(0.97, "a in x[n] - a x[n-1]", minimum=0, maximum=1)

    def check(self) -> None:
        if self.high_hz is not None and self.low_hz >= self.high_hz:
            raise OptionError(f"low_hz ({self.low_hz:g}) must be below high_hz", "low_hz")

    def design(self, bin_hz: Floats, high_hz: float) -> Design:
        raise NotImplementedError

    def apply(self, audio: Audio) -> Frames:
        framing = Framing.in_seconds(self.frame_ms / 1000, self.hop_ms / 1000, audio.rate)
        design = _design(self, framing)
        values = log_band_powers(
            audio.samples, framing, design.filters, self.window, self.preemphasis
        )
        if design.basis is not None:
            values = values @ design.basis
        times = framing.times(len(values))
        return Frames(values, design.channels, times, framing.energy(audio.samples))


@lru_cache(maxsize=64)
def _design(step: SpectralAnalyzer, framing: Framing) -> Design:
    nyquist = framing.rate / 2
    high_hz = nyquist if step.high_hz is None else step.high_hz
    if high_hz > nyquist or step.low_hz >= nyquist:
        raise SpkframeError(
            f"{step.name} is set to {step.low_hz:g}-{high_hz:g} Hz, but audio sampled at "
            f"{framing.rate} Hz ends at {nyquist:g} Hz. Lower the band or raise the sample rate."
        )
    design = step.design(framing.bin_hz, high_hz)
    if not design.filters.any(axis=0).all():
        raise SpkframeError(
            f"{step.name} has filters so narrow that they fall between two bins of the spectrum, "
            f"which are {framing.bin_hz[1]:g} Hz apart. Use fewer filters or a longer frame_ms."
        )
    return design


@dataclass(frozen=True)
class Filterbank(SpectralAnalyzer):
    """Log powers of triangular filters; by default Besacier et al.'s 24.

    The band is cut into equal parts on the chosen scale, and these parts are the channels' edges.
    Each filter peaks in the middle of its part: at 16 kHz, filter k = 1..24 is centred at
    `1000 * (9**((k - 0.5) / 24) - 1)` Hz. It ends at its neighbours' centres (our reading), and the
    outer two at the ends of the band. Each gets a floor 90 dB below the frame's power.

    For the paper's telephone speech, set `keep = [3, 17]`.
    """

    name = "filterbank"
    gives = "filterbank"

    filters: int = option(24, "How many filters share the band", minimum=1, maximum=512)
    spacing: Spacing = option("fant", "The scale: log(1 + f/700), log(1 + f/1000) or f")
    keep: tuple[int, ...] = option((), "[first, last] filter to keep, counted from 1", minimum=1)
    frame_ms: float = option(31.5, "The length of a frame", minimum=2, maximum=500)
    preemphasis: float = option(0.0, "a in x[n] - a x[n-1]", minimum=0, maximum=1)

    def check(self) -> None:
        super().check()
        if self.keep and not (len(self.keep) == 2 and self.keep[0] <= self.keep[1] <= self.filters):
            raise OptionError(
                f"keep must be [first, last], from 1 to {self.filters}, not {list(self.keep)}",
                "keep",
            )

    def design(self, bin_hz: Floats, high_hz: float) -> Design:
        shares = np.linspace(0, 1, 2 * self.filters + 1)
        points = frequency_points(shares, self.low_hz, high_hz, self.spacing)
        points[[0, -1]] = self.low_hz, high_hz
        filters = triangular_filters(np.r_[points[0], points[1::2], points[-1]], bin_hz)
        edges = np.column_stack([points[:-1:2], points[2::2]])
        kept = slice(self.keep[0] - 1, self.keep[1]) if self.keep else slice(None)
        return Design(filters[:, kept], Channels("filterbank", edges[kept]))


@dataclass(frozen=True)
class Mfcc(SpectralAnalyzer):
    """Mel-frequency cepstral coefficients; by default 19, without c0.

    They are the orthonormal DCT of the log powers of triangular filters, whose corners are evenly
    spaced on the chosen scale. Each filter gets a floor 90 dB below the frame's power, so no
    coefficient but c0 depends on gain.
    """

    name = "mfcc"
    gives = "cepstra"

    coefficients: int = option(19, "How many, from c1 up", minimum=1)
    c0: bool = option(False, "Also give c0, which follows loudness, as the first channel")
    filters: int = option(26, "How many filters share the band", minimum=2, maximum=512)
    spacing: Spacing = option("mel", "The scale: log(1 + f/700), log(1 + f/1000) or f")

    def check(self) -> None:
        super().check()
        if self.coefficients >= self.filters:
            raise SpkframeError(
                f"{self.coefficients} coefficients need at least {self.coefficients + 1} filters, "
                f"not {self.filters}"
            )

    def design(self, bin_hz: Floats, high_hz: float) -> Design:
        first_order = 0 if self.c0 else 1
        count = self.coefficients + 1 - first_order
        shares = np.linspace(0, 1, self.filters + 2)
        points = frequency_points(shares, self.low_hz, high_hz, self.spacing)
        return Design(
            triangular_filters(points, bin_hz),
            Channels.spanning("cepstra", count, self.low_hz, high_hz),
            dct_matrix(self.filters, first_order, count),
        )


@dataclass(frozen=True)
class Lfcc(Mfcc):
    """Linear-frequency cepstral coefficients: `mfcc` with filters of equal width.

    They resolve the upper spectrum, where the mel scale has few filters.
    """

    name = "lfcc"

    filters: int = option(40, "How many filters share the band", minimum=2, maximum=512)
    spacing: Spacing = option("linear", "The scale: log(1 + f/700), log(1 + f/1000) or f")


@dataclass(frozen=True)
class BandCepstra(SpectralAnalyzer):
    """Cepstra of one part of the spectrum (Lin et al., section 2).

    They are the orthonormal DCT of the log powers of the FFT bins from `low_hz` to `high_hz`, with
    no mel warping and no c0 (our reading). Each bin gets a floor 90 dB below the frame's power.
    """

    name = "band_cepstra"
    gives = "cepstra"

    coefficients: int = option(20, "How many, from c1 up", minimum=1)

    def design(self, bin_hz: Floats, high_hz: float) -> Design:
        bins = np.flatnonzero((bin_hz >= self.low_hz) & (bin_hz <= high_hz))
        if len(bins) <= self.coefficients:
            raise SpkframeError(
                f"band_cepstra has {len(bins)} bins from {self.low_hz:g} to {high_hz:g} Hz, too "
                f"few for {self.coefficients} coefficients. Widen the band or ask for fewer."
            )
        return Design(
            (np.arange(len(bin_hz))[:, None] == bins).astype(np.float32),
            Channels.spanning("cepstra", self.coefficients, self.low_hz, high_hz),
            dct_matrix(len(bins), 1, self.coefficients),
        )
