"""Lists of frames and models as JSON and arrays, for libraries, archives and runs."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import Arrays
from spkframe.data.frames import Frames
from spkframe.engine.pipeline.features import Batch


class PackedLists:
    """Named lists of frames or models. Each list takes a few datasets, however long it is."""

    def __init__(self, meta: Mapping[str, Any], arrays: Arrays) -> None:
        self.meta, self.arrays = dict(meta), dict(arrays)

    def put(self, place: str, arrays: Arrays) -> None:
        self.arrays |= {f"{place}/{name}": array for name, array in arrays.items()}

    def get(self, place: str) -> dict[str, NDArray[Any]]:
        prefix = f"{place}/"
        inside = (name for name in self.arrays if name.startswith(prefix))
        return {name.removeprefix(prefix): self.arrays[name] for name in inside}

    def put_frames(self, place: str, frames: Sequence[Frames | None]) -> None:
        packed = Batch(list(frames), []).pack()
        self.meta[place] = packed.meta
        self.put(place, packed.arrays)

    def frames(self, place: str) -> list[Any]:
        """`Frames`, or None where that was put."""
        if any(self.meta[place]["lengths"]) and not self.get(place):
            raise ValueError(f"{place} is missing")
        # Format 1 stored no quality.
        meta = {"quality": [{}] * len(self.meta[place]["lengths"]), **self.meta[place]}
        return Batch.unpack(Document(meta, self.get(place))).frames

    def put_models(self, place: str, models: Sequence[Arrays | None]) -> None:
        self.meta[place] = [each and {name: each[name].shape for name in each} for each in models]
        present = [each for each in models if each]
        for name in dict.fromkeys(name for each in present for name in each):
            flat = [each[name].ravel() for each in present if name in each]
            self.put(place, {name: np.concatenate(flat)})

    def models(self, place: str) -> list[Any]:
        """`Arrays`, or None where that was put."""
        unread = self.get(place)

        def read(name: str, shape: list[int]) -> NDArray[Any]:
            array, unread[name] = unread[name][: prod(shape)], unread[name][prod(shape) :]
            return array.reshape(shape)

        return [
            each and {name: read(name, each[name]) for name in each} for each in self.meta[place]
        ]
