"""The default clusterer for recordings. benchmarks/fit_diarization.py fits its weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from spkframe.plugin import Clusterer, EmbeddedSpeech, Floats, Ints, option
from spkframe_diarization.cluster_statistics import Clusters, Items, batches
from spkframe_diarization.labelling import labelled, with_second_voice

_MOST_SEEDS = 50
"""Ward's method cuts a batch into at most so many first clusters."""
_SURE_ODDS = (3.0, 2.0)
"""Joins with higher log odds are made without the system's ratios, which are slow. The first is
for brief speech, where they cost little."""
_DOUBTFUL_ODDS = 1.0
"""The count is in doubt if the log odds against one person more, or one fewer, are below this."""
_LEAST_SHARE = 0.03
"""Of the speech. A cluster with less is hardly more likely to be a laugh or a stray word."""
_FEW_VOICES = 4
"""Among more, a voice may be near another by chance, and a small share is usual."""
_MOST_VOICES = 12
"""More count as so many. Fragments look like a crowd too, and would keep each other apart."""
_BRIEF_VOICES, _BRIEF_SECONDS = 2.5, (25.0, 45.0)
"""More voices than that, in so little speech, are as in a round of introductions."""
_SURE_SECONDS = 2.0
"""Of clean speech. With less, no cautious answer counts a voice."""


@dataclass(frozen=True)
class LinkedWard(Clusterer):
    """Joins each cluster to a larger one, unless it is more likely a person of its own.

    Ward's method first gives more clusters than there are people. The log odds that a cluster
    belongs to a larger one, and is no further person, are a sum with fitted weights: all options
    but `caution`. Its odds for all larger clusters add up, and the likeliest join comes first. Sure
    joins go without the system's ratios. In the end, every stretch is labelled from its embedding
    and its links.
    """

    name = "linked_ward"
    default_for = "recordings"

    offset: float = option(2.71, "Raise it to find fewer people, and lower it to find more")
    distance: float = option(12.45, "The weight of the clusters' distance", minimum=0)
    ratio: float = option(0.28, "That of the system's log-likelihood ratio", minimum=0)
    links: float = option(2.65, "That of the segmenter's links", minimum=0)
    minor: float = option(2.55, "That of each tenfold by which a cluster is small", minimum=0)
    crowd: float = option(6.12, "That of each tenfold of voices, beyond a few", minimum=0)
    brief: float = option(8.0, "Like `crowd`, for many voices in little speech", minimum=0)
    last: float = option(3.4, "Taken off for the join that leaves only one person", minimum=0)
    unscored_offset: float = option(1.27, "Added to `offset` where there is no ratio")
    unscored_distance: float = option(4.85, "Added to `distance` there")
    caution: float = option(4.0, "Added where `identify` or `enroll` asks", minimum=0)

    @classmethod
    def migrate(cls, options: dict[str, Any]) -> dict[str, Any]:
        """The first version weighed other terms, so only changes of two options carry over."""
        if "unscored_offset" in options:
            return options
        return {
            "enabled": options["enabled"],
            "offset": cls.offset + (options["offset"] - 1.5),
            "caution": cls.caution + (options["caution"] - 2.5),
        }

    def cluster(self, speech: EmbeddedSpeech, fewest: int, most: int) -> Ints:
        if most == 1:
            return np.zeros(len(speech), int)
        items = Items.of(speech, fewest)
        least_odds = -self.caution if speech.cautious else 0
        clusters = self._joined(self.candidates(items, fewest), least_odds, fewest, most)
        if speech.cautious:
            return labelled(items, _without_brief_voices(items, clusters, fewest), fewest)
        return labelled(items, clusters, fewest) if len(clusters) > 1 else with_second_voice(items)

    def next_best_count(self, speech: EmbeddedSpeech, labels: Ints) -> int | None:
        count = len(np.unique(labels))
        joins = self.joins(self.candidates(Items.of(speech, 1), 1))
        odds = {len(clusters): join_odds for clusters, join_odds in joins}
        others = {count - 1: odds.get(count, -np.inf), count + 1: -odds.get(count + 1, np.inf)}
        other = max(others, key=others.__getitem__)
        return other if others[other] > -_DOUBTFUL_ODDS else None

    def candidates(self, items: Items, fewest: int) -> Clusters:
        """The clusters that are left after the sure joins, with the system's ratios."""
        least = max(fewest, 2)  # Two lone stretches show no distance, so the ratio must decide.
        sure = float(np.interp(items.seconds.sum(), _BRIEF_SECONDS, _SURE_ODDS))
        members: list[Ints] = []
        for rows in batches(items.reliable):
            members += self._joined(_seeds(items, rows, fewest), sure, least).members
        clusters = self._joined(Clusters.of(items, members), sure, least)
        clusters = Clusters.of_labels(items, labelled(items, clusters, fewest))
        speech = items.speech
        if speech.scores is None or speech.threshold is None or len(clusters) == fewest:
            return clusters
        return clusters.with_ratios(speech.scores(clusters.members))

    def odds(self, clusters: Clusters) -> Floats:
        """[cluster, other] the log odds that it belongs to the other, if that is the larger."""
        ranks = np.argsort(np.argsort(clusters.seconds, kind="stable"))
        weighted = sum(getattr(self, name) * term for name, term in terms(clusters).items())
        return np.where(ranks[:, None] < ranks, weighted, -np.inf)

    def joins(self, clusters: Clusters) -> Iterator[tuple[Clusters, float]]:
        """Ever fewer clusters, each time with the log odds of the join that comes next."""
        while len(clusters) > 1:
            odds = self.odds(clusters)
            totals = np.logaddexp.reduce(odds, axis=1)
            smaller = int(totals.argmax())
            yield clusters, float(totals[smaller])
            clusters = clusters.joined(smaller, int(odds[smaller].argmax()))
        yield clusters, -np.inf

    def _joined(
        self, clusters: Clusters, least_odds: float, fewest: int, most: float = np.inf
    ) -> Clusters:
        return next(
            left
            for left, odds in self.joins(clusters)
            if len(left) <= fewest or (len(left) <= most and odds < least_odds)
        )


