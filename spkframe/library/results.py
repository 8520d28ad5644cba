"""What a library answers."""

from collections.abc import Mapping
from dataclasses import dataclass

from spkframe._utils.text import visible
from spkframe.corpora.bandwidth import Band

NOT_SCORED = "the system cannot score it"


def likelihood(probability: float, prior: float | None) -> str:
    """In words that never claim certainty."""
    share = "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"
    return f"{share} likely" + (f", prior {100 * prior:.2g}%" if prior else "")


@dataclass(frozen=True)
class Speaker:
    name: str
    recordings: int
    seconds: float
    """Of speech."""
    band: Band
    """The widest that the speaker is compared on."""


@dataclass(frozen=True)
class EnrolledRecording:
    speaker: str
    id: str
    """Names it to `remove_recording`. A library keeps no file names."""
    seconds: float
    """Of speech."""


@dataclass(frozen=True)
class Enrolment:
    added: Mapping[str, int]
    """How many recordings each speaker gained."""
    repeated: tuple[str, ...]
    """Recordings that their speaker already had."""
    errors: tuple[str, ...]
    """A message for each recording or speaker that could not be used."""
    notes: tuple[str, ...] = ()
    """Such as a voice that is already enrolled under another name."""


@dataclass(frozen=True)
class VoiceFound:
    """One of the people who speak in a recording. The fields are as in `Identification`."""

    speaker: str | None
    """None for an unknown voice."""
    seconds: float
    score: float
    closest: str
    threshold: float | None
    band: Band
    notes: tuple[str, ...]
    probability: float | None = None
    prior: float | None = None

    @property
    def label(self) -> str:
        """The name, or `unknown`. A speaker who is really called that is put in quotes."""
        return {None: "unknown", "unknown": '"unknown"'}.get(self.speaker, self.speaker or "")

    @property
    def closest_note(self) -> str:
        if not self.closest:
            return "closest: nobody" if NOT_SCORED in self.notes else "nobody is enrolled"
        likely = (
            "" if self.probability is None else f" ({likelihood(self.probability, self.prior)})"
        )
        return f"closest: {self.closest}{likely}"

    def __str__(self) -> str:
        closest = f", {self.closest_note}" * (self.speaker is None)
        return visible(f"{self.label} ({self.seconds:.0f} s): score {self.score:+.2f}{closest}")


@dataclass(frozen=True)
class Identification:
    """Of the voice that speaks most."""

    speaker: str | None
    """None for an unknown voice."""
    score: float
    """What was compared with the threshold: the `closest` speaker's log-likelihood ratio or, from
    a system that is not calibrated, their lead over the next."""
    threshold: float | None
    """None if the library cannot tell a stranger from its speakers, and so names nobody."""
    closest: str
    """Empty if nobody is enrolled, or a stream could not score the turn. The score is then 0."""
    scores: Mapping[str, float]
    """The system's own score for every speaker, best first. Where several people speak, it is that
    of the voice closest to the speaker, as in a run."""
    calibrated: bool
    """Whether scores are natural-log likelihood ratios."""
    band: Band
    """On which the closest speaker was compared."""
    seconds: float
    """Of speech."""
    notes: tuple[str, ...] = ()
    """What limited the answer."""
    speakers: tuple[VoiceFound, ...] = ()
    """Everyone who speaks, most first."""
    probability: float | None = None
    """That the voice is the `closest` speaker's. None if the system is not calibrated."""
    prior: float | None = None
    """The same before listening: a stranger has one half, and the speakers share the other."""

    def __str__(self) -> str:
        return "\n".join(map(str, self.speakers))


@dataclass(frozen=True)
class Verification:
    """Of the voice that matches best."""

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
    notes: tuple[str, ...] = ()
    """What limited the answer."""
    voices: int = 1
    """How many people speak in the recording."""
    probability: float | None = None
    prior: float | None = None
    """That the voice is `name`'s, after and before listening. None where `llr` is."""


@dataclass(frozen=True)
class Match:
    """Of the two voices that are most alike, one from each recording."""

    same: bool
    llr: float
    """Natural log of how much likelier the voices are from one person than from two."""
    threshold: float
    notes: tuple[str, ...] = ()
    """What limited the answer."""
    voices: tuple[int, int] = (1, 1)
    """How many people speak in each recording."""
    probability: float | None = None
    prior: float | None = None
    """That they are one person, after and before listening."""
    population: str | None = None
    """The people on whom `calibrate` fitted the decision, if it did."""
