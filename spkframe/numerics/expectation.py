"""The E-step of EM, in blocks of frames."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from spkframe.data.arrays import Floats, Ints
from spkframe.numerics.densities import CEILING, UNDERFLOW, densities, in_float_bits
from spkframe.numerics.gaussians import NaturalParameters, expand, term_count

_BLOCK_VALUES = 1 << 20
"""Smaller blocks are no faster on one thread, and make threads wait for the interpreter's lock."""
_FEWEST_FRAMES = 512
_SIMD_WIDTH = 8


class Expectation:
    """E-steps on `values` [frame, channel], for parameters taken about `centre`.

    With `keep`, the frames are expanded once and held for the next E-step.
    """

    def __init__(
        self, values: Floats, centre: Floats, full: bool, components: int, keep: bool = False
    ) -> None:
        self._values, self._centre, self._full, self._keep = values, centre, full, keep
        self._terms = term_count(len(centre), full)
        step = max(_FEWEST_FRAMES, _BLOCK_VALUES // max(components, self._terms))
        self._step = max(1, min(step, len(values)))
        self._kept: dict[type[np.floating[Any]], list[tuple[Floats, float]]] = {}

    def moments(self, natural: NaturalParameters) -> tuple[Floats, float]:
        """[component, term] the terms' sums, weighted by posteriors; and the log-likelihood."""
        # A few rows of zeros make the product a fifth faster.
        padded = -(-self._terms // _SIMD_WIDTH) * _SIMD_WIDTH
        scaled = np.zeros((padded, self._step), natural.dtype)
        moments, total = np.zeros((len(natural.rows), padded)), 0.0
        for terms, block, sums, log_likelihood in self._blocks(natural):
            np.multiply(terms, 1 / sums, out=scaled[: self._terms, : len(sums)])
            moments += block @ scaled[:, : len(sums)].T
            total += log_likelihood
        return moments[:, : self._terms], total

    def posteriors(self, natural: NaturalParameters) -> Floats:
        """[component, frame] float32."""
        shares = np.empty((len(natural.rows), len(self._values)), np.float32)
        for index, (_, block, sums, _) in enumerate(self._blocks(natural)):
            np.divide(block, sums, out=shares[:, index * self._step :][:, : len(sums)])
        return shares

    def hard_moments(self, cells: Ints, count: int) -> Floats:
        """[cell, term] the terms' sums over the frames of each of `count` cells."""
        moments = np.zeros((count, self._terms))
        for start in range(0, len(cells), self._step):
            span = slice(start, start + self._step)
            terms = expand(self._values[span], self._centre, self._full, np.float64)
            moments += (cells[span] == np.arange(count)[:, None]).astype(np.float64) @ terms.T
        return moments

    def _expanded(self, dtype: type[np.floating[Any]]) -> Iterable[tuple[Floats, float]]:
        """Each block's [term, frame], and the largest of those terms."""
        blocks = (
            expand(self._values[start : start + self._step], self._centre, self._full, dtype)
            for start in range(0, len(self._values), self._step)
        )
        pairs = ((terms, float(terms.max())) for terms in blocks)
        if self._keep and dtype not in self._kept:
            self._kept = {dtype: list(pairs)}
        return self._kept.get(dtype, pairs)

    def _blocks(self, natural: NaturalParameters) -> Iterator[tuple[Floats, Floats, Floats, float]]:
        """Each block's terms, scaled densities, their sum for each frame, and log-likelihood."""
        shift = float(natural.peaks.max()) - CEILING
        bit_rows = in_float_bits(natural.rows, shift).astype(natural.dtype)
        work = np.empty((2, len(bit_rows) * self._step), np.float32)
        ones = np.ones(len(bit_rows), np.float32)
        for terms, largest in self._expanded(natural.dtype):
            block = densities(bit_rows, terms, work)
            sums, shifts = ones @ block, shift * block.shape[1]
            least = UNDERFLOW * largest  # so that terms / sums cannot overflow either
            if sums.min() < least:
                lost = sums < least
                exact = natural.rows @ terms[:, lost]
                top = exact.max(axis=0)
                block[:, lost] = np.exp(np.maximum(exact - top, -CEILING))
                sums, shifts = ones @ block, shifts + float((top - shift).sum())
            yield terms, block, sums, shifts + float(np.log(sums).sum(dtype=np.float64))
