"""`run.h5`: a whole experiment in one file, from which every table and plot can be made again."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hdf5 import Document, Format, UnreadableError
from spkframe.data.arrays import Arrays, nest, unnest
from spkframe.data.charts import Chart
from spkframe.data.costs import Costs
from spkframe.data.results import Experiment, Figure, Result
from spkframe.data.trials import Trials

RUN = Format("run", 1)
RUN_FILE = "run.h5"
_EXPERIMENT = ("title", "corpus", "synthetic", "recipe", "versions", "seed")
_RESULT = (
    "system",
    "condition",
    "seconds",
    "family",
    "sweep",
    "facts",
    "failures",
    "calibrated",
    "audio",
)
_TRIAL_NAMES = ("models", "tests", "model_speakers", "test_speakers")
_TRIAL_ARRAYS = ("model", "test", "target")


def encode_run(experiment: Experiment) -> memoryview:
    trials = list(dict.fromkeys(result.trials for result in experiment.results))
    meta = _fields(experiment, _EXPERIMENT) | {
        "notes": experiment.notes,
        "costs": asdict(experiment.costs),
        "figure": asdict(experiment.figure),
        "trials": [_fields(each, (*_TRIAL_NAMES, "sexes")) for each in trials],
        "results": [
            _fields(each, _RESULT)
            | {"trials": trials.index(each.trials), "charts": [c.as_dict() for c in each.charts]}
            for each in experiment.results
        ],
    }
    groups: dict[str, Arrays] = {
        f"trials_{index}": _fields(each, _TRIAL_ARRAYS) for index, each in enumerate(trials)
    }
    groups["scores"] = {str(index): each.scores for index, each in enumerate(experiment.results)}
    return RUN.encode(Document(meta, nest(groups)))


def read_run(folder: Path) -> Experiment:
    path = folder / RUN_FILE if folder.is_dir() else folder
    if not path.exists():
        raise SpkframeError(f"{folder}: this is not a run's folder, as it has no {RUN_FILE}.")
    document = RUN.read(path)
    try:
        return _experiment(document.meta, unnest(document.arrays))
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise UnreadableError(f"{path}: this run is damaged ({error!r}). Run it again.") from error


def _fields(record: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def _experiment(meta: Mapping[str, Any], groups: Mapping[str, Arrays]) -> Experiment:
    trials = [
        Trials(
            **{name: tuple(each[name]) for name in _TRIAL_NAMES},  # type: ignore[arg-type]
            **{name: groups[f"trials_{index}"][name] for name in _TRIAL_ARRAYS},  # type: ignore[arg-type]
            sexes=each["sexes"],
        )
        for index, each in enumerate(meta["trials"])
    ]
    results = [
        Result(
            **{name: each[name] for name in _RESULT},
            trials=trials[each["trials"]],
            scores=groups["scores"][str(index)],
            charts=tuple(Chart.from_dict(chart) for chart in each["charts"]),
        )
        for index, each in enumerate(meta["results"])
    ]
    return Experiment(
        **{name: meta[name] for name in _EXPERIMENT},
        results=tuple(results),
        notes=tuple(meta["notes"]),
        costs=Costs(**meta["costs"]),
        figure=Figure(**meta["figure"] | {"metrics": tuple(meta["figure"]["metrics"])}),
    )
