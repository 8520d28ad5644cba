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
from spkframe.engine.pipeline.speech import ShardedSplit
from spkframe.plugin.system import System, cohorts, pipelines
from spkframe.recipe import Condition
from spkframe.runs.isolation import EnrolledAlone
from spkframe.voices.storage.file import SIGNS_OF_DAMAGE
from spkframe.voices.storage.layout import pack_system, unpack_system
from spkframe.voices.storage.upgrades import upgraded
from spkframe.voices.system import TEST_SECONDS, VoiceSystem

SYSTEMS = Format("fitted systems", 2)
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
            document = pack_system(VoiceSystem.with_background(system, driver, split))
            keys = {place: arrays_digest({"": array}) for place, array in document.arrays.items()}
            arrays = self.arrays | {key: document.arrays[place] for place, key in keys.items()}
            if sum(array.nbytes for array in arrays.values()) > MAX_MEGABYTES * 1e6:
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
    learned_from = list(split.background)
    if tuning:
        learned_from += [*tuning.enrolments, *tuning.tests]
    measured = {excerpt.speaker for excerpt in (*split.enrolments, *split.tests)}
    if any(excerpt.speaker in measured for excerpt in learned_from):
        raise SpkframeError("it learned from people who were also enrolled or tested")
    for pipeline in pipelines(system):
        if isinstance(pipeline.model, EnrolledAlone):
            raise SpkframeError("it ran without the joint training that a library would give it")
        has_frames = Cohort.BACKGROUND_AUDIO in cohorts(pipeline) and not gives_embeddings(pipeline)
        if has_frames and sum(map(seconds, split.background)) > MAX_COHORT_SECONDS:
            raise SpkframeError(TOO_LARGE)


def recipe_of(folder: Path) -> Path:
    """The recipe of a run that can serve as a system."""
    if not (folder / SYSTEMS_FILE).is_file():
        raise SpkframeError(
            f"{folder}: this run holds no fitted systems. Only `spkframe recipe` keeps them, and "
            "did not up to version 0.2.0. Run the recipe again, or give it here, with --corpus."
        )
    return folder / "recipe.toml"


def read_system(folder: Path, name: str) -> tuple[VoiceSystem, bool]:
    """The system, and whether its corpus was synthetic. It is trusted as a recipe is."""
    path = folder / SYSTEMS_FILE
    stored = SYSTEMS.read(path)
    try:
        document = upgraded(SYSTEMS.name, stored)
        meta = document.meta["systems"].get(name, {"left_out": "it was not measured on trials"})
        if "left_out" in meta:
            raise SpkframeError(f"{folder}: '{name}' was not kept, as {meta['left_out']}. {REFIT}")
        arrays = {place: document.arrays[key] for place, key in meta["arrays"].items()}
        return unpack_system(Document(meta, arrays), path, trusted=True), document.meta["synthetic"]
    except SIGNS_OF_DAMAGE as error:
        raise UnreadableError(f"{path}: it is damaged ({error!r}). {REFIT}") from error