def _seeds(items: Items, rows: Ints, fewest: int) -> Clusters:
    """Small clusters of one batch, each of which is most likely of one person."""
    from scipy.cluster.hierarchy import cut_tree, linkage

    count = min(max(min(len(rows) // 2, _MOST_SEEDS), 2 * fewest), len(rows))
    vectors = items.speech.vectors[rows]
    distances = np.sqrt(np.maximum(2 - 2 * vectors @ vectors.T, 0))[np.triu_indices(len(rows), 1)]
    labels = cut_tree(linkage(distances, "ward"), [count])[:, 0]
    return Clusters.of(items, [rows[labels == label] for label in np.unique(labels)])


def terms(clusters: Clusters) -> dict[str, Floats]:
    """[cluster, larger cluster] what each of the weights multiplies."""
    ones, is_unscored = np.ones((len(clusters), len(clusters))), np.isnan(clusters.ratios)
    nearness = -clusters.trust[:, None] * clusters.distances
    shares = clusters.seconds / clusters.seconds.sum()
    voices = min(1 / np.square(shares).sum(), _MOST_VOICES)  # Small clusters hardly count.
    # Without ratios the clusters are still fragments, whose number says nothing.
    all_brief = np.interp(clusters.seconds.sum(), _BRIEF_SECONDS, (1, 0)) * ~is_unscored
    return {
        "offset": ones,
        "distance": nearness,
        "ratio": np.where(is_unscored, 0, clusters.ratios),
        "links": clusters.links,
        "minor": np.log10(_FEW_VOICES / (shares + _LEAST_SHARE))[:, None] * ones,
        "crowd": -np.log10(max(voices / _FEW_VOICES, 1)) * ones,
        "brief": -np.log10(max(voices / _BRIEF_VOICES, 1)) * all_brief,
        "last": -clusters.trust[:, None] * (len(clusters) == 2) * ones,
        "unscored_offset": is_unscored * ones,
        "unscored_distance": is_unscored * nearness,
    }


def _without_brief_voices(items: Items, clusters: Clusters, fewest: int) -> Clusters:
    count = max(int(np.count_nonzero(clusters.seconds >= _SURE_SECONDS)), fewest)
    ranked = np.argsort(-clusters.seconds)
    return Clusters.of(items, [clusters.members[index] for index in ranked[:count]])
