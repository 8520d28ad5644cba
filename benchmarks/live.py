"""How soon a stream names a voice, how often it names a stranger, and what it costs.

    python benchmarks/live.py $SPEECH DOMAIN [OPTION=VALUE,...]...
    python benchmarks/live.py $SPEECH --cost MINUTES

Each look is embedded once and kept in memory, which takes a few minutes and 2 GB for a domain.
The stream's own rule then follows those looks, for each library and each set of options.
"""

import argparse
import math
import resource
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from damage import RATE
from people import DOMAINS, ENROLMENT_SECONDS, audio_files, joined

from spkframe import AudioArray, AudioError, Library, LiveOptions, Recognizer
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.plugin import Audio, Decision, Floats, LiveRule, Quality, Strictness, Voiceprint
from spkframe.voices.hearing import clip_of, hear, speech_takes
from spkframe.voices.judging import NOT_SCORED, judge, unjudged
from spkframe.voices.people import People
from spkframe.voices.system import VoiceSystem

PEOPLE, TALK_SECONDS, TURN_SECONDS, SIZES, LIBRARIES = 30, 30, 5, (1, 5, 15), 6


class Window(NamedTuple):
    start: int
    end: int
    """Samples into the stream."""

    @property
    def seconds(self) -> float:
        return (self.end - self.start) / RATE


@dataclass(frozen=True, eq=False)
class Looks:
    """A stream's samples, and a clip for each window so far. A clip keeps its embeddings."""

    samples: Floats
    clips: dict[Window, Clip] = field(default_factory=dict)

    def clip(self, window: Window) -> Clip:
        if window not in self.clips:
            self.clips[window] = clip_of(AudioArray(self.samples[window.start : window.end], RATE))
        return self.clips[window]


@dataclass
class Replay:
    """A `LiveAudio` whose looks are shared among libraries."""

    looks: Looks
    people: People
    held: Window = field(default=Window(0, 0))
    """The audio so far that the rule has not dropped."""

    @property
    def seconds(self) -> float:
        return self.held.end / RATE

    def keep_last(self, seconds: float) -> Window:
        start = max(self.held.start, self.held.end - math.ceil(seconds * RATE))
        self.held = Window(start, self.held.end)
        return self.held

    def speech(self, window: Window) -> Audio | None:
        try:
            return speech_takes(self.looks.clip(window), self.people.system.detector)[0].audio
        except AudioError:
            return None

    def judge(self, window: Window, quality: Quality, asked: Strictness) -> Decision:
        try:
            decision = judge(self.people, self.looks.clip(window), asked)
        except AudioError:
            return unjudged(quality, NOT_SCORED)
        parts = {row: part + window.start / RATE for row, part in decision.parts.items()}
        return replace(decision, parts=parts)

    def changes(self, rule: LiveRule, asked: Strictness) -> dict[float, str | None]:
        """Each new answer, by the second at which it comes."""
        follow, hop, answers = rule.follower(asked), math.ceil(rule.hop * RATE), {}
        for end in range(hop, len(self.looks.samples) + 1, hop):
            self.held = Window(self.held.start, end)
            if decision := follow(self):
                answers[self.seconds] = decision.speaker
        return answers


@dataclass(frozen=True, eq=False)
class Talker:
    enrolment: Voiceprint
    onset: float
    """The second of their talk at which speech starts."""
    talk: Looks
    change: Looks
    """A turn of the previous person, and straight after it this one's talk."""


def talkers(speech: Path, domain: str) -> Iterator[tuple[str, Floats, Floats]]:
    """Names, enrolments and talk. A reader's talk is from other chapters than the enrolment."""
    pattern = "LibriSpeech/dev-*/*/" if domain == DOMAINS[0] else f"{domain.lower()}/*/"
    for folder in sorted(speech.glob(pattern))[::2]:
        if domain == DOMAINS[0]:
            enrolling, *others = map(audio_files, sorted(folder.glob("*/")))
            rest = [file for chapter in others for file in chapter]
        else:
            enrolling, rest = audio_files(folder)[:4], audio_files(folder)[4:]
        if len(talk := joined(rest, TALK_SECONDS)) == TALK_SECONDS * RATE:
            yield folder.name, joined(enrolling, ENROLMENT_SECONDS), talk


