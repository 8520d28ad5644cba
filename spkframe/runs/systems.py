"""The fitted systems that a run's folder keeps, so that a library can use one without the corpus.

They hold what was learned from background and tuning speakers, and no enrolled or tested voice.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import OWNER_ONLY
from spkframe._utils.hashing import arrays_digest
from spkframe._utils.hdf5 import Document, Format, UnreadableError
from spkframe.data.scores import Cohort
from spkframe.engine.execution.shards import seconds
from spkframe.engine.pipeline.diarization.embeddings import gives_embeddings
from spkframe.engine.pipeline.driver import Driver
from spkframe.engine.pipeline.enrolled import BackgroundCohort, EnrolledSystem
from spkframe.engine.pipeline.packing import PackedLists
from spkframe.engine.pipeline.speech import ShardedSplit
from spkframe.plugin.system import System, cohorts, pipelines
from spkframe.recipe import Condition
from spkframe.recipe.stored import pack_system, unpack_system
from spkframe.runs.isolation import EnrolledAlone

TEST_SECONDS = 3.0
"""The length of test that a library's tuning and thresholds are for."""
SYSTEMS = Format("fitted systems", 1)
SYSTEMS_FILE = "systems.h5"
MAX_MEGABYTES = 50
MAX_COHORT_SECONDS = 3600
"""The frames of more speech would hardly fit, so they are not even read."""
TOO_LARGE = f"a run keeps at most {MAX_MEGABYTES} MB of fitted systems"
REFIT = "Give the run's recipe.toml as --recipe, with --corpus."


def distance_from_usual_test(condition: Condition) -> float:
    """Seconds. A library takes a system as it is in the nearest condition."""
    return abs(condition.protocol.test_seconds - TEST_SECONDS) if condition.protocol else 0


@dataclass(eq=False)
class KeptSystems:
    """Arrays are named by their digests, so that what systems share is stored once."""

    synthetic: bool
    systems: dict[str, dict[str, Any]] = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)

    def add(self, name: str, system: System, driver: Driver, split: ShardedSplit) -> None:
        """Keeps a fitted system, or else the reason why not."""
        try:
            _check_can_be_kept(system, split)
            document = _pack(EnrolledSystem.with_background(system, driver, split))
            keys = {place: arrays_digest({"": each}) for place, each in document.arrays.items()}
            arrays = self.arrays | {key: document.arrays[place] for place, key in keys.items()}
            if sum(each.nbytes for each in arrays.values()) > MAX_MEGABYTES * 1e6:
                raise SpkframeError(TOO_LARGE)
            self.arrays, self.systems[name] = arrays, {**document.meta, "arrays": keys}
        except SpkframeError as error:
            self.systems[name] = {"left_out": str(error).rstrip(".")}

    def write(self, path: Path) -> None:
        meta = {"systems": self.systems, "synthetic": self.synthetic}
        # A cohort holds the voices of background speakers.
        SYSTEMS.write(path, Document(meta, self.arrays), mode=OWNER_ONLY, durable=False)


def _check_can_be_kept(system: System, sharded: ShardedSplit) -> None:
    split, tuning = sharded.split, sharded.split.tuning
    others = [*split.background, *((*tuning.enrolments, *tuning.tests) if tuning else ())]
    if {each.speaker for each in others} & {e.speaker for e in (*split.enrolments, *split.tests)}:
        raise SpkframeError("it learned from people who were also enrolled or tested")
    for pipeline in pipelines(system):
        if isinstance(pipeline.model, EnrolledAlone):
            raise SpkframeError("it ran without the joint training that a library would give it")
        has_frames = Cohort.BACKGROUND_AUDIO in cohorts(pipeline) and not gives_embeddings(pipeline)
        if has_frames and sum(map(seconds, split.background)) > MAX_COHORT_SECONDS:
            raise SpkframeError(TOO_LARGE)


def _pack(enrolled: EnrolledSystem) -> Document:
    lists, system = PackedLists({}, {}), pack_system(enrolled.system)
    lists.put("state", system.arrays)
    backgrounds = [part.background for part in enrolled.parts]
    for index, each in enumerate(backgrounds):
        lists.put_models(f"{index}/models", each.models)
        lists.put_frames(f"{index}/frames", each.frames)
    speakers = [(each.model_speakers, each.frame_speakers) for each in backgrounds]
    meta = {**system.meta, "seed": enrolled.seed, "lists": lists.meta, "speakers": speakers}
    return Document(meta, lists.arrays)


def recipe_of(folder: Path) -> Path:
    """The recipe of a run that can serve as a system."""
    if not (folder / SYSTEMS_FILE).is_file():
        raise SpkframeError(
            f"{folder}: this run holds no fitted systems. Only `spkframe recipe` keeps them, and "
            "did not up to version 0.2.0. Run the recipe again, or give it here, with --corpus."
        )
    return folder / "recipe.toml"


def read_system(folder: Path, name: str) -> tuple[EnrolledSystem, bool]:
    """With nobody enrolled, and whether the corpus was synthetic. It is trusted as a recipe is."""
    path = folder / SYSTEMS_FILE
    document = SYSTEMS.read(path)
    try:
        meta = document.meta["systems"].get(name, {"left_out": "it was not measured on trials"})
        if "left_out" in meta:
            raise SpkframeError(f"{folder}: '{name}' was not kept, as {meta['left_out']}. {REFIT}")
        arrays = {place: document.arrays[key] for place, key in meta["arrays"].items()}
        lists = PackedLists(meta["lists"], arrays)
        system = unpack_system(Document(meta, lists.get("state")), path, trusted=True)
        backgrounds = [
            BackgroundCohort(lists.models(f"{at}/models"), lists.frames(f"{at}/frames"), *names)
            for at, names in enumerate(meta["speakers"])
        ]
        return EnrolledSystem.empty(system, meta["seed"], backgrounds), document.meta["synthetic"]
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UnreadableError(f"{path}: it is damaged ({error!r}). {REFIT}") from error
