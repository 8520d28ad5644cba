"""How soon a stream names a voice, how often it names a stranger, and what it costs.

    python benchmarks/live.py $SPEECH DOMAIN [OPTION=VALUE,...]... [--system NAME]
    python benchmarks/live.py $SPEECH --cost MINUTES

Each person's talk is streamed to each library with each set of options, alone and straight after
the previous person's. A window of audio is embedded only once for all of those.
"""

import argparse
import resource
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
from damage import RATE
from people import DOMAINS, ENROLMENT_SECONDS, audio_files, joined

from spkframe import AudioArray, Library, LiveOptions
from spkframe.engine.execution.workers import Workers
from spkframe.plugin import Decision, Floats, Quality, Strictness, Window
from spkframe.voices.hearing import clip_of, speech_takes
from spkframe.voices.live import LiveFeed, LiveWindow
from spkframe.voices.people import People

PEOPLE, TALK_SECONDS, TURN_SECONDS, SIZES, LIBRARIES = 30, 30, 10, (1, 5, 15), 6

Options = tuple[tuple[str, float], ...]
Answers = list[tuple[float, str | None]]
"""Each change's second, and its name."""


@dataclass(frozen=True, eq=False)
class Talk:
    """A stream's samples, and what has been found in them so far."""

    samples: Floats
    found: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, find: Callable[..., Any], *arguments: object) -> Any:
        if key not in self.found:
            self.found[key] = find(*arguments)
        return self.found[key]

    def answers(self, library: People, options: Options) -> Answers:
        once, chosen = self.once, dict(options)

        class Replay(LiveFeed):
            def between(self, start: float, end: float) -> LiveWindow:
                window = super().between(start, end)  # It keeps its speech and its embeddings.
                return once((window.start, window.end), lambda: window)

            def overlap(self, window: Window) -> Floats:
                return once(window, super().overlap, window)

            def judge(self, window: Window, quality: Quality, asked: Strictness) -> Decision:
                return once((window, library, asked), super().judge, window, quality, asked)

            def compare(self, earlier: Window, later: Window) -> float | None:
                return once((earlier, later), super().compare, earlier, later)

        asked = Strictness.of(false_accept=chosen.pop("false_accept", None))
        feed = Replay(lambda: library, RATE, asked, LiveOptions(**chosen))
        return [(second, said.speaker) for second, said in feed.add(self.samples) + feed.end()]


@dataclass
class Row:
    naming_delays: list[float] = field(default_factory=list)
    change_delays: list[float] = field(default_factory=list)
    names_lost: list[bool] = field(default_factory=list)
    strangers_named: list[bool] = field(default_factory=list)
    strangers_named_after_someone: list[bool] = field(default_factory=list)

    def add_talk(self, answers: Answers, right: str | None, onset: float) -> None:
        """`right` is None for a stranger, and `onset` is the second at which speech starts."""
        if right is None:
            self.strangers_named.append(any(name for _, name in answers))
            return
        named_at = first_time(answers, right)
        self.naming_delays.append(named_at - onset)
        self.names_lost.append(any(second > named_at and name != right for second, name in answers))

    def add_change(self, answers: Answers, right: str | None, onset: float) -> None:
        """Of a turn of the same talk, after one of the previous person's."""
        before = [name for second, name in answers if second <= TURN_SECONDS]
        if not before or before[-1] == right:
            return
        noticed_at = first_time(answers, right, after=TURN_SECONDS)
        self.change_delays.append(noticed_at - TURN_SECONDS - onset)
        if right is None:
            named = any(name for second, name in answers if second > noticed_at)
            self.strangers_named_after_someone.append(named or noticed_at == np.inf)

    def __str__(self) -> str:
        strangers = (self.strangers_named, self.strangers_named_after_someone)
        cells = [
            f"{np.median(self.naming_delays):.1f} s",
            f"{np.mean(np.array(self.naming_delays) <= 2):.0%}",
            f"{np.median(self.change_delays):.1f} s",
            f"{np.mean(np.array(self.change_delays) <= 3):.0%}",
            f"{np.mean(self.names_lost):.0%}",
            *(f"{sum(named)} of {len(named)}" for named in strangers),
        ]
        return " | ".join(cells)


def first_time(answers: Answers, right: str | None, after: float = 0) -> float:
    times = (second for second, name in answers if name == right and second > after)
    return min(times, default=np.inf)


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


def libraries_of(everyone: People) -> Iterator[People]:
    for size, number in product(SIZES, range(LIBRARIES)):
        names = np.roll(everyone.names, number * len(everyone.names) // LIBRARIES)[:size].tolist()
        voiceprints = {name: everyone.voiceprints[name] for name in names}
        yield everyone.with_voiceprints(voiceprints, Workers())[0]


def print_rows(speech: Path, domain: str, system: str | None, grid: list[Options]) -> None:
    everyone, talks = Library(recipe=system, jobs=1), {}
    for name, enrolment, talk in islice(talkers(speech, domain), PEOPLE):
        talks[name] = talk
        everyone.enroll(name, (enrolment, RATE), force=True)
    libraries = list(libraries_of(everyone.people))
    turn = TURN_SECONDS * RATE
    rows: dict[tuple[int, Options], Row] = defaultdict(Row)
    for previous, name in pairwise([list(talks)[-1], *talks]):
        alone = Talk(talks[name])
        after_previous = Talk(np.concatenate([talks[each][:turn] for each in (previous, name)]))
        beginning = clip_of(AudioArray(talks[name][: 5 * RATE], RATE))
        onset = speech_takes(beginning, everyone.people.system.detector)[0].audio.speech[0, 0]
        for library, options in product(libraries, grid):
            row, right = rows[len(library.names), options], name if name in library.names else None
            row.add_talk(alone.answers(library, options), right, onset)
            if right or previous in library.names:
                row.add_change(after_previous.answers(library, options), right, onset)
    print(f"{len(talks)} people, with {everyone.system}")
    print("| Enrolled | Options | Named | In 2 s | Change | In 3 s | Lost | Strangers | After |")
    for (size, options), row in rows.items():
        print(f"| {size} | {dict(options)} | {row} |")


def cost(speech: Path, system: str | None, minutes: int) -> None:
    """A real stream, fed 20 ms at a time."""
    library, talk = Library(recipe=system, jobs=1), []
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
    parser.add_argument("--system", help="A ready-made system, in place of the default")
    arguments = parser.parse_args()
    if arguments.cost:
        cost(arguments.speech, arguments.system, arguments.cost)
        return
    choices = []
    for option in arguments.options:
        name, values = option.split("=")
        parse = int if name == "patience" else float
        choices.append([(name, parse(value)) for value in values.split(",")])
    print_rows(arguments.speech, arguments.domain, arguments.system, list(product(*choices)))


if __name__ == "__main__":
    main()
