"""A run's folder. It follows the rule for outputs, with a record that moves with the folder.

Its `run.h5` holds the whole experiment, from which every table and plot can be made again. There,
arrays are datasets, and all else is JSON. A field that a file lacks takes its default, so a new
field needs no new format.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, get_origin

import numpy as np
from filelock import FileLock

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import (
    check_can_be_folder,
    file_name,
    move_into_place,
    replacing,
    reported_as_unwritten,
)
from spkframe._utils.hashing import file_digest
from spkframe._utils.hdf5 import Document, Format, UnreadableError
from spkframe._utils.outputs import check_replaceable, check_writable, is_protected
from spkframe._utils.progress import shown_progress
from spkframe._utils.signals import uninterrupted
from spkframe.data.arrays import Arrays, nest, unnest
from spkframe.data.charts import Chart
from spkframe.data.results import ConversationResult, Experiment, Result
from spkframe.data.trials import Trials
from spkframe.lists.write import dump_scores, dump_trials, dump_turns
from spkframe.report import Report
from spkframe.report.plotting import FORMATS
from spkframe.runs.systems import SYSTEMS_FILE, KeptSystems

RUN = Format("run", 1)
RUN_FILE = "run.h5"
OWN = ".spkframe"
"""Holds the list of our files with their digests, a lock, and files that are being written."""
USUAL_FILES = (
    *(RUN_FILE, SYSTEMS_FILE, "recipe.toml", "versions.json", "metrics.json", "report.html"),
    *("table.csv", "table.md", "table.tex"),
)
PLOTS = ("det", "results", "scores", "tippett", "ece", "sweep*", "chart-*")
"""Patterns for the names of plots. Which of them a run draws depends on its results."""
MOST_MATRIX_LINES = 500_000
"""A larger matrix of trials is only in `run.h5`, since text takes several times the room."""


def check_folder(
    folder: Path, rows: Iterable[tuple[str, str]] = (), *, conversations: bool = False
) -> None:
    """Refuse before a run what `write_run` would. `rows` are its conditions and systems."""
    names = [*USUAL_FILES]
    for condition, system in rows:
        if conversations:
            names.append(_turn_file(condition, system))
        else:
            names += [_score_file(condition, system), _trial_file(condition)]
    for pattern in (f"plots/{name}.{suffix}" for name in PLOTS for suffix in FORMATS):
        names += [path.relative_to(folder).as_posix() for path in folder.glob(pattern)]
    _check_files(folder, dict.fromkeys(names))


def _score_file(condition: str, system: str) -> str:
    return f"scores/{file_name(condition)}/{file_name(system)}.txt"


def _turn_file(condition: str, system: str) -> str:
    return f"turns/{file_name(condition)}/{file_name(system)}.rttm"


def _trial_file(condition: str) -> str:
    return f"trials/{file_name(condition)}.txt"


def _check_files(folder: Path, names: Iterable[str]) -> None:
    check_can_be_folder(folder, "--out")
    existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not os.access(existing, os.W_OK):
        raise SpkframeError(f"{existing}: you may not write in this folder. Choose another --out.")
    ours = _written(folder)
    for name in names:
        path = folder / name
        for each in (path, *(folder / parent for parent in PurePosixPath(name).parents[:-1])):
            # A folder may come from someone else, and its links could lead anywhere.
            if each.is_symlink():
                raise SpkframeError(f"{each}: this is a link. Move it, or choose another --out.")
        check_can_be_folder(path.parent, "--out")
        if path.parent.is_dir():
            check_writable(path)
            check_replaceable(path, "part of a run", ours.get(name, []).__contains__)


def write_run(report: Report, folder: Path, systems: KeptSystems | None = None) -> list[str]:
    """Gives the scores and turns of an earlier run that this one does not have, and so removed.

    All files are written aside first, so a full disk or a crash leaves an earlier run whole.
    """
    staging = folder / OWN / "staging"
    if (folder / OWN).is_symlink():
        raise SpkframeError(f"{folder / OWN}: this is a link. Remove it, or choose another --out.")
    staging.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / OWN / "lock"):
        shutil.rmtree(staging, ignore_errors=True)
        try:
            digests = {}
            with reported_as_unwritten(folder):
                for name, write in _contents(report, systems):
                    (staging / name).parent.mkdir(parents=True, exist_ok=True)
                    write(staging / name)
                    digests[name] = file_digest(staging / name)
            _check_files(folder, digests)
            with uninterrupted():
                removed = _swap_in(folder, staging, digests)
            if not all(map(_has_text_files, _by_kind(report.experiment)[0])):
                with shown_progress() as progress:
                    progress.say(
                        f"Conditions of over {MOST_MATRIX_LINES:,} trials are only in {RUN_FILE}. "
                        "For text files, use load_run, write_scores and write_trials in Python."
                    )
            return sorted(name for name in removed if name.startswith(("scores/", "turns/")))
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _contents(
    report: Report, systems: KeptSystems | None
) -> Iterator[tuple[str, Callable[[Path], object]]]:
    experiment = report.experiment
    scored, diarized = _by_kind(experiment)
    scored = [*filter(_has_text_files, scored)]
    for found in diarized:
        turns = found.turns_by_recording()
        yield _turn_file(found.condition, found.system), partial(dump_turns, recordings=turns)
    for result in scored:
        write = partial(dump_scores, trials=result.trials, scores=result.scores)
        yield _score_file(result.condition, result.system), write
    for condition, trials in {each.condition: each.trials for each in scored}.items():
        yield _trial_file(condition), partial(dump_trials, trials=trials)
    versions = json.dumps(experiment.versions, indent=2) + "\n"
    texts = [("recipe.toml", experiment.recipe), ("versions.json", versions)]
    for name, text in texts * bool(experiment.recipe):
        yield name, partial(Path.write_text, data=text, encoding="utf-8", errors="backslashreplace")
    for name, data in report.files():
        yield name, partial(Path.write_bytes, data=data)
    if systems is not None:
        yield SYSTEMS_FILE, systems.write
    yield RUN_FILE, partial(_write_run_file, experiment)


def _has_text_files(result: Result) -> bool:
    """The scores of a trial list always do, as they are no longer than the user's own list."""
    return not result.trials.is_matrix or result.scores.size <= MOST_MATRIX_LINES


