"""The system of a library, an archive or a `Recognizer`."""

from dataclasses import dataclass, field
from functools import cache, cached_property

from spkframe.data.decision import Band
from spkframe.engine.pipeline.diarization.diarizer import Diarizer
from spkframe.engine.pipeline.diarization.embeddings import gives_embeddings
from spkframe.engine.pipeline.fitted_system import FittedSystem
from spkframe.plugin.people import EnrolmentCheck
from spkframe.plugin.registry import usual_step
from spkframe.plugin.system import System
from spkframe.recipe.stored import ready_system, ready_systems

TEST_SECONDS = 3.0
"""The length of test that a library's tuning and thresholds are for."""


@dataclass(frozen=True)
class About:
    """What a file says of its system. It can be read without the system's plugins or networks."""

    name: str = ""
    band: Band = "wide"
    """The widest that the system uses."""
    preferred_system: str = ""
    """The better system that could not run when the library was made."""
    population: str = ""
    """The name of the corpus that `Library.calibrate` fitted the decisions to, if it did."""
    corpus: str | None = None
    """The digest of the corpus that the system learned from: empty if none. None if it is unknown
    how the system was chosen."""


@dataclass(frozen=True, eq=False)
class VoiceSystem(FittedSystem):
    """A fitted system, with the steps around it that say which speech is whose."""

    about: About = field(default_factory=About)

    @cached_property
    def splitter(self) -> Diarizer:
        """What notices several voices in a recording. It borrows embeddings if it must."""
        embedder = self if gives_embeddings(self.definition) else _embedder_without_download()
        return Diarizer.of(embedder, self.definition, cautious=True)

    def is_release_of(self, name: str, asked: System) -> bool:
        """Whether it is this ready-made system, perhaps as an earlier release had it."""
        is_that_one = self.about.name == name and name in ready_systems()
        return is_that_one and self.definition.outer_steps == asked.outer_steps

    @cached_property
    def enrolment_check(self) -> EnrolmentCheck:
        return self.definition.enrolment_check or usual_step(EnrolmentCheck)


@cache
def _embedder_without_download() -> FittedSystem:
    return FittedSystem.of(ready_system(ready_systems()[-1]), seed=0)
