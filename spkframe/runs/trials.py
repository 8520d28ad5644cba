"""A run on speaker trials: each system enrols a split's speakers, and scores its tests."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import digest
from spkframe._utils.notes import Note, tell
from spkframe.corpora import load_corpus
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Corpus, Split
from spkframe.data.results import Result
from spkframe.data.trials import Costs
from spkframe.engine.pipeline.channels import within_bandwidth
from spkframe.engine.pipeline.diarization.embeddings import gives_embeddings
from spkframe.engine.pipeline.driver import Driver, Row, needs_matrix
from spkframe.engine.pipeline.fitting import Fitter
from spkframe.engine.pipeline.sharing import extract_shared, views_of
from spkframe.engine.pipeline.speech import ShardedSplit, View
from spkframe.plugin.system import (
    Pipeline,
    System,
    calibrator,
    has_windows,
    learns_from,
    pipelines,
    sources_of,
)
from spkframe.recipe import Condition, Entry, Recipe
from spkframe.recipe.plan import with_costs
from spkframe.runs.closest_voice import evaluate_by_voice
from spkframe.runs.columns import of_split
from spkframe.runs.cutting import cut
from spkframe.runs.experiment import Run
from spkframe.runs.inspection import charts, step_facts
from spkframe.runs.isolation import isolated
from spkframe.runs.people import checked_enrolments
from spkframe.runs.runfolder import score_files
from spkframe.runs.systems import KeptSystems, distance_from_usual_test

Scored: TypeAlias = tuple[Floats, dict[str, str]]
"""One system's scores, with NaN where it failed, and the cause for each excerpt that failed."""


class TrialRun(Run):
    load_corpus = staticmethod(load_corpus)
    files = staticmethod(score_files)

    def __init__(self, recipe: Recipe, corpus: Corpus, driver: Driver) -> None:
        # The stored recipe must name its costs, wherever they came from.
        costs = recipe.costs or corpus.costs or Costs()
        recipe = replace(recipe, costs=costs, resolved=with_costs(recipe.resolved, costs))
        super().__init__(recipe, corpus, driver)
        prepared = cut(recipe, corpus, driver)
        self.corpus_notes += prepared.notes
        self.conditions = list(prepared.splits)
        self._splits, self._broken_recordings = prepared.splits, prepared.failures
        self._changes: dict[Row, list[Note | str]] = {}
        """How each system was changed to suit its split."""
        self._learned: dict[Condition, list[Entry]] = defaultdict(list)
        """The systems that ran and needed other speakers, as they were fitted."""

    def results(self) -> list[Result]:
        runnable = {condition: self._adapted(condition) for condition in self.conditions}
        self._share_across_conditions(runnable)
        results = []
        for condition, entries in runnable.items():
            results += self._results_of(condition, entries)
        if results and not any(np.isfinite(result.scores).any() for result in results):
            cause = list(results[0].failures.values())[-1].rstrip(".")
            raise SpkframeError(f"No trial could be scored. For example: {cause}.")
        return results

    def keep_systems(self, kept: KeptSystems) -> None:
        for condition in sorted(self.conditions, key=distance_from_usual_test):
            for entry in self._learned[condition]:
                if entry.name not in kept.systems:
                    split = self._splits[condition].for_fitting(entry)
                    kept.add(entry.name, entry.system, self.driver, split)

    def _adapted(self, condition: Condition) -> list[Entry]:
        """The condition's systems as they can run on its split, with any stand-ins it needs."""
        split, entries = self._splits[condition], []
        for entry in condition.entries:
            with self.skipping(condition, entry):
                isolation_notes: list[Note] = []
                band_notes: list[str] = []
                system = entry.system
                if split.tests_enrol:
                    system = isolated(system, isolation_notes)
                _check_sources(system, split.for_fitting(entry).split, self.corpus)
                system = within_bandwidth(system, split.bandwidth, band_notes)
                self._changes[Row(condition.name, entry.name)] = [*isolation_notes, *band_notes]
                entries.append(replace(entry, system=system))
        running = {entry.family for entry in entries}
        return [entry for entry in entries if entry.instead_of not in running]

    def _share_across_conditions(self, runnable: Mapping[Condition, Sequence[Entry]]) -> None:
        """Computes the features that the systems have in common before any of them has learned."""
        uses: list[tuple[Row, View]] = []
        for condition, entries in runnable.items():
            split = self._splits[condition].sharded
            # A lone condition's own speech waits for its fitted systems, and then takes one pass.
            waiting = {split.enrolments, split.tests} if len(runnable) == 1 else set()
            for entry in entries:
                row = Row(condition.name, entry.name)
                views = views_of(
                    self.driver, entry.system, self._splits[condition].for_fitting(entry)
                )
                uses += [(row, view) for view in views if view.speech not in waiting]
        _share_features(self.driver, uses)

    def _results_of(self, condition: Condition, entries: Sequence[Entry]) -> list[Result]:
        """Fits the systems, and then scores them together so that they share their work."""
        split = self._splits[condition].sharded
        fitted: dict[Row, Entry] = {}
        unused_speech: dict[Row, dict[str, str]] = defaultdict(dict)
        for entry in entries:
            self.driver.workers.progress.subject = entry.name
            row = Row(condition.name, entry.name)
            with self.skipping(condition, entry):
                learns_on = self._splits[condition].for_fitting(entry)
                system = Fitter(self.driver, learns_on, row, unused_speech[row]).fit(entry.system)
                fitted[row] = replace(entry, system=system)
            if not split.trials.is_matrix and needs_matrix(entry.system):
                wording = "{system} needs every model scored on every test."
                tell(Note("every_pair", wording, system=entry.name))
        systems = {row: entry.system for row, entry in fitted.items()}
        together = _scored_together(self.driver, systems, split)
        trials = of_split(split.trials, split.split, self.corpus)
        learning = {entry.name for entry in condition.entries if learns_from(entry.system)}
        results = []
        for row, entry in fitted.items():
            with self.skipping(condition, entry):
                scores, failures = together.get(row) or self._scored(entry.system, split, row)
                failures = self._broken_recordings | unused_speech[row] | failures
                result = self._result(condition, entry, scores)
                results.append(replace(result, trials=trials, failures=failures))
                if entry.name in learning:
                    self._learned[condition].append(entry)
        return results

    def _scored(self, system: System, split: ShardedSplit, row: Row) -> Scored:
        driver = self.driver
        if system.enrolment_check:
            with driver.clock.charge(digest("enrolment check", row.condition, row.system), [row]):
                split, note = checked_enrolments(system, driver, split)
            self._changes[row].append(note)
        if system.voices == "closest":
            return evaluate_by_voice(driver, system, split, row)
        (outcome,) = driver.evaluate([system], split, [row])
        return outcome.scores.values, outcome.failures

    def _result(self, condition: Condition, entry: Entry, scores: Floats) -> Result:
        system, split = entry.system, self._splits[condition].sharded
        notes = list(self._changes[Row(condition.name, entry.name)])
        notes += [note for step in system.steps for note in step.notes()]
        notes += _selectors_without_windows(system)
        if not split.trials.is_matrix and scores.ndim == 2:
            scores = scores[split.trials.model, split.trials.test]
            wording = "Scores depend on the other models, so every model met every test."
            notes.append(Note("every_pair", wording))
        if (failed := np.isnan(scores)).any():
            scores = np.where(failed, np.float32(-np.inf), scores)
        drawn = []
        if isinstance(system, Pipeline):
            for analysis in entry.analyses:
                drawn += charts(self.driver, system, analysis, split)
        result = Result(
            system=entry.name,
            condition=condition.name,
            trials=split.trials,
            scores=scores,
            seconds=0.0,
            family=entry.family,
            sweep={**condition.sweep, **entry.sweep},
            facts=step_facts(system),
            calibrated=calibrator(system) is not None,
            charts=tuple(drawn),
            audio=split.key(with_background=False),
            given_truth=entry.tunes_on_tests,
        )
        self.system_notes[entry.family] += notes
        return result


