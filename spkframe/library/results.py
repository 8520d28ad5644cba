"""What a library answers."""

from collections.abc import Mapping
from dataclasses import dataclass

from spkframe.library.hearing import Band


@dataclass(frozen=True)
class Speaker:
    name: str
    recordings: int
    seconds: float
    """Of speech."""
    band: Band
    """The widest that the speaker is compared on."""


@dataclass(frozen=True)
class Enrolment:
    added: Mapping[str, int]
    """How many recordings each speaker gained."""
    repeated: tuple[str, ...]
    """Recordings that their speaker already had."""
    errors: tuple[str, ...]
    """A message for each recording or speaker that could not be used."""


@dataclass(frozen=True)
class Identification:
    speaker: str | None
    """None for an unknown voice."""
    score: float
    """Of the `closest` speaker."""
    threshold: float | None
    """None if there is none, and then the closest speaker is named."""
    closest: str
    scores: Mapping[str, float]
    """Every speaker's, best first."""
    calibrated: bool
    """Whether scores are natural-log likelihood ratios."""
    band: Band
    """On which the closest speaker was compared."""
    seconds: float
    """Of speech."""


@dataclass(frozen=True)
class Verification:
    name: str
    accepted: bool
    llr: float | None
    """Natural log of how much likelier the audio is from `name` than from someone else. None if
    the library's system is not calibrated."""
    score: float
    """What was compared with the threshold: `llr`, where there is one."""
    threshold: float
    band: Band
    seconds: float
    """Of speech."""
