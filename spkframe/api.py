"""Experiments from Python. The command line calls these same functions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from spkframe.comparison import merge
from spkframe.corpora import load_corpus
from spkframe.corpus import Corpus
from spkframe.engine.cluster import cluster_workers
from spkframe.engine.evaluation import Engine
from spkframe.engine.sources import forget_sources
from spkframe.engine.store import Store
from spkframe.engine.workers import local_workers
from spkframe.errors import SpkframeError
from spkframe.experiment import run_experiment
from spkframe.files import cache_folder
from spkframe.lists import read_scores, read_trials
from spkframe.progress import shown_progress
from spkframe.recipe import Recipe, load_recipe
from spkframe.report import Report
from spkframe.results import Costs, Experiment, Result
from spkframe.runfile import read_run
from spkframe.runfolder import check_writable, score_file, write_run

PathLike: TypeAlias = str | Path


def run_recipe(
    recipe: PathLike | Recipe,
    corpus: PathLike | Corpus | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    only: Sequence[str] = (),
    out: PathLike | None = None,
    cache: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Report:
    """Run a recipe, as `spkframe recipe` does. Files are written only if there is an `out`."""
    if not isinstance(recipe, Recipe):
        location = None if corpus is None or isinstance(corpus, Corpus) else str(corpus)
        recipe = load_recipe(recipe, settings, [only] if isinstance(only, str) else only, location)
    if out is not None:
        rows = [(each.name, entry.name) for each in recipe.conditions for entry in each.entries]
        check_writable(Path(out), [score_file(*row) for row in rows])
    loaded = corpus if isinstance(corpus, Corpus) else load_corpus(recipe.corpus)
    with open_engine(recipe.seed, cache, jobs, scheduler) as engine:
        report = Report(run_experiment(recipe, loaded, engine))
    if out is not None:
        with shown_progress() as progress:
            if removed := write_run(report, Path(out)):
                progress.say(f"This run replaced one in {out} that also had {', '.join(removed)}.")
    return report


def load_run(folder: PathLike) -> Report:
    """The results in a run's folder."""
    return Report(read_run(Path(folder)))


def compare(
    *recipes_or_runs: PathLike | Report,
    corpus: PathLike | Corpus | None = None,
    cache: PathLike | None = None,
    jobs: int | None = None,
) -> Report:
    """One table for several recipes, run folders and reports. `corpus` is for the recipes."""
    if not recipes_or_runs:
        raise SpkframeError("There is nothing to compare. Name some recipes or runs.")
    location = None if corpus is None or isinstance(corpus, Corpus) else str(corpus)
    # Everything is read and checked before any recipe runs.
    items = [_report_or_recipe(each, location) for each in recipes_or_runs]
    if corpus is not None and not any(isinstance(each, Recipe) for each in items):
        raise SpkframeError("--corpus is for recipes, and these are finished runs. Leave it out.")
    reports = [
        each if isinstance(each, Report) else run_recipe(each, corpus, cache=cache, jobs=jobs)
        for each in items
    ]
    labels = [
        each.experiment.title if isinstance(each, Report) else Path(each).name.removesuffix(".toml")
        for each in recipes_or_runs
    ]
    return Report(merge([report.experiment for report in reports], labels))


def _report_or_recipe(item: PathLike | Report, corpus: str | None) -> Report | Recipe:
    if isinstance(item, Report):
        return item
    if Path(item).is_dir() or Path(item).suffix == ".h5":
        return load_run(item)
    return load_recipe(item, corpus=corpus)


def evaluate(
    scores: PathLike, trials: PathLike, *, costs: Costs | None = None, calibrated: bool = False
) -> Report:
    """Measure anyone's score file. `calibrated` says that scores are log-likelihood ratios."""
    key = read_trials(Path(trials))
    name = Path(scores).stem
    values = read_scores(Path(scores), key)
    result = Result(name, "default", key, values, 0.0, name, calibrated=calibrated)
    return Report(Experiment(Path(scores).name, str(trials), (result,), costs=costs or Costs()))


@contextmanager
def open_engine(
    seed: int, cache: PathLike | None, jobs: int | None, scheduler: str | None = None
) -> Iterator[Engine]:
    if jobs is not None and jobs < 1:
        raise SpkframeError(f"jobs must be at least 1, not {jobs}.")
    forget_sources()
    with ExitStack() as stack:
        workers = stack.enter_context(local_workers(jobs, stack.enter_context(shown_progress())))
        if scheduler is not None:
            workers = stack.enter_context(cluster_workers(scheduler, workers))
        yield Engine(Store(cache_folder(cache)), workers, seed)
