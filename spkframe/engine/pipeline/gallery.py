"""A gallery of speakers' models, and the workers' two tasks: to enrol and to score a shard."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.hashing import arrays_digest, digest, rng_for
from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import Arrays, Bools, Floats, Ints, nest, unnest
from spkframe.data.frames import Frames, Quality
from spkframe.engine.execution.keys import settings_of, step_key
from spkframe.engine.execution.store import Store
from spkframe.engine.pipeline.blocks import BlockScorer
from spkframe.engine.pipeline.features import Batch
from spkframe.engine.pipeline.speech import FrameExtractor
from spkframe.plugin.steps import Model
from spkframe.plugin.system import Pipeline


class TooFewModels(SpkframeError):
    """A pipeline cannot score, because too few enrolments suited it."""


@dataclass(frozen=True, eq=False)
class Gallery:
    speakers: Sequence[str] = ()
    """Whose each model is."""
    models: Sequence[Arrays | None] = ()
    """None where enrolment failed."""
    quality: Sequence[Quality] = ()
    """Of each enrolment."""
    key: str = ""
    """Identifies it to the cache. It is empty if its scores may not be cached."""
    failures: Mapping[str, str] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """Without the prepared scorers, which hold closures."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def enrolled(self) -> Bools:
        return np.array([model is not None for model in self.models], bool)

    @cached_property
    def measures(self) -> dict[str, Floats]:
        return quality_columns(self.quality)

    def scorer(self, group: Sequence[Pipeline]) -> BlockScorer:
        """For pipelines that are alike up to their scorer. The models are prepared only once."""
        identity = tuple(map(id, group))
        if identity not in self._scorers:
            # The pipelines are kept too, so that no others can get their ids.
            self._scorers[identity] = group, self._new_scorer(group)
        return self._scorers[identity][1]

    @cached_property
    def _scorers(self) -> dict[tuple[int, ...], tuple[Sequence[Pipeline], BlockScorer]]:
        return {}

    def _new_scorer(self, group: Sequence[Pipeline]) -> BlockScorer:
        needed = 2 if any(step.among_models for each in group for step in each.blocks) else 1
        models = [model for model in self.models if model is not None]
        if len(models) < needed:
            causes = "".join(f" {name}: {cause}." for name, cause in [*self.failures.items()][:3])
            raise TooFewModels(
                f"This system needs at least {needed} enrolled speaker(s) but has "
                f"{len(models)}.{causes}"
            )
        return BlockScorer(group[0].model, group[0].scorer, models, [p.blocks for p in group])


def quality_columns(rows: Sequence[Quality]) -> dict[str, Floats]:
    """[row] each measure, with NaN where a row lacks it."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}


@dataclass(frozen=True, eq=False)
class EnrollShard:
    """Gives a document with a model for each excerpt, which `unpack_models` reads."""

    model: Model
    seed: int
    extractor: FrameExtractor
    store: Store
    is_cached: bool

    def __post_init__(self) -> None:
        if self.is_cached:
            step_key(self.model)  # The step keeps it, so workers get it and need not compute it.

    def key(self, shard: Any) -> str:
        return digest("models", step_key(self.model), self.extractor.key(shard))

    def __call__(self, shard: Any) -> Document:
        if not self.is_cached:
            return self._enroll(shard)
        return self.store.get(self.key(shard), lambda: self._enroll(shard))

    def trained_jointly(
        self, alone: Sequence[Arrays | None], read: Callable[[], Iterable[Batch]], key: str
    ) -> list[Arrays | None]:
        """Each speaker's model after training against the others. Failed ones take no part."""

        def train() -> Document:
            frames = (each for batch in read() for each in batch.frames)
            models = [model for model in alone if model is not None]
            speech = [f for model, f in zip(alone, frames, strict=True) if model is not None and f]
            rng = rng_for(self.seed, self.model.name, "refine")
            refined = iter(self.model.refine(models, speech, rng) if models else ())
            return self._pack([None if each is None else next(refined) for each in alone])

        return unpack_models(self.store.get(digest("joint", key), train) if key else train())

    def _enroll(self, shard: Any) -> Document:
        batch = self.extractor(shard)
        models: list[Arrays | None] = [None] * len(batch.frames)
        failures = list(batch.failures)
        for index, frames in enumerate(batch.frames):
            try:
                if frames is not None:
                    models[index] = self.model.enroll(frames, rng_for(self.seed, "enroll"))
            except AudioError as error:
                failures.append((index, None, error.cause))
        return self._pack(models, failures=failures, quality=batch.quality)

    def _pack(self, models: Sequence[Arrays | None], **meta: object) -> Document:
        enrolled = [each is not None for each in models]
        arrays = nest({str(index): each for index, each in enumerate(models) if each is not None})
        # The same layout as after a reload, so that stored and fresh models score alike.
        arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        return Document({"enrolled": enrolled, "settings": settings_of(self.model), **meta}, arrays)


