"""Runs a checked recipe on a corpus."""

import platform
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import metadata

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.corpus import Corpus
from spkframe.data.costs import Costs
from spkframe.data.results import Experiment, Result
from spkframe.engine.background import background_views
from spkframe.engine.clock import User
from spkframe.engine.evaluation import Engine, Scored, blamed_on, evaluate, needs_matrix
from spkframe.engine.fitting import Fitter
from spkframe.engine.inspection import charts, facts_and_notes
from spkframe.engine.sharing import decode_once, extract_shared_prefixes
from spkframe.engine.sources import package_key
from spkframe.engine.speech import ShardedSplit, View
from spkframe.plugin.system import Pipeline, System, learns_from, pipelines
from spkframe.recipe import Condition, Entry, Recipe
from spkframe.recipe.resolved import with_costs
from spkframe.runs.cutting import attributed, cut

LIBRARIES = ("spkframe", "numpy", "scipy", "soundfile", "soxr", "av", "h5py")


def run_experiment(recipe: Recipe, corpus: Corpus, engine: Engine) -> Experiment:
    prepared = cut(recipe, corpus, engine)
    uses = [
        ((condition.name, entry.name), view)
        for condition, material in prepared.materials.items()
        for entry in condition.entries
        for view in _views(engine, entry.system, material)
    ]
    decode_once(engine, (view for _, view in uses))
    extract_shared_prefixes(engine, uses)

    sexes = {each.speaker: each.sex for each in corpus.utterances if each.sex}
    results: list[Result] = []
    system_notes: dict[str, list[str]] = {}
    for condition, material in prepared.materials.items():
        trials = replace(material.trials, sexes=sexes)
        for result, notes in _run_condition(engine, condition, material):
            failures = {**prepared.failures, **result.failures}
            results.append(replace(result, trials=trials, failures=failures))
            system_notes.setdefault(result.family, []).extend(notes)
    if not any(np.isfinite(each.scores).any() for each in results):
        cause = [*results[0].failures.values()][-1].rstrip(".")
        raise SpkframeError(f"No trial could be scored. For example: {cause}.")
    seconds = engine.clock.totals()
    costs = recipe.costs or corpus.costs or Costs()
    return Experiment(
        recipe.title,
        corpus.name,
        tuple(replace(each, seconds=seconds[each.condition, each.system]) for each in results),
        corpus.synthetic,
        tuple(filter(None, [recipe.note, *prepared.notes, *attributed(system_notes)])),
        with_costs(recipe.resolved, costs),
        _versions(recipe),
        costs,
        recipe.figure,
        recipe.seed,
    )


def _views(engine: Engine, system: System, material: ShardedSplit) -> Iterator[View]:
    """All the speech that the system will read."""
    sources = learns_from(system)
    for each in (material, material.tuning) if "tuning" in sources else (material,):
        for pipeline in pipelines(system):
            yield engine.view(pipeline, each.enrolments)
            yield engine.view(pipeline, each.tests)
            if "background" in learns_from(pipeline):
                steps = len(pipeline.frontend)
                yield from background_views(engine, pipeline, each.background, steps)


def _run_condition(
    engine: Engine, condition: Condition, material: ShardedSplit
) -> Iterator[tuple[Result, list[str]]]:
    entries = condition.entries
    names: list[User] = [(condition.name, entry.name) for entry in entries]
    fitters = [Fitter(engine, material, name) for name in names]
    systems = []
    for entry, fitter in zip(entries, fitters, strict=True):
        engine.workers.progress.subject = entry.name
        with blamed_on(fitter.name):
            systems.append(fitter.fit(entry.system))
        if not material.trials.is_matrix and needs_matrix(entry.system):
            engine.workers.progress.say(f"{entry.name} needs every model scored on every test.")
    sides = (material.enrolments, material.tests)
    extract_shared_prefixes(
        engine,
        [
            (name, engine.view(pipeline, side))
            for name, system in zip(names, systems, strict=True)
            for pipeline in pipelines(system)
            for side in sides
        ],
    )
    scored = evaluate(engine, systems, material, names)
    for entry, system, fitter, each in zip(entries, systems, fitters, scored, strict=True):
        result, notes = _result(engine, condition, entry, system, material, each)
        yield replace(result, failures={**fitter.failures, **each.failures}), notes


def _result(
    engine: Engine,
    condition: Condition,
    entry: Entry,
    system: System,
    material: ShardedSplit,
    scored: Scored,
) -> tuple[Result, list[str]]:
    trials, values = material.trials, scored.scores.values
    facts, notes = facts_and_notes(system)
    if not trials.is_matrix and needs_matrix(system):
        values = values[trials.model, trials.test]
        notes.append("Scores depend on the other models, so every model met every test.")
    if (failed := np.isnan(values)).any():
        values = np.where(failed, np.float32(-np.inf), values)
    drawn = [
        chart
        for analysis in entry.analyses
        if isinstance(system, Pipeline)
        for chart in charts(engine, system, analysis, material)
    ]
    result = Result(
        entry.name,
        condition.name,
        trials,
        values,
        0.0,
        entry.family,
        {**condition.sweep, **entry.sweep},
        facts,
        calibrated=bool(system.normalizers) and system.normalizers[-1].calibrates,
        charts=tuple(drawn),
        audio=material.key(with_background=False),
    )
    return result, notes


def _versions(recipe: Recipe) -> dict[str, str]:
    entries: Sequence[Entry] = [entry for each in recipe.conditions for entry in each.entries]
    steps = [step for entry in entries for step in entry.system.steps]
    packages = {"spkframe", *(type(step).__module__.partition(".")[0] for step in steps)}
    return (
        {"python": platform.python_version()}
        | {name: metadata.version(name) for name in LIBRARIES}
        | {f"{name} source": package_key(name)[:12] for name in sorted(packages)}
    )
