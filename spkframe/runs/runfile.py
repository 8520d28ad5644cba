"""`run.h5`: a whole experiment in one file, from which every table and plot can be made again.

Arrays are datasets, and all else is JSON. A field that a file lacks takes its default, so a new
field needs no new format.
"""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_origin

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hdf5 import Document, Format, UnreadableError
from spkframe.data.arrays import Arrays, nest, unnest
from spkframe.data.charts import Chart
from spkframe.data.results import Experiment
from spkframe.data.trials import Trials

RUN = Format("run", 1)
RUN_FILE = "run.h5"


def write_run_file(experiment: Experiment, path: Path) -> None:
    trials = list(dict.fromkeys(result.trials for result in experiment.results))
    meta = vars(experiment) | {
        "costs": asdict(experiment.costs),
        "figure": asdict(experiment.figure),
        "skipped": [asdict(each) for each in experiment.skipped],
        "trials": [_fields(each, arrays=False) for each in trials],
        "results": [
            _fields(each, arrays=False)
            | {"trials": trials.index(each.trials), "charts": [c.as_dict() for c in each.charts]}
            for each in experiment.results
        ],
    }
    groups = {f"trials_{index}": _fields(each, arrays=True) for index, each in enumerate(trials)}
    groups["scores"] = {str(index): each.scores for index, each in enumerate(experiment.results)}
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
    scores = groups["scores"]
    results = [each | {"scores": scores[str(index)]} for index, each in enumerate(meta["results"])]
    return converter.structure({**meta, "results": results}, Experiment)


def _is_array(annotation: Any) -> bool:
    # Newer versions of numpy write NDArray as a type alias.
    origin = get_origin(annotation)
    return get_origin(getattr(origin, "__value__", annotation)) is np.ndarray
