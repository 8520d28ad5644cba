"""Who speaks when."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Turn:
    start: float
    end: float
    """Seconds into the recording."""
    speaker: str
    channel: int | None = field(default=None, kw_only=True)
    """Counted from 0, where the sides of a call are kept apart."""
