"""How soon a stream names a voice, how often it names a stranger, and what it costs.

    python benchmarks/live.py $SPEECH FOLDER DOMAIN [OPTION=VALUE,...]...
    python benchmarks/live.py $SPEECH FOLDER --cost MINUTES

Each look is embedded once and kept in FOLDER, which takes about two minutes for a domain.
The stream's own rule then follows those looks, for each library and each set of options.
"""

import argparse
import math
import pickle
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice, pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from damage import RATE
from people import DOMAINS, ENROLMENT_SECONDS, audio_files, joined

from spkframe import AudioArray, AudioError, Library, LiveOptions, Recognizer
from spkframe.data.decision import USUAL, decide
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.plugin import Audio, Decision, Floats, LiveRule, Quality, Strictness, Voiceprint
from spkframe.voices.hearing import clip_of, hear, speech_takes
from spkframe.voices.judging import NOT_SCORED, unjudged
from spkframe.voices.people import People
from spkframe.voices.system import VoiceSystem

PEOPLE, TALK_SECONDS, TURN_SECONDS, SIZES, LIBRARIES = 30, 30, 5, (1, 5, 15), 6
FIXED_OPTIONS = {"window", "hop", "pause"}
"""These decide which windows are looked at, and only the usual ones are kept."""


class Window(NamedTuple):
    start: int
    end: int
    """Samples into the stream."""

    @property
    def seconds(self) -> float:
        return (self.end - self.start) / RATE


@dataclass
class Replay:
    """A `LiveAudio` that has no samples, and asks two functions about its windows."""

    speech: Callable[[Window], Audio | None]
    decision: Callable[[Window, Strictness], Decision | None]
    """None if the window cannot be scored."""
    held: Window = field(default=Window(0, 0))
    """The audio so far that the rule has not dropped."""

    @property
    def seconds(self) -> float:
        return self.held.end / RATE

    def keep_last(self, seconds: float) -> Window:
        start = max(self.held.start, self.held.end - math.ceil(seconds * RATE))
        self.held = Window(start, self.held.end)
        return self.held

    def judge(self, window: Window, quality: Quality, asked: Strictness) -> Decision:
        return self.decision(window, asked) or unjudged(quality, NOT_SCORED)

    def changes(self, length: int, rule: LiveRule, asked: Strictness) -> dict[float, str | None]:
        """Each new answer in `length` samples, by the second at which it comes."""
        follow, hop, answers = rule.follower(asked), math.ceil(rule.hop * RATE), {}
        for end in range(hop, length + 1, hop):
            self.held = Window(self.held.start, end)
            if decision := follow(self):
                answers[self.seconds] = decision.speaker
        return answers


@dataclass(frozen=True, eq=False)
class Looks:
    """What is kept of a stream, for each window that the usual rule asks about."""

    length: int
    """Samples."""
    speech: dict[Window, Audio] = field(default_factory=dict)
    """Without its samples."""
    voiceprints: dict[Window, Voiceprint] = field(default_factory=dict)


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


def looks_at(system: VoiceSystem, samples: Floats) -> Looks:
    looks = Looks(len(samples))

    @cache
    def clip(window: Window) -> Clip:
        return clip_of(AudioArray(samples[window.start : window.end], RATE))

    def keep_speech(window: Window) -> Audio | None:
        with suppress(AudioError):
            audio = speech_takes(clip(window), system.detector)[0].audio
            looks.speech[window] = replace(audio, samples=np.empty(0, np.float32))
        return looks.speech.get(window)

    def keep_voiceprint(window: Window, asked: Strictness) -> None:
        with suppress(AudioError):
            voiceprint = hear(system, clip(window), "test")
            looks.voiceprints[window] = replace(voiceprint, extract=None)

    Replay(keep_speech, keep_voiceprint).changes(looks.length, LiveOptions(), USUAL)
    return looks