def unpack_models(document: Document) -> list[Arrays | None]:
    groups = unnest(document.arrays)
    enrolled = enumerate(document.meta["enrolled"])
    return [groups.get(str(index), {}) if present else None for index, present in enrolled]


@dataclass(frozen=True, eq=False)
class ChosenTrials:
    model: Ints
    test: Ints
    """Both [trial]."""

    def divided(self, starts: Ints) -> tuple[Sequence[Ints], list["ChosenTrials"]]:
        """For shards that begin at these tests: which trials each has, and those trials.

        They are ordered by test, and tests are counted from the start of the shard.
        """
        order = np.argsort(self.test, kind="stable")
        places = np.split(order, np.searchsorted(self.test[order], starts[1:-1]))
        return places, [
            ChosenTrials(self.model[place], self.test[place] - start)
            for place, start in zip(places, starts, strict=False)
        ]


@dataclass(frozen=True, eq=False)
class ScoreShard:
    """Gives a document of raw scores for each pipeline, under the same key."""

    group: Mapping[str, Pipeline]
    """Pipelines that are alike up to their scorer, by a key that covers their block steps."""
    gallery: Gallery
    extractor: FrameExtractor
    store: Store
    is_cached: bool

    def __post_init__(self) -> None:
        if self.is_cached:
            step_key(self._first.scorer)  # As in `EnrollShard`.

    def __call__(self, item: tuple[Any, ChosenTrials | None]) -> dict[str, Document]:
        shard, trials = item
        entries, documents = self._cache_keys(shard, trials), {}
        for key, entry in entries.items():
            if (document := self.store.load(entry)) is not None:
                documents[key] = document
        if len(documents) == len(self.group):
            return documents
        batch, scorer = self.extractor(shard), self.gallery.scorer(list(self.group.values()))
        if trials is None:
            scores, causes = self._matrix(scorer, batch.frames)
        else:
            scores, causes = self._chosen(scorer, batch.frames, trials)
        failures = [*batch.failures, *((index, None, cause) for index, cause in causes.items())]
        for (key, pipeline), values in zip(self.group.items(), scores, strict=True):
            if key not in documents:
                settings = [settings_of(step) for step in (pipeline.scorer, *pipeline.blocks)]
                meta = {"failures": failures, "quality": batch.quality, "settings": settings}
                documents[key] = Document(meta, {"scores": values})
                if self.is_cached:
                    self.store.save(entries[key], documents[key])
        return documents

    @property
    def _first(self) -> Pipeline:
        return next(iter(self.group.values()))

    def _cache_keys(self, shard: Any, trials: ChosenTrials | None) -> dict[str, str]:
        if not self.is_cached:
            return {}
        tests = self.extractor.key(shard), trials and arrays_digest(vars(trials))
        shared = digest("scores", self.gallery.key, step_key(self._first.scorer), tests)
        return {key: digest(shared, key) for key in self.group}

    def _matrix(
        self, scorer: BlockScorer, tests: Sequence[Frames | None]
    ) -> tuple[Floats, dict[int, str]]:
        """[pipeline, model, test] with NaN for failures, and why the scorer refused any test."""
        usable = {index: frames for index, frames in enumerate(tests) if frames is not None}
        columns = np.array(list(usable), int)
        shape = (len(self.group), len(self.gallery.models), len(tests))
        scores = np.full(shape, np.nan, np.float32)
        values, causes = scorer(list(usable.values()))
        scores[:, np.flatnonzero(self.gallery.enrolled)[:, None], columns] = values
        return scores, {int(columns[index]): cause for index, cause in causes.items()}

    def _chosen(
        self, scorer: BlockScorer, tests: Sequence[Frames | None], trials: ChosenTrials
    ) -> tuple[Floats, dict[int, str]]:
        """[pipeline, trial], and the causes as above. Each test meets only its own models."""
        scores = np.full((len(self.group), len(trials.test)), np.nan, np.float32)
        row = np.cumsum(self.gallery.enrolled) - 1
        refused: dict[int, str] = {}
        bounds = np.searchsorted(trials.test, np.arange(len(tests) + 1))
        for index, frames in enumerate(tests):
            own = np.arange(bounds[index], bounds[index + 1])
            own = own[self.gallery.enrolled[trials.model[own]]]
            if frames is not None and len(own):
                chosen = [scorer.speakers[each] for each in row[trials.model[own]]]
                values, causes = replace(scorer, speakers=chosen)([frames])
                scores[:, own] = values[:, :, 0]
                refused |= {index: causes[0]} if causes else {}
        return scores, refused
