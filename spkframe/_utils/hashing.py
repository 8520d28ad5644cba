"""Digests of settings, files and arrays, and random numbers seeded from them."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def digest(*parts: object) -> str:
    """Of anything that JSON holds."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def rng_for(*parts: object) -> np.random.Generator:
    """Random numbers that depend on `parts` alone, and not on the order of the work."""
    return np.random.default_rng(int(digest(*parts), 16))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def arrays_digest(arrays: Mapping[str, NDArray[Any]]) -> str:
    hasher = hashlib.sha256()
    for name in sorted(arrays):
        array = np.asarray(arrays[name], order="C")
        hasher.update(repr((name, array.dtype.str, array.shape)).encode())
        hasher.update(array.data)
    return hasher.hexdigest()
