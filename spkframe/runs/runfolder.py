"""A run's folder. It follows the rule for outputs, with a record that moves with the folder.

Its `run.h5` holds the whole experiment, from which every table and plot can be made again. There,
arrays are datasets, and all else is JSON. A field that a file lacks takes its default, so a new
field needs no new format.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, replace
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
from spkframe._utils.notes import Note, tell
from spkframe._utils.outputs import check_replaceable, check_writable, is_protected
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
PRIVATE = ".spkframe"
"""Holds the list of our files with their digests, a lock, and files that are being written."""
USUAL_FILES = (
    *(RUN_FILE, SYSTEMS_FILE, "recipe.toml", "versions.json", "metrics.json", "report.html"),
    *("table.csv", "table.md", "table.tex"),
)
PLOTS = ("det", "results", "scores", "tippett", "ece", "sweep*", "chart-*")
"""Patterns for the names of plots. Which of them a run draws depends on its results."""
MOST_MATRIX_LINES = 500_000
"""A larger matrix of trials is only in `run.h5`, since text takes several times the room."""


def check_folder(folder: Path, result_files: Iterable[str] = ()) -> None:
    """Refuses before a run what `write_run` would refuse after it."""
    names = [*USUAL_FILES, *result_files]
    for pattern in (f"plots/{name}.{suffix}" for name in PLOTS for suffix in FORMATS):
        names += [path.relative_to(folder).as_posix() for path in folder.glob(pattern)]
    _check_files(folder, dict.fromkeys(names))


def score_files(condition: str, system: str) -> list[str]:
    """Those of a system's scores and of their trials."""
    name = file_name(condition)
    return [f"scores/{name}/{file_name(system)}.txt", f"trials/{name}.txt"]


def turn_files(condition: str, system: str) -> list[str]:
    return [f"turns/{file_name(condition)}/{file_name(system)}.rttm"]


def _check_files(folder: Path, names: Iterable[str]) -> None:
    check_can_be_folder(folder, "--out")
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not os.access(existing, os.W_OK):
        raise SpkframeError(f"{existing}: you may not write in this folder. Choose another --out.")
    ours = _written(folder)
    for name in names:
        path = folder / name
        for step in (path, *_folders_above(folder, name)):
            # A folder may come from someone else, and its links could lead anywhere.
            if step.is_symlink():
                raise SpkframeError(f"{step}: this is a link. Move it, or choose another --out.")
        check_can_be_folder(path.parent, "--out")
        if path.parent.is_dir():
            check_writable(path)
            check_replaceable(path, "part of a run", ours.get(name, []).__contains__)


def _folders_above(folder: Path, name: str) -> list[Path]:
    """Those between the run's folder and its file `name`, the innermost first."""
    return [folder / parent for parent in PurePosixPath(name).parents[:-1]]


def write_run(report: Report, folder: Path, systems: KeptSystems | None = None) -> list[str]:
    """Gives the scores and turns of an earlier run that this one does not have, and so removed.

    All files are written aside first, so a full disk or a crash leaves an earlier run whole.
    """
    private = folder / PRIVATE
    staging = private / "staging"
    if private.is_symlink():
        raise SpkframeError(f"{private}: this is a link. Remove it, or choose another --out.")
    private.mkdir(parents=True, exist_ok=True)
    with FileLock(private / "lock"):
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
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    if not all(map(_has_text_files, report.experiment.scored)):
        wording = (
            "Conditions of over {most:,} trials are only in {file}. "
            "For text files, use load_run, write_scores and write_trials in Python."
        )
        tell(Note("no_text_files", wording, most=MOST_MATRIX_LINES, file=RUN_FILE))
    return sorted(name for name in removed if name.startswith(("scores/", "turns/")))


def _contents(
    report: Report, systems: KeptSystems | None
) -> Iterator[tuple[str, Callable[[Path], object]]]:
    """Each file's name in the folder, and a function that writes it to a path."""
    experiment = report.experiment
    for diarized in experiment.diarized:
        (name,) = turn_files(diarized.condition, diarized.system)
        yield name, partial(dump_turns, recordings=diarized.turns_by_recording())
    trial_lists = {}
    for result in filter(_has_text_files, experiment.scored):
        score_file, trial_file = score_files(result.condition, result.system)
        yield score_file, partial(dump_scores, trials=result.trials, scores=result.scores)
        trial_lists[trial_file] = partial(dump_trials, trials=result.trials)
    yield from trial_lists.items()
    if experiment.recipe:
        write_text = partial(Path.write_text, encoding="utf-8", errors="backslashreplace")
        versions = json.dumps(experiment.versions, indent=2) + "\n"
        yield "recipe.toml", partial(write_text, data=experiment.recipe)
        yield "versions.json", partial(write_text, data=versions)
    for name, data in report.files():
        yield name, partial(Path.write_bytes, data=data)
    if systems is not None:
        yield SYSTEMS_FILE, systems.write
    yield RUN_FILE, partial(_write_run_file, experiment)


def _has_text_files(result: Result) -> bool:
    """The scores of a trial list always do, as they are no longer than the user's own list."""
    return not result.trials.is_matrix or result.scores.size <= MOST_MATRIX_LINES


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
        for parent in _folders_above(folder, name):
            if not any(parent.iterdir()):
                parent.rmdir()
    _record(folder, {name: [digest] for name, digest in digests.items()})
    return removed


