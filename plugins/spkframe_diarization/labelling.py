"""Gives every stretch to one of some clusters, by its embedding and its links."""

from typing import Any

import numpy as np

from spkframe.plugin import Floats, Ints
from spkframe_diarization.cluster_statistics import Clusters, Items, weighted_sums

_SHARPNESS, _LINK_WEIGHT = 12.0, 3.0
"""The weights of an item's embedding, and of its links. An overlap counts as much as all links."""
_ROUNDS = 3
_TWO_AT_ONCE_SECONDS = 1.0
"""So much overlap shows a second person, even one who never speaks alone."""


def labelled(items: Items, clusters: Clusters, fewest: int) -> Ints:
    """[item] the likeliest cluster, by mean-field inference. At least `fewest` keep some items."""
    from scipy.special import softmax

    fits = _fits(items, clusters)
    influence = _influence(items, fits.argmax(axis=1))
    beliefs = softmax(fits, axis=1)
    for _ in range(_ROUNDS):
        totals = fits + influence @ beliefs
        beliefs = (beliefs + softmax(totals, axis=1)) / 2
    labels: Ints = totals.argmax(axis=1)
    if len(np.unique(labels[items.reliable])) < fewest:
        for label, rows in enumerate(clusters.members):
            labels[rows] = label
    return labels


def with_second_voice(items: Items) -> Ints:
    """[item] for speech whose embeddings show one person. Overlaps may still show two."""
    speech, labels = items.speech, np.zeros(len(items.speech), int)
    if speech.times is None:
        return labels
    one, other = items.links.nonzero()
    ranks = np.argsort(np.argsort(speech.seconds))
    # The second voice is the stretches that lie mostly inside one with more clean speech.
    is_inside = (_overlap_shares(items, one, other) > 0.5) & (ranks[one] < ranks[other])
    inside = np.unique(one[is_inside])
    if np.diff(speech.times[inside]).sum() > _TWO_AT_ONCE_SECONDS:
        labels[inside] = 1
    return labels


def _fits(items: Items, clusters: Clusters) -> Floats:
    """[item, cluster] log likelihoods. An item is left out of its own cluster's mean."""
    squares = clusters.squares
    products = items.speech.vectors @ weighted_sums(items, clusters.members).T / clusters.weights
    shares = np.zeros(products.shape)  # Of each item in each cluster's mean.
    for label, rows in enumerate(clusters.members):
        shares[rows, label] = np.minimum(items.weights[rows] / clusters.weights[label], 0.5)
    lengths_without = np.sqrt(np.maximum(squares - 2 * shares * products + shares**2, 1e-6))
    cosines = (products - shares) / lengths_without
    scale = _SHARPNESS * np.sqrt(squares).mean() / clusters.unit
    fits: Floats = scale * cosines * items.weights[:, None]
    return fits


def _influence(items: Items, labels: Ints) -> Any:
    """[item, item] sparse: what the label of each item adds to that label for another."""
    weights, links = items.weights, items.links.tocoo(copy=True)
    one, other, strengths = links.row, links.col, links.data
    # A link for one voice is trusted as far as the segmenter parts those whom the embeddings part.
    crossing = strengths * weights[one] * weights[other] * (labels[one] != labels[other])
    trust = max(0, (1 - crossing.sum()) / (1 + np.abs(crossing).sum()))
    shares = weights[other] / ((abs(items.links) @ weights)[one] + 1)
    links.data = _LINK_WEIGHT * shares * np.where(strengths > 0, trust * strengths, strengths)
    links.data -= _LINK_WEIGHT * _overlap_shares(items, one, other)
    return links.tocsr()


def _overlap_shares(items: Items, one: Ints, other: Ints) -> Floats:
    """[pair] how much of the one item the other overlaps."""
    if items.speech.times is None:
        return np.zeros(len(one))
    starts, ends = items.speech.times.T
    shared = np.minimum(ends[one], ends[other]) - np.maximum(starts[one], starts[other])
    shares: Floats = np.maximum(shared, 0) / (ends - starts)[one]
    return shares
