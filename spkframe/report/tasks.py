"""What a run measures: speaker trials, or who speaks when. The rest of a report is the same."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from spkframe._utils.errors import SpkframeError
from spkframe._utils.notes import Note
from spkframe.data.results import TURN_METRICS, Experiment
from spkframe.report.conversations import ConversationRow
from spkframe.report.trials import CALIBRATION_METRICS, SCORE_METRICS, TrialRow


@dataclass(frozen=True)
class Task(ABC):
    """Only runs whose tasks are equal can be compared."""

    output: ClassVar[str]
    """What its systems give, as the first word of a sentence."""
    ranked_by: ClassVar[str]
    """The metric that ranks systems, unless the user leaves it out."""
    columns: ClassVar[tuple[str, ...]]
    """The metrics and the count of failures that its table can show."""
    synthetic_note: ClassVar[Note]
    other_audio_note: ClassVar[Note]
    """For runs in one table that cannot be compared with each other."""

    @abstractmethod
    def settings(self, experiment: Experiment) -> dict[str, Any]:
        """How errors were counted, for JSON."""

    def legend(self) -> list[str]:
        """Sentences on how errors were counted, whichever columns are shown."""
        return []

    def check_has_groups(self) -> None:
        """Raises an error if `--by` cannot break its figures down."""
        return

    def check_has_scores(self) -> None:
        """Raises an error if it has no scores to plot."""
        return


class TrialTask(Task):
    output = "Scores"
    ranked_by = TrialRow.RANKED_BY
    columns = (*SCORE_METRICS, *CALIBRATION_METRICS, "failed_trials")
    synthetic_note = Note(
        "synthetic",
        "These voices are synthetic, so the figures say little about real speech. For that, add "
        "--corpus FOLDER or --corpus librispeech:dev-clean.",
    )
    other_audio_note = Note(
        "other_audio",
        "These runs used other audio or cut it differently, so they are not compared with each "
        "other. For paired tests, give them one [protocol] and seed, or run them on a given split.",
    )

    def settings(self, experiment: Experiment) -> dict[str, Any]:
        costs = asdict(experiment.costs)
        return {"costs": {name: value for name, value in costs.items() if value is not None}}


@dataclass(frozen=True)
class ConversationTask(Task):
    collar: float
    """Seconds that are not scored on each side of a true boundary."""

    output = "Turns"
    ranked_by = ConversationRow.RANKED_BY
    columns = (*TURN_METRICS, "failed_recordings")
    synthetic_note = Note(
        "synthetic",
        "These conversations are synthetic. They show how a run works, and not how well a system "
        "does. For that, add --corpus FOLDER, with audio and RTTM files.",
    )
    other_audio_note = Note(
        "other_audio", "These runs differ in recordings or true turns, so are not compared."
    )

    def settings(self, experiment: Experiment) -> dict[str, Any]:
        return {"collar": self.collar}

    def legend(self) -> list[str]:
        collar = f"a collar of {self.collar:g} s on each side of a boundary"
        return [f"Overlapping speech is scored, with {collar if self.collar else 'no collar'}."]

    def check_has_groups(self) -> None:
        raise SpkframeError("--by is for trials, and not for conversations. Leave it out.")

    def check_has_scores(self) -> None:
        raise SpkframeError("A run on conversations has no scores. Use plot_results().")


def task_of(collar: float | None) -> Task:
    """The task of a recipe or of an experiment. Only those on conversations have a collar."""
    return TrialTask() if collar is None else ConversationTask(collar)
