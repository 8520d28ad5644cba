"""How soon a stream names a voice, how often it names a stranger, and what it costs.

    python benchmarks/live.py $SPEECH FOLDER DOMAIN [OPTION=VALUE,...]...
    python benchmarks/live.py $SPEECH FOLDER --cost MINUTES

Each look is embedded once and kept in FOLDER, which takes about two minutes for a domain.
The stream's own decisions are then replayed for each library and each set of options.
"""

import argparse
import pickle
import resource
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from damage import RATE
from people import DOMAINS, ENROLMENT_SECONDS, _files, _joined
from spkframe.library.contents import StoredRecording
from spkframe.library.decisions import ScoredVoice, speech_quality, speech_takes
from spkframe.library.thresholds import Strictness

from spkframe import AudioArray, AudioError, Library, LiveOptions, Recognizer
from spkframe.engine.execution.workers import Workers
from spkframe.library.inputs import clip_of
from spkframe.library.live import Follower, Listener

PEOPLE, TALK_SECONDS, TURN_SECONDS, SIZES, LIBRARIES = 30, 30, 5, (1, 5, 15), 6


def talkers(speech: Path, domain: str) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Names, enrolments and talk. A reader's talk is from other chapters than the enrolment."""
    pattern = "LibriSpeech/dev-*/*/" if domain == DOMAINS[0] else f"{domain.lower()}/*/"
    for folder in sorted(speech.glob(pattern))[::2]:
        if domain == DOMAINS[0]:
            own, *others = map(_files, sorted(folder.glob("*/")))
            rest = [file for chapter in others for file in chapter]
        else:
            own, rest = _files(folder)[:4], _files(folder)[4:]
        if len(talk := _joined(rest, TALK_SECONDS)) == TALK_SECONDS * RATE:
            yield folder.name, _joined(own, ENROLMENT_SECONDS), talk


def embedded(speech: Path, domain: str) -> dict:
    """By name: the enrolment, when speech starts, the looks at the talk, and those at a change.

    At the change, the talk comes straight after the previous person's. Earlier looks have times
    of 0 or less.
    """
    contents, options = Recognizer().contents, LiveOptions()
    hop, turn = round(options.hop * RATE), TURN_SECONDS * RATE

    def looks(samples: np.ndarray, start: int) -> list:
        listener, found = Listener(RATE, options), []
        for part in samples.reshape(-1, hop):
            listener.add(part)
            if look := listener.look(contents.system):
                with suppress(AudioError):
                    quality = speech_quality(contents.system, look.clip)
                    features = contents.enrolled.features(look.clip.frames, first_alternative=True)
                    edges = {"starts_turn": look.starts_turn, "ends_turn": look.ends_turn}
                    found.append(((listener.count - start) / RATE, edges, quality, features))
        return found

    found, before = {}, np.zeros(turn, np.float32)
    for name, enrolment, talk in talkers(speech, domain):
        clip = clip_of(AudioArray(enrolment, RATE))
        quality = speech_quality(contents.system, clip)
        stored = StoredRecording.of(name, quality, contents.enrolled.features(clip.frames))
        [take] = speech_takes(contents.system, clip_of(AudioArray(talk[:turn], RATE)))
        change = looks(np.append(before, talk[: 2 * turn]), turn)
        found[name] = stored, take.audio.speech[0, 0], looks(talk, 0), change
        before = talk[:turn]
        if len(found) == PEOPLE:
            break
    return found


