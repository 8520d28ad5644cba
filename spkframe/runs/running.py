"""Experiments from Python. The command line calls these same functions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from spkframe._utils.errors import SpkframeError
from spkframe._utils.notes import Note, tell
from spkframe.data.corpus import Corpus
from spkframe.data.tasks import Task
from spkframe.engine.execution.store import open_cache
from spkframe.engine.execution.workers import run_workers
from spkframe.engine.pipeline.driver import Driver
from spkframe.plugin.steps import Step
from spkframe.plugin.system import learns_from
from spkframe.recipe import Recipe, load_recipe
from spkframe.report import Report
from spkframe.report.rows import check_baseline
from spkframe.report.table import column_names
from spkframe.runs.columns import check_column
from spkframe.runs.conversations import ConversationRun
from spkframe.runs.experiment import Run
from spkframe.runs.inspection import step_facts
from spkframe.runs.runfolder import check_folder, write_run
from spkframe.runs.systems import KeptSystems
from spkframe.runs.trials import TrialRun

PathLike: TypeAlias = str | Path

RUNS: dict[str, type[Run]] = {"recognition": TrialRun, "diarization": ConversationRun}


def run_recipe(
    recipe: PathLike | Mapping[str, Any] | Recipe,
    corpus: PathLike | Corpus | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    only: Sequence[str] = (),
    out: PathLike | None = None,
    cache: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    baseline: str | None = None,
    columns: str | Sequence[str] | None = None,
    by: str | None = None,
) -> Report:
    """Run a recipe, as `spkframe recipe` does. Files are written only if there is an `out`.

    The recipe is a file, a bundled recipe's name, or a dict that is shaped like the TOML.
    """
    if not isinstance(recipe, Recipe):
        location = None if corpus is None or isinstance(corpus, Corpus) else str(corpus)
        recipe = load_recipe(recipe, settings, [only] if isinstance(only, str) else only, location)
    recipe.check_runnable()
    run_type = RUNS[recipe.task.name]
    if baseline is not None:
        check_baseline(baseline, [entry.name for entry in recipe.entries])
    check_columns(columns, recipe.task, [recipe])
    if by is not None:
        recipe.task.check_has_groups()
    if out is not None:
        files = [
            name
            for condition in recipe.conditions
            for entry in condition.entries
            for name in run_type.files(condition.name, entry.name)
        ]
        check_folder(Path(out), files)
    loaded = corpus if isinstance(corpus, Corpus) else run_type.load_corpus(recipe.corpus)
    if by is not None:
        check_column(loaded, by)
    kept = None if out is None else KeptSystems(loaded.synthetic)
    with open_cache(cache) as store, run_workers(jobs, scheduler) as workers:
        run = run_type(recipe, loaded, Driver(store, workers, recipe.seed))
        report = Report(run.experiment(kept))
    try:
        report = report.with_groups(by).with_baseline(baseline).with_columns(columns)
    finally:  # A column that no step reported does not lose the run.
        if out is not None and (removed := write_run(report, Path(out), kept)):
            wording = "This run replaced one in {folder} that also had {files}."
            tell(Note("replaced_run", wording, folder=out, files=", ".join(removed)))
    return report


def check_columns(
    columns: str | Sequence[str] | None, task: Task, sources: Sequence[Recipe | Report]
) -> None:
    """Refuses a mistyped column before any recipe runs.

    A system that has yet to learn may add columns afterwards, so then there is only a warning.
    """
    if columns is None:
        return
    facts = set(RUNS[task.name].step_facts)
    may_add_columns = False
    for source in sources:
        if isinstance(source, Report):
            facts.update(name for result in source.experiment.results for name in result.facts)
            continue
        for entry in source.entries:
            has_facts = any(type(step).facts is not Step.facts for step in entry.system.steps)
            if has_facts and learns_from(entry.system):
                may_add_columns = True
            elif has_facts:
                facts.update(step_facts(entry.system))
    try:
        column_names(columns, facts, task)
    except SpkframeError as error:
        if not may_add_columns:
            raise
        wording = "Warning, unless a step adds the column once it has learned: {error}"
        tell(Note("unknown_column", wording, error=error))
