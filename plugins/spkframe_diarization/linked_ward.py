"""The default clusterer for recordings. benchmarks/fit_diarization.py fits its options."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from spkframe.plugin import Bools, Clusterer, EmbeddedSpeech, Floats, Ints, option
from spkframe_diarization.cluster_statistics import Clusters, Items, batches, weighted_sums

_MOST_SEEDS, _SEED_SIZE = 50, 2
"""Ward's method cuts a batch into at most so many first clusters, of so many items on average."""
_MARGINS = (2.0, 0.0, 0.0, 0.0)
"""The log odds that a join needs in each round. Sure joins come first, and add to the evidence."""
_FIRST_MARGIN = 3.0
"""That for the joins before the rounds, which are so many that they go by predicted ratios."""
_EARLY_ROUNDS = 2
"""So many of the first rounds go without the option `minor`."""
_SAME_SIZE = 0.15
"""Two clusters' ratio is computed again when the log of either's seconds has changed this much."""
_DOUBTFUL_ODDS = 1.5
"""The count is in doubt if the log odds against one person more, or one fewer, are below this."""

_DISTANCE_SECONDS, _RATIO_SECONDS, _LINK_SECONDS = 5.0, 3.0, 3.0
"""With so little speech, each kind of evidence counts half."""
_LINKS_PER_SECOND = 0.5
"""Links count by their share of what so much speech of one person would have."""
_MINOR_SHARE = 0.04
"""A cluster this much smaller than the other gets half of `minor`."""
_WORD_SECONDS = (0.6, 1.2)
"""The embedding of one word can be unlike any other of its speaker, so it is weak evidence of a
second person. Such a cluster gets all of `minor` at the first length, and none at the second."""
_MOST_RATIO = 8.0
"""A shared microphone or language raises every ratio, so a higher one says no more."""
_USUAL_RATIO, _RATIO_PER_DISTANCE = 5.0, 18.0
"""Predict the ratio from the distance, where the system gives none."""

_SHARPNESS, _LINK_WEIGHT, _OVERLAP_WEIGHT = 12.0, 3.0, 16.0
"""In labelling an item: the weights of its embedding, its links, and the items that it overlaps."""
_USELESS_LINKS = 2 / 3
"""If this share of the links between clusters is for one voice, such links label nothing."""
_LABELLING_ROUNDS = 3
_TWO_AT_ONCE_SECONDS = 1.0
"""So much overlap shows a second person, even one who never speaks alone."""

_CONVERSATION_CHANGES = 3
"""With so many more changes of speaker than voices, the voices take turns."""
_JOINED_SESSIONS = 3.0
"""Times `caution`, for voices that do not take turns. They may be one person on several days."""
_SESSION_RATIO = -2.0
"""Such voices stay apart if the system's ratio is lower, since it allows for another day."""
_SURE_SECONDS = 2.0
"""Of clean speech. With less, no cautious answer counts a voice."""


@dataclass(frozen=True)
class LinkedWard(Clusterer):
    """Joins clusters for as long as they are more likely one person than two.

    Ward's method first gives more clusters than there are people. The log odds that two are one
    person are then `offset`, less their distance, plus the system's likelihood ratio, plus the
    segmenter's links between them, each with its weight. Evidence from little speech counts less.
    Between rounds of joining, every stretch is labelled again, from its embedding and its links.
    """

    name = "linked_ward"
    default_for = "recordings"

    offset: float = option(1.5, "Raise it to find fewer people, and lower it to find more")
    distance: float = option(12.0, "The weight of the clusters' distance", minimum=0)
    ratio: float = option(0.95, "That of the system's log-likelihood ratio", minimum=0)
    links: float = option(3.5, "That of the segmenter's links", minimum=0)
    minor: float = option(4.0, "Added where one is far the smaller, as a laugh is", minimum=0)
    caution: float = option(2.5, "Added where `identify` or `enroll` asks", minimum=0)

    def cluster(self, speech: EmbeddedSpeech, fewest: int, most: int) -> Ints:
        return _Search(self, speech, fewest, most).labels()

    def next_best_count(self, speech: EmbeddedSpeech, labels: Ints) -> int | None:
        count = len(np.unique(labels))
        odds = {count - 1: _Search(self, speech, count, count).likeliest_join(labels)}
        if count < len(speech):
            search = _Search(self, speech, count + 1, count + 1)
            odds[count + 1] = -search.likeliest_join(search.labels())
        other = max(odds, key=odds.__getitem__)
        return other if odds[other] > -_DOUBTFUL_ODDS else None


