"""A library's contents as one document. Speakers' names are in its JSON, and never name arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import Arrays
from spkframe.data.frames import Frames
from spkframe.engine.enrolled import BackgroundCohort, EnrolledSystem, Holding, speaker_quality
from spkframe.engine.features import Batch
from spkframe.engine.gallery import Gallery
from spkframe.library.contents import Contents, Source
from spkframe.library.thresholds import Thresholds
from spkframe.plugin.system import pipelines
from spkframe.recipe.stored import pack_system, unpack_system


class Lists:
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
        return Batch.unpack(Document(self.meta[place], self.get(place))).frames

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


def encode(contents: Contents) -> Document:
    enrolled, lists, system = contents.enrolled, Lists({}, {}), pack_system(contents.system)
    sources = [source for own in contents.sources.values() for source in own]
    lists.put("state", system.arrays)
    for index, part in enumerate(enrolled.parts):
        lists.put_frames(f"{index}/features", [each.features[index] for each in sources])
        lists.put_frames(f"{index}/probes", [p[index] for each in sources for p in each.probes])
        lists.put_models(f"{index}/models", part.gallery.speakers)
        lists.put_models(f"{index}/background models", part.background.models)
        lists.put_frames(f"{index}/background frames", part.background.frames)
        lists.put(f"{index}/cohort scores", part.cohort_scores)
    meta = {
        **system.meta,
        "name": contents.name,
        "band": contents.band,
        "seed": enrolled.seed,
        "labels": contents.labels,
        "thresholds": [each and astuple(each) for each in contents.thresholds],
        "parts": [
            [part.stored_steps, part.background.model_speakers, part.background.frame_speakers]
            for part in enrolled.parts
        ],
        "speakers": {
            name: [
                [each.digests, each.seconds, each.wide_seconds, len(each.probes)] for each in own
            ]
            for name, own in contents.sources.items()
        },
        "lists": lists.meta,
    }
    return Document(meta, lists.arrays)


def decode(document: Document, source: Path, *, trusted: bool) -> Contents:
    meta, lists = document.meta, Lists(document.meta["lists"], document.arrays)
    system = unpack_system(Document(meta, lists.get("state")), source, trusted=trusted)
    numbers = range(len(pipelines(system)))
    features = zip(*(lists.frames(f"{index}/features") for index in numbers), strict=True)
    probes = zip(*(lists.frames(f"{index}/probes") for index in numbers), strict=True)
    sources = {
        name: tuple(
            Source(tuple(digests), seconds, wide, own, list(islice(probes, count)))
            for (digests, seconds, wide, count), own in zip(rows, features, strict=False)
        )
        for name, rows in meta["speakers"].items()
    }
    speakers = {name: [each.features for each in own] for name, own in sources.items()}
    parts = [
        Holding(
            int(steps),
            BackgroundCohort(
                lists.models(f"{index}/background models"),
                lists.frames(f"{index}/background frames"),
                *names,
            ),
            Gallery(lists.models(f"{index}/models"), speaker_quality(speakers, index)),
            lists.get(f"{index}/cohort scores"),
        )
        for index, (steps, *names) in zip(numbers, meta["parts"], strict=True)
    ]
    if any(len(part.gallery.speakers) != len(sources) for part in parts):
        raise ValueError("the models do not match the speakers")
    return Contents(
        meta["name"],
        EnrolledSystem(system, meta["seed"], parts, speakers),
        meta["band"],
        sources,
        [each and Thresholds(*each) for each in meta["thresholds"]],
        meta["labels"],
    )
