"""How a library's contents are laid out as JSON and arrays, in formats 2 and 3.

Speakers' names are only in the JSON, and never name an array.
"""

from collections.abc import Mapping
from dataclasses import astuple, replace
from itertools import islice
from pathlib import Path
from typing import Any

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hdf5 import Document
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.enrolled import (
    BackgroundCohort,
    EnrolledSystem,
    PipelineState,
    speaker_quality,
)
from spkframe.engine.pipeline.gallery import Gallery
from spkframe.engine.pipeline.packing import PackedLists
from spkframe.library.contents import Contents, Provenance, SpeakerList, StoredRecording
from spkframe.library.thresholds import Thresholds
from spkframe.recipe.stored import pack_system, unpack_system


def encode(contents: Contents) -> Document:
    enrolled, lists, system = contents.enrolled, PackedLists({}, {}), pack_system(contents.system)
    lists.put("state", system.arrays)
    for index, part in enumerate(enrolled.parts):
        lists.put_models(f"{index}/models", part.gallery.models)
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
        "preferred_system": contents.preferred_system,
        "corpus": contents.corpus,
        "population": contents.population,
    }
    return _with_recordings(meta, lists, contents.recordings)


def unfitted(document: Document, recordings: Mapping[str, tuple[StoredRecording, ...]]) -> Document:
    """With just these recordings' features, and no speaker's model or cohort scores.

    This needs no system. `decode` makes the models again.
    """
    places = [name for name in document.meta["lists"] if "/background " in name]
    arrays = {
        name: array
        for name, array in document.arrays.items()
        if name.startswith(("state/", *(f"{place}/" for place in places)))
    }
    lists = PackedLists({place: document.meta["lists"][place] for place in places}, arrays)
    meta = {**document.meta, "labels": [], "thresholds": [], "unfitted": True}
    return _with_recordings(meta, lists, recordings)


def _with_recordings(
    meta: Mapping[str, Any],
    lists: PackedLists,
    recordings: Mapping[str, tuple[StoredRecording, ...]],
) -> Document:
    every = [each for own in recordings.values() for each in own]
    for index in range(len(meta["parts"])):
        lists.put_frames(f"{index}/features", [each.features[index] for each in every])
        lists.put_frames(
            f"{index}/probes", [p[index] for each in every for p in each.impostor_tests]
        )
    speakers = {
        name: [
            [each.digests, each.seconds, each.wide_seconds, len(each.impostor_tests)]
            for each in own
        ]
        for name, own in recordings.items()
    }
    provenances = [each.provenance and astuple(each.provenance) for each in every]
    listed = {"speakers": speakers, "provenance": provenances, "lists": lists.meta}
    return Document({**meta, **listed}, lists.arrays)


def speaker_list(document: Document) -> SpeakerList:
    meta, lists = document.meta, PackedLists(document.meta["lists"], document.arrays)
    numbers = range(len(meta["parts"]))
    features = zip(*(lists.frames(f"{index}/features") for index in numbers), strict=True)
    tests = zip(*(lists.frames(f"{index}/probes") for index in numbers), strict=True)
    provenances = (_provenance(*each) if each else None for each in meta.get("provenance", ()))
    recordings = {
        name: tuple(
            StoredRecording(
                tuple(keys), seconds, wide, own, [*islice(tests, count)], next(provenances, None)
            )
            for (keys, seconds, wide, count), own in zip(rows, features, strict=False)
        )
        for name, rows in meta["speakers"].items()
    }
    names = (str(meta.get(key, "")) for key in ("preferred_system", "population"))
    return SpeakerList(meta["name"], meta["band"], recordings, *names)


def _provenance(audio: str, path: str, channel: int | None, times: Any, folder: str) -> Provenance:
    return Provenance(audio, path, channel, tuple((start, end) for start, end in times), folder)


def decode(document: Document, path: Path, *, trusted: bool) -> Contents:
    meta, lists = document.meta, PackedLists(document.meta["lists"], document.arrays)
    system = unpack_system(Document(meta, lists.get("state")), path, trusted=trusted)
    listed, fitted = speaker_list(document), not meta.get("unfitted")
    recordings = listed.recordings if fitted else {}
    speakers = {name: [each.features for each in own] for name, own in recordings.items()}
    enrolled = EnrolledSystem(system, meta["seed"], (), speakers)
    parts = [
        PipelineState(
            len(chain.steps) if steps is None else int(steps),
            BackgroundCohort(
                lists.models(f"{index}/background models"),
                lists.frames(f"{index}/background frames"),
                *names,
            ),
            Gallery(
                list(speakers),
                lists.models(f"{index}/models") if fitted else [],
                speaker_quality(speakers, index),
            ),
            lists.get(f"{index}/cohort scores"),
        )
        for index, (chain, (steps, *names)) in enumerate(
            zip(enrolled.enrolment_chains, meta["parts"], strict=True)
        )
    ]
    if any(len(part.gallery.models) != len(recordings) for part in parts):
        raise ValueError("the models do not match the speakers")
    contents = Contents(
        listed.name,
        listed.band,
        recordings,
        listed.preferred_system,
        listed.population,
        enrolled=replace(enrolled, parts=parts),
        thresholds=[each and Thresholds(*each) for each in meta["thresholds"]],
        labels=meta["labels"],
        corpus=meta.get("corpus"),
    )
    if not fitted:
        with local_workers() as workers:
            contents, failures = contents.with_recordings(listed.recordings, workers)
        for name, cause in failures.items():
            raise SpkframeError(
                f"{path}: what is left of '{name}' cannot be used ({cause}). "
                "Take them out with `spkframe speakers --remove`."
            )
    return contents