@dataclass(frozen=True, eq=False)
class _Search:
    """One clustering of some speech into `fewest` to `most` people."""

    step: LinkedWard
    speech: EmbeddedSpeech
    fewest: int
    most: int
    _ratios: dict[object, float] = field(default_factory=dict)
    """The system's ratios so far, by pair of clusters."""

    @cached_property
    def items(self) -> Items:
        return Items.of(self.speech, self.fewest)

    def labels(self) -> Ints:
        if self.most == 1:
            return np.zeros(len(self.speech), int)
        caution = self.step.caution if self.speech.cautious else 0
        # The small clusters of one person must find each other before a large one takes them in.
        early = replace(self, step=replace(self.step, minor=0))
        seeds: list[Ints] = []
        for rows in batches(self.items.reliable):
            seeds += early._seeds(rows).members
        labels = self._labelled(early._joined(Clusters.of(self.items, seeds), _FIRST_MARGIN))
        for round_number, margin in enumerate(_MARGINS):
            search = early if round_number < _EARLY_ROUNDS else self
            clusters = search._joined(self._clusters(labels), margin - caution, with_ratios=True)
            clusters = self._without_blends(clusters)
            labels = self._labelled(clusters)
        if self.speech.cautious:
            return self._surely_different(labels)
        if len(clusters) > self.most:
            labels = self._labelled(self._forced(self._clusters(labels)))
        return self._with_second_voice(labels) if len(clusters) == 1 else labels

    def likeliest_join(self, labels: Ints) -> float:
        """The highest log odds that two of these people are one."""
        return float(self._all_odds(self._clusters(labels), -_DOUBTFUL_ODDS).max())

    def _clusters(self, labels: Ints) -> Clusters:
        reliable = self.items.reliable
        members = [
            np.flatnonzero(reliable & (labels == label)) for label in np.unique(labels[reliable])
        ]
        return Clusters.of(self.items, members)

    def _without_blends(self, clusters: Clusters) -> Clusters:
        """Without those whose stretches hold two other clusters' voices, if enough are left."""
        if self.speech.times is None:
            return clusters
        voices = [clusters.members[index] for index in np.flatnonzero(~clusters.blends()).tolist()]
        if self.fewest <= len(voices) < len(clusters):
            return Clusters.of(self.items, voices)
        return clusters

    def _seeds(self, rows: Ints) -> Clusters:
        """Clusters of one batch, each of which is surely of one person."""
        from scipy.cluster.hierarchy import cut_tree, linkage
        from scipy.spatial.distance import squareform

        by_size = min(len(rows) // _SEED_SIZE, _MOST_SEEDS)
        by_people = min(2 * self.fewest, len(rows) - 1)
        count = min(max(2, by_size, by_people, self.fewest), len(rows))
        vectors = self.items.vectors[rows]
        distances = squareform(np.sqrt(np.maximum(2 - 2 * vectors @ vectors.T, 0)), checks=False)
        labels = cut_tree(linkage(distances, "ward"), [count])[:, 0]
        seeds = Clusters.of(self.items, [rows[labels == label] for label in np.unique(labels)])
        return self._joined(seeds, _FIRST_MARGIN)

    def _odds(self, clusters: Clusters, ratios: Floats | float) -> Floats:
        """[cluster, later cluster] the log odds of one person, given the log-likelihood ratios."""
        step, seconds = self.step, clusters.seconds
        shorter, longer = np.minimum.outer(seconds, seconds), np.maximum.outer(seconds, seconds)
        possible = clusters.same + clusters.different + _LINK_SECONDS + _LINKS_PER_SECOND * shorter
        ratios = np.minimum(ratios, _MOST_RATIO)
        if clusters.freedom:
            distances = clusters.distances
        else:  # Lone items give no unit of distance, so the ratio predicts it.
            distances = (_USUAL_RATIO - ratios) / _RATIO_PER_DISTANCE
        minority = 1 / (1 + shorter / (_MINOR_SHARE * longer))
        if len(clusters) == 2:  # The question is then whether there is a second person at all.
            minority = np.maximum(minority, np.interp(shorter, _WORD_SECONDS, (1, 0)))
        odds = (
            step.offset
            - step.distance * distances * shorter / (shorter + _DISTANCE_SECONDS)
            + step.ratio * ratios * shorter / (shorter + _RATIO_SECONDS)
            + step.links * (clusters.same - clusters.different) / possible
            + step.minor * minority
        )
        return np.where(np.tri(len(clusters), dtype=bool), -np.inf, odds)

    def _ratio(self, clusters: Clusters, one: int, other: int) -> float:
        """The log-likelihood ratio of two clusters: the system's, or else as predicted."""
        known = self._system_ratio(clusters, one, other)
        return float(_predicted(clusters)[one, other]) if np.isnan(known) else known

    def _system_ratio(self, clusters: Clusters, one: int, other: int) -> float:
        """The system's log-likelihood ratio of two clusters, or NaN if it gives none."""
        if self.speech.scores is None or self.speech.threshold is None:
            return np.nan
        pair = clusters.members[one], clusters.members[other]
        # A ratio hardly changes as a cluster gains a little speech, and is slow to compute.
        sizes = np.round(np.log(clusters.seconds[[one, other]]) / _SAME_SIZE)
        first_items = [int(members.min()) for members in pair]
        key = frozenset(zip(first_items, sizes.tolist(), strict=True))
        if key not in self._ratios:
            self._ratios[key] = float(self.speech.scores(pair)[0, 1])
        return self._ratios[key]

    def _all_odds(self, clusters: Clusters, least: float) -> Floats:
        """As `_odds`, with the system's ratios for the pairs whose odds could exceed `least`."""
        ratios = _predicted(clusters)
        for one, other in np.argwhere(self._odds(clusters, _MOST_RATIO) > least):
            ratios[one, other] = self._ratio(clusters, one, other)
        return self._odds(clusters, ratios)

    def _joined(
        self,
        clusters: Clusters,
        margin: float,
        *,
        with_ratios: bool = False,
        least_ratio: float = -np.inf,
    ) -> Clusters:
        """Joins pairs whose log odds are above `margin`, from the one that risks least.

        The odds go by predicted ratios, or `with_ratios` by the system's. A pair then also stays
        apart if the system's ratio is below `least_ratio`.
        """
        while len(clusters) > self.fewest:
            # The last join costs only one ratio, and may be of items too few to predict it.
            if with_ratios or len(clusters) == 2:
                pair = self._next_by_ratios(clusters, margin, least_ratio)
            else:
                pair = self._next_by_prediction(clusters, margin)
            if pair is None:
                break
            clusters = clusters.joined(*pair)
        return clusters

    def _next_by_prediction(self, clusters: Clusters, margin: float) -> tuple[int, int] | None:
        odds = self._odds(clusters, _predicted(clusters))
        return next(_safest_first(odds > margin, _risks(clusters, odds)), None)

    def _next_by_ratios(
        self, clusters: Clusters, margin: float, least_ratio: float
    ) -> tuple[int, int] | None:
        """The system's ratios are slow, so it asks for one at a time, until a pair passes."""
        risks = _risks(clusters, self._odds(clusters, _predicted(clusters)))
        could_pass = self._odds(clusters, _MOST_RATIO) > margin
        for one, other in _safest_first(could_pass, risks):
            if self._system_ratio(clusters, one, other) < least_ratio:
                continue
            if self._odds(clusters, self._ratio(clusters, one, other))[one, other] > margin:
                return one, other
        return None

    def _forced(self, clusters: Clusters) -> Clusters:
        """Joins pairs of whatever odds, until there are few enough."""
        while len(clusters) > self.most:
            odds = self._all_odds(clusters, 0)
            # Where every join is surely wrong, the odds still say which voices are most alike.
            costs = _risks(clusters, odds) - 0.1 * np.minimum(odds, 0)
            one, other = divmod(int(costs.argmin()), len(clusters))
            clusters = clusters.joined(one, other)
        return clusters

    def _surely_different(self, labels: Ints) -> Ints:
        """The cautious answer: joins what may be one person's sessions, and drops brief voices."""
        clusters = self._clusters(labels)
        changes = np.count_nonzero(np.diff(labels[self.items.reliable]))
        if changes < _CONVERSATION_CHANGES + len(clusters):
            margin = -_JOINED_SESSIONS * self.step.caution
            clusters = self._joined(clusters, margin, with_ratios=True, least_ratio=_SESSION_RATIO)
        ranked = np.argsort(-clusters.seconds)
        count = np.clip(np.count_nonzero(clusters.seconds >= _SURE_SECONDS), self.fewest, self.most)
        kept = [clusters.members[index] for index in ranked[:count]]
        return self._labelled(Clusters.of(self.items, kept))

    def _labelled(self, clusters: Clusters) -> Ints:
        """[item] the likeliest cluster, by mean-field inference over the links."""
        from scipy.special import softmax

        fits = self._fits(clusters)
        beliefs = softmax(fits, axis=1)
        influence = self._influence(fits.argmax(axis=1))
        for _ in range(_LABELLING_ROUNDS):
            totals = fits + influence @ beliefs
            beliefs = (beliefs + softmax(totals, axis=1)) / 2
        labels: Ints = totals.argmax(axis=1)
        if len(np.unique(labels[self.items.reliable])) < self.fewest:
            for label, rows in enumerate(clusters.members):  # No person may be labelled away.
                labels[rows] = label
        return labels

    def _fits(self, clusters: Clusters) -> Floats:
        """[item, cluster] log likelihoods. An item is left out of its own cluster's mean."""
        items, squares = self.items, clusters.squares
        means = weighted_sums(items, clusters.members) / clusters.weights[:, None].astype(
            np.float32
        )
        products = items.vectors @ means.T
        shares = np.zeros(products.shape)  # Of each item in each cluster's mean.
        for label, rows in enumerate(clusters.members):
            shares[rows, label] = np.minimum(items.weights[rows] / clusters.weights[label], 0.5)
        lengths_without = np.sqrt(np.maximum(squares - 2 * shares * products + shares**2, 1e-6))
        cosines = (products - shares) / lengths_without
        scale = _SHARPNESS * np.sqrt(squares).mean() / clusters.unit
        fits: Floats = scale * cosines * items.weights[:, None]
        return fits

    def _influence(self, labels: Ints) -> Any:
        """[item, item] sparse: what the label of each item adds to that label for another."""
        weights = self.items.weights
        links = self.items.links.tocoo(copy=True)
        one, other, strengths = links.row, links.col, links.data
        overlaps = self._overlap_shares(one, other)
        # A segmenter that links people whom the embeddings tell apart is trusted less.
        crosses_clusters = (labels[one] != labels[other]) & (overlaps == 0)
        crossing = crosses_clusters * np.abs(strengths) * weights[one] * weights[other]
        mistaken = (crossing[strengths > 0].sum() + 0.5) / (crossing.sum() + 5)
        trust = max(0, 1 - mistaken / _USELESS_LINKS)
        shares = weights[other] / ((abs(self.items.links) @ weights)[one] + 1)
        links.data = _LINK_WEIGHT * shares * np.where(strengths > 0, trust * strengths, strengths)
        links.data -= _OVERLAP_WEIGHT * overlaps * weights[other] / (weights[one] + weights[other])
        return links.tocsr()

    def _overlap_shares(self, one: Ints, other: Ints) -> Floats:
        """[pair] how much of the one item the other overlaps."""
        if self.speech.times is None:
            return np.zeros(len(one))
        starts, ends = self.speech.times.T
        shared = np.minimum(ends[one], ends[other]) - np.maximum(starts[one], starts[other])
        shares: Floats = np.maximum(shared, 0) / (ends - starts)[one]
        return shares

    def _with_second_voice(self, labels: Ints) -> Ints:
        """Where the embeddings show one person, overlapping stretches may still show two."""
        if self.speech.times is None:
            return labels
        one, other = self.items.links.nonzero()
        ranks = np.argsort(np.argsort(self.speech.seconds))
        # The second voice is the stretches that lie mostly inside one with more clean speech.
        is_inside = (self._overlap_shares(one, other) > 0.5) & (ranks[one] < ranks[other])
        inside = np.unique(one[is_inside])
        if np.diff(self.speech.times[inside]).sum() > _TWO_AT_ONCE_SECONDS:
            labels[inside] = labels.max() + 1
        return labels


def _predicted(clusters: Clusters) -> Floats:
    """[cluster, cluster] log-likelihood ratios, as the distances suggest them."""
    return _USUAL_RATIO - _RATIO_PER_DISTANCE * clusters.distances


def _risks(clusters: Clusters, odds: Floats) -> Floats:
    """[cluster, cluster] the log of the seconds that a join is expected to label wrongly."""
    shorter = np.minimum.outer(clusters.seconds, clusters.seconds)
    return np.log(shorter) - np.logaddexp(0, odds)


def _safest_first(chosen: Bools, risks: Floats) -> Iterator[tuple[int, int]]:
    """The pairs that `chosen` [cluster, cluster] marks, from the lowest risk."""
    pairs = np.argwhere(chosen)[np.argsort(risks[chosen])]
    return ((one, other) for one, other in pairs)
