"""The log-likelihood of frames under many mixtures at once, in cache-sized blocks."""

import math
from collections.abc import Sequence

import numpy as np

from spkframe.data.arrays import Floats
from spkframe.numerics.gaussians import (
    CEILING,
    UNDERFLOW,
    Mixture,
    densities,
    expand,
    in_float_bits,
)

_BANK_GAUSSIANS = 1 << 13
_BLOCK_VALUES = 1 << 19
_BLOCK_FRAMES = 1024


class MixtureScorer:
    """Call it with [frame, channel] to get [model, frame] float32. Threads may share it.

    A model is a mixture, or several mixtures (cells) of which the best counts for each frame.
    Models may differ in size, but are all diagonal or all full.
    """

    def __init__(self, models: Sequence[Mixture | Sequence[Mixture]]) -> None:
        cells = [[model] if isinstance(model, Mixture) else model for model in models]
        most_gaussians = max(sum(len(cell) for cell in model) for model in cells)
        step = max(1, _BANK_GAUSSIANS // most_gaussians)
        self._count = len(models)
        self._banks = {at: _Bank(cells[at : at + step]) for at in range(0, len(models), step)}

    def __call__(self, values: Floats) -> Floats:
        scores = np.empty((self._count, len(values)), np.float32)
        for first, bank in self._banks.items():
            bank.score(values, out=scores[first : first + len(bank)])
        return scores


class _Bank:
    """As many models as are worth preparing at once, padded to one size."""

    def __init__(self, models: Sequence[Sequence[Mixture]]) -> None:
        self._cells = max(map(len, models))
        self._components = max(len(cell) for model in models for cell in model)
        joined = _join(models, self._cells, self._components)
        self._full, self._centre = joined.full, joined.centre
        natural = joined.natural
        rows = natural.rows.reshape(len(models), self._cells * self._components, -1)
        self._rows = rows.astype(natural.dtype)
        if self._components > 1:
            shifts = natural.peaks.reshape(len(models), -1).max(axis=1, keepdims=True) - CEILING
            self._shifts = shifts.astype(np.float32)
            self._bit_rows = in_float_bits(rows, shifts).astype(natural.dtype)

    def __len__(self) -> int:
        return len(self._rows)

    def score(self, values: Floats, out: Floats) -> None:
        gaussians = self._rows.shape[1]
        longest = min(_BLOCK_FRAMES, max(64, _BLOCK_VALUES // gaussians))
        pieces = math.ceil(len(values) / longest)
        for piece in range(pieces):
            span = slice(len(values) * piece // pieces, len(values) * (piece + 1) // pieces)
            terms = expand(values[span], self._centre, self._full, self._rows.dtype.type)
            if gaussians == 1:
                np.matmul(self._rows[:, 0], terms, out=out[:, span])
            elif self._components == 1:
                for model, rows in enumerate(self._rows):
                    out[model, span] = (rows @ terms).max(axis=0)
            else:
                out[:, span] = self._score_mixtures(terms)

    def _score_mixtures(self, terms: Floats) -> Floats:
        """[model, frame] from the frames' expansion [term, frame]."""
        models, gaussians, _ = self._rows.shape
        frames = terms.shape[1]
        step = min(models, max(1, _BLOCK_VALUES // (gaussians * frames)))
        work = np.empty((2, step * gaussians * frames), np.float32)
        best = np.empty((models, frames), np.float32)
        ones = np.ones(self._components, np.float32)
        for start in range(0, models, step):
            rows = self._bit_rows[start : start + step].reshape(-1, len(terms))
            block = densities(rows, terms, work).reshape(-1, self._components, frames)
            sums = (ones @ block).reshape(-1, self._cells, frames)
            sums.max(axis=1, out=best[start : start + step])
        lost = best < UNDERFLOW
        best[lost] = 1
        np.log(best, out=best)
        best += self._shifts
        for model in np.flatnonzero(lost.any(axis=1)).tolist():
            best[model, lost[model]] = self._score_outliers(model, terms[:, lost[model]])
        return best

    def _score_outliers(self, model: int, terms: Floats) -> Floats:
        """[frame] by the usual log-sum-exp, for frames so far away that every density was 0."""
        block = (self._rows[model] @ terms).reshape(self._cells, self._components, -1)
        top = block.max(axis=(0, 1))
        best: Floats = top + np.log(np.exp(block - top).sum(axis=1).max(axis=0))
        return best


def _join(models: Sequence[Sequence[Mixture]], cells: int, components: int) -> Mixture:
    """One mixture of [model x cell x component], padded with components of no weight."""
    first = models[0][0]
    shape = (len(models), cells, components)
    weights = np.zeros(shape)
    means = np.tile(first.means[0].astype(np.float64), (*shape, 1))
    covariances = np.empty(shape + first.covariances.shape[1:])
    covariances[:] = first.covariances[0]
    for model, its_cells in enumerate(models):
        for cell, mixture in enumerate(its_cells):
            place = (model, cell, slice(len(mixture)))
            weights[place], means[place] = mixture.weights, mixture.means
            covariances[place] = mixture.covariances
    covariances = covariances.reshape(-1, *covariances.shape[3:])
    return Mixture(weights.ravel(), means.reshape(weights.size, -1), covariances)
