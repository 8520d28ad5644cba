"""Puts several experiments in one table."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from spkframe._utils.errors import SpkframeError
from spkframe.data.corpus import Corpus
from spkframe.data.results import ConversationResult, Experiment, Pair, Result, Skipped
from spkframe.data.tasks import Task
from spkframe.recipe import Recipe, load_recipe
from spkframe.report import Report
from spkframe.report.notes import attributed
from spkframe.report.rows import check_baseline
from spkframe.runs.runfolder import RUN_FILE, check_folder, load_run, write_run
from spkframe.runs.running import PathLike, check_columns, run_recipe

Outcome = TypeVar("Outcome", bound=Result | ConversationResult | Skipped)


def merge(runs: Mapping[str, Experiment]) -> Experiment:
    """The keys label systems that share a name. Results on other audio stay apart."""
    experiments = list(runs.values())
    first = experiments[0]
    if len(experiments) == 1:
        return first
    if any(run.costs != first.costs for run in experiments):
        raise SpkframeError("These runs have different [costs], so minDCF cannot be compared.")
    shared = _shared_condition(experiments)
    labels_of_family = defaultdict(set)
    # By condition and then by a digest of the audio, the label of the first run on that audio.
    first_on_audio: dict[str, dict[str, str]] = defaultdict(dict)
    for label, run in runs.items():
        for outcome in _outcomes(run):
            labels_of_family[outcome.family].add(label)
        for result in run.results:
            first_on_audio[shared or result.condition].setdefault(result.audio, label)

    def renamed(outcome: Outcome, label: str) -> Outcome:
        condition = shared or outcome.condition
        if len(first_on_audio[condition]) > 1:
            audio = _audio_of(outcome, runs[label])
            owner = label if audio is None else first_on_audio[condition][audio]
            condition += f", on the audio of {owner}"
        prefix = f"{label}:" if len(labels_of_family[outcome.family]) > 1 else ""
        system, family = prefix + outcome.system, prefix + outcome.family
        return replace(outcome, system=system, family=family, condition=condition)

    pairs = [
        pair
        for label, run in runs.items()
        for pair in _pairs(run, {old.system: renamed(old, label).system for old in run.results})
    ]
    notes = attributed({label: run.notes for label, run in runs.items()})
    if any(len(audios) > 1 for audios in first_on_audio.values()):
        notes.append(first.task.other_audio_note)
    return replace(
        first,
        title=", ".join(runs),
        corpus=", ".join(dict.fromkeys(run.corpus for run in experiments)),
        results=tuple(renamed(result, label) for label in runs for result in runs[label].results),
        skipped=tuple(renamed(skip, label) for label in runs for skip in runs[label].skipped),
        synthetic=any(run.synthetic for run in experiments),
        notes=tuple(notes),
        compare=tuple({frozenset(pair): pair for pair in pairs}.values()),
        recipe="\n".join(f"# {label!r}\n{run.recipe}" for label, run in runs.items()),
    )


def _pairs(run: Experiment, new_names: Mapping[str, str]) -> list[Pair]:
    return [
        (new_names.get(first, first), new_names.get(second, second))
        for first, second in run.compare
    ]


def _outcomes(run: Experiment) -> list[Result | ConversationResult | Skipped]:
    return [*run.results, *run.skipped]


def _audio_of(outcome: Result | ConversationResult | Skipped, run: Experiment) -> str | None:
    """A system that did not run counts as on the audio of those beside it that did, if any."""
    if not isinstance(outcome, Skipped):
        return outcome.audio
    beside = (result for result in run.results if result.condition == outcome.condition)
    return next((result.audio for result in beside), None)


def _shared_condition(runs: Sequence[Experiment]) -> str | None:
    """One name for all, if each has a single condition and they have the same audio."""
    conditions = [{outcome.condition for outcome in _outcomes(run)} for run in runs]
    named = set().union(*conditions) - {"default"}
    audio = {result.audio for run in runs for result in run.results}
    if len(audio) > 1 or len(named) > 1 or any(len(names) > 1 for names in conditions):
        return None
    return named.pop() if named else "default"


def compare(
    *recipes_or_runs: PathLike | Report,
    corpus: PathLike | Corpus | None = None,
    cache: PathLike | None = None,
    jobs: int | None = None,
    baseline: str | None = None,
    columns: str | Sequence[str] | None = None,
    out: PathLike | None = None,
    by: str | None = None,
) -> Report:
    """One table for several recipes, run folders and reports.

    `corpus`, `cache` and `jobs` are for the recipes.
    With `out`, the whole report is written there, as a run of its own.
    """
    if not recipes_or_runs:
        raise SpkframeError("There is nothing to compare. Name some recipes or runs.")
    location = None if corpus is None or isinstance(corpus, Corpus) else str(corpus)
    # Everything is read and checked before any recipe runs.
    sources = {
        label: _report_or_recipe(given, location)
        for label, given in zip(_labels(recipes_or_runs), recipes_or_runs, strict=True)
    }
    reports = [source for source in sources.values() if isinstance(source, Report)]
    options = {"--corpus": corpus, "--cache": cache, "--jobs": jobs}
    used = [option for option, value in options.items() if value is not None]
    if used and len(reports) == len(sources):
        raise SpkframeError(f"{used[0]} is for recipes, and these are finished runs. Leave it out.")
    if out is not None:
        _check_out(Path(out), recipes_or_runs)
    check_columns(columns, _common_task(sources), list(sources.values()))
    if baseline is not None:
        check_baseline(baseline, _merged_names(sources))
    for finished in reports:
        finished.with_groups(by)  # It refuses a column that the run lacks.
    runs = {}
    for label, source in sources.items():
        if isinstance(source, Report):
            runs[label] = source.experiment
        else:
            runs[label] = run_recipe(source, corpus, cache=cache, jobs=jobs, by=by).experiment
    report = Report(merge(runs), columns=columns, baseline=baseline, by=by)
    if out is not None:
        write_run(report, Path(out))
    return report


def _common_task(sources: Mapping[str, Report | Recipe]) -> Task:
    labels = {source.task.name: label for label, source in sources.items()}
    if len(labels) > 1:
        raise SpkframeError(
            f"{labels['diarization']} is on conversations and {labels['recognition']} is on "
            "trials, so they have no figure in common. Compare each kind by itself."
        )
    task, *others = {source.task for source in sources.values()}
    if others:
        raise SpkframeError(
            "These runs have different collars, so their errors cannot be compared. Run one "
            "again with --set collar=SECONDS."
        )
    return task


def _labels(sources: Sequence[PathLike | Report]) -> list[str]:
    """A distinct one for each."""
    labels = [
        source.experiment.title
        if isinstance(source, Report)
        else Path(source).name.removesuffix(".toml")
        for source in sources
    ]
    if len(set(labels)) < len(labels):
        return [f"{label}#{number}" for number, label in enumerate(labels, 1)]
    return labels


def _merged_names(sources: Mapping[str, Report | Recipe]) -> list[str]:
    """The names that systems may have after `merge`, worked out without running any recipe."""
    systems = []  # Label, name, family, and whether it is sure to be in the table.
    for label, source in sources.items():
        if isinstance(source, Report):
            outcomes = _outcomes(source.experiment)
            systems += [(label, outcome.system, outcome.family, True) for outcome in outcomes]
        else:  # A stand-in is in the table only if the system that it stands in for cannot run.
            systems += [
                (label, entry.name, entry.family, not entry.instead_of) for entry in source.entries
            ]
    names = []
    for label, name, family, _ in systems:
        namesakes_are_sure = [
            is_sure
            for other_label, _, other_family, is_sure in systems
            if other_family == family and other_label != label
        ]
        if namesakes_are_sure:
            names.append(f"{label}:{name}")
        if not any(namesakes_are_sure):
            names.append(name)
    return names


def _check_out(out: Path, sources: Iterable[PathLike | Report]) -> None:
    read = {Path(source).resolve() for source in sources if not isinstance(source, Report)}
    if read & {(out / name).resolve() for name in ("", RUN_FILE, "recipe.toml")}:
        raise SpkframeError(
            f"{out}: this run is being compared, and would be replaced. Choose another --out."
        )
    check_folder(out)


def _report_or_recipe(source: PathLike | Report, corpus: str | None) -> Report | Recipe:
    if isinstance(source, Report):
        return source
    return load_run(source) if is_run(source) else load_recipe(source, corpus=corpus)


def is_run(path: PathLike) -> bool:
    return Path(path).is_dir() or Path(path).suffix == ".h5"
