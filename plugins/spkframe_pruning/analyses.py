"""Charts of which blocks win, and of which are kept."""

from dataclasses import dataclass

import numpy as np

from spkframe.plugin import (
    PHONE_CLASSES,
    UNLABELLED,
    Analysis,
    BlockSelector,
    Chart,
    Floats,
    Inspection,
    ScoredTest,
    Series,
    SpkframeError,
)
from spkframe_pruning.steps import minus_best_other

# Margins are counted on a fine logarithmic grid, since their scale depends on the model.
MARGIN_GRID = np.concatenate([[0], np.geomspace(1e-6, 1e6, 1201), [np.inf]])
MARGIN_BINS = 40
WINNERS = ("the true speaker", "another")


@dataclass(frozen=True)
class WinningMargins(Analysis):
    """Charts H on the blocks won by the true speaker and on those won by another (Figure 4).

    H is the best other model's score less the winner's. Pruning rests on the true speaker winning
    by more than an impostor does.
    """

    name = "winning_margins"

    def charts(self, inspection: Inspection) -> list[Chart]:
        counts = sum(inspection.map(self._count), np.zeros((2, len(MARGIN_GRID) - 1)))
        totals = counts.sum(axis=1)
        if not totals.any():
            return []
        grid = MARGIN_GRID[:-1]
        below = counts.cumsum(axis=1) - counts  # [winner, grid point] blocks with a lower margin
        widest = np.interp(0.98 * totals.sum(), below.sum(axis=0), grid)
        edges = np.linspace(0, widest, MARGIN_BINS + 1)
        middles = (edges[1:] + edges[:-1]) / 2
        h = tuple((-middles[::-1]).tolist())  # H is minus the margin, so the bins run backwards.
        series, medians = [], []
        for who, cumulative, total in zip(WINNERS, below, totals, strict=True):
            if total:
                density = np.diff(np.interp(edges, grid, cumulative)) / total / edges[1]
                series.append(Series(f"won by {who}", h, tuple(density[::-1].tolist())))
                medians.append(f"{-np.interp(total / 2, cumulative, grid):.2f} where {who} wins")
        return [
            Chart(
                "How clearly blocks are won",
                "H: best other score less the winner's (nats, for a likelihood)",
                "Probability density",
                tuple(series),
                caption=f"The true speaker wins {totals[0] / totals.sum():.1%} of the blocks. "
                f"The median H is {' and '.join(medians)}.",
            )
        ]

    @staticmethod
    def _count(test: ScoredTest) -> Floats:
        """[2, bin] blocks that the true speaker wins, and that another wins."""
        if test.target is None:
            return np.zeros((2, len(MARGIN_GRID) - 1))
        margins = minus_best_other(test.raw.values)
        lead = margins.max(axis=0)
        is_true = margins[test.target] > 0
        return np.array([np.histogram(lead[won], MARGIN_GRID)[0] for won in (is_true, ~is_true)])


def _selector(analysis: Analysis, inspection: Inspection) -> BlockSelector:
    for step in inspection.system.blocks:
        if isinstance(step, BlockSelector):
            return step
    raise SpkframeError(
        f"The analysis '{analysis.name}' needs a block selector. Add 'prune' to blocks."
    )


@dataclass(frozen=True)
class KeptBlocks(Analysis):
    """Charts how many models keep each block (Besacier et al., Figure 8).

    Peaks at both ends mean that the models agree on which blocks matter. What lies between is
    particular to speakers.
    """

    name = "kept_blocks"

    def charts(self, inspection: Inspection) -> list[Chart]:
        selector = _selector(self, inspection)

        def count(test: ScoredTest) -> Floats:
            kept = selector.keep(test.normalized)
            return np.bincount(kept.sum(axis=0).ravel(), minlength=len(kept) + 1).astype(float)

        counts = sum(inspection.map(count), np.zeros(1))
        if not counts.any():
            return []
        shares = counts / counts.sum()
        keepers = np.arange(len(shares))
        few, most = shares[keepers <= 0.1 * keepers[-1]], shares[keepers >= 0.9 * keepers[-1]]
        return [
            Chart(
                "How many models keep each block",
                "Models that keep the block",
                "Blocks (%)",
                (Series("blocks", tuple(keepers.tolist()), tuple((100 * shares).tolist())),),
                caption=f"{few.sum():.1%} of the blocks are kept by at most a tenth of the models, "
                f"and {most.sum():.1%} by at least nine tenths.",
            )
        ]


@dataclass(frozen=True)
class KeptPhones(Analysis):
    """Charts the share of each phone class's blocks that are kept (Besacier et al., 6.3).

    A segment has the class of the frame nearest its middle. The corpus needs phone labels.
    """

    name = "kept_phones"

    def charts(self, inspection: Inspection) -> list[Chart]:
        selector = _selector(self, inspection)

        def count(test: ScoredTest) -> Floats:
            """[3, class] segments: all, those the true model keeps, those the others keep."""
            if test.target is None:
                return np.zeros((3, len(PHONE_CLASSES)))
            middles = test.frames.times.mean(axis=1)
            borders = (middles[1:] + middles[:-1]) / 2
            phones = test.frames.phones[np.searchsorted(borders, test.raw.times.mean(axis=1))]
            kept = selector.keep(test.normalized).mean(axis=1)
            true = kept[test.target]
            others = (kept.sum(axis=0) - true) / max(1, len(kept) - 1)
            labelled = phones != UNLABELLED
            weights = np.array([np.ones_like(true), true, others])[:, labelled]
            return np.array([np.bincount(phones[labelled], w, len(PHONE_CLASSES)) for w in weights])

        total, *kept = sum(inspection.map(count), np.zeros((3, len(PHONE_CLASSES))))
        seen = np.flatnonzero(total)
        if not len(seen):
            raise SpkframeError(
                "The analysis 'kept_phones' needs time-aligned phone labels, and the tests have "
                "none. Use a corpus with them: TIMIT with its .PHN files, or the built-in voices."
            )
        names = tuple(PHONE_CLASSES[index] for index in seen)
        series = tuple(
            Series(label, names, tuple((100 * counts[seen] / total[seen]).tolist()))
            for label, counts in zip(("true speaker's model", "other models"), kept, strict=True)
        )
        return [Chart("Which phones are kept", "Phone class", "Blocks kept (%)", series, "bars")]
