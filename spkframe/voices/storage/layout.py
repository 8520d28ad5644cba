"""How a system and its people are laid out as JSON and arrays, in libraries, archives and runs.

A document has up to three parts: the system, the people's voiceprints, and their models. Each
pipeline's lists are under its number. People's names are only in the JSON, and never name an array.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hdf5 import Document
from spkframe.corpora.bandwidth import band_of
from spkframe.data.frames import Frames
from spkframe.data.voiceprint import Provenance, Voiceprint, VoiceprintsByName
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.fitted_pipeline import PipelineState
from spkframe.engine.pipeline.fitted_system import feature_names
from spkframe.engine.pipeline.gallery import Gallery
from spkframe.engine.pipeline.scoring import Models
from spkframe.recipe.stored import described_pipelines, pack_steps, unpack_steps
from spkframe.voices.people import People
from spkframe.voices.storage.lists import PackedLists, combined
from spkframe.voices.system import About, VoiceSystem
from spkframe.voices.thresholds import Thresholds

WIDE_HZ, NARROW_HZ = 8000.0, 3400.0
"""The bandwidths of voiceprints that have been read. A file says only which of the two they had."""
ABOUT_KEYS = [declared.name for declared in fields(About)]
SYSTEM_KEYS = ["system", "halved", "seed", "parts", *ABOUT_KEYS]
NO_MODELS = Document({"unfitted": True, "labels": [], "thresholds": []}, {})


@dataclass(frozen=True, eq=False)
class StoredPeople:
    """People as a file holds them. They can be listed, renamed and removed without their system's
    plugins or networks. Only `opened` needs those."""

    system: Document
    voiceprints: VoiceprintsByName
    models: Document = NO_MODELS

    @classmethod
    def of(cls, people: People) -> Self:
        return cls(pack_system(people.system), people.voiceprints, _pack_models(people))

    @classmethod
    def unpack(cls, document: Document) -> Self:
        system = _part(document, SYSTEM_KEYS, ("background models", "background frames"), "state")
        models = _part(document, list(NO_MODELS.meta), ("models", "cohort scores"))
        return cls(system, unpack_voiceprints(document, _feature_names(system)), models)

    def pack(self) -> Document:
        voiceprints = pack_voiceprints(self.voiceprints, self.feature_names)
        return combined(self.system, voiceprints, self.models)

    @property
    def about(self) -> About:
        return _about(self.system)

    @property
    def feature_names(self) -> list[str]:
        return _feature_names(self.system)

    def with_voiceprints(self, voiceprints: VoiceprintsByName) -> Self:
        """The models are dropped, so nothing stays of anyone removed. `opened` makes them again."""
        return replace(self, voiceprints=voiceprints, models=NO_MODELS)

    def opened(self, path: Path, *, trusted: bool, jobs: int | None) -> People:
        """Unless the file at `path` is `trusted`, its steps may name no other file."""
        system, meta = unpack_system(self.system, path, trusted=trusted), self.models.meta
        thresholds = [Thresholds(*pair) if pair else None for pair in meta["thresholds"]]
        if not meta["unfitted"]:
            models = _unpack_models(self.models, system, self.voiceprints)
            return People(system, self.voiceprints, models, meta["labels"], thresholds)
        with local_workers(jobs) as workers:
            people, failures = People(system).with_voiceprints(self.voiceprints, workers)
        for name, cause in failures.items():
            raise SpkframeError(
                f"{path}: what is left of '{name}' cannot be used ({cause}). "
                "Take them out with `spkframe speakers --remove`."
            )
        return replace(people, stored_thresholds=thresholds)


def _part(document: Document, keys: Sequence[str], kinds: Sequence[str], *shared: str) -> Document:
    """These keys of its JSON, each pipeline's lists of these `kinds`, and the `shared` lists."""
    numbers = range(len(document.meta["parts"]))
    places = [*shared, *(f"{number}/{kind}" for number in numbers for kind in kinds)]
    meta = {key: document.meta[key] for key in keys}
    return PackedLists.of(document).only(places).as_document(meta)


def pack_system(system: VoiceSystem) -> Document:
    """Its steps with what they have learned, and its cohorts of background speakers."""
    steps, lists, parts = pack_steps(system.definition), PackedLists(), []
    lists.put("state", steps.arrays)
    for number, pipeline in enumerate(system.pipelines.values()):
        state, cohort = pipeline.state, pipeline.state.background_models
        lists.put_models(f"{number}/background models", cohort.models)
        lists.put_frames(f"{number}/background frames", state.background_frames)
        parts.append([pipeline.stored_steps, cohort.speakers, state.background_speakers])
    meta = {**steps.meta, **asdict(system.about), "seed": system.seed, "parts": parts}
    return lists.as_document(meta)


