"""Conversations between synthetic voices, so that a recipe on diarization runs without data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import cycle, pairwise
from typing import NamedTuple

import numpy as np

from spkframe.lists import Turn
from spkframe.plugin import Conversation, Corpus, CorpusFormat, Floats, Utterance
from spkframe_synthetic.corpus import read_options
from spkframe_synthetic.recording import Generated, SyntheticSession

MOST_RECORDINGS = 1000
DEFAULTS = {"recordings": 6, "seconds": 30, "seed": 0}
LIMITS = {"recordings": (1, MOST_RECORDINGS), "seconds": (10, 600), "seed": (0, 10**6)}
PEOPLE = (2, 3, 2, 4)
"""In successive conversations."""
SPEEDS = (1.0, 1.0, 1.25, 0.8)
"""Of a woman, a man, a woman and a man. Speed moves pitch and formants, which sets them apart."""
SHARES = (4, 3, 2, 1.5)
"""How readily the first to speak, the second and so on take a turn."""
SHORT_ANSWERS, OVERLAPS = 0.2, 0.3
"""As shares of the turns."""
NOISE = 3e-4


class SyntheticConversations(CorpusFormat):
    """Generated conversations: `synthetic_conversations:recordings=6,seconds=30,seed=0`.

    Two to four voices speak in each, with overlaps, short answers and uneven shares and levels.
    """

    name = "synthetic_conversations"
    priority = 100
    has_conversations = True

    def recognises(self, location: str) -> bool:
        return location.partition(":")[0] == self.name

    def load(self, location: str) -> Corpus:
        options = read_options(location, DEFAULTS, LIMITS)
        conversations, utterances = [], []
        for number in range(options["recordings"]):
            recording = _Talk(options["seed"], number, options["seconds"])
            name = f"talk{number + 1:03}"
            turns = tuple(said.turn for said in recording.script)
            conversations.append(Conversation(name, recording, turns))
            utterances += [
                Utterance(
                    f"{name}-{index:03}",
                    turn.speaker,
                    recording,
                    turn.start,
                    turn.end,
                    session=name,
                )
                for index, turn in enumerate(turns, 1)
                if not any(_overlap(turn, other) for other in turns if other is not turn)
            ]
        return Corpus(
            location, tuple(utterances), synthetic=True, conversations=tuple(conversations)
        )


def _overlap(first: Turn, second: Turn) -> bool:
    return first.start < second.end and second.start < first.end


class _Said(NamedTuple):
    turn: Turn
    person: int
    source: float
    """Seconds into that person's own session."""


@dataclass(frozen=True)
class _Talk(Generated):
    seed: int
    number: int
    seconds: int

    def __str__(self) -> str:
        return f"synthetic conversation {self.number + 1}"

    @cached_property
    def sessions(self) -> list[SyntheticSession]:
        """For each person, the recording that their sentences are taken from."""
        people = PEOPLE[self.number % len(PEOPLE)]
        seed = self.seed * MOST_RECORDINGS + self.number
        return [SyntheticSession(seed, person, 0, 2 * self.seconds) for person in range(people)]

    @cached_property
    def script(self) -> list[_Said]:
        rng = np.random.default_rng([self.seed, self.number])
        sentences = [cycle(_spoken(session)) for session in self.sessions]
        order = rng.permutation(len(sentences))
        shares = np.array(SHARES[: len(order)]) / sum(SHARES[: len(order)])
        script: list[_Said] = []
        start = 0.3
        ends = np.zeros(len(order))  # Of each person's latest turn.
        while start < self.seconds - 1:
            is_first = len(script) < len(order)
            person = int(order[len(script)] if is_first else rng.choice(order, p=shares))
            source, stop = next(sentences[person])
            length = (stop - source) / SPEEDS[person]
            if not is_first and rng.random() < SHORT_ANSWERS:
                length = min(length, rng.uniform(0.4, 0.9))
            start = max(start, ends[person] + 0.1)
            ends[person] = min(start + length, self.seconds)
            if ends[person] - start > 0.3:
                name = f"voice{len(SPEEDS) * self.number + person + 1:03}"
                turn = Turn(round(float(start), 2), round(float(ends[person]), 2), name)
                script.append(_Said(turn, person, source))
            overlaps = length > 1.5 and rng.random() < OVERLAPS
            start = ends.max() + (-rng.uniform(0.5, 1.2) if overlaps else rng.uniform(0.1, 0.7))
        return script

    def read(self, intervals: Sequence[tuple[float, float]], rate: int) -> Iterator[Floats]:
        samples = _samples(self, rate)
        for start, end in intervals:
            yield samples[round(start * rate) : round(end * rate)].copy()


def _spoken(session: SyntheticSession) -> Iterator[tuple[float, float]]:
    """Where each sentence's speech starts and ends, without the silence around it."""
    sounds = (phone for phone in session.phones() if phone.phone_class != "silence")
    starts, ends = np.array([(phone.start, phone.end) for phone in sounds]).T
    for first, after in pairwise(np.searchsorted(starts, session.edges)):
        yield float(starts[first]), float(ends[after - 1])


@lru_cache(maxsize=2)
def _samples(talk: _Talk, rate: int) -> Floats:
    rng = np.random.default_rng([talk.seed, talk.number, 1])
    gains = rng.uniform(0.5, 1, len(SPEEDS))
    samples = NOISE * rng.standard_normal(talk.seconds * rate, np.float32)
    for turn, person, source in talk.script:
        interval = source, source + (turn.end - turn.start) * SPEEDS[person]
        (speech,) = talk.sessions[person].read([interval], round(rate / SPEEDS[person]))
        place = samples[round(turn.start * rate) :][: len(speech)]
        place += gains[person] * speech[: len(place)]
    return samples
