"""The two tasks that a run's workers get: to enrol a shard, and to score one. Both are cached."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from spkframe._utils.hashing import arrays_digest, digest
from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import Arrays, nest, unnest
from spkframe.engine.execution.keys import settings_of, step_key
from spkframe.engine.execution.shards import Shard
from spkframe.engine.pipeline.features import Extractor
from spkframe.engine.pipeline.gallery import ChosenTrials, Gallery, each_enrolled_alone
from spkframe.plugin.steps import Model, Scorer
from spkframe.plugin.system import Pipeline


@dataclass(frozen=True, eq=False)
class EnrollShard:
    """Gives a document with a model for each excerpt, which `models_in` reads."""

    model: Model
    extractor: Extractor

    def __post_init__(self) -> None:
        step_key(self.model)  # The step keeps it, so workers get it and need not compute it.

    def key(self, shard: Shard) -> str:
        return digest("models", step_key(self.model), self.extractor.key(shard))

    def __call__(self, shard: Shard) -> Document:
        return self.extractor.store.get(self.key(shard), lambda: self._enroll(shard))

    def as_document(self, models: Sequence[Arrays | None], **meta: object) -> Document:
        enrolled = [model is not None for model in models]
        arrays = nest({str(row): model for row, model in enumerate(models) if model is not None})
        return Document({"enrolled": enrolled, "settings": settings_of(self.model), **meta}, arrays)

    def _enroll(self, shard: Shard) -> Document:
        batch = self.extractor(shard)
        models, failures = each_enrolled_alone(self.model, batch, self.extractor.chain.seed)
        return self.as_document(models, failures=failures, quality=batch.quality)


def models_in(document: Document) -> list[Arrays | None]:
    by_row = unnest(document.arrays)
    enrolled = enumerate(document.meta["enrolled"])
    return [by_row.get(str(row), {}) if is_enrolled else None for row, is_enrolled in enrolled]


@dataclass(frozen=True, eq=False)
class ScoreShard:
    """Gives a document of raw scores for each pipeline, under the same key."""

    group: Mapping[str, Pipeline]
    """Pipelines that are alike up to their scorer, by a key that covers their block steps."""
    gallery: Gallery
    extractor: Extractor

    def __post_init__(self) -> None:
        step_key(self._scorer)  # As in `EnrollShard`.

    def __call__(self, work: tuple[Shard, ChosenTrials | None]) -> dict[str, Document]:
        shard, trials = work
        store, entries = self.extractor.store, self.cache_keys(shard, trials)
        cached = {key: store.load(entry) for key, entry in entries.items()}
        documents = {key: document for key, document in cached.items() if document is not None}
        if len(documents) == len(self.group):
            return documents
        batch, pipelines = self.extractor(shard), list(self.group.values())
        if trials is None:
            scores, causes = self.gallery.score_all(pipelines, batch.frames)
        else:
            scores, causes = self.gallery.score_chosen(pipelines, batch.frames, trials)
        failures = [*batch.failures, *((index, None, cause) for index, cause in causes.items())]
        for (key, pipeline), values in zip(self.group.items(), scores, strict=True):
            if key not in documents:
                settings = [settings_of(step) for step in (pipeline.scorer, *pipeline.blocks)]
                meta = {"failures": failures, "quality": batch.quality, "settings": settings}
                documents[key] = Document(meta, {"scores": values})
                store.save(entries[key], documents[key])
        return documents

    @property
    def _scorer(self) -> Scorer:
        return next(iter(self.group.values())).scorer

    def cache_keys(self, shard: Shard, trials: ChosenTrials | None) -> dict[str, str]:
        chosen = None if trials is None else arrays_digest(vars(trials))
        tests = (self.extractor.key(shard), chosen)
        shared = digest("scores", self.gallery.key, step_key(self._scorer), tests)
        return {key: digest(shared, key) for key in self.group}
