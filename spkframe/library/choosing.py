"""The system of a new library or `Recognizer`: ready-made, or from a recipe and then fitted."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import rng_for
from spkframe._utils.text import visible
from spkframe.audio import AudioArray
from spkframe.corpora import load_corpus
from spkframe.data.corpus import Corpus, Utterance
from spkframe.data.scores import Cohort
from spkframe.engine.execution.store import MemoryStore
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.enrolled import BackgroundCohort, EnrolledSystem
from spkframe.engine.pipeline.enrolment import enroll
from spkframe.engine.pipeline.evaluation import Engine
from spkframe.engine.pipeline.fitting import Fitter
from spkframe.engine.pipeline.probe import channels_at_each_step
from spkframe.engine.pipeline.speech import ShardedSplit
from spkframe.library.contents import Contents
from spkframe.library.screening import Band
from spkframe.plugin.downloads import DownloadFailed
from spkframe.plugin.recipe_keys import TOP_KEYS, TOP_TABLES
from spkframe.plugin.registry import registry
from spkframe.plugin.system import Pipeline, System, cohorts, learns_from, pipelines
from spkframe.recipe import load_recipe
from spkframe.recipe.stored import describe, ready_system, ready_systems
from spkframe.runs.given import given_split

RecipeLike: TypeAlias = str | Path | Mapping[str, Any]

TEST_SECONDS = 3.0
"""The length of test that tuning and thresholds are for."""
TELEPHONE_TOP_HZ = 3750
RUN_SETTINGS = {*TOP_KEYS, *TOP_TABLES, "protocol"} - {"seed", "only"}


@dataclass(frozen=True, eq=False)
class Choice:
    """A system that may have yet to learn."""

    name: str
    system: System
    seed: int = 0


def choose(
    recipe: RecipeLike | None, only: str | None, settings: Mapping[str, Any] | None
) -> Choice:
    if recipe is None:
        if only or settings:
            raise SpkframeError("--only and --set belong to a recipe. Add --recipe.")
        return _best_that_runs()
    if not (only or settings) and recipe in ready_systems():
        return Choice(str(recipe), ready_system(str(recipe)))
    loaded = load_recipe(recipe, settings, [only] if only else [])
    entries = min(
        loaded.conditions,
        key=lambda each: abs(each.protocol.test_seconds - TEST_SECONDS) if each.protocol else 0,
    ).entries
    entries = tuple(each for each in entries if not each.instead_of) or entries
    if len(entries) > 1:
        names = ", ".join(each.name for each in entries[:20])
        raise SpkframeError(
            f"{loaded.path}: one system is needed, and this gives {len(entries)}. "
            f"Choose one with --only: {names}."
        )
    choice = Choice(f"{loaded.path.stem}: {entries[0].name}", entries[0].system, loaded.seed)
    _check_takes_effect(settings or {}, choice)
    return choice


def _check_takes_effect(settings: Mapping[str, Any], choice: Choice) -> None:
    """A recipe also accepts settings of its run, and of its other systems' steps."""
    described = str(describe(choice.system))  # It names the steps inside other steps too.
    for key in settings:
        name, _, option = key.removeprefix("defaults.").partition(".")
        if name in RUN_SETTINGS:
            raise SpkframeError(f"--set {key}: this matters only in a run. Leave it out.")
        is_step = name in registry().entries
        if is_step and option not in ("", "enabled") and repr(name) not in described:
            raise SpkframeError(
                f"--set {key}: the system '{choice.name}' has no step '{name}'. Leave it out."
            )


def _best_that_runs() -> Choice:
    *better, last = ready_systems()
    for name, instead in zip(better, [*better[1:], last], strict=False):
        try:
            return Choice(name, ready_system(name))
        except SpkframeError as error:
            if failure := _failed_download(error):
                # A library keeps its system for good, so a passing fault must not choose it.
                raise SpkframeError(
                    f"{failure} To use the weaker system '{last}', set SPKFRAME_OFFLINE=1."
                ) from None
            print(
                visible(f"Note: using '{instead}', as '{name}' cannot run. {error}"),
                file=sys.stderr,
            )
    return Choice(last, ready_system(last))


def _failed_download(error: BaseException | None) -> BaseException | None:
    while error and not isinstance(error, DownloadFailed):
        error = error.__context__
    return error


def fitted(
    choice: Choice, corpus: str | Path | Corpus | None, speakers: int, workers: Workers
) -> Contents:
    """With nobody enrolled yet. `speakers` is how many will be, which tuning imitates."""
    name, system, backgrounds = choice.name, choice.system, []
    if sources := learns_from(system):
        if corpus is None:
            raise SpkframeError(
                f"The system '{name}' learns from other speakers than those enrolled. "
                "Give their recordings with --corpus."
            )
        loaded = corpus if isinstance(corpus, Corpus) else load_corpus(corpus)
        name += " (learned from synthetic voices)" * loaded.synthetic
        split = _background_split(loaded, speakers, choice.seed, tuning="tuning" in sources)
        # The background may hold enrolled voices too, so nothing reaches the shared cache.
        engine = Engine(MemoryStore(), workers, choice.seed)
        system = Fitter(engine, split).fit(system)
        backgrounds = [_cohort(engine, each, split) for each in pipelines(system)]
    return Contents(name, EnrolledSystem.empty(system, choice.seed, backgrounds), _band(system))


def _background_split(corpus: Corpus, speakers: int, seed: int, *, tuning: bool) -> ShardedSplit:
    """A given split lends its background and tuning speech; any other corpus is all background."""
    lent = [
        replace(each, role=each.role or "background")
        for each in corpus.utterances
        if each.role not in ("enroll", "test")
    ]
    # These stand for the speakers to come, of whom only the number and a test's length are used.
    blank = AudioArray(np.zeros(round(TEST_SECONDS * 8000)), 8000)
    own = [Utterance(f"\0{n}", f"\0{n}", blank, role="enroll") for n in range(max(1, speakers))]
    whole = Corpus(corpus.name, (*own, replace(own[0], role="test"), *lent))
    return ShardedSplit(given_split(whole, rng_for(seed, "protocol"), tuning=tuning))


def _cohort(engine: Engine, pipeline: Pipeline, split: ShardedSplit) -> BackgroundCohort:
    found = BackgroundCohort()
    if cohorts(pipeline) & {Cohort.BACKGROUND_MODELS, Cohort.BACKGROUND_ON_ENROLLED}:
        view = engine.view(pipeline, split.cohort)
        models = enroll(pipeline.model, view, engine.store, engine.workers).speakers
        usable, names = _present(models, split.cohort.speakers)
        found = replace(found, models=usable, model_speakers=names)
    if Cohort.BACKGROUND_AUDIO in cohorts(pipeline):
        extract = engine.view(pipeline, split.background).extractor(engine.store)
        batches = engine.workers.map(extract, split.background.shards, "Reading the background")
        frames = [each for batch in batches for each in batch.frames]
        usable, names = _present(frames, split.background.speakers)
        found = replace(found, frames=usable, frame_speakers=names)
    return found


def _present(members: Sequence[Any], names: Sequence[str]) -> tuple[list[Any], list[str]]:
    kept = [index for index, member in enumerate(members) if member is not None]
    return [members[index] for index in kept], [names[index] for index in kept]


def _band(system: System) -> Band:
    def top_hz(pipeline: Pipeline) -> float:
        known = [each for each in channels_at_each_step(pipeline) if each is not None]
        return known[-1].band[1] if known else pipeline.sample_rate / 2

    return (
        "wide" if any(top_hz(each) > TELEPHONE_TOP_HZ for each in pipelines(system)) else "narrow"
    )
