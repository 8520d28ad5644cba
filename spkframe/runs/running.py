"""Experiments from Python. The command line calls these same functions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from spkframe._utils.errors import SpkframeError
from spkframe._utils.progress import shown_progress
from spkframe.corpora.loading import load_conversations, load_corpus
from spkframe.data.corpus import Corpus
from spkframe.engine.execution.store import open_cache
from spkframe.engine.execution.workers import run_workers
from spkframe.engine.pipeline.driver import Driver
from spkframe.plugin.steps import Step
from spkframe.plugin.system import learns_from
from spkframe.recipe import Recipe, load_recipe
from spkframe.report import Report
from spkframe.report.groups import NO_CONVERSATIONS
from spkframe.report.rows import check_baseline
from spkframe.report.table import column_names
from spkframe.runs.columns import check_column
from spkframe.runs.conversations import STEP_FACTS, run_on_conversations
from spkframe.runs.experiment import run_experiment
from spkframe.runs.inspection import facts_and_notes
from spkframe.runs.runfolder import check_folder, read_run, write_run
from spkframe.runs.systems import KeptSystems

PathLike: TypeAlias = str | Path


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
    if baseline is not None:
        check_baseline(baseline, [one.name for each in recipe.conditions for one in each.entries])
    check_columns(columns, [recipe])
    if by is not None and on_conversations(recipe):
        raise SpkframeError(NO_CONVERSATIONS)
    if out is not None:
        rows = [(each.name, entry.name) for each in recipe.conditions for entry in each.entries]
        check_folder(Path(out), rows, conversations=on_conversations(recipe))
    load = load_conversations if on_conversations(recipe) else load_corpus
    loaded = corpus if isinstance(corpus, Corpus) else load(recipe.corpus)
    if by is not None:
        check_column(loaded, by)
    kept = None if out is None else KeptSystems(loaded.synthetic)
    with open_cache(cache) as store, run_workers(jobs, scheduler) as workers:
        driver = Driver(store, workers, recipe.seed)
        report = Report(
            run_on_conversations(recipe, loaded, driver)
            if on_conversations(recipe)
            else run_experiment(recipe, loaded, driver, kept)
        )
    try:
        report = report.with_groups(by).with_baseline(baseline).with_columns(columns)
    finally:  # A column that no step reported does not lose the run.
        if out is not None and (removed := write_run(report, Path(out), kept)):
            with shown_progress() as progress:
                progress.say(f"This run replaced one in {out} that also had {', '.join(removed)}.")
    return report


def on_conversations(item: Recipe | Report) -> bool:
    return (item if isinstance(item, Recipe) else item.experiment).collar is not None


def check_columns(columns: str | Sequence[str] | None, items: Sequence[Recipe | Report]) -> None:
    """Refuses a mistyped column before any recipe runs.

    A system that has yet to learn may add columns afterwards, so then there is only a warning.
    """
    if columns is None:
        return
    conversations = on_conversations(items[0])
    facts = set(STEP_FACTS if conversations else ())
    may_add_columns = False
    for item in items:
        if isinstance(item, Report):
            facts.update(name for result in item.experiment.results for name in result.facts)
            continue
        for system in (entry.system for each in item.conditions for entry in each.entries):
            if any(type(step).facts is not Step.facts for step in system.steps):
                if learns_from(system):
                    may_add_columns = True
                else:
                    facts.update(facts_and_notes(system)[0])
    try:
        column_names(columns, facts, conversations=conversations)
    except SpkframeError as error:
        if not may_add_columns:
            raise
        with shown_progress() as progress:
            progress.say(f"Warning, unless a step adds the column once it has learned: {error}")


def load_run(folder: PathLike) -> Report:
    """The results in a run's folder."""
    return Report(read_run(Path(folder)))
