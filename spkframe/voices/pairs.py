"""The two voices that are most alike, one from each of two recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from spkframe._utils.notes import Note
from spkframe.data.decision import part_note
from spkframe.engine.pipeline.fitted_system import Alternative, FittedSystem
from spkframe.voices.parts import Side, part_matches


@dataclass(frozen=True, eq=False)
class Pair:
    first: Side
    second: Side
    score: float
    scored_by: Alternative
    part_note: Note | None = None
    """If the score is of just a part of one side."""


def closest_pair(system: FittedSystem, firsts: Sequence[Side], seconds: Sequence[Side]) -> Pair:
    """Raises `AudioError` if any two cannot be compared."""
    voiceprints = [side.voiceprint for side in (*firsts, *seconds)]
    comparison = system.compare_pairs(voiceprints, apart=True)
    scores = comparison.complete()
    pairs = []
    for row, first in enumerate(firsts):
        for column, second in enumerate(seconds, len(firsts)):
            scored_by = comparison.scored_by(column)[row]
            whole = Pair(first, second, float(scores[row, column]), scored_by)
            pairs += [whole, *_in_parts(system, whole)]
    return max(pairs, key=lambda pair: pair.score)


def _in_parts(system: FittedSystem, whole: Pair) -> list[Pair]:
    """The pair as it scores where a part of one side is matched with all of the other."""
    ways = {"the first": (whole.first, whole.second), "the second": (whole.second, whole.first)}
    return [
        replace(whole, score=match.score, part_note=part_note(match.part, name))
        for name, (side, other) in ways.items()
        for match in part_matches(system, [other.voiceprint], side, [whole.scored_by]).values()
    ]
