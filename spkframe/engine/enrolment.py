"""Enrolment: a model for each excerpt, cached by shard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe._utils.hashing import digest, rng_for
from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import Arrays, Bools, nest, unnest
from spkframe.engine.features import Extractor
from spkframe.engine.keys import settings_of, step_key
from spkframe.engine.shards import Shard
from spkframe.engine.speech import View
from spkframe.engine.store import Store
from spkframe.engine.workers import Workers
from spkframe.plugin.steps import Model


@dataclass(frozen=True, eq=False)
class Gallery:
    speakers: Sequence[Arrays | None]
    """Each excerpt's model; None where enrolment failed."""
    key: str
    failures: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def enrolled(self) -> Bools:
        return np.array([speaker is not None for speaker in self.speakers], bool)


def enroll(model: Model, view: View, store: Store, workers: Workers) -> Gallery:
    shards = view.speech.shards
    task = _Enroll(model, step_key(model), view.extractor(store))
    speakers: list[Arrays | None] = []
    failures: dict[str, str] = {}
    for shard, document in zip(shards, workers.map(task, shards, "Enrolling"), strict=True):
        speakers += _unpack(document)
        failures |= shard.describe(document.meta["failures"])
    gallery = Gallery(speakers, digest([task.key(shard) for shard in shards]), failures)
    if not (model.is_joint() and gallery.enrolled.any()):
        return gallery

    def refine() -> Document:
        batches = workers.map(task.extractor, shards, "Reading enrolments")
        everyone = [frames for batch in batches for frames in batch.frames]
        pairs = [
            (speaker, frames)
            for speaker, frames in zip(speakers, everyone, strict=True)
            if speaker is not None and frames is not None
        ]
        rng = rng_for(view.chain.seed, model.name, "refine")
        refined = iter(model.refine([each for each, _ in pairs], [each for _, each in pairs], rng))
        return _pack(model, [None if each is None else next(refined) for each in speakers], [])

    return replace(gallery, speakers=_unpack(store.get("models", digest(gallery.key), refine)))


@dataclass(frozen=True, eq=False)
class _Enroll:
    model: Model
    model_key: str
    extractor: Extractor

    def key(self, shard: Shard) -> str:
        return digest(self.model_key, self.extractor.key(shard))

    def __call__(self, shard: Shard) -> Document:
        return self.extractor.store.get("models", self.key(shard), lambda: self._compute(shard))

    def _compute(self, shard: Shard) -> Document:
        batch = self.extractor(shard)
        speakers: list[Arrays | None] = [None] * len(batch.frames)
        failures = list(batch.failures)
        for index, frames in enumerate(batch.frames):
            try:
                if frames is not None:
                    rng = rng_for(self.extractor.chain.seed, "enroll")
                    speakers[index] = self.model.enroll(frames, rng)
            except AudioError as error:
                failures.append((index, None, str(error)))
        return _pack(self.model, speakers, failures)


def _pack(model: Model, speakers: Sequence[Arrays | None], failures: Sequence[object]) -> Document:
    enrolled = [each is not None for each in speakers]
    arrays = nest({str(index): each for index, each in enumerate(speakers) if each is not None})
    return Document(
        {"enrolled": enrolled, "failures": failures, "settings": settings_of(model)},
        # The same layout as after a reload, so that cached and fresh models score alike.
        {name: np.asarray(array, order="C") for name, array in arrays.items()},
    )


def _unpack(document: Document) -> list[Arrays | None]:
    groups = unnest(document.arrays)
    enrolled = enumerate(document.meta["enrolled"])
    return [groups.get(str(index), {}) if present else None for index, present in enrolled]
