"""Digests of settings, files and arrays, and random numbers seeded from them."""

import hashlib
import json
from pathlib import Path

import numpy as np

from spkframe.arrays import Arrays, Rng


def digest(*parts: object) -> str:
    """Of anything that JSON holds."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def rng_for(*parts: object) -> Rng:
    """Random numbers that depend on `parts` alone, and not on the order of the work."""
    return np.random.default_rng(int(digest(*parts), 16))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def arrays_digest(arrays: Arrays) -> str:
    hasher = hashlib.sha256()
    for name in sorted(arrays):
        array = np.asarray(arrays[name], order="C")
        hasher.update(repr((name, array.dtype.str, array.shape)).encode())
        hasher.update(array.data)
    return hasher.hexdigest()
