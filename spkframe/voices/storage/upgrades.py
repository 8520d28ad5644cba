"""Older formats, each brought up to today's as it is read. No other code knows of them.

The file itself is left as it is until something changes it.
"""

import tomllib
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from importlib.resources import files
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import nest, unnest
from spkframe.data.scores import Cohort
from spkframe.data.voiceprint import Voiceprint, with_added
from spkframe.engine.pipeline.scoring import COHORT_ROLES
from spkframe.recipe.stored import described_pipelines
from spkframe.voices.storage.layout import (
    NARROW_HZ,
    NO_MODELS,
    WIDE_HZ,
    pack_voiceprints,
    unpack_features,
)
from spkframe.voices.storage.lists import PackedLists, combined

UNKNOWN_ORIGIN = {"preferred_system": "", "population": "", "corpus": None}


def upgraded(kind: str, document: Document) -> Document:
    """`kind` is the name of its format."""
    version = document.version
    if version == 1:
        from_1 = {"library": _library_1, "archive": _archive_1, "fitted systems": _systems_1}
        document = from_1[kind](document)
    if kind == "archive" and version in (1, 2):
        document = _archive_2(document)
    return _with_later_keys(document) if "speakers" in document.meta else document


def _with_later_keys(document: Document) -> Document:
    """A library of format 2 lacked these, also after it was edited without its plugins."""
    count = sum(map(len, document.meta["speakers"].values()))
    defaults = {"provenance": [None] * count, "unfitted": False, **UNKNOWN_ORIGIN}
    return Document({**defaults, **document.meta}, document.arrays)


def _archive_1(document: Document) -> Document:
    """Each recording had its own voices, and the system was a library with nobody in it."""
    meta, lists = document.meta, PackedLists.of(document)
    pipelines = list(lists.meta)
    features = unpack_features(lists, "features/{}", pipelines)
    names, recordings = {}, []
    for recording in meta["recordings"]:
        for name, seconds in recording["voices"]:
            digests = (recording["digest"],)
            names[Voiceprint(next(features), {"seconds": seconds}, digests=digests)] = name
        speakers = [name for name, _ in recording["voices"]]
        recordings.append({**recording, "speakers": speakers})
    # A file of the journal has no system.
    system = Document(meta.get("system", {}), lists.get("system"))
    listed = {key: meta[key] for key in ("folder", "last_number", "revision")}
    return combined(
        system,
        pack_voiceprints(with_added({}, names), pipelines),
        NO_MODELS,
        Document({**listed, "recordings": recordings}, {"turns": document.arrays["turns"]}),
    )


def _archive_2(document: Document) -> Document:
    """People were known by their labels alone. Each gets the same id whenever it is read."""
    meta, unread = document.meta, document.arrays["turns"]
    labels = {label for listed in meta["recordings"] for label in listed["speakers"]}
    ids = {label: digest(label)[:12] for label in sorted(labels | meta["speakers"].keys())}
    recordings, arrays = [], []
    for listed in meta["recordings"]:
        rows, unread = unread[: listed["turns"]], unread[listed["turns"] :]
        arrays.append({"turns": rows, "withheld": np.empty((0, 2)), "levels": np.empty((0, 0, 0))})
        speakers = [ids[label] for label in listed["speakers"]]
        digests = {"key": listed["digest"], "file_digest": listed["digest"], "samples_digest": ""}
        recordings.append({**listed, **digests, "speakers": speakers, "outdated": []})
    lists = PackedLists()
    lists.put_models("recordings", arrays)
    lists.put_models("removed", [])
    lists.put_models("edited turns", [])
    new = {
        "speakers": {ids[label]: listed for label, listed in meta["speakers"].items()},
        "people": {person_id: {"label": label} for label, person_id in ids.items()},
        "recordings": recordings,
        "removed": [],
        "history": [],
        "version": meta["revision"],
        "is_unfinished": False,
    }
    return combined(document, lists.as_document(new))


def _systems_1(document: Document) -> Document:
    """A run's systems had no `parts`, and other names for their cohorts."""

    def renamed(by_place: Mapping[str, Any]) -> dict[str, Any]:
        return {
            place if place.startswith("state/") else place.replace("/", "/background ", 1): value
            for place, value in by_place.items()
        }

    systems = dict(document.meta["systems"])
    for name, system in systems.items():
        if "left_out" not in system:
            parts = [["per take", *speakers] for speakers in system["speakers"]]
            lists, arrays = renamed(system["lists"]), renamed(system["arrays"])
            about = {"name": "", "band": "wide", **UNKNOWN_ORIGIN}
            systems[name] = {**system, **about, "parts": parts, "lists": lists, "arrays": arrays}
    return Document({**document.meta, "systems": systems}, document.arrays)


# A library of format 1 had a system for each band, and kept each speaker's recordings as one.

ENOUGH_WIDE_SECONDS = 10
"""A speaker with this much wide-band speech, or mostly that, was compared on the wide band."""
ASSUMED_QUALITY = {"snr": 30.0, "clipping": 0.0}
"""It did not measure these."""


