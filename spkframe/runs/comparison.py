"""Puts several experiments in one table."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from spkframe._utils.errors import SpkframeError
from spkframe.data.corpus import Corpus
from spkframe.data.results import ConversationResult, Experiment, Result, Skipped
from spkframe.recipe import Recipe, load_recipe
from spkframe.report import Report
from spkframe.report.rows import check_baseline
from spkframe.runs.cutting import attributed
from spkframe.runs.runfolder import RUN_FILE, check_folder, write_run
from spkframe.runs.running import PathLike, check_columns, load_run, on_conversations, run_recipe

Entry = TypeVar("Entry", bound=Result | ConversationResult | Skipped)

APART = (
    "These runs used other audio or cut it differently, so they are not compared with each other. "
    "For paired tests, give them one [protocol] and seed, or run them on a given split."
)
OTHER_CONVERSATIONS = "These runs differ in recordings or true turns, so are not compared."


def merge(experiments: Sequence[Experiment], labels: Sequence[str]) -> Experiment:
    """Distinct `labels` tell apart systems of one name. Results on other audio stay apart."""
    first = experiments[0]
    if len(experiments) == 1:
        return first
    if any(each.costs != first.costs for each in experiments):
        raise SpkframeError("These runs have different [costs], so minDCF cannot be compared.")
    labelled = list(zip(labels, experiments, strict=True))
    corpora = list(dict.fromkeys(each.corpus for each in experiments))
    families = Counter(name for each in experiments for name in {r.family for r in _entries(each)})
    shared = _shared_condition(experiments)
    audio: dict[str, dict[str, str]] = defaultdict(dict)
    for label, each in labelled:
        for result in each.results:
            audio[shared or result.condition].setdefault(result.audio, label)

    def renamed(entry: Entry, label: str, source: Experiment) -> Entry:
        prefix = f"{label}:" if families[entry.family] > 1 else ""
        condition = shared or entry.condition
        # A system that did not run stays beside those of its run that did.
        beside = [r for r in source.results if r.condition == entry.condition]
        if len(audio[condition]) > 1:
            heard = next(iter(beside), None) if isinstance(entry, Skipped) else entry
            condition += f", on the audio of {audio[condition][heard.audio] if heard else label}"
        system, family = prefix + entry.system, prefix + entry.family
        return replace(entry, system=system, family=family, condition=condition)

    why = OTHER_CONVERSATIONS if first.on_conversations else APART
    apart = [why] if any(len(each) > 1 for each in audio.values()) else []
    return replace(
        first,
        title=", ".join(labels),
        corpus=", ".join(corpora),
        results=tuple(renamed(r, label, each) for label, each in labelled for r in each.results),
        skipped=tuple(renamed(s, label, each) for label, each in labelled for s in each.skipped),
        synthetic=any(each.synthetic for each in experiments),
        notes=tuple(attributed({label: list(each.notes) for label, each in labelled}) + apart),
        recipe="\n".join(f"# {label!r}\n{each.recipe}" for label, each in labelled),
    )


def _entries(experiment: Experiment) -> list[Result | ConversationResult | Skipped]:
    return [*experiment.results, *experiment.skipped]


def _shared_condition(experiments: Sequence[Experiment]) -> str | None:
    """One name for all, if each has a single condition and they have the same audio."""
    names = [{entry.condition for entry in _entries(each)} for each in experiments]
    named = sorted({name for each in names for name in each} - {"default"})
    audio = {r.audio for each in experiments for r in each.results}
    if len(audio) > 1 or len(named) > 1 or any(len(each) > 1 for each in names):
        return None
    return named[0] if named else "default"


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
    items = [_report_or_recipe(each, location) for each in recipes_or_runs]
    if not any(isinstance(each, Recipe) for each in items):
        for option, value in {"--corpus": corpus, "--cache": cache, "--jobs": jobs}.items():
            if value is not None:
                raise SpkframeError(
                    f"{option} is for recipes, and these are finished runs. Leave it out."
                )
    if out is not None:
        _check_out(Path(out), [each for each in recipes_or_runs if not isinstance(each, Report)])
    labels = _labels(recipes_or_runs)
    _check_alike(items, labels)
    check_columns(columns, items)
    if baseline is not None:
        check_baseline(baseline, _merged_names(items, labels))
    items = [each.with_groups(by) if isinstance(each, Report) else each for each in items]
    reports = [
        each
        if isinstance(each, Report)
        else run_recipe(each, corpus, cache=cache, jobs=jobs, by=by)
        for each in items
    ]
    merged = merge([report.experiment for report in reports], labels)
    report = Report(merged, columns=columns, baseline=baseline, by=by)
    if out is not None:
        write_run(report, Path(out))
    return report


def _check_alike(items: Sequence[Report | Recipe], labels: Sequence[str]) -> None:
    kinds = {on_conversations(each): label for label, each in zip(labels, items, strict=True)}
    if len(kinds) > 1:
        raise SpkframeError(
            f"{kinds[True]} is on conversations and {kinds[False]} is on trials, so they have no "
            "figure in common. Compare each kind by itself."
        )
    if len({(each if isinstance(each, Recipe) else each.experiment).collar for each in items}) > 1:
        raise SpkframeError(
            "These runs have different collars, so their errors cannot be compared. Run one "
            "again with --set collar=SECONDS."
        )


def _labels(given: Sequence[PathLike | Report]) -> list[str]:
    labels = [
        each.experiment.title if isinstance(each, Report) else Path(each).name.removesuffix(".toml")
        for each in given
    ]
    if len(set(labels)) < len(labels):
        return [f"{label}#{number}" for number, label in enumerate(labels, 1)]
    return labels


def _merged_names(items: Sequence[Report | Recipe], labels: Sequence[str]) -> list[str]:
    """The names that systems may have after `merge`, found without running any recipe."""
    systems: list[tuple[str, str, str, bool]] = []  # Label, name, family, and whether it is sure.
    for label, item in zip(labels, items, strict=True):
        if isinstance(item, Report):
            systems += [(label, e.system, e.family, True) for e in _entries(item.experiment)]
        else:  # A stand-in is in the table only if the system that it stands in for cannot run.
            entries = (entry for each in item.conditions for entry in each.entries)
            systems += [(label, e.name, e.family, not e.instead_of) for e in entries]
    names = []
    for label, name, family, _ in systems:
        namesakes = [sure for other, _, own, sure in systems if own == family and other != label]
        if namesakes:
            names.append(f"{label}:{name}")
        if not any(namesakes):
            names.append(name)
    return names


def _check_out(out: Path, sources: Sequence[PathLike]) -> None:
    read = {Path(each).resolve() for each in sources}
    if read & {(out / name).resolve() for name in ("", RUN_FILE, "recipe.toml")}:
        raise SpkframeError(
            f"{out}: this run is being compared, and would be replaced. Choose another --out."
        )
    check_folder(out)


def _report_or_recipe(item: PathLike | Report, corpus: str | None) -> Report | Recipe:
    if isinstance(item, Report):
        return item
    return load_run(item) if is_run(item) else load_recipe(item, corpus=corpus)


def is_run(item: PathLike) -> bool:
    return Path(item).is_dir() or Path(item).suffix == ".h5"
