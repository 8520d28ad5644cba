"""What each speaker can give, and the seeded draw that decides who gives what."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from spkframe.plugin import Rng, Utterance
from spkframe_protocols.durations import Spans

Speakers: TypeAlias = Mapping[str, Sequence[Utterance]]


@dataclass(frozen=True)
class Plan:
    """What a protocol can cut from one speaker. Only `tests` may depend on the test length."""

    enrolment: Spans = ()
    tests: Sequence[Spans] = ()
    spare: bool = False
    """The speaker cannot be enrolled, but can be an impostor or in the background."""
    same_session: bool = False
    """No session is left to test on, so the speaker is among the first to be set aside."""


@dataclass(frozen=True)
class Roles:
    targets: list[str]
    impostors: list[str]
    background: list[str]
    tuning: list[str]


def speaker_rng(seed: int, speaker: str) -> Rng:
    """Random numbers that do not change with who else is in the corpus."""
    return np.random.default_rng(_lot(seed, speaker))


def _lot(seed: int, speaker: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed} {speaker!a}".encode()).digest())


def draw(speakers: Speakers, plans: Mapping[str, Plan], seed: int) -> list[str]:
    """The usable speakers in random order, with the spare ones last.

    The sexes are spread evenly, so that even a few background speakers include both.
    """
    sexes = defaultdict(list)
    for name in sorted(plans, key=lambda name: _lot(seed, name)):
        if plans[name].enrolment or plans[name].spare:
            sexes[plans[name].spare, speakers[name][0].sex].append(name)
    places = {
        name: (spare, (rank + 0.5) / len(names))
        for (spare, _), names in sexes.items()
        for rank, name in enumerate(names)
    }
    return sorted(places, key=places.__getitem__)


def session_note(targets: Sequence[str], plans: Mapping[str, Plan]) -> str:
    tested = [plans[name] for name in targets if plans[name].tests]
    shared = [
        {span.session for span in plan.enrolment}
        & {span.session for test in plan.tests for span in test}
        for plan in tested
    ]
    count = sum(map(bool, shared))
    if not count:
        return "Enrolment and test come from different sessions."
    who = "" if count == len(tested) else f" for {count} of {len(tested)} speakers"
    if any(None in sessions for sessions in shared):
        return f"Sessions are not labelled, so enrolment and test may share a session{who}."
    return f"Enrolment and test share a session{who}, which flatters every system."
