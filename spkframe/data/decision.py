"""The one decision: whether a voice is one of some people, from its scores against them."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol, Self, TypeAlias

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.notes import Note
from spkframe.data.arrays import Floats
from spkframe.data.frames import Quality
from spkframe.data.intervals import length

Band: TypeAlias = Literal["wide", "narrow"]
Rate: TypeAlias = float | str
"""A share, such as 0.01 or "1%"."""

LOWEST_RATE = 1e-9
LISTED_INTERVALS = 3
IN_OVERLAP = Note("in_overlap", "where people speak at once")


@dataclass(frozen=True)
class Strictness:
    """What a user asks for. With neither field, the system's own thresholds hold."""

    threshold: float | None = None
    false_accept: float | None = None

    @classmethod
    def of(cls, threshold: float | None = None, false_accept: Rate | None = None) -> Self:
        if threshold is not None and false_accept is not None:
            raise SpkframeError("--threshold and --false-accept both set the threshold. Give one.")
        if threshold is not None and not math.isfinite(threshold):
            raise SpkframeError(f"The threshold must be a finite number, not {threshold}.")
        return cls(threshold, None if false_accept is None else _share(false_accept))


USUAL = Strictness()


def _share(rate: Rate) -> float:
    text = str(rate).strip()
    with suppress(ValueError):
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if LOWEST_RATE <= share < 1:
            return share
    raise SpkframeError(
        f"--false-accept takes a share between {LOWEST_RATE:g} and 1, such as 0.01 or 1%, not "
        f"{text!r}."
    )


class ThresholdRule(Protocol):
    """Where thresholds come from: a `ScoreNormalizer` that calibrates, or enrolled impostors."""

    @property
    def calibrates(self) -> bool: ...

    def threshold(self, speakers: int, /) -> float | None: ...

    def threshold_for(self, false_accept: float, speakers: int, /) -> float: ...


@dataclass(frozen=True, eq=False)
class Decision:
    """Every answer that a command gives about a voice is a view of this."""

    scores: Floats
    """[person] the system's own."""
    row: int = 0
    """Whom it is about: the person who was claimed, or else the closest."""
    score: float = 0.0
    """That person's log-likelihood ratio or, without a calibration, their `lead`."""
    threshold: float | None = None
    """None if the system has none, so that nobody is accepted."""
    accepted: bool = False
    """Whether the score is above the threshold, unless a note says why it cannot be trusted."""
    prior: float | None = None
    probability: float | None = None
    """That the voice is that person's, before and after listening. None without a calibration."""
    names: Sequence[str] = ()
    """[person] if they have any."""
    quality: Quality = field(default_factory=dict)
    """Of the voice."""
    band: Band = "wide"
    """On which the two were compared."""
    notes: tuple[Note, ...] = ()
    """What limited the answer."""
    parts: Mapping[int, Floats] = field(default_factory=dict)
    """For each person who was scored on just a part of the voice's clip, by row: [interval, 2] s
    in the recording."""
    is_overlap: bool = False
    """Whether the clip is the time in which a recording's voices speak at once."""
    start: float = 0.0
    end: float = 0.0
    """In a stream: the seconds between which the turn lies, as far as it has been heard."""
    final: bool = False
    """In a stream: whether the turn is over, so that this is the last decision about it."""

    def at(self, threshold: float | None) -> Self:
        """Decided at this threshold."""
        accepted = threshold is not None and self.score > threshold
        return replace(self, threshold=threshold, accepted=accepted)

    @property
    def closest(self) -> str:
        """The name of the person whom it is about. Empty if the voice was compared with nobody."""
        return self.names[self.row] if self.names else ""

    @property
    def speaker(self) -> str | None:
        """None for an unknown voice."""
        return self.closest if self.accepted else None

    @property
    def seconds(self) -> float:
        """Of speech, as users see it."""
        return round(float(self.quality["seconds"]), 2)

    @property
    def sentences(self) -> tuple[str, ...]:
        """The notes as users see them, with one about the part, if only that was accepted."""
        notes = list(self.notes)
        if self.is_overlap:
            notes.append(IN_OVERLAP)
        if self.accepted and self.row in self.parts:
            notes.append(part_note(self.parts[self.row]))
        return tuple(map(str, notes))


def part_note(part: Floats, of: str = "the clip") -> Note:
    """`part` is [interval, 2] s."""
    if len(part) > LISTED_INTERVALS:
        times = f"{length(part):.0f} s within {part[0, 0]:.1f}-{part[-1, 1]:.1f} s"
    else:
        times = ", ".join(f"{start:.1f}-{end:.1f} s" for start, end in part)
    return Note("part_matched", "only part of {of} matched ({times})", of=of, times=times)


def decide(
    scores: Floats,
    rules: Sequence[ThresholdRule],
    strictness: Strictness = USUAL,
    *,
    claimed: int | None = None,
    candidates: int | None = None,
    names: Sequence[str] = (),
) -> Decision:
    """Whether a voice is the closest of some people, or the one in the row `claimed`.

    `scores`, `rules` and `names` are [person]. A score is NaN if the two could not be compared.
    `candidates` is how many chances a stranger has to match, if that is more than these people.
    """
    scores = np.where(np.isnan(scores), -np.inf, scores)
    row = int(scores.argmax()) if claimed is None else claimed
    considered = scores if claimed is None else scores[[claimed]]
    candidates = candidates or len(considered)

    rule = rules[row]
    if strictness.threshold is not None:
        threshold: float | None = strictness.threshold
    elif strictness.false_accept is not None:
        threshold = rule.threshold_for(strictness.false_accept, candidates)
    else:
        threshold = rule.threshold(candidates)
    if not rule.calibrates:
        return Decision(scores, row, float(lead(scores)[row]), names=names).at(threshold)

    # Before listening, each person has odds of 1 / candidates against a stranger, whose own log
    # odds are the initial 0. With N people and no others, that is a prior of 1 / 2N.
    log_odds = considered.astype(float) - math.log(candidates)
    probability = math.exp(log_odds.max() - np.logaddexp.reduce(log_odds, initial=0.0))
    prior = 1 / (candidates + len(considered))
    ratio = float(scores[row])
    return Decision(scores, row, ratio, prior=prior, probability=probability, names=names).at(
        threshold
    )


def lead(scores: Floats) -> Floats:
    """[person, ...] each score minus the best other person's. With one person, the score itself."""
    if len(scores) < 2:
        return scores
    second, best = np.partition(scores, -2, axis=0)[-2:]
    leads: Floats = scores - np.where(scores < best, best, second)
    return leads
