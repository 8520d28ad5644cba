"""Runs a checked recipe on a corpus."""

import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib import metadata

import numpy as np

from spkframe._utils.errors import SpkframeError, SystemFailed
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Corpus, Split
from spkframe.data.results import Experiment, Result, Skipped
from spkframe.data.trials import Costs
from spkframe.engine.execution.keys import package_key
from spkframe.engine.pipeline.channels import within_bandwidth
from spkframe.engine.pipeline.driver import Driver, Row, needs_matrix
from spkframe.engine.pipeline.fitting import Fitter, background_views
from spkframe.engine.pipeline.sharing import extract_shared
from spkframe.engine.pipeline.speech import ShardedSplit, View
from spkframe.plugin.system import Pipeline, System, calibrator, learns_from, pipelines
from spkframe.recipe import Condition, Entry, Recipe
from spkframe.recipe.plan import with_costs
from spkframe.runs.closest_voice import evaluate_by_voice
from spkframe.runs.columns import of_split
from spkframe.runs.cutting import CheckedSplit, attributed, cut
from spkframe.runs.inspection import charts, facts_and_notes
from spkframe.runs.isolation import isolated
from spkframe.runs.systems import KeptSystems, distance_from_usual_test

SHOWN = 5
LIBRARIES = ("spkframe", "numpy", "scipy", "soundfile", "soxr", "av", "h5py")


def run_experiment(
    recipe: Recipe, corpus: Corpus, driver: Driver, kept: KeptSystems | None = None
) -> Experiment:
    """The systems that learn are added to `kept`."""
    prepared, run = cut(recipe, corpus, driver), _Run(driver, corpus)
    run.skipped += [each for condition in prepared.splits for each in condition.unavailable]
    runnable = {each: run.adapted(each, split) for each, split in prepared.splits.items()}
    uses = [
        (Row(condition.name, entry.name), view)
        for condition, entries in runnable.items()
        for entry in entries
        for view in _views(driver, entry.system, prepared.splits[condition].sharded)
    ]
    # A lone condition's own speech waits for its fitted systems, and then needs only one pass.
    lone = [each.sharded for each in prepared.splits.values() if len(runnable) == 1]
    later = {side for each in lone for side in (each.enrolments, each.tests)}
    _share_features(driver, [(row, view) for row, view in uses if view.speech not in later])

    results: list[Result] = []
    for condition, entries in runnable.items():
        split = prepared.splits[condition].sharded
        trials = of_split(split.trials, split.split, corpus)
        for result in run.results(condition, entries, split):
            failures = {**prepared.failures, **result.failures}
            results.append(replace(result, trials=trials, failures=failures))
    if not results:
        raise nothing_ran(corpus, run.skipped)
    if not any(np.isfinite(each.scores).any() for each in results):
        cause = [*results[0].failures.values()][-1].rstrip(".")
        raise SpkframeError(f"No trial could be scored. For example: {cause}.")
    seconds = driver.clock.totals()
    if kept is not None:
        for condition in sorted(runnable, key=distance_from_usual_test):
            for name, system in run.learned.get(condition, {}).items():
                if name not in kept.systems:
                    kept.add(name, system, driver, prepared.splits[condition].sharded)
    costs = recipe.costs or corpus.costs or Costs()
    return Experiment(
        recipe.title,
        corpus.name,
        tuple(replace(each, seconds=seconds[Row(each.condition, each.system)]) for each in results),
        corpus.synthetic,
        tuple(filter(None, [recipe.note, *prepared.notes, *attributed(run.notes)])),
        with_costs(recipe.resolved, costs),
        versions(recipe),
        costs,
        recipe.figure,
        recipe.seed,
        tuple(run.skipped),
    )


def nothing_ran(corpus: Corpus, skipped: Sequence[Skipped]) -> SpkframeError:
    reasons = {each.reason: each for each in reversed(skipped)}.values()
    lines = [f"{each.system} ({each.condition}): {each.reason}" for each in reversed(reasons)]
    return SpkframeError("\n  ".join([f"No system can run on {corpus.name}.", *lines[:SHOWN]]))


