"""Enrolment: a model for each excerpt, cached by shard."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from spkframe._utils.errors import AudioError
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import Arrays, nest, unnest
from spkframe.data.frames import Quality
from spkframe.engine.execution.keys import settings_of, step_key
from spkframe.engine.execution.shards import Shard
from spkframe.engine.execution.store import Store
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.features import Extractor
from spkframe.engine.pipeline.gallery import Gallery, enroll_one, train_jointly
from spkframe.engine.pipeline.speech import View
from spkframe.plugin.steps import Model


def enroll(model: Model, view: View, store: Store, workers: Workers) -> Gallery:
    shards = view.speech.shards
    task = _Enroll(model, step_key(model), view.extractor(store))
    speakers: list[Arrays | None] = []
    quality: list[Quality] = []
    failures: dict[str, str] = {}
    for shard, document in zip(shards, workers.map(task, shards, "Enrolling"), strict=True):
        speakers += _unpack(document)
        quality += document.meta["quality"]
        failures |= shard.describe(document.meta["failures"])
    gallery = Gallery(speakers, quality, digest([task.key(shard) for shard in shards]), failures)
    if not model.is_joint():
        return gallery

    def refine() -> Document:
        batches = workers.map(task.extractor, shards, "Reading enrolments")
        frames = [each for batch in batches for each in batch.frames]
        return _pack(model, train_jointly(model, speakers, frames, view.chain.seed))

    return replace(gallery, speakers=_unpack(store.get(digest(gallery.key), refine)))


@dataclass(frozen=True, eq=False)
class _Enroll:
    model: Model
    model_key: str
    extractor: Extractor

    def key(self, shard: Shard) -> str:
        return digest(self.model_key, self.extractor.key(shard))

    def __call__(self, shard: Shard) -> Document:
        return self.extractor.store.get(self.key(shard), lambda: self._compute(shard))

    def _compute(self, shard: Shard) -> Document:
        batch = self.extractor(shard)
        speakers: list[Arrays | None] = [None] * len(batch.frames)
        failures = list(batch.failures)
        for index, frames in enumerate(batch.frames):
            try:
                if frames is not None:
                    speakers[index] = enroll_one(self.model, frames, self.extractor.chain.seed)
            except AudioError as error:
                failures.append((index, None, str(error)))
        return _pack(self.model, speakers, failures=failures, quality=batch.quality)


def _pack(model: Model, speakers: Sequence[Arrays | None], **meta: object) -> Document:
    enrolled = [each is not None for each in speakers]
    arrays = nest({str(index): each for index, each in enumerate(speakers) if each is not None})
    return Document({"enrolled": enrolled, "settings": settings_of(model), **meta}, arrays)


def _unpack(document: Document) -> list[Arrays | None]:
    groups = unnest(document.arrays)
    enrolled = enumerate(document.meta["enrolled"])
    return [groups.get(str(index), {}) if present else None for index, present in enrolled]