def everyone_in(speech: Path, domain: str, system: VoiceSystem) -> dict[str, Talker]:
    turn = TURN_SECONDS * RATE
    everyone, previous_turn = {}, np.zeros(turn, np.float32)
    for name, enrolment, talk in islice(talkers(speech, domain), PEOPLE):
        (take,) = speech_takes(clip_of(AudioArray(talk[:turn], RATE)), system.detector)
        everyone[name] = Talker(
            system.with_all_features(hear(system, clip_of(AudioArray(enrolment, RATE)), "enroll")),
            onset=take.audio.speech[0, 0],
            talk=Looks(talk),
            change=Looks(np.append(previous_turn, talk[: 2 * turn])),
        )
        previous_turn = talk[:turn]
    return everyone


def library_of(nobody: People, everyone: dict[str, Talker], names: list[str]) -> People:
    enrolments = {name: (everyone[name].enrolment,) for name in names}
    return nobody.with_voiceprints(enrolments, Workers())[0]


def first_time(answers: dict[float, str | None], name: str | None, after: float = 0) -> float:
    times = (second for second, answer in answers.items() if answer == name and second > after)
    return min(times, default=np.inf)


def row(
    everyone: dict[str, Talker], libraries: list[People], rule: LiveRule, asked: Strictness
) -> list[str]:
    naming_delays, change_delays, names_lost, strangers_named = [], [], [], []
    for library, (previous, name) in product(libraries, pairwise([None, *everyone])):
        talker, enrolled = everyone[name], library.names
        answers = Replay(talker.talk, library).changes(rule, asked)
        if name in enrolled:
            named_at = first_time(answers, name)
            naming_delays.append(named_at - talker.onset)
            names_lost.append(any(second > named_at for second in answers))
        else:
            strangers_named.append(any(answers.values()))
        if previous and (name in enrolled or previous in enrolled):
            right = name if name in enrolled else None
            answers = Replay(talker.change, library).changes(rule, asked)
            before = [answer for second, answer in answers.items() if second <= TURN_SECONDS]
            if before and before[-1] != right:
                noticed_at = first_time(answers, right, after=TURN_SECONDS)
                change_delays.append(noticed_at - TURN_SECONDS - talker.onset)
    return [
        f"{np.median(naming_delays):.1f} s",
        f"{np.median(change_delays):.1f} s",
        f"{np.mean(np.array(change_delays) <= 3):.0%}",
        f"{np.mean(names_lost):.0%}",
        f"{sum(strangers_named)} of {len(strangers_named)}",
    ]


def print_rows(speech: Path, domain: str, grid: dict[str, list[float]]) -> None:
    nobody = Recognizer().people
    everyone = everyone_in(speech, domain, nobody.system)
    print(f"{len(everyone)} people")
    print("| Enrolled | Options | Named | Change | In 3 s | Lost | Strangers |")
    shifts = [number * len(everyone) // LIBRARIES for number in range(LIBRARIES)]
    orders = [np.roll(list(everyone), shift).tolist() for shift in shifts]
    for size in SIZES:
        libraries = [library_of(nobody, everyone, names[:size]) for names in orders]
        for values in product(*grid.values()):
            options = dict(zip(grid, values, strict=True))
            label = str(options)
            asked = Strictness.of(false_accept=options.pop("false_accept", None))
            cells = row(everyone, libraries, LiveOptions(**options), asked)
            print(f"| {size} | {label} | {' | '.join(cells)} |", flush=True)


def cost(speech: Path, minutes: int) -> None:
    """A real stream, fed 20 ms at a time."""
    library, talk = Library(jobs=1), []
    for name, enrolment, samples in islice(talkers(speech, DOMAINS[0]), 2):
        library.enroll(name, (enrolment, RATE))
        talk += np.split(samples, 50 * TALK_SECONDS)
    stream = library.stream(RATE)
    for minute in range(minutes):
        start = time.process_time()
        for chunk in talk:
            stream.feed(chunk)
        share = (time.process_time() - start) / 60
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"Minute {minute + 1}: {share:.3f} of a core, peak memory {peak:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("domain", nargs="?", choices=DOMAINS[:2], default=DOMAINS[0])
    parser.add_argument("options", nargs="*", help="Such as margin=1,2 or false_accept=0.01")
    parser.add_argument("--cost", type=int, metavar="MINUTES")
    arguments = parser.parse_args()
    if arguments.cost:
        cost(arguments.speech, arguments.cost)
        return
    grid = {}
    for option in arguments.options:
        name, values = option.split("=")
        parse = int if name == "patience" else float
        grid[name] = [parse(value) for value in values.split(",")]
    print_rows(arguments.speech, arguments.domain, grid)


if __name__ == "__main__":
    main()
