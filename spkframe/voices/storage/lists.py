"""Lists of frames and of models, as JSON and arrays."""

from collections.abc import Collection, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import Arrays, nest
from spkframe.data.frames import Frames
from spkframe.engine.pipeline.features import Batch


class PackedLists:
    """Lists under names such as `0/models`. Each takes a few datasets, however long it is."""

    def __init__(self, meta: Mapping[str, Any] | None = None, arrays: Arrays | None = None) -> None:
        self.meta, self.arrays = dict(meta or {}), dict(arrays or {})

    @classmethod
    def of(cls, document: Document) -> "PackedLists":
        return cls(document.meta["lists"], document.arrays)

    def as_document(self, meta: Mapping[str, Any]) -> Document:
        return Document({**meta, "lists": self.meta}, self.arrays)

    def only(self, places: Collection[str]) -> "PackedLists":
        meta = {place: self.meta[place] for place in places if place in self.meta}
        return PackedLists(meta, nest({place: self.get(place) for place in places}))

    def put(self, place: str, arrays: Arrays) -> None:
        self.arrays |= nest({place: arrays})

    def get(self, place: str) -> dict[str, NDArray[Any]]:
        prefix = f"{place}/"
        inside = (name for name in self.arrays if name.startswith(prefix))
        return {name.removeprefix(prefix): self.arrays[name] for name in inside}

    def put_frames(self, place: str, frames: Sequence[Frames | None]) -> None:
        packed = Batch(list(frames)).pack()
        self.meta[place] = packed.meta
        self.put(place, packed.arrays)

    def frames(self, place: str) -> list[Any]:
        """`Frames`, or None where that was put."""
        arrays = self.get(place)
        if any(self.meta[place]["lengths"]) and not arrays:
            raise ValueError(f"{place} is missing")
        return Batch.unpack(Document(self.meta[place], arrays)).frames

    def put_models(self, place: str, models: Sequence[Arrays | None]) -> None:
        """The models' arrays of one name are flattened and joined. The JSON has their shapes."""
        shapes: list[dict[str, tuple[int, ...]] | None] = []
        flattened: dict[str, list[NDArray[Any]]] = {}
        for model in models:
            shapes.append(None if model is None else {name: model[name].shape for name in model})
            for name, array in (model or {}).items():
                flattened.setdefault(name, []).append(array.ravel())
        self.meta[place] = shapes
        self.put(place, {name: np.concatenate(parts) for name, parts in flattened.items()})

    def models(self, place: str) -> list[Arrays | None]:
        unread = self.get(place)

        def read(name: str, shape: list[int]) -> NDArray[Any]:
            array, unread[name] = unread[name][: prod(shape)], unread[name][prod(shape) :]
            return array.reshape(shape)

        return [
            None if shapes is None else {name: read(name, shape) for name, shape in shapes.items()}
            for shapes in self.meta[place]
        ]


def combined(*documents: Document) -> Document:
    """One document with all that these hold. Where they differ, the later one counts."""
    meta: dict[str, Any] = {}
    lists = PackedLists()
    for document in documents:
        meta |= document.meta
        lists.meta |= document.meta.get("lists", {})
        lists.arrays |= document.arrays
    return lists.as_document(meta)