def _library_1(document: Document) -> Document:
    meta = document.meta
    old = PackedLists(meta["parts"], document.arrays)
    lists = PackedLists()
    for place, listed in old.meta.items():
        if isinstance(listed, dict) and "lengths" in listed:
            old.meta[place] = {"quality": [{}] * len(listed["lengths"]), **listed}
    bands = {band: meta["bands"][band] for band in ("wide", "narrow") if band in meta["bands"]}
    system = _system_1(bands, old, is_shipped=bool(meta["calibrations"]))
    states = {str(index): step.pop("state", {}) for index, step in enumerate(_steps(system))}
    lists.put("state", nest(states))

    parts: list[Any] = []
    places = []
    for band, stored in bands.items():
        for index, background in enumerate(stored["background speakers"]):
            place, number = f"{band}/{index}", len(parts)
            cohort = old.models(f"{place}/background models")
            lists.put_models(f"{number}/background models", cohort)
            lists.put_frames(
                f"{number}/background frames", old.frames(f"{place}/background frames")
            )
            lists.put(f"{number}/cohort scores", _cohort_scores_1(old.get(f"{place}/cohorts")))
            # Its features have been through the whole frontend, and its cohorts have no names.
            model_speakers = [f"\0model {row}" for row in range(len(cohort))]
            parts.append([None, model_speakers, [f"\0{speaker}" for speaker in background]])
            places.append(place)
    people = _voiceprints_1(meta["speakers"], old, places)
    for number, place in enumerate(places):
        lists.put_models(f"{number}/models", _models_1(meta, old, place, people))

    rosters = [stored["roster"] or {} for stored in bands.values()]
    thresholds = [roster.get("thresholds") for roster in rosters]
    new = {
        "system": system,
        "halved": [],
        "name": meta["method"],
        "band": next(iter(bands)),
        "seed": bands["narrow"]["seed"],
        "parts": parts,
        "labels": [],
        "thresholds": [pair and [pair["identify"], pair["verify"]] for pair in thresholds],
        # The wide band's joint models and cohort scores were not stored for every speaker.
        "unfitted": len(rosters[0].get("names", ())) < len(people),
    }
    voiceprints = {name: (voiceprint,) for name, voiceprint in people.items()}
    return combined(lists.as_document(new), pack_voiceprints(voiceprints, places))


def _system_1(bands: Mapping[str, Any], old: PackedLists, *, is_shipped: bool) -> dict[str, Any]:
    """Its description, with each step's state in the step, and with the steps that it implied."""
    implied = tomllib.loads(files(__package__).joinpath("library_1.toml").read_text("utf-8"))
    systems = []
    for band, stored in bands.items():
        system, states = deepcopy(stored["system"]), unnest(old.get(f"{band}/state"))
        for index, step in enumerate(_steps(system)):
            step["state"] = states.get(str(index), {})
        added = implied["shipped" if is_shipped else "recipe"][band]
        for pipeline in described_pipelines(system):
            pipeline["frontend"][0]["step"] = implied["first_step"]
            pipeline["frontend"][:0] = deepcopy(added["frontend"])
            pipeline["scorer"] |= added.get("scorer", {})
        system["normalizers"] += added.get("normalizers", [])
        systems.append(system)
    return {"fallback": systems, "normalizers": []} if len(systems) > 1 else systems[0]


def _steps(described: Mapping[str, Any]) -> list[dict[str, Any]]:
    """In the order of `System.steps`."""
    if parts := described.get("fuse") or described.get("fallback"):
        return [*(step for part in parts for step in _steps(part)), *described["normalizers"]]
    scoring = [described["model"], described["scorer"], *described["blocks"]]
    return [*described["frontend"], *scoring, *described["normalizers"]]


def _voiceprints_1(
    speakers: list[Any], old: PackedLists, places: list[str]
) -> dict[str, Voiceprint]:
    """One for each speaker. Its features are named by their places, such as `wide/0`."""
    stored = {place: iter(old.frames(f"{place}/features")) for place in places}
    stored_tests = {place: iter(old.frames(f"{place}/probes")) for place in places}
    people = {}
    for speaker in speakers:
        digests, lengths, wide_lengths = zip(*speaker["sources"], strict=True)
        seconds = {"narrow": sum(lengths), "wide": sum(wide_lengths)}
        if seconds["wide"] < min(ENOUGH_WIDE_SECONDS, seconds["narrow"] / 2):
            seconds["wide"] = 0
        quality = {"bandwidth": WIDE_HZ if seconds["wide"] else NARROW_HZ, **ASSUMED_QUALITY}
        features, tests = {}, []
        for place in places:
            band = place.partition("/")[0]
            frames = next(stored[place]) if band in speaker["probes"] else None
            if frames and seconds[band]:
                features[place] = replace(frames, quality={"seconds": seconds[band], **quality})
            tests.append(list(islice(stored_tests[place], speaker["probes"].get(band, 0))))
        people[speaker["name"]] = Voiceprint(
            features,
            quality={"seconds": seconds["narrow"], **quality},
            digests=digests,
            impostor_tests=[
                Voiceprint(dict(zip(places, pieces, strict=True))) for pieces in zip_longest(*tests)
            ],
        )
    return people


def _models_1(
    meta: Mapping[str, Any], old: PackedLists, place: str, people: Mapping[str, Voiceprint]
) -> list[Any]:
    """Each speaker's in one pipeline, or None. Jointly trained ones had a list of their own."""
    band = place.partition("/")[0]
    if old.meta.get(f"{place}/joint models"):
        names, models = meta["bands"][band]["roster"]["names"], old.models(f"{place}/joint models")
    else:
        names = [speaker["name"] for speaker in meta["speakers"] if band in speaker["probes"]]
        models = old.models(f"{place}/models") if old.meta.get(f"{place}/models") else []
    by_name = dict(zip(names, models, strict=False))
    return [by_name.get(name) if place in people[name].features else None for name in people]


def _cohort_scores_1(stored: dict[str, Any]) -> dict[str, Any]:
    if "BACKGROUND_RIVALS" in stored:
        stored[Cohort.BACKGROUND_ON_ENROLLED.name] = stored.pop("BACKGROUND_RIVALS").T
    return {" on ".join(COHORT_ROLES[Cohort[kind]]): scores for kind, scores in stored.items()}
