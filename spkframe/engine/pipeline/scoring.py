"""Scores a gallery on some speech, as a matrix or for chosen pairs, cached by shard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spkframe._utils.hashing import arrays_digest, digest
from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import Floats, Ints
from spkframe.data.frames import Frames
from spkframe.engine.execution.keys import settings_of, step_key
from spkframe.engine.execution.shards import Failure, Shard
from spkframe.engine.execution.store import Store
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.blocks import BlockScorer
from spkframe.engine.pipeline.features import Extractor
from spkframe.engine.pipeline.gallery import Gallery, quality_columns
from spkframe.engine.pipeline.speech import View
from spkframe.engine.pipeline.stages import RawScores
from spkframe.plugin.system import Pipeline


@dataclass(frozen=True, eq=False)
class ChosenTrials:
    model: Ints
    test: Ints
    """Both [trial]."""


def score(
    systems: Sequence[Pipeline],
    gallery: Gallery,
    view: View,
    pairs: ChosenTrials | None,
    store: Store,
    workers: Workers,
) -> RawScores:
    """As a matrix, or [trial] for `pairs`.

    The systems must be alike up to their scorer, and share one scoring pass.
    """
    first, shards = systems[0], view.speech.shards
    gallery.scorer(systems)  # Too few models are refused before any work.
    shared = digest(gallery.key, step_key(first.scorer))
    keys = [digest(shared, [step_key(step) for step in each.blocks]) for each in systems]
    distinct = dict(zip(keys, systems, strict=True))
    task = _Score(distinct, gallery, view.extractor(store))

    starts = np.cumsum([0, *(len(shard.excerpts) for shard in shards)])
    places, items = _divide(shards, starts, pairs)
    shape = (len(gallery.speakers), int(starts[-1])) if pairs is None else pairs.test.shape
    values = {key: np.empty(shape, np.float32) for key in distinct}
    failures, quality = dict(gallery.failures), []
    results = workers.map(task, items, "Scoring")
    for shard, place, documents in zip(shards, places, results, strict=True):
        for key, document in documents.items():
            values[key][..., place] = document.arrays["scores"]
            failures |= shard.describe(document.meta["failures"])
        quality += document.meta["quality"]
    matrices = [values[key] for key in keys]
    return RawScores(matrices, failures, gallery.measures, quality_columns(quality))


def _divide(
    shards: Sequence[Shard], starts: Ints, pairs: ChosenTrials | None
) -> tuple[Sequence[slice | Ints], list[tuple[Shard, ChosenTrials | None]]]:
    """Where each shard's scores go, and its share of the pairs, ordered by test."""
    if pairs is None:
        columns = [slice(starts[index], starts[index + 1]) for index in range(len(shards))]
        return columns, [(shard, None) for shard in shards]
    order = np.argsort(pairs.test, kind="stable")
    places = np.split(order, np.searchsorted(pairs.test[order], starts[1:-1]))
    return places, [
        (shard, ChosenTrials(pairs.model[place], pairs.test[place] - start))
        for shard, place, start in zip(shards, places, starts, strict=False)
    ]


@dataclass(frozen=True, eq=False)
class _Score:
    systems: Mapping[str, Pipeline]
    gallery: Gallery
    extractor: Extractor

    @cached_property
    def scorer(self) -> BlockScorer:
        return self.gallery.scorer(list(self.systems.values()))

    def __call__(self, item: tuple[Shard, ChosenTrials | None]) -> dict[str, Document]:
        shard, pairs = item
        store = self.extractor.store
        tests = digest(self.extractor.key(shard), pairs and arrays_digest(vars(pairs)))
        found = {key: store.load(digest(key, tests)) for key in self.systems}
        documents = {key: each for key, each in found.items() if each is not None}
        if len(documents) == len(found):
            return documents
        batch = self.extractor(shard)
        failures = list(batch.failures)
        if pairs is None:
            scores, causes = self.gallery.matrix(self.scorer, batch.frames)
            failures += [(index, None, cause) for index, cause in causes.items()]
        else:
            scores = self._pairs(batch.frames, pairs, failures)
        for (key, system), values in zip(self.systems.items(), scores, strict=True):
            if key not in documents:
                settings = [settings_of(step) for step in (system.scorer, *system.blocks)]
                meta = {"failures": failures, "quality": batch.quality, "settings": settings}
                documents[key] = Document(meta, {"scores": values})
                store.save(digest(key, tests), documents[key])
        return documents

    def _pairs(
        self, tests: list[Frames | None], pairs: ChosenTrials, failures: list[Failure]
    ) -> Floats:
        """[system, trial]. Each test meets only its own models."""
        scores = np.full((len(self.systems), len(pairs.test)), np.nan, np.float32)
        row = np.cumsum(self.gallery.enrolled) - 1
        bounds = np.searchsorted(pairs.test, np.arange(len(tests) + 1))
        for index, frames in enumerate(tests):
            trials = np.arange(bounds[index], bounds[index + 1])
            trials = trials[self.gallery.enrolled[pairs.model[trials]]]
            if frames is not None and len(trials):
                chosen = [self.scorer.speakers[each] for each in row[pairs.model[trials]]]
                values, causes = replace(self.scorer, speakers=chosen)([frames])
                scores[:, trials] = values[:, :, 0]
                failures += [(index, None, cause) for cause in causes.values()]
        return scores
