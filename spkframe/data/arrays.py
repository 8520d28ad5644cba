"""Array types, and the named arrays that steps learn and the core stores."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Arrays: TypeAlias = Mapping[str, NDArray[Any]]
"""Numeric arrays by name: a step's learned state, or one speaker's model."""
Rng: TypeAlias = np.random.Generator


def nest(groups: Mapping[str, Arrays]) -> dict[str, NDArray[Any]]:
    """Several sets of named arrays as one, under the names `group/name`."""
    return {
        f"{group}/{name}": array
        for group, arrays in groups.items()
        for name, array in arrays.items()
    }


def unnest(arrays: Arrays) -> dict[str, dict[str, NDArray[Any]]]:
    """The inverse of `nest`. Groups that were empty are absent."""
    groups: dict[str, dict[str, NDArray[Any]]] = {}
    for path, array in arrays.items():
        group, _, name = path.partition("/")
        groups.setdefault(group, {})[name] = array
    return groups


def even_step(count: int, most: int) -> int:
    """The step of a slice that leaves at most `most` of `count` items, evenly spread."""
    return max(1, math.ceil(count / most))


def runs(marked: Bools) -> Ints:
    """[run, 2] the index of the first in each run of true values, and the one after its last."""
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