def unpack_system(document: Document, path: Path, *, trusted: bool) -> VoiceSystem:
    meta, lists = document.meta, PackedLists.of(document)
    steps = unpack_steps(Document(meta, lists.get("state")), path, trusted=trusted)
    states = {}
    for number, (name, part) in enumerate(
        zip(_feature_names(document), meta["parts"], strict=True)
    ):
        stored_steps, model_speakers, frame_speakers = part
        states[name] = PipelineState(
            stored_steps=stored_steps,
            background_models=Gallery(model_speakers, lists.models(f"{number}/background models")),
            background_speakers=frame_speakers,
            background_frames=lists.frames(f"{number}/background frames"),
        )
    return VoiceSystem(steps, meta["seed"], states, _about(document))


def _about(system: Document) -> About:
    return About(**{key: system.meta[key] for key in ABOUT_KEYS})


def _feature_names(system: Document) -> list[str]:
    pipelines = described_pipelines(system.meta["system"])
    return feature_names([step["step"] for step in part["frontend"]] for part in pipelines)


def pack_voiceprints(people: VoiceprintsByName, features: Sequence[str]) -> Document:
    """`features` are the names of the system's pipelines, in order."""
    everyone = [voiceprint for voiceprints in people.values() for voiceprint in voiceprints]
    tests = [test for voiceprint in everyone for test in voiceprint.impostor_tests]
    lists = PackedLists()
    for number, name in enumerate(features):
        lists.put_frames(f"{number}/features", [v.features.get(name) for v in everyone])
        lists.put_frames(f"{number}/probes", [test.features.get(name) for test in tests])
    speakers = {name: list(map(_summary, voiceprints)) for name, voiceprints in people.items()}
    provenance = [astuple(v.provenance) if v.provenance else None for v in everyone]
    return lists.as_document({"speakers": speakers, "provenance": provenance})


def _summary(voiceprint: Voiceprint) -> list[object]:
    is_wide = band_of(voiceprint.quality.get("bandwidth", NARROW_HZ)) == "wide"
    wide_seconds = voiceprint.seconds if is_wide else 0.0
    return [voiceprint.digests, voiceprint.seconds, wide_seconds, len(voiceprint.impostor_tests)]


def unpack_voiceprints(document: Document, features: Sequence[str]) -> VoiceprintsByName:
    lists = PackedLists.of(document)
    stored, tests = (
        unpack_features(lists, "{}/features", features),
        unpack_features(lists, "{}/probes", features),
    )
    provenances = iter(document.meta["provenance"])

    def voiceprint(
        digests: list[str], seconds: float, wide_seconds: float, count: int
    ) -> Voiceprint:
        return Voiceprint(
            features=next(stored),
            quality={"seconds": seconds, "bandwidth": WIDE_HZ if wide_seconds else NARROW_HZ},
            digests=tuple(digests),
            provenance=_provenance(next(provenances)),
            impostor_tests=[Voiceprint(test, purpose="test") for test in islice(tests, count)],
        )

    return {
        name: tuple([voiceprint(*summary) for summary in summaries])
        for name, summaries in document.meta["speakers"].items()
    }


def unpack_features(
    lists: PackedLists, place: str, names: Sequence[str]
) -> Iterator[dict[str, Frames]]:
    """Each voiceprint's in turn. `place` has `{}` for the number of a pipeline."""
    by_pipeline = [lists.frames(place.format(number)) for number in range(len(names))]
    for of_voiceprint in zip(*by_pipeline, strict=True):
        named = zip(names, of_voiceprint, strict=True)
        yield {name: frames for name, frames in named if frames is not None}


def _provenance(stored: Sequence[Any] | None) -> Provenance | None:
    if stored is None:
        return None
    audio_digest, path_digest, channel, times, folder = stored
    intervals = tuple((start, end) for start, end in times)
    return Provenance(audio_digest, path_digest, channel, intervals, folder)


def _pack_models(people: People) -> Document:
    lists = PackedLists()
    for number, pipeline in enumerate(people.system.pipelines):
        models = people.models_of(pipeline)
        lists.put_models(f"{number}/models", models.gallery.models)
        lists.put(f"{number}/cohort scores", models.cohort_scores)
    thresholds = [astuple(pair) if pair else None for pair in people.thresholds]
    return lists.as_document({"unfitted": False, "labels": people.labels, "thresholds": thresholds})


def _unpack_models(
    document: Document, system: VoiceSystem, people: VoiceprintsByName
) -> Mapping[str, Models]:
    lists, models = PackedLists.of(document), {}
    for number, pipeline in enumerate(system.pipelines.values()):
        gallery = pipeline.gallery(people, lists.models(f"{number}/models"), failures={})
        if len(gallery.models) != len(people):
            raise ValueError("the models do not match the speakers")
        cohort_scores = lists.get(f"{number}/cohort scores")
        models[pipeline.name] = Models(gallery, pipeline.state.impostors, cohort_scores)
    return models
