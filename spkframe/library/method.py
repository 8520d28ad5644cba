"""How a library compares voices: a recognizer for each band, from a recipe or as shipped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import rng_for
from spkframe._utils.hdf5 import Document
from spkframe.audio import AudioArray
from spkframe.corpora import load_corpus
from spkframe.data.corpus import Corpus, Utterance
from spkframe.data.scores import Cohort
from spkframe.engine.enrolment import enroll
from spkframe.engine.evaluation import Engine
from spkframe.engine.fitting import Fitter
from spkframe.engine.probe import channels_at_each_step
from spkframe.engine.speech import ShardedSplit
from spkframe.engine.store import Shelf, Store
from spkframe.engine.workers import Workers
from spkframe.library.decision import Calibration
from spkframe.library.hearing import TELEPHONE_HZ, Band, Conditioning
from spkframe.library.recognizer import Outsiders, Recognizer
from spkframe.plugin.system import Fusion, Pipeline, System, cohorts, learns_from, pipelines
from spkframe.recipe import Recipe, load_recipe
from spkframe.runs.given import given_split

TEST_SECONDS = 3.0
"""The length of test that tuning and thresholds are for."""
MEMORY_BYTES = 2 << 30


@dataclass(frozen=True, eq=False)
class Method:
    name: str
    recognizers: Mapping[Band, Recognizer]
    """There is always one for the telephone band, and another if the system hears more."""
    calibrations: Mapping[Band, Calibration] = field(default_factory=dict)
    """Only the shipped method has them."""
    credit: str = ""

    @property
    def rate(self) -> int:
        """At which recordings are read."""
        return self.recognizers["narrow"].pipelines[0].sample_rate

    @property
    def calibrated(self) -> bool:
        normalizers = self.recognizers["narrow"].system.normalizers
        return bool(self.calibrations) or (bool(normalizers) and normalizers[-1].calibrates)

    @property
    def probes(self) -> int:
        """For each speaker. A threshold needs many, as it is a quantile, and a mean needs few."""
        return 4 if self.calibrated else 10

    def bands_for(self, band: Band) -> list[Band]:
        """The recognizers that can use audio of this band."""
        return [each for each in self.recognizers if band in ("wide", each)]


@dataclass(frozen=True, eq=False)
class Plan:
    """A method that has learned nothing yet."""

    name: str
    systems: Mapping[Band, System]
    seed: int


def plan(recipe: str | Path, only: str | None, settings: Mapping[str, Any] | None) -> Plan:
    loaded = load_recipe(recipe, settings, [only] if only else [])
    name, system = _chosen(loaded)
    bands: list[Band] = ["wide", "narrow"] if _hears_above_telephone(system) else ["narrow"]
    systems = {band: conditioned(system, band if len(bands) > 1 else "wide") for band in bands}
    return Plan(f"{loaded.path.stem}: {name}", systems, loaded.seed)


def _chosen(recipe: Recipe) -> tuple[str, System]:
    """Of several conditions, the first of those whose tests are nearest the usual length."""
    entries = min(
        recipe.conditions,
        key=lambda each: abs(each.protocol.test_seconds - TEST_SECONDS) if each.protocol else 0,
    ).entries
    if len(entries) > 1:
        names = ", ".join(each.name for each in entries[:20])
        raise SpkframeError(
            f"{recipe.path}: a library uses one system, and this gives {len(entries)}. "
            f"Choose one with --only: {names}."
        )
    return entries[0].name, entries[0].system


def _hears_above_telephone(system: System) -> bool:
    def top_hz(pipeline: Pipeline) -> float:
        known = [each for each in channels_at_each_step(pipeline) if each is not None]
        return known[-1].band[1] if known else pipeline.sample_rate / 2

    return max(map(top_hz, pipelines(system))) > 1.1 * TELEPHONE_HZ[1]


def conditioned(system: System, band: Band, rate: int | None = None) -> System:
    """The system behind `Conditioning`, with all its pipelines reading at one rate."""
    rate = rate or max(Pipeline.sample_rate, *(each.sample_rate for each in pipelines(system)))
    if isinstance(system, Fusion):
        return replace(system, parts=tuple(conditioned(each, band, rate) for each in system.parts))
    first = Conditioning(rate=system.sample_rate, band=band)
    return replace(system, frontend=(first, *system.frontend), sample_rate=rate)


def fit(plan: Plan, corpus: str | Path | Corpus | None, workers: Workers) -> Method:
    sources = {source for system in plan.systems.values() for source in learns_from(system)}
    if not sources:
        bare = {
            band: Recognizer(system, plan.seed, [Outsiders() for _ in pipelines(system)])
            for band, system in plan.systems.items()
        }
        return Method(plan.name, bare)
    if corpus is None:
        raise SpkframeError(
            f"The system '{plan.name}' learns from other speakers than those enrolled. "
            "Give their recordings with --corpus."
        )
    loaded = corpus if isinstance(corpus, Corpus) else load_corpus(corpus)
    material, recognizers = _material(loaded, plan.seed, tuning="tuning" in sources), {}
    for band, system in plan.systems.items():
        engine = Engine(_Memory(), workers, plan.seed)
        fitted = Fitter(engine, material).fit(system)
        outsiders = [_outsiders(engine, each, material) for each in pipelines(fitted)]
        recognizers[band] = Recognizer(fitted, plan.seed, outsiders)
    return Method(plan.name + " (learned from synthetic voices)" * loaded.synthetic, recognizers)


def _material(corpus: Corpus, seed: int, *, tuning: bool) -> ShardedSplit:
    """A given split lends its background and tuning speech; any other corpus is all background."""
    lent = [
        replace(each, role=each.role or "background")
        for each in corpus.utterances
        if each.role not in ("enroll", "test")
    ]
    # These stand for the library's own speakers, of whom only the length of a test is used.
    blank = AudioArray(np.zeros(round(TEST_SECONDS * 8000)), 8000)
    own = [Utterance("", "", blank, role="enroll"), Utterance("", "", blank, role="test")]
    split = given_split(
        Corpus(corpus.name, (*own, *lent)), rng_for(seed, "protocol"), tuning=tuning
    )
    return ShardedSplit(split)


def _outsiders(engine: Engine, pipeline: Pipeline, material: ShardedSplit) -> Outsiders:
    if cohorts(pipeline) & {Cohort.BACKGROUND_MODELS, Cohort.BACKGROUND_RIVALS}:
        view = engine.view(pipeline, material.cohort)
        enrolled = enroll(pipeline.model, view, engine.store, engine.workers).speakers
        outsiders = Outsiders([model for model in enrolled if model is not None])
    else:
        outsiders = Outsiders()
    if Cohort.BACKGROUND_AUDIO not in cohorts(pipeline):
        return outsiders
    speech = material.background
    extract = engine.view(pipeline, speech).extractor(engine.store)
    batches = engine.workers.map(extract, speech.shards, "Reading the background")
    found = [frames for batch in batches for frames in batch.frames]
    usable = [frames is not None for frames in found]
    speakers: Sequence[int] = np.unique(speech.speakers, return_inverse=True)[1][usable].tolist()
    return replace(
        outsiders, frames=[each for each in found if each is not None], speakers=speakers
    )


@dataclass(frozen=True, eq=False)
class _Memory(Store):
    """A cache that never reaches the disk, since the background may hold enrolled voices too."""

    pinned: dict[str, Document] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    lock: Lock = field(default_factory=Lock)

    @property
    def keeps(self) -> bool:
        return self.writes

    def save(self, shelf: Shelf, key: str, document: Document) -> None:
        if not self.writes:
            return
        with self.lock:
            self.pinned[key] = document
            self.sizes[key] = sum(array.nbytes for array in document.arrays.values())
            while sum(self.sizes.values()) > MEMORY_BYTES:
                oldest = next(iter(self.sizes))
                del self.sizes[oldest], self.pinned[oldest]