def embedded(speech: Path, domain: str) -> dict[str, Talker]:
    system, turn = Recognizer().people.system, TURN_SECONDS * RATE
    everyone, previous_turn = {}, np.zeros(turn, np.float32)
    for name, enrolment, talk in islice(talkers(speech, domain), PEOPLE):
        (take,) = speech_takes(clip_of(AudioArray(talk[:turn], RATE)), system.detector)
        everyone[name] = Talker(
            system.with_all_features(hear(system, clip_of(AudioArray(enrolment, RATE)), "enroll")),
            onset=take.audio.speech[0, 0],
            talk=looks_at(system, talk),
            change=looks_at(system, np.append(previous_turn, talk[: 2 * turn])),
        )
        previous_turn = talk[:turn]
    return everyone


class ScoredLibrary:
    """Some of the talkers as a library, with every look's scores."""

    def __init__(self, nobody: People, everyone: dict[str, Talker], names: list[str]) -> None:
        enrolments = {name: (everyone[name].enrolment,) for name in names}
        self.people, _ = nobody.with_voiceprints(enrolments, Workers())
        self._scored = {}
        for talker in everyone.values():
            tests = [*talker.talk.voiceprints.values(), *talker.change.voiceprints.values()]
            comparison = self.people.compare(tests)
            for column in np.flatnonzero(np.isfinite(comparison.scores).all(axis=0)):
                rules = self.people.rules(comparison.scored_by(column))
                self._scored[tests[column]] = comparison.scores[:, column], rules

    def changes(self, looks: Looks, rule: LiveRule, asked: Strictness) -> dict[float, str | None]:
        def decision(window: Window, asked: Strictness) -> Decision | None:
            voiceprint = looks.voiceprints.get(window)
            if voiceprint not in self._scored:
                return None
            decided = decide(*self._scored[voiceprint], asked)
            return replace(decided, names=self.people.names, quality=voiceprint.quality)

        return Replay(looks.speech.get, decision).changes(looks.length, rule, asked)


def first_time(answers: dict[float, str | None], name: str | None, after: float = 0) -> float:
    times = (second for second, answer in answers.items() if answer == name and second > after)
    return min(times, default=np.inf)


def row(
    everyone: dict[str, Talker], libraries: list[ScoredLibrary], rule: LiveRule, asked: Strictness
) -> list[str]:
    naming_delays, change_delays, names_lost, strangers_named = [], [], [], []
    for library, (previous, name) in product(libraries, pairwise([None, *everyone])):
        talker, enrolled = everyone[name], library.people.names
        answers = library.changes(talker.talk, rule, asked)
        if name in enrolled:
            named_at = first_time(answers, name)
            naming_delays.append(named_at - talker.onset)
            names_lost.append(any(second > named_at for second in answers))
        else:
            strangers_named.append(any(answers.values()))
        if previous and (name in enrolled or previous in enrolled):
            right = name if name in enrolled else None
            answers = library.changes(talker.change, rule, asked)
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


def print_rows(everyone: dict[str, Talker], grid: dict[str, list[float]]) -> None:
    print(f"{len(everyone)} people")
    print("| Enrolled | Options | Named | Change | In 3 s | Lost | Strangers |")
    nobody = Recognizer().people
    shifts = [number * len(everyone) // LIBRARIES for number in range(LIBRARIES)]
    orders = [np.roll(list(everyone), shift).tolist() for shift in shifts]
    for size in SIZES:
        libraries = [ScoredLibrary(nobody, everyone, names[:size]) for names in orders]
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
    parser.add_argument(
        "folder", type=Path, help="Delete it when a frontend step, the window, hop or pause changes"
    )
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
        if name in FIXED_OPTIONS:
            parser.error(f"the kept looks are for the usual {name}, so it cannot be changed")
        parse = int if name == "patience" else float
        grid[name] = [parse(value) for value in values.split(",")]
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if not (file := arguments.folder / f"{arguments.domain}.pickle").exists():
        file.write_bytes(pickle.dumps(embedded(arguments.speech, arguments.domain)))
    print_rows(pickle.loads(file.read_bytes()), grid)


if __name__ == "__main__":
    main()
