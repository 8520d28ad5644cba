"""The default clusterer for recordings. benchmarks/fit_diarization.py fits its options."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from spkframe.plugin import Clusterer, EmbeddedSpeech, Floats, Ints, option
from spkframe_diarization.cluster_statistics import Clusters, Items, batches, weighted_sums

_MOST_SEEDS, _SEED_SIZE = 50, 2
"""Of one batch."""
_MARGINS = (2.0, 0.0, 0.0, 0.0)
"""The log odds that each round asks for. Sure joins come first, and add to the evidence."""
_FIRST_MARGIN = 3.0
"""That of the first joins, which go by predicted ratios because there are so many."""
_EARLY_ROUNDS = 2
"""These go without `minor`."""
_SAME_SIZE = 0.15
"""Of the log of a cluster's seconds."""
_DOUBTFUL_ODDS = 1.5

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
        doubts = {count - 1: _Search(self, speech, count, count).likeliest_join(labels)}
        if count < len(speech):
            search = _Search(self, speech, count + 1, count + 1)
            doubts[count + 1] = -search.likeliest_join(search.labels())
        other = max(doubts, key=doubts.__getitem__)
        return other if doubts[other] > -_DOUBTFUL_ODDS else None


@dataclass(frozen=True, eq=False)
class _Search:
    step: LinkedWard
    speech: EmbeddedSpeech
    fewest: int
    most: int
    _ratios: dict[object, float] = field(default_factory=dict)

    @cached_property
    def items(self) -> Items:
        return Items.of(self.speech, self.fewest)

    def labels(self) -> Ints:
        if self.most == 1:
            return np.zeros(len(self.speech), int)
        caution = self.step.caution if self.speech.cautious else 0
        # The small clusters of one person must find each other before a large one takes them in.
        early = replace(self, step=replace(self.step, minor=0))
        seeds = [own for rows in batches(self.items.reliable) for own in early._seeds(rows).members]
        labels = self._labelled(early._joined(Clusters.of(self.items, seeds), _FIRST_MARGIN))
        for round_number, margin in enumerate(_MARGINS):
            search = early if round_number < _EARLY_ROUNDS else self
            clusters = search._joined(self._clusters(labels), margin - caution, with_ratios=True)
            voices = [clusters.members[k] for k in np.flatnonzero(~clusters.blends()).tolist()]
            if self.speech.times is not None and self.fewest <= len(voices) < len(clusters):
                clusters = Clusters.of(self.items, voices)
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
        members = [np.flatnonzero(reliable & (labels == k)) for k in np.unique(labels[reliable])]
        return Clusters.of(self.items, members)

    def _seeds(self, rows: Ints) -> Clusters:
        """Clusters of one batch, each of which is surely of one person."""
        from scipy.cluster.hierarchy import cut_tree, linkage
        from scipy.spatial.distance import squareform

        count = max(min(len(rows) // _SEED_SIZE, _MOST_SEEDS), 2)
        count = min(max(count, min(2 * self.fewest, len(rows) - 1), self.fewest), len(rows))
        vectors = self.items.vectors[rows]
        distances = squareform(np.sqrt(np.maximum(2 - 2 * vectors @ vectors.T, 0)), checks=False)
        labels = cut_tree(linkage(distances, "ward"), [count])[:, 0]
        seeds = Clusters.of(self.items, [rows[labels == k] for k in np.unique(labels)])
        return self._joined(seeds, _FIRST_MARGIN)

    def _odds(self, clusters: Clusters, ratios: Floats | float) -> Floats:
        """[cluster, later cluster] the log odds of one person, given the log-likelihood ratios."""
        step, seconds = self.step, clusters.seconds
        less, more = np.minimum.outer(seconds, seconds), np.maximum.outer(seconds, seconds)
        possible = clusters.same + clusters.different + _LINK_SECONDS + _LINKS_PER_SECOND * less
        ratios, distances = np.minimum(ratios, _MOST_RATIO), clusters.distances
        if not clusters.freedom:  # Lone items give no unit of distance, so the ratio predicts it.
            distances = (_USUAL_RATIO - ratios) / _RATIO_PER_DISTANCE
        minority = 1 / (1 + less / (_MINOR_SHARE * more))
        if len(clusters) == 2:  # The question is then whether there is a second person at all.
            minority = np.maximum(minority, np.interp(less, _WORD_SECONDS, (1, 0)))
        odds = (
            step.offset
            - step.distance * distances * less / (less + _DISTANCE_SECONDS)
            + step.ratio * ratios * less / (less + _RATIO_SECONDS)
            + step.links * (clusters.same - clusters.different) / possible
            + step.minor * minority
        )
        return np.where(np.tri(len(clusters), dtype=bool), -np.inf, odds)

    def _ratio(self, clusters: Clusters, one: int, other: int) -> float:
        """The system's own if it has one, and else as predicted."""
        known = self._system_ratio(clusters, one, other)
        return float(_predicted(clusters)[one, other]) if np.isnan(known) else known

    def _system_ratio(self, clusters: Clusters, one: int, other: int) -> float:
        """NaN if the system gives none."""
        pair = clusters.members[one], clusters.members[other]
        # A ratio hardly changes as a cluster gains a little speech, and is slow to compute.
        sizes = np.round(np.log(clusters.seconds[[one, other]]) / _SAME_SIZE)
        key = frozenset(zip((int(each.min()) for each in pair), sizes.tolist(), strict=True))
        if key not in self._ratios and self.speech.scores and self.speech.threshold is not None:
            self._ratios[key] = float(self.speech.scores(pair)[0, 1])
        return self._ratios.get(key, np.nan)

    def _all_odds(self, clusters: Clusters, least: float) -> Floats:
        """With the system's ratios, for the pairs whose odds could be above `least`."""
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
        """Joins pairs whose log odds are above `margin`, from the one that risks least."""
        while len(clusters) > self.fewest:
            # The last join costs only one ratio, and may be of items too few to predict it.
            with_ratios = with_ratios or len(clusters) == 2
            odds = self._odds(clusters, _predicted(clusters))
            pairs = np.argwhere(
                (self._odds(clusters, _MOST_RATIO) if with_ratios else odds) > margin
            )
            for one, other in pairs[np.argsort(_risks(clusters, odds)[*pairs.T])]:
                ratio = self._ratio(clusters, one, other) if with_ratios else _MOST_RATIO
                if with_ratios and self._system_ratio(clusters, one, other) < least_ratio:
                    continue
                if not with_ratios or self._odds(clusters, ratio)[one, other] > margin:
                    clusters = clusters.joined(one, other)
                    break
            else:
                break
        return clusters

    def _forced(self, clusters: Clusters) -> Clusters:
        """Joins pairs of whatever odds, until there are few enough."""
        while len(clusters) > self.most:
            odds = self._all_odds(clusters, 0)
            # Where every join is surely wrong, the odds still say which voices are most alike.
            costs = _risks(clusters, odds) - 0.1 * np.minimum(odds, 0)
            clusters = clusters.joined(*divmod(int(costs.argmin()), len(clusters)))
        return clusters

    def _surely_different(self, labels: Ints) -> Ints:
        clusters = self._clusters(labels)
        changes = np.count_nonzero(np.diff(labels[self.items.reliable]))
        if changes < _CONVERSATION_CHANGES + len(clusters):
            margin = -_JOINED_SESSIONS * self.step.caution
            clusters = self._joined(clusters, margin, with_ratios=True, least_ratio=_SESSION_RATIO)
        ranked = np.argsort(-clusters.seconds)
        count = np.clip(np.count_nonzero(clusters.seconds >= _SURE_SECONDS), self.fewest, self.most)
        return self._labelled(
            Clusters.of(self.items, [clusters.members[k] for k in ranked[:count]])
        )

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
            for label, own in enumerate(clusters.members):
                labels[own] = label
        return labels

    def _fits(self, clusters: Clusters) -> Floats:
        """[item, cluster] log likelihoods. An item is left out of its own cluster's mean."""
        items, squares = self.items, clusters.squares
        means = weighted_sums(items, clusters.members) / clusters.weights[:, None].astype("f")
        products, own = items.vectors @ means.T, np.zeros((len(items.weights), len(clusters)))
        for label, rows in enumerate(clusters.members):
            own[rows, label] = np.minimum(items.weights[rows] / clusters.weights[label], 0.5)
        cosines = (products - own) / np.sqrt(
            np.maximum(squares - 2 * own * products + own**2, 1e-6)
        )
        scale = _SHARPNESS * np.sqrt(squares).mean() / clusters.unit
        fits: Floats = scale * cosines * items.weights[:, None]
        return fits

    def _influence(self, labels: Ints) -> Any:
        """[item, item] sparse: what the label of each item adds to that label for another."""
        links, weights = self.items.links.tocoo(copy=True), self.items.weights
        one, other, strengths = links.row, links.col, links.data
        overlaps = self._overlap_shares(one, other)
        # A segmenter that links people whom the embeddings tell apart is trusted less.
        apart = (labels[one] != labels[other]) * (overlaps == 0)
        apart = apart * np.abs(strengths) * weights[one] * weights[other]
        mistaken = (apart[strengths > 0].sum() + 0.5) / (apart.sum() + 5)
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
        inside = np.unique(
            one[(self._overlap_shares(one, other) > 0.5) & (ranks[one] < ranks[other])]
        )
        if np.diff(self.speech.times[inside]).sum() > _TWO_AT_ONCE_SECONDS:
            labels[inside] = labels.max() + 1
        return labels


def _predicted(clusters: Clusters) -> Floats:
    """[cluster, cluster] log-likelihood ratios, as the distances suggest them."""
    return _USUAL_RATIO - _RATIO_PER_DISTANCE * clusters.distances


def _risks(clusters: Clusters, odds: Floats) -> Floats:
    """[cluster, cluster] the log of the seconds that a join is expected to label wrongly."""
    less = np.minimum.outer(clusters.seconds, clusters.seconds)
    risks: Floats = np.log(less) - np.logaddexp(0, odds)
    return risks
