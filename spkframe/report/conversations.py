"""The row of a system that diarized conversations."""

from dataclasses import dataclass, field
from typing import Any, Self

from spkframe._utils.notes import Note
from spkframe._utils.text import counted
from spkframe.data.results import ConversationResult
from spkframe.data.tasks import TURN_METRICS
from spkframe.metrics import DiarizationError
from spkframe.metrics.diarization import measure_conversations
from spkframe.report.rows import Row


@dataclass(frozen=True, eq=False, kw_only=True)
class ConversationRow(Row):
    """`der` and its three parts are shares of the true speech."""

    der: float
    missed: float
    false_alarm: float
    confusion: float
    wrong_count: float
    count_error: float
    result: ConversationResult = field(repr=False)
    """Its turns, and its errors in each recording."""

    @classmethod
    def of(cls, result: ConversationResult, seed: int) -> Self:
        estimates = measure_conversations(result.errors, result.speakers, seed)
        return cls._of(result, estimates, metrics=TURN_METRICS)

    @property
    def counts(self) -> dict[str, int]:
        system_counts, true_counts = self.result.speakers.T
        return {
            "recordings": len(true_counts),
            "counted_rightly": int((system_counts == true_counts).sum()),
            "failed_recordings": len(self.failures),
        }

    @property
    def size(self) -> str:
        minutes = self.result.errors[:, 0].sum() / 60
        recordings = counted(len(self.result.recordings), "recording")
        return f"{recordings}, {minutes:,.1f} minutes of scored speech"

    @property
    def notes(self) -> list[Note]:
        notes = []
        if "der" not in self.intervals:
            notes.append(Note("no_intervals", "Intervals need at least two recordings."))
        if self.failures:
            wording = "Where a system fails on a recording, all its speech counts as missed."
            notes.append(Note("failure", wording))
        return notes

    def is_paired_with(self, other: Self) -> bool:
        return self.result.audio == other.result.audio

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {"by_recording": self.by_recording()}

    def by_recording(self) -> list[dict[str, Any]]:
        result = self.result
        lines = zip(
            result.recordings, result.errors.tolist(), result.speakers.tolist(), strict=True
        )
        return [
            {"recording": name, **DiarizationError(*errors).figures()}
            | {"speakers": count, "true_speakers": true_count}
            for name, errors, (count, true_count) in lines
        ]