def _by_kind(experiment: Experiment) -> tuple[list[Result], list[ConversationResult]]:
    return (
        [each for each in experiment.results if isinstance(each, Result)],
        [each for each in experiment.results if isinstance(each, ConversationResult)],
    )


def _swap_in(folder: Path, staging: Path, digests: dict[str, str]) -> list[str]:
    """Gives the files of the earlier run that it removed."""
    before = _written(folder)
    # Until the last file has moved, the old and the new contents are both ours.
    both = {name: [*before.get(name, []), digest] for name, digest in digests.items()}
    _record(folder, before | both)
    for name in digests:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        move_into_place(staging / name, folder / name)
    removed = [name for name in before.keys() - digests.keys() if _may_remove(folder, name, before)]
    for name in removed:
        (folder / name).unlink()
        for parent in PurePosixPath(name).parents[:-1]:
            if not any((folder / parent).iterdir()):
                (folder / parent).rmdir()
    _record(folder, {name: [digest] for name, digest in digests.items()})
    return removed


def _record(folder: Path, digests: dict[str, list[str]]) -> None:
    with replacing(folder / OWN / "files.json") as path:
        path.write_text(json.dumps(digests, indent=1), encoding="utf-8")


def _written(folder: Path) -> dict[str, list[str]]:
    """The digests that each of our files may have. A damaged list claims no file."""
    try:
        listed = json.loads((folder / OWN / "files.json").read_bytes())
        return {str(name): list(digests) for name, digests in listed.items()}
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return {}


def _may_remove(folder: Path, name: str, ours: dict[str, list[str]]) -> bool:
    path = folder / name
    inside = path.resolve() == folder.resolve() / name and path.resolve().is_relative_to(
        folder.resolve()
    )
    return inside and path.is_file() and not is_protected(path) and file_digest(path) in ours[name]


def _write_run_file(experiment: Experiment, path: Path) -> None:
    scored, diarized = _by_kind(experiment)
    trials = list(dict.fromkeys(result.trials for result in scored))
    meta = vars(experiment) | {
        "costs": asdict(experiment.costs),
        "figure": asdict(experiment.figure),
        "skipped": [asdict(each) for each in experiment.skipped],
        "trials": [_fields(each, arrays=False) for each in trials],
        "results": [
            _fields(each, arrays=False)
            | {"trials": trials.index(each.trials), "charts": [c.as_dict() for c in each.charts]}
            for each in scored
        ],
        "diarized": [_fields(each, arrays=False) for each in diarized],
    }
    groups = {f"trials_{index}": _fields(each, arrays=True) for index, each in enumerate(trials)}
    groups["scores"] = {str(index): each.scores for index, each in enumerate(scored)}
    groups |= {
        f"diarized_{index}": _fields(each, arrays=True) for index, each in enumerate(diarized)
    }
    RUN.write(path, Document(meta, nest(groups)), durable=False)


def read_run(folder: Path) -> Experiment:
    path = folder / RUN_FILE if folder.is_dir() else folder
    if not path.exists():
        raise SpkframeError(f"{folder}: this is not a run's folder, as it has no {RUN_FILE}.")
    document = RUN.read(path)
    try:
        return _experiment(document.meta, unnest(document.arrays))
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise UnreadableError(f"{path}: this run is damaged ({error!r}). Run it again.") from error


def _fields(record: object, *, arrays: bool) -> dict[str, Any]:
    """The record's arrays, or all else."""
    fields = vars(record).items()
    return {name: value for name, value in fields if isinstance(value, np.ndarray) == arrays}


def _experiment(meta: Mapping[str, Any], groups: Mapping[str, Arrays]) -> Experiment:
    from cattrs import Converter
    from cattrs.strategies import configure_union_passthrough

    converter = Converter(detailed_validation=False)
    configure_union_passthrough(bool | int | float | str | None, converter)
    converter.register_structure_hook_func(_is_array, lambda array, _: array)
    converter.register_structure_hook(Chart, lambda fields, _: Chart.from_dict(fields))
    trials = [
        converter.structure({**each, **groups[f"trials_{index}"]}, Trials)
        for index, each in enumerate(meta["trials"])
    ]
    converter.register_structure_hook(Trials, lambda index, _: trials[index])
    converter.register_structure_hook(Result | ConversationResult, lambda result, _: result)
    results = [
        converter.structure(each | {"scores": groups["scores"][str(index)]}, Result)
        for index, each in enumerate(meta["results"])
    ] + [
        converter.structure({**each, **groups[f"diarized_{index}"]}, ConversationResult)
        for index, each in enumerate(meta.get("diarized", ()))
    ]
    return converter.structure({**meta, "results": results}, Experiment)


def _is_array(annotation: Any) -> bool:
    # Newer versions of numpy write NDArray as a type alias.
    origin = get_origin(annotation)
    return get_origin(getattr(origin, "__value__", annotation)) is np.ndarray
