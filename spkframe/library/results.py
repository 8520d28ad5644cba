"""What a library answers. Those about a voice are views of a `Decision`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import visible
from spkframe.data.decision import Band, Decision
from spkframe.voices.judging import NOT_SCORED
from spkframe.voices.thresholds import MIN_SPEAKERS


def likelihood(probability: float, prior: float | None) -> str:
    """In words that never claim certainty."""
    share = f"{probability:.0%}"
    if probability < 0.01:
        share = "<1%"
    elif probability > 0.99:
        share = ">99%"
    return f"{share} likely, prior {100 * prior:.2g}%" if prior else f"{share} likely"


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

    @classmethod
    def of(cls, decision: Decision) -> Self:
        return cls(
            speaker=decision.speaker,
            seconds=decision.seconds,
            score=decision.score,
            closest=decision.closest,
            threshold=decision.threshold,
            band=decision.band,
            notes=decision.sentences,
            probability=decision.probability,
            prior=decision.prior,
        )

    @property
    def label(self) -> str:
        """The name, or `unknown`. A speaker who is really called that is put in quotes."""
        if self.speaker is None:
            return "unknown"
        return '"unknown"' if self.speaker == "unknown" else self.speaker

    @property
    def closest_note(self) -> str:
        if not self.closest:
            return "closest: nobody" if str(NOT_SCORED) in self.notes else "nobody is enrolled"
        if self.probability is None:
            return f"closest: {self.closest}"
        return f"closest: {self.closest} ({likelihood(self.probability, self.prior)})"

    def __str__(self) -> str:
        line = f"{self.label} ({self.seconds:.0f} s): score {self.score:+.2f}"
        return visible(f"{line}, {self.closest_note}" if self.speaker is None else line)


def voices_merged_by_name(decisions: Sequence[Decision]) -> list[VoiceFound]:
    """From a decision about each voice. Voices that get one name are one person."""
    people: dict[str | int, VoiceFound] = {}
    # The voices' overlap is no further person, unless it gets a name.
    listed = [decision for decision in decisions if decision.accepted or not decision.is_overlap]
    for number, voice in enumerate(map(VoiceFound.of, listed)):
        person = number if voice.speaker is None else voice.speaker
        if person in people:
            seconds = round(people[person].seconds + voice.seconds, 2)
            people[person] = replace(people[person], seconds=seconds)
        else:
            people[person] = voice
    ranked = sorted(people.values(), key=lambda voice: -voice.seconds)
    if len(ranked) == 1:
        return ranked
    return [replace(voice, notes=(*voice.notes, f"{len(ranked)} voices")) for voice in ranked]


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

    @classmethod
    def of(cls, decisions: Sequence[Decision]) -> Self:
        """From a decision about each of a recording's voices."""
        people = voices_merged_by_name(decisions)
        main_voice = people[0]
        highest = np.max([decision.scores for decision in decisions], axis=0).tolist()
        ranked = sorted(zip(decisions[0].names, highest, strict=True), key=lambda pair: -pair[1])
        return cls(
            **vars(main_voice),
            scores=dict(ranked),
            calibrated=decisions[0].probability is not None,
            speakers=tuple(people),
        )

    def __str__(self) -> str:
        return "\n".join(map(str, self.speakers))


@dataclass(frozen=True, kw_only=True)
class LiveAnswer(Identification):
    """Of one turn of a stream."""

    start: float = 0.0
    end: float = 0.0
    """Seconds into the stream. Until the answer is `final`, it ends with the speech so far."""
    final: bool = False
    """Whether the turn is over, so that its answer will not change."""

    @classmethod
    def of_turn(cls, decision: Decision) -> Self:
        start, end = round(decision.start, 2), round(decision.end, 2)
        return replace(cls.of([decision]), start=start, end=end, final=decision.final)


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

    @classmethod
    def of(cls, decisions: Sequence[Decision], people: int) -> Self:
        """From a decision about each of a recording's voices, which are of so many `people`."""
        best = max(decisions, key=lambda decision: (decision.accepted, decision.score))
        if best.threshold is None or any(decision.threshold is None for decision in decisions):
            raise SpkframeError(
                "There is no threshold to verify with. The library's system is not calibrated, "
                "so one can only come from enrolled speakers used as impostors, and that "
                f"takes at least {MIN_SPEAKERS}. Enrol more, or give --threshold."
            )
        notes = best.sentences
        return cls(
            name=best.closest,
            accepted=best.accepted,
            llr=None if best.probability is None else best.score,
            score=best.score,
            threshold=best.threshold,
            band=best.band,
            seconds=best.seconds,
            notes=(*notes, f"the best of {people} voices") if people > 1 else notes,
            voices=people,
            probability=best.probability,
            prior=best.prior,
        )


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

    @classmethod
    def of(cls, decision: Decision, voices: tuple[int, int], population: str) -> Self:
        assert decision.threshold is not None
        return cls(
            same=decision.accepted,
            llr=decision.score,
            threshold=decision.threshold,
            notes=decision.sentences,
            voices=voices,
            probability=decision.probability,
            prior=decision.prior,
            population=population or None,
        )