def _record(folder: Path, digests: dict[str, list[str]]) -> None:
    with replacing(folder / PRIVATE / "files.json") as path:
        path.write_text(json.dumps(digests, indent=1), encoding="utf-8")


def _written(folder: Path) -> dict[str, list[str]]:
    """The digests that each of our files may have. A damaged list claims no file."""
    try:
        listed = json.loads((folder / PRIVATE / "files.json").read_bytes())
        return {str(name): list(digests) for name, digests in listed.items()}
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return {}


def _may_remove(folder: Path, name: str, ours: dict[str, list[str]]) -> bool:
    path = folder / name
    real_path, real_folder = path.resolve(), folder.resolve()
    inside = real_path == real_folder / name and real_path.is_relative_to(real_folder)
    return inside and path.is_file() and not is_protected(path) and file_digest(path) in ours[name]


def _write_run_file(experiment: Experiment, path: Path) -> None:
    trial_sets = list(dict.fromkeys(result.trials for result in experiment.scored))
    meta: dict[str, Any] = vars(experiment) | {
        "notes": [str(note) for note in experiment.notes],
        "note_records": {
            str(note): _note_record(note) for note in experiment.notes if isinstance(note, Note)
        },
        "costs": asdict(experiment.costs),
        "figure": asdict(experiment.figure),
        "skipped": [asdict(skipped) for skipped in experiment.skipped],
        "trials": [],
        "results": [],
        "diarized": [],
    }
    groups: dict[str, dict[str, Any]] = {"scores": {}}
    for name, records in (("trials", trial_sets), ("diarized", experiment.diarized)):
        for index, record in enumerate(records):
            fields, groups[f"{name}_{index}"] = _plain_and_arrays(record)
            meta[name].append(fields)
    for index, result in enumerate(experiment.scored):
        fields, _ = _plain_and_arrays(result)
        fields["trials"] = trial_sets.index(result.trials)
        fields["charts"] = [chart.as_dict() for chart in result.charts]
        meta["results"].append(fields)
        groups["scores"][str(index)] = result.scores
    RUN.write(path, Document(meta, nest(groups)), durable=False)


def _plain_and_arrays(record: object) -> tuple[dict[str, Any], dict[str, Any]]:
    arrays = {name: value for name, value in vars(record).items() if isinstance(value, np.ndarray)}
    return {name: value for name, value in vars(record).items() if name not in arrays}, arrays


def _note_record(note: Note) -> dict[str, Any]:
    """Without its wording: a template from someone else's file could read any attribute."""
    texts = {name: value for name, value in note.fields.items() if isinstance(value, str)}
    return {"kind": note.kind, "fields": texts}


def _stored_note(sentence: str, record: Mapping[str, Any] | None) -> Note | str:
    if record is None:
        return sentence
    wording = sentence.replace("{", "{{").replace("}", "}}")
    return Note(record["kind"], wording, **record["fields"])


def load_run(folder: str | Path) -> Report:
    """The results in a run's folder."""
    folder = Path(folder)
    path = folder / RUN_FILE if folder.is_dir() else folder
    if not path.exists():
        raise SpkframeError(f"{folder}: this is not a run's folder, as it has no {RUN_FILE}.")
    document = RUN.read(path)
    try:
        return Report(_experiment(document.meta, unnest(document.arrays)))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UnreadableError(f"{path}: this run is damaged ({error!r}). Run it again.") from error


def _experiment(meta: Mapping[str, Any], groups: Mapping[str, Arrays]) -> Experiment:
    from cattrs import Converter
    from cattrs.strategies import configure_union_passthrough

    converter = Converter(detailed_validation=False)
    configure_union_passthrough(bool | int | float | str | None, converter)
    converter.register_structure_hook_func(_is_array, lambda array, _: array)
    converter.register_structure_hook(Chart, lambda fields, _: Chart.from_dict(fields))
    trial_sets = [
        converter.structure({**fields, **groups[f"trials_{index}"]}, Trials)
        for index, fields in enumerate(meta["trials"])
    ]
    converter.register_structure_hook(Trials, lambda index, _: trial_sets[index])
    scored = [
        converter.structure(fields | {"scores": groups["scores"][str(index)]}, Result)
        for index, fields in enumerate(meta["results"])
    ]
    diarized = [
        converter.structure({**fields, **groups[f"diarized_{index}"]}, ConversationResult)
        for index, fields in enumerate(meta.get("diarized", ()))
    ]
    converter.register_structure_hook(Result | ConversationResult, lambda result, _: result)
    experiment = converter.structure({**meta, "results": scored + diarized}, Experiment)
    records = meta.get("note_records", {})
    notes = (_stored_note(str(sentence), records.get(sentence)) for sentence in experiment.notes)
    return replace(experiment, notes=tuple(notes))


def _is_array(annotation: Any) -> bool:
    # Newer versions of numpy write NDArray as a type alias.
    origin = get_origin(annotation)
    return get_origin(getattr(origin, "__value__", annotation)) is np.ndarray