@dataclass(eq=False)
class _Run:
    """A system that meets an error is skipped, and the others go on."""

    driver: Driver
    corpus: Corpus
    skipped: list[Skipped] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=dict)
    """By family, of those that ran."""
    learned: dict[Condition, dict[str, System]] = field(default_factory=dict)
    """By name, those that ran and needed other speakers, as they were fitted."""
    _changes: dict[Row, list[str]] = field(default_factory=dict)

    @contextmanager
    def skipping(self, condition: Condition, entry: Entry) -> Iterator[None]:
        try:
            yield
        except SpkframeError as error:
            reason = error.cause if isinstance(error, SystemFailed) else str(error)
            self.skipped.append(Skipped(entry.name, condition.name, entry.family, reason))

    def adapted(self, condition: Condition, split: CheckedSplit) -> list[Entry]:
        """The condition's systems, as they can run on this split."""
        entries = []
        for entry in condition.entries:
            with self.skipping(condition, entry):
                notes = self._changes[Row(condition.name, entry.name)] = []
                system = isolated(entry.system, notes) if split.tests_enrol else entry.system
                _check_sources(system, split.sharded.split, self.corpus)
                system = within_bandwidth(system, split.bandwidth, notes)
                entries.append(replace(entry, system=system))
        running = {entry.family for entry in entries}
        return [entry for entry in entries if entry.instead_of not in running]

    def results(
        self, condition: Condition, entries: Sequence[Entry], split: ShardedSplit
    ) -> Iterator[Result]:
        driver, progress = self.driver, self.driver.workers.progress
        learning = {entry.name for entry in condition.entries if learns_from(entry.system)}
        fitted: dict[Row, Entry] = {}
        unused_speech: dict[Row, dict[str, str]] = {}
        for entry in entries:
            progress.subject, row = entry.name, Row(condition.name, entry.name)
            fitter = Fitter(driver, split, row, unused_speech.setdefault(row, {}))
            with self.skipping(condition, entry):
                fitted[row] = replace(entry, system=fitter.fit(entry.system))
            if not split.trials.is_matrix and needs_matrix(entry.system):
                progress.say(f"{entry.name} needs every model scored on every test.")
        uses = [
            (row, driver.view(pipeline, speech))
            for row, entry in fitted.items()
            for pipeline in pipelines(entry.system)
            for speech in (split.enrolments, split.tests)
        ]
        _share_features(driver, uses)
        whole = {row: each.system for row, each in fitted.items() if each.system.voices == "one"}
        together: dict[Row, tuple[Floats, dict[str, str]]] = {}
        with suppress(SpkframeError):  # Each is then scored alone, to find the one at fault.
            scored = zip(whole, driver.evaluate([*whole.values()], split, [*whole]), strict=True)
            together = {row: (each.scores.values, each.failures) for row, each in scored}
        for row, entry in fitted.items():
            with self.skipping(condition, entry):
                values, failures = together.get(row) or _scores(driver, entry.system, split, row)
                result, notes = _result(driver, condition, entry, split, values)
                self.notes.setdefault(entry.family, []).extend(self._changes[row] + notes)
                if entry.name in learning:
                    self.learned.setdefault(condition, {})[entry.name] = entry.system
                yield replace(result, failures={**unused_speech[row], **failures})


def _scores(
    driver: Driver, system: System, split: ShardedSplit, row: Row
) -> tuple[Floats, dict[str, str]]:
    """One system's, with the causes of its failures."""
    if system.voices == "closest":
        return evaluate_by_voice(driver, system, split, row)
    (scored,) = driver.evaluate([system], split, [row])
    return scored.scores.values, scored.failures


def _check_sources(system: System, split: Split, corpus: Corpus) -> None:
    sources = learns_from(system)
    learned_from = split.tuning if "tuning" in sources else split
    if "background" in sources and not (learned_from or split).background:
        missing, remedy = "background", "Add background/ to the split"
    elif learned_from is None:
        missing, remedy = "tuning", "Add tune/, or at least four speakers to background/"
    else:
        return
    if not corpus.is_split:
        remedy = f"Raise protocol.{missing}_share, or use a corpus with more speakers"
    raise SpkframeError(f"It needs {missing} speakers, and there are none. {remedy}.")


def _share_features(driver: Driver, uses: Sequence[tuple[Row, View]]) -> None:
    with suppress(SpkframeError):  # The systems that it concerns will meet it again.
        extract_shared(driver, uses)


def _views(driver: Driver, system: System, split: ShardedSplit) -> Iterator[View]:
    """All the speech that the system will read."""
    sources = learns_from(system)
    for each in (split, split.tuning) if "tuning" in sources else (split,):
        for pipeline in pipelines(system):
            yield driver.view(pipeline, each.enrolments)
            yield driver.view(pipeline, each.tests)
            if "background" in learns_from(pipeline):
                steps = len(pipeline.frontend)
                yield from background_views(driver, pipeline, each.background, steps)


def _result(
    driver: Driver, condition: Condition, entry: Entry, split: ShardedSplit, values: Floats
) -> tuple[Result, list[str]]:
    system, trials = entry.system, split.trials
    facts, notes = facts_and_notes(system)
    if not trials.is_matrix and values.ndim == 2:
        values = values[trials.model, trials.test]
        notes.append("Scores depend on the other models, so every model met every test.")
    if (failed := np.isnan(values)).any():
        values = np.where(failed, np.float32(-np.inf), values)
    drawn = [
        chart
        for analysis in entry.analyses
        if isinstance(system, Pipeline)
        for chart in charts(driver, system, analysis, split)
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
        calibrated=calibrator(system) is not None,
        charts=tuple(drawn),
        audio=split.key(with_background=False),
    )
    return result, notes


def versions(recipe: Recipe) -> dict[str, str]:
    entries: Sequence[Entry] = [entry for each in recipe.conditions for entry in each.entries]
    systems = [entry.system for entry in entries]
    steps = [step for system in systems for step in (*system.steps, *system.outer_steps.values())]
    packages = {"spkframe", *(type(step).__module__.partition(".")[0] for step in steps)}
    return (
        {"python": platform.python_version()}
        | {name: metadata.version(name) for name in LIBRARIES}
        | {f"{name} source": package_key(name)[:12] for name in sorted(packages)}
    )
