"""A library's contents as one document. Speakers' names are in its JSON, and never name arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import Arrays
from spkframe.data.frames import Frames
from spkframe.data.scores import Cohort
from spkframe.engine.features import Batch
from spkframe.library.contents import Contents, Member, Roster, Source
from spkframe.library.decision import Calibration, Thresholds
from spkframe.library.hearing import Band
from spkframe.library.method import Method
from spkframe.library.recognizer import Gallery, Outsiders, Panel, Recognizer, Voice
from spkframe.library.settings import describe, rebuild
from spkframe.plugin.system import pipelines, state_of, with_state


class _Parts:
    """Named lists of frames or models. Each list takes a few datasets, however long it is."""

    def __init__(self, meta: Mapping[str, Any], arrays: Arrays) -> None:
        self.meta, self.arrays = dict(meta), dict(arrays)

    def put(self, place: str, arrays: Arrays) -> None:
        self.arrays |= {f"{place}/{name}": array for name, array in arrays.items()}

    def get(self, place: str) -> dict[str, NDArray[Any]]:
        prefix = f"{place}/"
        inside = (name for name in self.arrays if name.startswith(prefix))
        return {name.removeprefix(prefix): self.arrays[name] for name in inside}

    def put_frames(self, place: str, frames: Sequence[Frames]) -> None:
        packed = Batch(list(frames), []).pack()
        self.meta[place] = packed.meta
        self.put(place, packed.arrays)

    def frames(self, place: str) -> list[Frames]:
        unpacked = Batch.unpack(Document(self.meta[place], self.get(place))).frames
        return [each for each in unpacked if each is not None]

    def put_models(self, place: str, models: Sequence[Arrays]) -> None:
        self.meta[place] = [{name: np.shape(each[name]) for name in each} for each in models]
        for name in dict.fromkeys(name for each in models for name in each):
            flat = [np.ravel(each[name]) for each in models if name in each]
            self.put(place, {name: np.concatenate(flat)})

    def models(self, place: str) -> list[Arrays]:
        unread = self.get(place)

        def read(name: str, shape: list[int]) -> NDArray[Any]:
            array, unread[name] = np.split(unread[name], [prod(shape)])
            return array.reshape(shape)

        return [{name: read(name, each[name]) for name in each} for each in self.meta[place]]


def encode(contents: Contents) -> Document:
    method, parts, bands = contents.method, _Parts({}, {}), {}
    for band, recognizer in method.recognizers.items():
        voices = [each.voices[band] for each in contents.members.values() if band in each.voices]
        parts.put(f"{band}/state", state_of(recognizer.system))
        for index, outsiders in enumerate(recognizer.outsiders):
            place = f"{band}/{index}"
            parts.put_models(f"{place}/background models", outsiders.models)
            parts.put_frames(f"{place}/background frames", outsiders.frames)
            parts.put_models(f"{place}/models", [each.models[index] for each in voices])
            parts.put_frames(f"{place}/features", [each.features[index] for each in voices])
            parts.put_frames(f"{place}/probes", [p[index] for each in voices for p in each.probes])
        roster = contents.rosters.get(band)
        bands[band] = {
            "system": describe(recognizer.system),
            "seed": recognizer.seed,
            "background speakers": [list(each.speakers) for each in recognizer.outsiders],
            "roster": roster and _put_roster(parts, band, roster),
        }
    speakers = [
        {
            "name": name,
            "sources": [astuple(source) for source in member.sources],
            "probes": {band: len(voice.probes) for band, voice in member.voices.items()},
        }
        for name, member in contents.members.items()
    ]
    calibrations = {band: asdict(each) for band, each in method.calibrations.items()}
    about = {"method": method.name, "credit": method.credit, "calibrations": calibrations}
    meta = about | {"bands": bands, "speakers": speakers, "parts": parts.meta}
    return Document(meta, parts.arrays)


def _put_roster(parts: _Parts, band: Band, roster: Roster) -> dict[str, Any]:
    for index, panel in enumerate(roster.gallery.panels):
        if roster.gallery.recognizer.pipelines[index].model.is_joint():
            parts.put_models(f"{band}/{index}/joint models", panel.models)
        parts.put(f"{band}/{index}/cohorts", {k.name: v for k, v in panel.cohorts.items()})
    thresholds = roster.thresholds and asdict(roster.thresholds)
    return {"names": roster.names, "likeness": roster.likeness, "thresholds": thresholds}


def decode(document: Document, source: Path, *, trusted: bool) -> Contents:
    meta = document.meta
    parts = _Parts(meta["parts"], document.arrays)
    recognizers, rosters = {}, {}
    voices: dict[str, dict[Band, Voice]] = {each["name"]: {} for each in meta["speakers"]}
    for band, stored in meta["bands"].items():
        system = rebuild(stored["system"], source, trusted=trusted)
        places = [f"{band}/{index}" for index in range(len(pipelines(system)))]
        outsiders = [
            Outsiders(
                parts.models(f"{place}/background models"),
                parts.frames(f"{place}/background frames"),
                speakers,
            )
            for place, speakers in zip(places, stored["background speakers"], strict=True)
        ]
        fitted = with_state(system, parts.get(f"{band}/state"))
        recognizers[band] = Recognizer(fitted, stored["seed"], outsiders)

        features = zip(*(parts.frames(f"{place}/features") for place in places), strict=True)
        models = zip(*(parts.models(f"{place}/models") for place in places), strict=True)
        probes = zip(*(parts.frames(f"{place}/probes") for place in places), strict=True)
        present = [each for each in meta["speakers"] if band in each["probes"]]
        for each, own_features, own_models in zip(present, features, models, strict=True):
            own_probes = list(islice(probes, each["probes"][band]))
            voices[each["name"]][band] = Voice(own_features, own_models, own_probes)
        if stored["roster"]:
            listed = [voices[name][band] for name in stored["roster"]["names"]]
            rosters[band] = _roster(parts, band, stored["roster"], recognizers[band], listed)
    members = {
        each["name"]: Member(tuple(Source(*row) for row in each["sources"]), voices[each["name"]])
        for each in meta["speakers"]
    }
    if "narrow" not in (rosters if members else recognizers):
        raise ValueError("the telephone band is missing")
    calibrations = {band: Calibration(**each) for band, each in meta["calibrations"].items()}
    method = Method(meta["method"], recognizers, calibrations, meta["credit"])
    return Contents(method, members, rosters)


def _roster(
    parts: _Parts,
    band: Band,
    stored: Mapping[str, Any],
    recognizer: Recognizer,
    voices: Sequence[Voice],
) -> Roster:
    panels = [
        Panel(
            parts.models(f"{band}/{index}/joint models")
            if pipeline.model.is_joint()
            else [voice.models[index] for voice in voices],
            {Cohort[name]: each for name, each in parts.get(f"{band}/{index}/cohorts").items()},
        )
        for index, pipeline in enumerate(recognizer.pipelines)
    ]
    thresholds = stored["thresholds"] and Thresholds(**stored["thresholds"])
    return Roster(stored["names"], Gallery(recognizer, panels), stored["likeness"], thresholds)
