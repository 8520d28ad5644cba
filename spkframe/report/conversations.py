"""The row of a system that diarized conversations."""

from dataclasses import dataclass, field
from typing import Any, Self

from spkframe._utils.text import counted
from spkframe.data.results import TURN_METRICS, ConversationResult
from spkframe.metrics import DiarizationError
from spkframe.metrics.diarization import measure_conversations
from spkframe.report.rows import Row


@dataclass(frozen=True, eq=False, kw_only=True)
class ConversationRow(Row):
    """`der` and its three parts are shares of the true speech."""

    RANKED_BY = "der"
    SCORED = RESAMPLED = "recordings"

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
        figures: dict[str, Any] = {name: each.value for name, each in estimates.items()}
        return cls(
            system=result.system,
            condition=result.condition,
            family=result.family,
            sweep=result.sweep,
            facts=result.facts,
            failures=result.failures,
            seconds=result.seconds,
            metrics=TURN_METRICS,
            estimates=estimates,
            given_truth=result.given_truth,
            **figures,
            result=result,
        )

    @property
    def counts(self) -> dict[str, int]:
        found, true = self.result.speakers.T
        return {
            "recordings": len(true),
            "counted_rightly": int((found == true).sum()),
            "failed_recordings": len(self.failures),
        }

    @property
    def size(self) -> str:
        minutes = self.result.errors[:, 0].sum() / 60
        recordings = counted(len(self.result.recordings), "recording")
        return f"{recordings}, {minutes:,.1f} minutes of scored speech"

    @property
    def notes(self) -> list[str]:
        found = []
        if self.given_truth and not self.gaps:
            found.append("Systems that are given the true turns or the true count are not ranked.")
        if "der" not in self.intervals:
            found.append("Intervals need at least two recordings.")
        if self.failures:
            found.append("Where a system fails on a recording, all its speech counts as missed.")
        return found

    def is_paired_with(self, other: Self) -> bool:
        return self.result.audio == other.result.audio

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {
            "given_truth": self.given_truth,
            "by_recording": self.by_recording(),
        }

    def by_recording(self) -> list[dict[str, Any]]:
        result = self.result
        return [
            {"recording": name, **DiarizationError(*errors).figures()}
            | {"speakers": found, "true_speakers": true}
            for name, errors, (found, true) in zip(
                result.recordings, result.errors.tolist(), result.speakers.tolist(), strict=True
            )
        ]