def scored(people: dict, size: int, number: int) -> tuple[list[str], dict]:
    """One library's names, and each person's two lists of looks as (time, edges, ScoredVoice)."""
    names = np.roll([*people], number * len(people) // LIBRARIES).tolist()
    recordings = {name: (people[name][0],) for name in names[:size]}
    contents = Recognizer().contents.with_recordings(recordings, Workers())[0]
    enrolled = contents.enrolled

    def voices(looks: list) -> list:
        found = enrolled.scores([enrolled.joined([features]) for *_, features in looks])
        columns = zip(looks, found.scores.values.T, found.part.T, strict=True)
        return [
            (time, edges, ScoredVoice(contents, scores, parts, quality, frozenset()))
            for (time, edges, quality, _), scores, parts in columns
            if np.isfinite(scores).all()
        ]

    return names[:size], {name: (voices(e[2]), voices(e[3])) for name, e in people.items()}


def changes(looks: list, follower: Follower) -> list[tuple[float, str | None]]:
    return [
        (time, follower.answer.speaker)
        for time, edges, voice in looks
        if follower.changed_by(follower.identified(voice), **edges)
    ]


def row(people: dict, libraries: list, asked: Strictness, options: LiveOptions) -> list[str]:
    first, switch, named, lapses = [], [], [], []
    for names, looks in libraries:
        for previous, name in zip([None, *people], people, strict=False):
            (talk, change), onset = looks[name], people[name][1]
            found = changes(talk, Follower(asked, options))
            if name in names:
                first.append(next((t for t, who in found if who == name), np.inf) - onset)
                lapses.append(any(who != name and t > first[-1] + onset for t, who in found))
            else:
                named.append(any(who for _, who in found))
            if previous and (name in names or previous in names):
                follower, right = Follower(asked, options), name if name in names else None
                changes([look for look in change if look[0] <= 0], follower)
                if follower.answer and follower.answer.speaker != right:
                    found = changes([look for look in change if look[0] > 0], follower)
                    switch.append(next((t for t, who in found if who == right), np.inf) - onset)
    return [
        f"{np.median(first):.1f} s",
        f"{np.median(switch):.1f} s",
        f"{np.mean(np.array(switch) <= 3):.0%}",
        f"{np.mean(lapses):.0%}",
        f"{sum(named)} of {len(named)}",
    ]


def cost(speech: Path, minutes: int) -> None:
    """A real stream, fed 20 ms at a time."""
    library, voices = Library(jobs=1), talkers(speech, DOMAINS[0])
    talk = []
    for _, (name, enrolment, samples) in zip(range(2), voices, strict=False):
        library.enroll(name, (enrolment, RATE))
        talk += np.split(samples, 50 * TALK_SECONDS)
    stream = library.stream(RATE)
    for minute in range(minutes):
        start = time.process_time()
        for chunk in talk:
            stream.feed(chunk)
        share, peak = (time.process_time() - start) / 60, resource.getrusage(0).ru_maxrss / 1024
        print(f"Minute {minute + 1}: {share:.3f} of a core, peak memory {peak:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument(
        "folder", type=Path, help="Delete it when the window, the hop or the pause changes"
    )
    parser.add_argument("domain", nargs="?", choices=DOMAINS[:2], default=DOMAINS[0])
    parser.add_argument("options", nargs="*", help="Such as margin=1,2 or false_accept=0.01")
    parser.add_argument("--cost", type=int, metavar="MINUTES")
    arguments = parser.parse_args()
    if arguments.cost:
        cost(arguments.speech, arguments.cost)
        return
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if not (file := arguments.folder / f"{arguments.domain}.pickle").exists():
        file.write_bytes(pickle.dumps(embedded(arguments.speech, arguments.domain)))
    people = pickle.loads(file.read_bytes())
    grid = {k: v.split(",") for k, v in (each.split("=") for each in arguments.options)}
    print(f"{len(people)} people")
    print("| Enrolled | Options | Named | Change | In 3 s | Lost | Strangers |")
    for size in SIZES:
        libraries = [scored(people, size, number) for number in range(LIBRARIES)]
        for values in product(*grid.values()):
            chosen = {
                k: (int if k == "patience" else float)(v) for k, v in zip(grid, values, strict=True)
            }
            label, asked = str(chosen), Strictness.of(None, chosen.pop("false_accept", None))
            cells = row(people, libraries, asked, replace(LiveOptions(), **chosen))
            print(f"| {size} | {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
