"""Embeddings as directions."""

import numpy as np

from spkframe.data.arrays import Floats

_SHORTEST = 1e-20


def unit(vectors: Floats) -> Floats:
    """[..., dimension] each vector at length 1. A vector of zeros stays as it is."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    scaled: Floats = vectors / np.maximum(lengths, _SHORTEST)
    return scaled
