"""The default clusterer for separate clips."""

from dataclasses import dataclass

import numpy as np

from spkframe.plugin import Clusterer, EmbeddedSpeech, Floats, Ints, SpkframeError, option

_MANY_ITEMS = 20
_CUTS = 40
"""How many heights of the tree are tried."""


@dataclass(frozen=True)
class ScoreLinkage(Clusterer):
    """Average linkage on the system's own scores, which allow for a change of session.

    Twenty clips or more show for themselves where their groups stand apart best: the tree is cut
    where the silhouette is highest, within `bounds` if the scores are likelihood ratios. Without
    ratios, it cannot tell that all the clips are of one person.
    """

    name = "score_linkage"
    default_for = "clips"

    margin: float = option(
        -1.0, "Few clips join at a mean ratio this far from the threshold for one pair"
    )
    bounds: tuple[float, float] = option((-4.0, 2.0), "How far from it many clips may be cut")

    def cluster(self, speech: EmbeddedSpeech, fewest: int, most: int) -> Ints:
        from scipy.cluster.hierarchy import cut_tree, linkage
        from scipy.spatial.distance import squareform

        if speech.scores is None:
            raise SpkframeError("score_linkage needs scores, which this system cannot give here.")
        scores = speech.scores([np.array([clip]) for clip in range(len(speech))])
        top = float(np.nanmax(scores))
        distances = top - np.nan_to_num(scores, nan=float(np.nanmin(scores)))
        distances = (distances + distances.T) / 2  # Rounding can make the two differ.
        np.fill_diagonal(distances, 0)
        tree = linkage(squareform(distances), "average")

        def count_at(heights: Floats | float) -> Ints:
            joins = np.searchsorted(tree[:, 2], heights, "right")
            return np.clip(len(speech) - joins, fewest, most)

        if speech.threshold is None:
            counts = count_at(np.quantile(tree[:, 2], np.arange(_CUTS) / _CUTS, method="lower"))
        else:
            threshold_height = top - speech.threshold
            counts = count_at(threshold_height - self.margin)
            if len(speech) >= _MANY_ITEMS and counts > 1:
                counts = count_at(threshold_height - np.linspace(*self.bounds, _CUTS))
        # cut_tree wants the counts from the highest down.
        cuts: list[Ints] = list(cut_tree(tree, np.unique(counts)[::-1]).T)
        return max(cuts, key=lambda labels: _silhouette(distances, labels))


def _silhouette(distances: Floats, labels: Ints) -> float:
    """How much nearer an item is to its own group than to the next, from -1 to 1, on average."""
    sizes, rows = np.bincount(labels), np.arange(len(labels))
    if len(sizes) == 1:
        return -1.0
    # [item, group] the sum of its distances to the group's items.
    sums = np.add.reduceat(distances[:, np.argsort(labels)], np.cumsum(sizes) - sizes, axis=1)
    to_its_group = sums[rows, labels] / np.maximum(sizes[labels] - 1, 1)
    sums[rows, labels] = np.inf
    to_next_group = (sums / sizes).min(axis=1)
    widths = (to_next_group - to_its_group) / (np.maximum(to_its_group, to_next_group) + 1e-20)
    return float(np.mean(np.where(sizes[labels] > 1, widths, 0)))
