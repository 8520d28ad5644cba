"""Reads a library of format 1, which kept a system for each band. A change saves it anew."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from spkframe._utils.hdf5 import Document
from spkframe.corpora.bandwidth import Band
from spkframe.data.arrays import Arrays, nest, unnest
from spkframe.data.frames import Frames
from spkframe.data.scores import Cohort
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.driver import COHORT_ROLES
from spkframe.engine.pipeline.enrolled import (
    BackgroundCohort,
    EnrolledSystem,
    PipelineState,
    speaker_quality,
)
from spkframe.engine.pipeline.gallery import Gallery
from spkframe.engine.pipeline.packing import PackedLists
from spkframe.library.contents import Contents, StoredRecording
from spkframe.library.storage import layout
from spkframe.library.thresholds import Thresholds
from spkframe.plugin.pretrained import ReadySystem
from spkframe.plugin.registry import registry
from spkframe.plugin.system import alternatives, pipelines
from spkframe.recipe.stored import rebuild

ENOUGH_WIDE_SECONDS = 10
"""A speaker with this much wide-band speech, or mostly that, was compared on the wide band."""
ASSUMED_QUALITY = {"snr": 30.0, "clipping": 0.0}
"""Format 1 did not measure these."""


def decode(document: Document, path: Path, *, trusted: bool) -> Contents:
    meta, lists = document.meta, PackedLists(document.meta["parts"], document.arrays)
    bands = [band for band in ("wide", "narrow") if band in meta["bands"]]
    system = rebuild(_described(meta, lists, bands), path, trusted=trusted)
    places = [
        (band, index, pipeline)
        for band, part in zip(bands, alternatives(system), strict=True)
        for index, pipeline in enumerate(pipelines(part))
    ]
    recordings = _recordings(meta, lists, [(band, index) for band, index, _ in places])
    speakers = {name: [own[0].features] for name, own in recordings.items()}
    enrolled = EnrolledSystem.empty(system, meta["bands"]["narrow"]["seed"])
    parts = []
    for number, (band, index, pipeline) in enumerate(places):
        stored, place = meta["bands"][band], f"{band}/{index}"
        joint = pipeline.model.is_joint()
        modelled = [each["name"] for each in meta["speakers"] if band in each["probes"]]
        if joint:
            modelled = stored["roster"]["names"] if stored["roster"] else []
        found = lists.models(f"{place}/{'joint ' * joint}models") if modelled else []
        models = dict(zip(modelled, found, strict=True))
        usable = [models.get(name) if own[0][number] else None for name, own in speakers.items()]
        parts.append(
            PipelineState(
                # Each recording went through the whole frontend by itself.
                len(enrolled.enrolment_chains[number].steps),
                _background(lists, place, stored["background speakers"][index]),
                Gallery(list(speakers), usable, speaker_quality(speakers, number)),
                _cohort_scores(lists.get(f"{place}/cohorts")),
            )
        )
    enrolled = replace(enrolled, parts=parts, speakers=speakers)
    shared = [meta["bands"][band]["roster"] or {} for band in bands]
    if len(shared[0].get("names", ())) < len(recordings):
        # The wide band's joint models and cohort scores were not stored for every speaker.
        enrolled = enrolled.with_speakers({n: [*own] for n, own in speakers.items()}, Workers())[0]
    thresholds = [Thresholds(**r["thresholds"]) if r.get("thresholds") else None for r in shared]
    widest: Band = "wide" if "wide" in bands else "narrow"
    return Contents(meta["method"], widest, recordings, enrolled=enrolled, thresholds=thresholds)


def unfitted(document: Document) -> Document:
    """In today's format, without building the system. See `layout.unfitted`."""
    meta, old = document.meta, PackedLists(document.meta["parts"], document.arrays)
    bands = [band for band in ("wide", "narrow") if band in meta["bands"]]
    system, lists, places = _described(meta, old, bands), PackedLists({}, {}), []
    parts: list[Any] = []
    states = {str(index): step.pop("state", {}) for index, step in enumerate(_steps(system))}
    lists.put("state", nest(states))
    for band in bands:
        for index, speakers in enumerate(meta["bands"][band]["background speakers"]):
            cohort = _background(old, f"{band}/{index}", speakers)
            lists.put_models(f"{len(parts)}/background models", cohort.models)
            lists.put_frames(f"{len(parts)}/background frames", cohort.frames)
            # With no number of stored steps, the features have been through the whole frontend.
            parts.append([None, cohort.model_speakers, cohort.frame_speakers])
            places.append((band, index))
    new = {
        "system": system,
        "halved": [],
        "name": meta["method"],
        "band": bands[0],
        "seed": meta["bands"]["narrow"]["seed"],
        "parts": parts,
        "lists": lists.meta,
    }
    return layout.unfitted(Document(new, lists.arrays), _recordings(meta, old, places))


