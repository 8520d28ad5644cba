"""What a run measures: speaker trials, or who speaks when. The rest of a run is the same."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, get_args

from spkframe._utils.errors import SpkframeError
from spkframe._utils.notes import Note
from spkframe.data.trials import Costs

TaskName = Literal["recognition", "diarization"]
ScoreMetric = Literal["id_error", "eer", "min_dcf", "eer_unenrolled", "fa_at_10_miss"]
TurnMetric = Literal["der", "missed", "false_alarm", "confusion", "wrong_count", "count_error"]
MetricName = Literal[ScoreMetric, TurnMetric]
SCORE_METRICS: tuple[str, ...] = get_args(ScoreMetric)
CALIBRATION_METRICS = ("cllr", "min_cllr", "actual_dcf")
TURN_METRICS: tuple[str, ...] = get_args(TurnMetric)


@dataclass(frozen=True)
class Task:
    """Only runs whose tasks are equal can be compared."""

    name: ClassVar[TaskName]
    default_corpus: ClassVar[str]
    output: ClassVar[str]
    """What its systems give, as the first word of a sentence."""
    scored: ClassVar[str]
    resampled: ClassVar[str]
    """What a system is scored on, and what the bootstrap resamples, as plural nouns."""
    ranked_by: ClassVar[str]
    """The metric that ranks systems, unless the user leaves it out."""
    columns: ClassVar[tuple[str, ...]]
    """The metrics and the count of failures that its table can show."""
    truth: ClassVar[str]
    """What an oracle is given, and no real system has."""
    synthetic_note: ClassVar[Note]
    other_audio_note: ClassVar[Note]
    """For runs in one table that cannot be compared with each other."""

    collar: float | None = None
    """Seconds that are not scored on each side of a true boundary, where there are turns."""

    def settings(self, costs: Costs) -> dict[str, Any]:
        """How errors were counted, for JSON."""
        return {"costs": costs.as_dict()}

    def legend(self) -> list[str]:
        """Sentences on how errors were counted, whichever columns are shown."""
        return []

    def check_has_groups(self) -> None:
        """Raises an error if `--by` cannot break its figures down."""


class TrialTask(Task):
    name = "recognition"
    default_corpus = "synthetic"
    output = "Scores"
    scored = "trials"
    resampled = "speakers"
    ranked_by = "eer"
    columns = (*SCORE_METRICS, *CALIBRATION_METRICS, "failed_trials")
    truth = "the tests and their speakers to tune on"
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


class ConversationTask(Task):
    name = "diarization"
    default_corpus = "synthetic_conversations"
    output = "Turns"
    scored = resampled = "recordings"
    ranked_by = "der"
    columns = (*TURN_METRICS, "failed_recordings")
    truth = "the true turns or the true count"
    synthetic_note = Note(
        "synthetic",
        "These conversations are synthetic. They show how a run works, and not how well a system "
        "does. For that, add --corpus FOLDER, with audio and RTTM files.",
    )
    other_audio_note = Note(
        "other_audio", "These runs differ in recordings or true turns, so are not compared."
    )

    def settings(self, costs: Costs) -> dict[str, Any]:
        return {"collar": self.collar}

    def legend(self) -> list[str]:
        collar = f"a collar of {self.collar:g} s on each side of a boundary"
        return [f"Overlapping speech is scored, with {collar if self.collar else 'no collar'}."]

    def check_has_groups(self) -> None:
        raise SpkframeError("--by is for trials, and not for conversations. Leave it out.")