def _check_sources(system: System, split: Split, corpus: Corpus) -> None:
    """Refuses a system that needs speakers whom the split does not have."""
    sources = sources_of(system)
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


def _scored_together(
    driver: Driver, systems: Mapping[Row, System], split: ShardedSplit
) -> dict[Row, Scored]:
    """Of the systems that take the split as it is. It is empty if any of them meets an error."""
    uses = [
        (row, driver.view(pipeline, speech))
        for row, system in systems.items()
        for pipeline in pipelines(system)
        for speech in (split.enrolments, split.tests)
    ]
    _share_features(driver, uses)
    rows = [row for row, s in systems.items() if s.voices == "one" and not s.enrolment_check]
    with suppress(SpkframeError):  # Each is then scored alone, to find the one at fault.
        outcomes = driver.evaluate([systems[row] for row in rows], split, rows)
        return {
            row: (outcome.scores.values, outcome.failures)
            for row, outcome in zip(rows, outcomes, strict=True)
        }
    return {}


def _share_features(driver: Driver, uses: Sequence[tuple[Row, View]]) -> None:
    with suppress(SpkframeError):  # The systems that it concerns will meet it again.
        extract_shared(driver, uses)


def _selectors_without_windows(system: System) -> list[Note]:
    """Such a selector may change no score, which would look like a finding."""
    wording = (
        "'{selector}' has no windows to choose among, so it does nothing for a test that gives "
        "one embedding. For `onnx`, set window_frames."
    )
    return [
        Note("no_windows", wording, selector=pipeline.selector.name)
        for pipeline in pipelines(system)
        if pipeline.selector and gives_embeddings(pipeline) and not has_windows(pipeline)
    ]