def _background(lists: PackedLists, place: str, speakers: list[int]) -> BackgroundCohort:
    models = lists.models(f"{place}/background models")
    return BackgroundCohort(
        models,
        lists.frames(f"{place}/background frames"),
        [f"\0model {n}" for n in range(len(models))],
        [f"\0{n}" for n in speakers],
    )


def _described(meta: Mapping[str, Any], lists: PackedLists, bands: list[str]) -> dict[str, Any]:
    """The system, with each step's state in the step."""
    described = {band: deepcopy(meta["bands"][band]["system"]) for band in bands}
    for band in bands:
        states = unnest(lists.get(f"{band}/state"))
        for index, step in enumerate(_steps(described[band])):
            step["state"] = states.get(str(index), {})
    for cls in registry().subclasses(ReadySystem).values():
        if found := cls.from_format_1(described, shipped=bool(meta["calibrations"])):
            return found
    raise ValueError("no plugin gives its steps")


def _steps(described: Mapping[str, Any]) -> list[dict[str, Any]]:
    """In the order of `System.steps`."""
    if parts := described.get("fuse") or described.get("fallback"):
        own = [step for part in parts for step in _steps(part)]
    else:
        own = [
            *described["frontend"],
            described["model"],
            described["scorer"],
            *described["blocks"],
        ]
    return [*own, *described["normalizers"]]


def _recordings(
    meta: Mapping[str, Any], lists: PackedLists, places: list[tuple[str, int]]
) -> dict[str, tuple[StoredRecording, ...]]:
    features = [iter(lists.frames(f"{band}/{index}/features")) for band, index in places]
    tests = [iter(lists.frames(f"{band}/{index}/probes")) for band, index in places]
    recordings: dict[str, tuple[StoredRecording, ...]] = {}
    for speaker in meta["speakers"]:
        digests, lengths, wide_lengths = zip(*speaker["sources"], strict=True)
        seconds, wide = sum(lengths), sum(wide_lengths)
        wide *= wide >= min(ENOUGH_WIDE_SECONDS, seconds / 2)
        own: list[Frames | None] = []
        pieces = []
        for (band, _), stored, stored_tests in zip(places, features, tests, strict=True):
            frames = next(stored) if band in speaker["probes"] else None
            length = wide if band == "wide" else seconds
            quality = {
                "seconds": length,
                "bandwidth": 8000.0 if wide else 3400.0,
                **ASSUMED_QUALITY,
            }
            own.append(replace(frames, quality=quality) if frames and length else None)
            pieces.append(list(islice(stored_tests, speaker["probes"].get(band, 0))))
        rows = list(zip_longest(*pieces))
        recordings[speaker["name"]] = (StoredRecording(digests, seconds, wide, own, rows),)
    return recordings


def _cohort_scores(stored: Arrays) -> Arrays:
    found = dict(stored)
    if (by_model := found.pop("BACKGROUND_RIVALS", None)) is not None:
        found[Cohort.BACKGROUND_ON_ENROLLED.name] = by_model.T
    return {" on ".join(COHORT_ROLES[Cohort[name]]): each for name, each in found.items()}
